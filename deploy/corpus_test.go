package deploy_test

import (
	"cmp"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
	"github.com/safehelm/safehelm/schema"
)

// TestCorpus installs each public chart on a server of its own, since their
// CRDs and webhooks would meet on a shared one.
func TestCorpus(t *testing.T) {
	root, shared := os.Getenv("CHART_CORPUS"), cmp.Or(os.Getenv("SAFEHELM_SHARED"), "../../shared")
	if _, err := os.Stat(shared); root == "" || err != nil || testing.Short() {
		t.Skip("needs public charts in CHART_CORPUS, and their values in SAFEHELM_SHARED")
	}
	found, err := filepath.Glob(filepath.Join(root, "*", "Chart.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, found)
	for _, path := range found {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			c, err := chart.FromDir(dir)
			require.NoError(t, err)
			var layers []values.Layer
			needed, err := filepath.Glob(filepath.Join(shared, "chart-values", filepath.Base(dir)+".yaml"))
			require.NoError(t, err)
			for _, path := range needed {
				layers = append(layers, values.File(path))
			}
			w := on(t, testenv.Own(t))
			w.create(document("v1", "Namespace", "istio-system", "")) // two charts write there
			source := render.SourceWith(c, render.Options{Schema: schema.Options{SkipAll: true}}, layers...)
			release := by(safety.Steps{NoWait: true, NoHooks: true, MaxAttempts: 1}, w.releaseOf(source))
			created := len(w.deploy(release).Plan.Changes)
			require.Empty(t, w.drifted(w.reconcile(release)))
			w.connectAs(w.config)
			t.Logf("%d objects; a new process makes %+v", created, w.requestsOf(func() { require.Empty(t, w.drifted(w.reconcile(release))) }))

			// With no stored verdict, every object is compared afresh.
			require.NoError(t, w.Abandon(w.ctx, w.id, deploy.AbandonOptions{}))
			w.restart(deploy.Options{})
			result := w.reconcile(release)
			require.Empty(t, w.drifted(result))
			t.Logf("taken over as revision %d", result.Revision)

			release.RenderToken = "again"
			w.deploy(release)
			require.Empty(t, w.drifted(w.reconcile(release)))
			w.uninstall(deploy.UninstallOptions{})
		})
	}
}
