package render_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/schema"
)

// Many of Helm's test charts render text that is not Kubernetes objects, which
// the public API never returns. The others are compared in internal/integration.
func TestHelmsOwnChartsThatYieldNoBundle(t *testing.T) {
	helm := testenv.NewHelm(t, 3, os.DevNull)
	req := bundle.Request{Name: "web", Namespace: "shop", KubeVersion: "v1.34.3"}
	compared := 0
	for _, own := range corpus.HelmsOwn(t) {
		c, err := loadChart(own.Dir)
		if err != nil {
			continue
		}
		src := render.SourceWith(c, render.Options{Schema: schema.Options{SkipAll: true}})
		if _, err := render.Offline(t.Context(), src, req); err == nil {
			continue
		}
		want, helmErr := helm.Try("template", req.Name, own.Dir, "--namespace", req.Namespace,
			"--kube-version", req.KubeVersion, "--include-crds", "--skip-schema-validation")
		got, err := render.Unsealed(t.Context(), src, req)
		if helmErr != nil {
			require.Error(t, err, "Helm says: %v", helmErr)
			continue
		}
		require.NoError(t, err, own.Name)
		require.Equal(t, want, render.Manifests(got, render.PrintOptions{IncludeCRDs: true}), own.Name)
		compared++
	}
	require.Positive(t, compared)
}

func loadChart(path string) (*chart.Chart, error) {
	if !strings.HasSuffix(path, ".tgz") {
		return chart.FromDir(path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return chart.FromArchive(f)
}
