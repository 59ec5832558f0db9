package benchmarks

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

// kubeVersion is that of the renders that have no cluster.
const kubeVersion = "v1.34.3"

// A realChart is a public chart from CHART_CORPUS.
type realChart struct {
	name string
	// set is the argument of --set.
	set string
	// counter is a number in the values that changes one Deployment.
	counter string
}

// No pod runs, so kube-prometheus-stack does without the webhooks that its own rules would have to pass.
var realCharts = []realChart{
	{name: "cert-manager", set: "crds.enabled=true", counter: "replicaCount"},
	{
		name: "kube-prometheus-stack", counter: "grafana.replicas",
		set: "prometheusOperator.admissionWebhooks.enabled=false,prometheusOperator.tls.enabled=false,grafana.adminPassword=benchmark",
	},
	{name: "argo-cd", set: "crds.install=true", counter: "server.replicas"},
}

func eachRealChart(b *testing.B, run func(*testing.B, realChart)) {
	for _, c := range realCharts {
		b.Run(c.name, func(b *testing.B) {
			c.dir(b) // skips before a server is started
			run(b, c)
		})
	}
}

// settle gives a server the time to index new CRDs, which would slow what is measured next.
func settle() { time.Sleep(5 * time.Second) }

func (c realChart) dir(b *testing.B) string { return corpus.Named(b, c.name).Dir }

func (c realChart) load(b *testing.B) *chart.Chart {
	loaded, err := chart.FromDir(c.dir(b))
	require.NoError(b, err)
	return loaded
}

// setting returns the argument of --set with the counter at n.
func (c realChart) setting(n int) string { return fmt.Sprintf("%s,%s=%d", c.set, c.counter, n) }

// release neither waits nor runs hooks.
func (c realChart) release(loaded *chart.Chart, set string) deploy.Release {
	return deploy.Release{
		Name: c.name, Namespace: "default", Source: render.Source(loaded, values.Set(set)),
		Policy: safety.Policy{Default: safety.Steps{NoWait: true, NoHooks: true}},
	}
}
