package benchmarks

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"k8s.io/client-go/rest"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/integration/helm3"
	"github.com/safehelm/safehelm/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A bench is one workload on a server of its own, so that none runs on what another left.
type bench struct {
	workload
	env      *testenv.Env
	config   *rest.Config
	recorder *testenv.Recorder
}

func atEachSize(b *testing.B, run func(*testing.B, bench)) {
	for _, objects := range []int{50, 500, 5000} {
		b.Run(fmt.Sprint("objects=", objects), func(b *testing.B) { run(b, newBench(b, objects)) })
	}
}

func newBench(b *testing.B, objects int) bench {
	env := testenv.Own(b)
	config, recorder := testenv.Record(env.Config())
	config.QPS = -1
	return bench{load(b, objects), env, config, recorder}
}

func (x bench) deployer(b *testing.B, opts deploy.Options) *deploy.Deployer {
	cluster, err := kube.New(x.config, kube.Options{})
	require.NoError(b, err)
	return deploy.New(cluster, helmstore.New(cluster), opts)
}

// A tunedHelm keeps its capabilities and discovery, and skips OpenAPI validation.
type tunedHelm struct {
	workload
	namespace string
	config    *action.Configuration
}

func (x bench) helm(b *testing.B) tunedHelm {
	namespace := x.env.Namespace(b)
	return tunedHelm{x.workload, namespace, helm3.Configuration(b, x.config, namespace)}
}

func (h tunedHelm) install(b *testing.B, name string) {
	install := action.NewInstall(h.config)
	install.ReleaseName, install.Namespace, install.DisableOpenAPIValidation = name, h.namespace, true
	_, err := install.Run(h.helms, h.values(0))
	require.NoError(b, err)
}

func (h tunedHelm) upgrade(b *testing.B, version int) {
	upgrade := action.NewUpgrade(h.config)
	upgrade.Namespace, upgrade.DisableOpenAPIValidation, upgrade.MaxHistory = h.namespace, true, 10
	_, err := upgrade.Run("web", h.helms, h.values(version))
	require.NoError(b, err)
}

// measure times work, which gets a new number from 1 each time, and reports its requests.
func (x bench) measure(b *testing.B, work func(n int)) {
	x.recorder.Reset()
	n := 0
	for b.Loop() {
		n++
		work(n)
	}
	counts := x.recorder.Counts()
	b.ReportMetric(float64(counts.Reads)/float64(n), "reads/op")
	b.ReportMetric(float64(counts.DryRuns)/float64(n), "dry-runs/op")
	b.ReportMetric(float64(counts.Writes)/float64(n), "writes/op")
}

// BenchmarkUpgrade has the work on a release that is installed.
func BenchmarkUpgrade(b *testing.B) {
	atEachSize(b, func(b *testing.B, x bench) {
		b.Run("helm", func(b *testing.B) {
			h := x.helm(b)
			h.install(b, "web")
			b.Run("no-change", func(b *testing.B) { x.measure(b, func(int) { h.upgrade(b, 0) }) })
			version := 0
			b.Run("one-object", func(b *testing.B) { x.measure(b, func(int) { version++; h.upgrade(b, version) }) })
		})
		b.Run("safehelm", func(b *testing.B) {
			d, namespace := x.deployer(b, deploy.Options{}), x.env.Namespace(b)
			release := x.release("web", namespace, 0)
			reconcile(b, d, release)
			reconcile(b, d, release)
			b.Run("no-change", func(b *testing.B) { x.measure(b, func(int) { reconcile(b, d, release) }) })
			b.Run("no-change-cached", func(b *testing.B) {
				cached := x.deployer(b, deploy.Options{Cache: startInformers(b, x.env.Config(), namespace)})
				reconcile(b, cached, release)
				x.measure(b, func(int) { reconcile(b, cached, release) })
			})
			b.Run("no-change-new-process", func(b *testing.B) {
				x.measure(b, func(int) { reconcile(b, x.deployer(b, deploy.Options{}), release) })
			})
			version := 0
			b.Run("one-object", func(b *testing.B) {
				x.measure(b, func(int) { version++; reconcile(b, d, x.release("web", namespace, version)) })
			})
		})
	})
}

// BenchmarkInstall gives each tool an empty server, and each install an empty namespace.
func BenchmarkInstall(b *testing.B) {
	for _, objects := range []int{50, 500, 5000} {
		for _, delay := range []time.Duration{0, 20 * time.Millisecond} {
			name := fmt.Sprintf("objects=%d/delay=%s/", objects, delay)
			b.Run(name+"helm", func(b *testing.B) {
				x := newBench(b, objects)
				warm := x.helm(b)
				warm.objects = 10
				warm.install(b, "warm")
				x.recorder.SetDelay(delay)
				x.measure(b, func(int) {
					b.StopTimer()
					h := x.helm(b)
					h.config.Capabilities = warm.config.Capabilities
					b.StartTimer()
					h.install(b, "web")
				})
			})
			b.Run(name+"safehelm", func(b *testing.B) {
				x := newBench(b, objects)
				d, warm := x.deployer(b, deploy.Options{}), x.workload
				warm.objects = 10
				reconcile(b, d, warm.release("warm", x.env.Namespace(b), 0))
				x.recorder.SetDelay(delay)
				x.measure(b, func(int) {
					b.StopTimer()
					namespace := x.env.Namespace(b)
					b.StartTimer()
					reconcile(b, d, x.release("web", namespace, 0))
				})
			})
		}
	}
}
