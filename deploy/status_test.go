package deploy_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

func TestAReleaseCanBeRead(t *testing.T) {
	everywhere(t, func(w *world) {
		_, err := w.History(w.ctx, w.id, deploy.HistoryOptions{})
		require.ErrorIs(w, err, deploy.ErrNotFound)
		f := templates(strings.Replace(deployment("web", "TAG"), "TAG", "{{ .Values.tag }}", 1), configMap("a", "1")).and("templates/NOTES.txt", "Running {{ .Values.tag }}")
		w.deploy(w.releaseWith(f, object{"tag": "a"}))
		result := w.deploy(w.releaseWith(f, object{"tag": "b"}))
		require.Equal(w, []schema.GroupVersionKind{{Version: "v1", Kind: "ConfigMap"}, {Group: "apps", Version: "v1", Kind: "Deployment"}}, result.Kinds)
		id, ok := deploy.ReleaseOf(w.object("Deployment/web"))
		require.True(w, ok)
		require.Equal(w, w.id, id)

		status := w.status()
		record := status.Record
		require.Equal(w, []any{"web", "1.0.0", "7", "Running b", object{"tag": "b"}, deploy.StatusDeployed},
			[]any{record.Chart.Name, record.Chart.Version, record.Chart.AppVersion, record.Notes, record.Values, record.Status})
		require.Contains(w, record.Manifest, "image: b")
		require.Equal(w, []deploy.Ref{w.ref("ConfigMap/a"), w.ref("Deployment/web")}, status.Inventory)

		history, err := w.History(w.ctx, w.id, deploy.HistoryOptions{})
		require.NoError(w, err)
		require.Equal(w, []string{"Install complete", "Upgrade complete"}, []string{history[0].Description, history[1].Description})
		other := w.release(configMap("b", "1"))
		other.Name = "other"
		w.deploy(other)
		listed, err := w.List(w.ctx, deploy.ListOptions{Namespace: w.ns})
		require.NoError(w, err)
		require.Equal(w, w.expand("[revision 1 of NS/other (deployed) revision 2 of NS/web (deployed)]"), fmt.Sprint(listed))
	})
}

func TestHistoryReadsOnlyTheNewest(t *testing.T) {
	w := inMemory(t)
	for i := range 3 {
		w.deploy(w.release(configMap("a", fmt.Sprint(i))))
	}
	for most, want := range map[int][]int{0: {1, 2, 3}, 1: {3}, 2: {2, 3}, 4: {1, 2, 3}} {
		w.memory.ResetCalls()
		records, err := w.History(w.ctx, w.id, deploy.HistoryOptions{Max: most})
		require.NoError(w, err)
		var numbers []int
		for _, record := range records {
			numbers = append(numbers, record.Number)
		}
		require.Equal(w, want, numbers)
		require.Len(w, w.memory.Calls(), 1+len(want), "one list, and one read for each record")
	}
	_, err := w.History(w.ctx, w.id, deploy.HistoryOptions{Max: -1})
	require.ErrorIs(w, err, deploy.ErrInvalid)
}

func TestListWithNoNamespaceCoversAll(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(configMap("a", "1")))
	for namespace, want := range map[string]int{"": 1, w.ns: 1, "default": 0} {
		records, err := w.List(w.ctx, deploy.ListOptions{Namespace: namespace})
		require.NoError(w, err)
		require.Len(w, records, want, "in %q", namespace)
	}
}

func TestWhatMayGainAListIsNotComparable(t *testing.T) {
	for _, value := range []any{deploy.TestOptions{}, deploy.ListOptions{}, deploy.Event{}} {
		require.False(t, reflect.TypeOf(value).Comparable(), "%T", value)
	}
}

func TestConditions(t *testing.T) {
	w := inMemory(t)
	w.setOutcomes(outcomes{"slow": pending, "bad": failing})
	var conditions []metav1.Condition
	for generation, step := range []struct {
		release deploy.Release
		want    string
	}{
		{w.release(deployment("web", "slow")), "Reconciling:Waiting"},
		{w.release(deployment("web", "a")), "Ready:Deployed"},
		{w.release(`{{ fail (repeat 50000 "x") }}`), "Stalled:InvalidInput"},
		{w.releaseOf(bundle.SourceFunc(func(context.Context, bundle.Request) (bundle.Input, error) {
			return bundle.Input{}, errors.New("the registry is down")
		})), "Reconciling:SourceFailed"},
		{w.release(reselected("web")), "Stalled:PreflightFailed"},
		{w.release(configMap("a", "1")), "Stalled:Held"},
		{w.release(deployment("web", "bad")), "Reconciling:Backoff"},
		{by(once, w.release(with(deployment("web", "bad"), "spec: {replicas: 2}"))), "Stalled:Failed"},
		{by(atomically, w.release(with(deployment("web", "bad"), "spec: {replicas: 3}"))), "Stalled:RolledBack"},
	} {
		var result deploy.Result
		for range 3 { // each call sees what came of the one before
			result, _ = w.Reconcile(w.ctx, step.release)
		}
		result.SetConditions(&conditions, int64(generation))
		require.Empty(w, validation.ValidateConditions(conditions, nil))
		var holding []string
		for _, c := range conditions {
			require.LessOrEqual(w, len(c.Message), 2048)
			require.EqualValues(w, generation, c.ObservedGeneration)
			if c.Status == metav1.ConditionTrue && c.Type != deploy.ConditionHealthy {
				holding = append(holding, c.Type+":"+c.Reason)
			}
		}
		require.Equal(w, []string{step.want}, holding)
	}
}

func TestTendLooksAfterWhatRunsWhenTheInputIsRefused(t *testing.T) {
	w := inMemory(t)
	typo := w.release("{{ fail `typo` }}")
	_, err := w.Tend(w.ctx, typo)
	require.ErrorIs(w, err, deploy.ErrInvalid)

	w.setOutcomes(outcomes{"a": pending})
	w.reconcile(under(correcting, w.release(deployment("web", "a"), configMap("a", "1"))))
	result, err := w.Tend(w.ctx, typo)
	require.ErrorIs(w, err, deploy.ErrInvalid)
	require.Positive(w, result.RequeueAfter, "the rollout under way goes on")
	w.setOutcomes(nil)
	result, _ = w.Tend(w.ctx, typo)
	require.Equal(w, safety.Deployed, result.Phase)

	w.edit("ConfigMap/a", "kubectl-edit", "data: {key: '2'}")
	result, err = w.Tend(w.ctx, typo)
	require.ErrorIs(w, err, deploy.ErrInvalid)
	require.Contains(w, result.Message, "typo")
	require.True(w, result.Drift[0].Corrected)
}

func TestEventsGoToTheCallersLogger(t *testing.T) {
	w := inMemory(t)
	var log bytes.Buffer
	w.restart(deploy.Options{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	w.setOutcomes(outcomes{"bad": failing})
	w.fail(by(once, w.release(deployment("web", "bad"))))
	require.Contains(w, log.String(), "level=INFO msg=Planned release=shop/web revision=1 action=Install")
	require.Contains(w, log.String(), "level=WARN msg=AttemptFailed")
}
