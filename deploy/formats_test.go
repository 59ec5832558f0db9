package deploy_test

import (
	"context"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/drift"
)

// golden is the release in testdata/v1/cluster.yaml. There, version b waits
// for the second of its hooks, and someone has scaled the Deployment.
func (w *world) golden(version string) deploy.Release {
	release := w.release(deployment("web", version), configMap(version, "1"), secret("keys", "{password: example}"),
		hook("pre-upgrade", job("first", "quick")), hook("pre-upgrade", job("second", "slow")))
	release.Exclusions = []drift.Exclusion{{Target: drift.Target{Kind: "Deployment"}, Paths: []string{"/spec/replicas"}}}
	return release
}

func TestAnUpgradeThatVersion1BeganIsFinished(t *testing.T) {
	stored, err := os.ReadFile("testdata/v1/cluster.yaml")
	require.NoError(t, err)
	w := inMemory(t)
	require.NoError(w, w.memory.SeedYAML(string(stored)))
	w.setOutcomes(nil) // the Job finishes
	_, err = w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) { return w.Maintain(ctx, w.id) })
	require.NoError(w, err)
	require.Equal(w, []string{"apply b", "apply web", "delete a"}, w.story(), "no hook is run again")
	require.EqualValues(w, 5, w.field("Deployment/web", "spec.replicas"))
	require.Empty(w, w.writesOf(func() { w.reconcile(w.golden("b")) }), "the same input has the same digest")
	require.Equal(w, []string{"1 superseded", "2 deployed"}, w.history())
}
