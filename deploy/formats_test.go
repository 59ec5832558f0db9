package deploy_test

import (
	"context"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/safety"
)

// golden is the release in testdata/v1/upgrade.yaml. There, version b waits
// for the second of its hooks, and someone has scaled the Deployment.
func (w *world) golden(version string) deploy.Release {
	job := func(name, image string) string { return with(job(name, image), "spec: {backoffLimit: null}") }
	release := w.release(deployment("web", version), configMap(version, "1"), secret("keys", "{password: example}"),
		hook("pre-upgrade", job("first", "quick")), hook("pre-upgrade", job("second", "slow")))
	release.Exclusions = []drift.Exclusion{{Target: drift.Target{Kind: "Deployment"}, Paths: []string{"/spec/replicas"}}}
	return release
}

// resume finishes what a file of testdata/v1 has under way.
func resume(t *testing.T, file string) (*world, deploy.Result, error) {
	stored, err := os.ReadFile("testdata/v1/" + file)
	require.NoError(t, err)
	w := inMemory(t)
	require.NoError(w, w.memory.SeedYAML(string(stored)))
	w.setOutcomes(nil) // Jobs finish, and rollouts too
	result, err := w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) { return w.Maintain(ctx, w.id) })
	return w, result, err
}

func TestAnUpgradeThatVersion1BeganIsFinished(t *testing.T) {
	w, _, err := resume(t, "upgrade.yaml")
	require.NoError(w, err)
	require.Equal(w, []string{"apply b", "apply web", "delete a"}, w.story(), "no hook is run again")
	require.EqualValues(w, 5, w.field("Deployment/web", "spec.replicas"))
	require.Empty(w, w.writesOf(func() { w.reconcile(w.golden("b")) }), "the same input has the same digest")
	require.Equal(w, []string{"1 superseded", "2 deployed"}, w.history())
}

func TestAnInstallThatVersion1CrashedInIsFinished(t *testing.T) {
	w, _, err := resume(t, "install.yaml")
	require.NoError(w, err)
	require.False(w, w.memory.Now().Before(inMemory(t).memory.Now().Add(time.Minute)), "its lock is outwaited")
	w.has(widgetsCRD, "Widget.NS.example/a")
	require.Equal(w, []string{"1 deployed"}, w.history())
}

func TestWhatVersion1RetainedStaysAndWhatWasOverdueGoes(t *testing.T) {
	w, _, err := resume(t, "deployed.yaml")
	require.NoError(w, err)
	require.Equal(w, []string{"delete stuck"}, w.story())
	require.Equal(w, []deploy.Ref{w.ref(dataClaim)}, w.status().Retained)
}

// goldenFailure is the upgrade that testdata/v1/rollback.yaml undoes.
func (w *world) goldenFailure() deploy.Release {
	return by(safety.Steps{OnFailure: safety.FailureRollback}, w.release(deployment("web", "bad"), configMap("new", "1")))
}

func TestARollbackThatVersion1BeganIsFinished(t *testing.T) {
	w, result, err := resume(t, "rollback.yaml")
	require.ErrorIs(w, err, deploy.ErrFailed)
	require.Equal(w, safety.RolledBack, result.Phase)
	require.Equal(w, []string{"delete new"}, w.story())
	require.Empty(w, w.writesOf(func() { w.fail(w.goldenFailure()) }), "the input that failed is remembered")
}

func TestAnUninstallThatVersion1BeganIsFinished(t *testing.T) {
	w, result, err := resume(t, "uninstall.yaml")
	require.NoError(w, err)
	require.Equal(w, safety.Uninstalled, result.Phase)
	require.Equal(w, []string{"delete data"}, w.story())
	require.EqualValues(w, 600, w.field("Job/farewell", "spec.ttlSecondsAfterFinished"))
}
