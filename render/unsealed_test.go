package render_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"
	"helm.sh/helm/v3/pkg/releaseutil"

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
		assertRecordedAsHelm(t, own.Dir, req, got)
		compared++
	}
	require.Positive(t, compared)
}

// assertRecordedAsHelm compares what a record holds and `helm template` does not
// print. It makes the calls of Helm's install action, which this module must not import.
func assertRecordedAsHelm(t *testing.T, dir string, req bundle.Request, got bundle.Content) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)

	c, err := loader.Load(dir)
	require.NoError(t, err)
	require.NoError(t, chartutil.ProcessDependenciesWithMerge(c, chartutil.Values{}))
	capabilities := chartutil.DefaultCapabilities.Copy()
	kube, err := chartutil.ParseKubeVersion(req.KubeVersion)
	require.NoError(t, err)
	capabilities.KubeVersion = *kube
	options := chartutil.ReleaseOptions{Name: req.Name, Namespace: req.Namespace, Revision: 1, IsInstall: true}
	top, err := chartutil.ToRenderValuesWithSchemaValidation(c, nil, options, capabilities, true)
	require.NoError(t, err)
	output, err := engine.Render(c, top)
	require.NoError(t, err)
	assert.Equal(t, output[c.Name()+"/templates/NOTES.txt"], got.Notes, dir)

	asJSON := func(v any) string {
		data, err := json.Marshal(v)
		require.NoError(t, err)
		return string(data)
	}
	assert.JSONEq(t, asJSON(c.Metadata), string(got.Chart.Metadata), dir)
	if len(c.Values)+len(got.Chart.Defaults) > 0 {
		assert.JSONEq(t, asJSON(c.Values), asJSON(got.Chart.Defaults), dir)
	}

	maps.DeleteFunc(output, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })
	hooks, _, err := releaseutil.SortManifests(output, nil, releaseutil.InstallOrder)
	require.NoError(t, err)
	require.Len(t, got.Hooks, len(hooks), dir)
	for i, want := range hooks {
		ours := got.Hooks[i]
		assert.Equal(t,
			fmt.Sprint(want.Kind, want.Name, want.Events, want.Weight, want.DeletePolicies, want.OutputLogPolicies),
			fmt.Sprint(ours.Kind, ours.Name, ours.Events, ours.Weight, ours.DeletePolicies, ours.LogPolicies), dir)
	}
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
