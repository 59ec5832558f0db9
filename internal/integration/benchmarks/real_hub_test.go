package benchmarks

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
)

// BenchmarkRealHub renders one loaded chart for release after release. Helm only
// merges the values and runs its engine: it checks neither values nor output.
func BenchmarkRealHub(b *testing.B) {
	eachRealChart(b, func(b *testing.B, c realChart) {
		b.Run("helm4", func(b *testing.B) { forEachTenant(b, helmRenderer(b, c)) })
		b.Run("safehelm", func(b *testing.B) {
			loaded := c.load(b)
			forEachTenant(b, func(name string) error {
				request := bundle.Request{Name: name, Namespace: name, KubeVersion: kubeVersion}
				_, err := render.Offline(b.Context(), render.Source(loaded, values.Set(c.set)), request)
				return err
			})
		})
	})
}

// forEachTenant times the first render apart, and reports what a hundred take with it.
func forEachTenant(b *testing.B, renderFor func(name string) error) {
	b.ResetTimer()
	require.NoError(b, renderFor("first"))
	first := b.Elapsed()
	for n := 0; b.Loop(); n++ {
		require.NoError(b, renderFor(fmt.Sprint("tenant-", n)))
	}
	b.ReportMetric(first.Seconds()+99*b.Elapsed().Seconds()/float64(b.N), "s/100-releases")
}

func helmRenderer(b *testing.B, c realChart) func(name string) error {
	loaded, err := loader.Load(c.dir(b))
	require.NoError(b, err)
	set, err := strvals.Parse(c.set)
	require.NoError(b, err)
	require.NoError(b, chartutil.ProcessDependencies(loaded, set))
	capabilities := common.DefaultCapabilities.Copy()
	version, err := common.ParseKubeVersion(kubeVersion)
	require.NoError(b, err)
	capabilities.KubeVersion = *version
	return func(name string) error {
		release := common.ReleaseOptions{Name: name, Namespace: name, Revision: 1, IsInstall: true}
		top, err := util.ToRenderValuesWithSchemaValidation(loaded, set, release, capabilities, true)
		if err == nil {
			_, err = engine.Render(loaded, top)
		}
		return err
	}
}
