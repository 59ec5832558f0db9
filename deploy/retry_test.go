package deploy_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

func TestARetryTokenRunsAHungHookAgain(t *testing.T) {
	docs := func(value string) []string {
		return []string{configMap("a", value), hook("pre-upgrade,pre-rollback,pre-delete", job("migrate", "hangs"))}
	}
	for name, call := range map[string]func(w *world, token string) (deploy.Result, error){
		"upgrade": func(w *world, token string) (deploy.Result, error) {
			release := w.release(docs("3")...)
			release.RetryToken = token
			return w.Reconcile(w.ctx, release)
		},
		"rollback": func(w *world, token string) (deploy.Result, error) {
			return w.Rollback(w.ctx, w.id, deploy.RollbackOptions{Token: token})
		},
		"uninstall": func(w *world, token string) (deploy.Result, error) {
			return w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{RetryToken: token})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			w.deploy(w.release(docs("1")...))
			w.deploy(w.release(docs("2")...))
			w.setOutcomes(outcomes{"hangs": pending})
			phaseAfter := func(token string) safety.Phase {
				result, err := call(w, token)
				require.NoError(t, err)
				return result.Phase
			}
			require.Equal(t, safety.PreHooks, phaseAfter("first"))
			hung := w.object("Job/migrate").GetUID()
			w.sleep(6 * time.Minute)
			require.Equal(t, safety.Backoff, phaseAfter("first"))
			retried, err := call(w, "second")
			require.NoError(t, err)
			require.Equal(t, safety.PreHooks, retried.Phase)
			require.Contains(t, retried.Warnings, w.expand("hook Job NS/migrate has not finished, and is deleted so that it can run again"))
			require.NotEqual(t, hung, w.object("Job/migrate").GetUID())
		})
	}
}

// propagations notes the policy of each real deletion of a ConfigMap.
type propagations struct {
	deploy.Cluster
	seen []metav1.DeletionPropagation
}

func (p *propagations) Delete(ctx context.Context, ref deploy.Ref, opts deploy.DeleteOptions) error {
	if ref.Kind == "ConfigMap" && !opts.DryRun {
		p.seen = append(p.seen, opts.Propagation)
	}
	return p.Cluster.Delete(ctx, ref, opts)
}

func TestADeletionAfterATestKeepsTheRolloutsPropagation(t *testing.T) {
	orphan := safety.Steps{Propagation: metav1.DeletePropagationOrphan}
	for name, rollOut := range map[string]func(w *world){
		"of the policy": func(w *world) { w.deploy(under(safety.Policy{Upgrade: &orphan}, w.release(configMaps(2, "2")...))) },
		"of the call": func(w *world) {
			_, err := w.rollback(deploy.RollbackOptions{Steps: &orphan})
			require.NoError(w, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			spy := &propagations{Cluster: w.cluster}
			w.cluster = spy
			w.restart(deploy.Options{})
			w.deploy(w.release(configMaps(2, "1")...))
			w.deploy(w.release(configMaps(3, "1")...))
			allow := w.memory.Admit(func(a deploytest.Admission) error {
				if a.Object == nil {
					return errors.New("not today")
				}
				return nil
			})
			rollOut(w)
			require.Len(t, w.status().Leaving, 1, "the deletion is refused for now")
			allow()

			_, err := w.Test(w.ctx, w.id, deploy.TestOptions{})
			require.NoError(t, err)
			spy.seen = nil
			_, err = w.Maintain(w.ctx, w.id)
			require.NoError(t, err)
			require.Equal(t, []metav1.DeletionPropagation{metav1.DeletePropagationOrphan}, spy.seen)
		})
	}
}

// With the race detector, this shows that a worker which drops an undeclared
// field does not change an object that the others read.
func TestConcurrentDryRunsShareNoBody(t *testing.T) {
	w := inMemory(t)
	w.create(service("holder", "{type: NodePort, ports: [{port: 80, nodePort: 30080}]}"))
	var docs []string
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		docs = append(docs, with(configMap(name, "1"), "unknown: 1"), with(service(name, "{type: NodePort, ports: [{port: 80, nodePort: 30080}]}"), "unknown: 1"))
	}
	plan, err := w.Plan(w.ctx, w.release(docs...))
	require.ErrorIs(t, err, deploy.ErrPreflight)
	require.Len(t, plan.Problems, 6)
	require.Len(t, plan.Warnings, 6)
}

func TestUninstallRefusesAKeyThatNamesNothing(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(claim("data", "1Gi")))
	require.Empty(t, w.writesOf(func() {
		_, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{Delete: []bundle.Key{{Name: "data"}}})
		require.ErrorIs(t, err, deploy.ErrInvalid)
		require.ErrorContains(t, err, "needs a kind and a name")
	}))
}
