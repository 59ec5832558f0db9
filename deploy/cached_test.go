package deploy_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/safety"
)

// lacking is a cache that has yet to hear of any object of one kind.
type lacking struct {
	deploy.Reader
	kind string
}

func (c lacking) Get(ctx context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	if ref.Kind == c.kind {
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: c.kind}, ref.Name)
	}
	return c.Reader.Get(ctx, ref)
}

func eventLines(events []deploy.Event) (lines []string) {
	for _, e := range events {
		lines = append(lines, string(e.Type)+" "+string(e.Phase)+" "+e.Object.Name)
	}
	return lines
}

func TestACacheChangesNoEvent(t *testing.T) {
	history := func(cache func(*world) deploy.Reader) []string {
		w := inMemory(t)
		w.restart(deploy.Options{Cache: cache(w)})
		w.setOutcomes(outcomes{"slow": pending})
		release := by(safety.Steps{MaxAttempts: 2}, w.release(deployment("web", "slow"), claim("data", "1Gi")))
		w.reconcile(release)
		w.reconcile(release)
		w.sleep(6 * time.Minute)
		require.Equal(t, safety.Backoff, w.reconcile(release).Phase)
		w.reconcile(release)
		w.sleep(time.Minute)
		w.reconcile(release)
		w.setOutcomes(nil)
		w.deploy(release)
		return eventLines(w.events)
	}
	want := history(func(*world) deploy.Reader { return nil })
	require.Contains(t, want, "AttemptFailed Backoff ")
	require.Equal(t, want, history(func(w *world) deploy.Reader { return w.memory.Cache() }))
	require.Equal(t, want, history(func(w *world) deploy.Reader { return lacking{w.memory.Cache(), "Deployment"} }))
}

func TestACacheAnswersWhileAReleaseWaits(t *testing.T) {
	w := inMemory(t)
	w.restart(deploy.Options{Cache: w.memory.Cache()})
	w.setOutcomes(outcomes{"slow": pending})
	release := w.release(deployment("web", "slow"))
	for _, phase := range []safety.Phase{safety.Waiting, safety.Backoff} {
		w.reconcile(release)
		asked, err := deploy.New(w.cluster, helmstore.New(w.cluster), deploy.Options{Clock: w.clock}).Reconcile(w.ctx, release)
		require.NoError(t, err)
		require.Equal(t, phase, asked.Phase)
		require.Zero(t, w.requestsOf(func() {
			cached := w.reconcile(release)
			require.Equal(t, []any{asked.Phase, asked.Message, asked.RequeueAfter}, []any{cached.Phase, cached.Message, cached.RequeueAfter})
		}))
		w.sleep(6 * time.Minute)
	}
}

func TestACacheAnswersAgainAfterTheRecordIsEdited(t *testing.T) {
	w := inMemory(t)
	w.restart(deploy.Options{Cache: w.memory.Cache()})
	release := w.release(configMap("a", "1"))
	w.deploy(release)
	w.edit("Secret/sh.helm.release.v1.web.v1", "backup", "metadata: {annotations: {backed-up: today}}")
	w.reconcile(release)
	require.Zero(t, w.requestsOf(func() { w.reconcile(release) }))
}
