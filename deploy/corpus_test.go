package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
	"github.com/safehelm/safehelm/schema"
)

// TestCorpus installs each public chart on a server of its own, since their
// CRDs and webhooks would meet on a shared one.
func TestCorpus(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the real API server")
	}
	for _, public := range corpus.All(t) {
		t.Run(public.Name, func(t *testing.T) {
			c, err := chart.FromDir(public.Dir)
			require.NoError(t, err)
			var layers []values.Layer
			for _, path := range public.Needs(t) {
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
