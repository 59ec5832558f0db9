package benchmarks

import (
	"testing"

	"github.com/stretchr/testify/require"
	helmchart "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

// A workload is testdata/chart at one size, loaded once for either tool.
type workload struct {
	objects int
	ours    *chart.Chart
	helms   *helmchart.Chart
}

func load(b *testing.B, objects int) workload {
	ours, err := chart.FromDir("testdata/chart")
	require.NoError(b, err)
	helms, err := loader.Load("testdata/chart")
	require.NoError(b, err)
	return workload{objects, ours, helms}
}

// values differ from one version to the next in what one ConfigMap holds.
func (w workload) values(version int) map[string]any {
	return map[string]any{"objects": w.objects, "version": version}
}

// release does not wait, as Helm does not by default: no kubelet runs.
func (w workload) release(name, namespace string, version int) deploy.Release {
	return deploy.Release{
		Name: name, Namespace: namespace, Source: render.Source(w.ours, values.Map("values", w.values(version))),
		Policy: safety.Policy{Default: safety.Steps{NoWait: true}},
	}
}

// reconcile makes one call, which must leave the release deployed and free of drift.
func reconcile(b *testing.B, d *deploy.Deployer, release deploy.Release) {
	result, err := d.Reconcile(b.Context(), release)
	if err != nil || result.Phase != safety.Deployed || len(result.Drift) > 0 {
		b.Fatalf("phase %s, drift %v, error %v", result.Phase, result.Drift, err)
	}
}
