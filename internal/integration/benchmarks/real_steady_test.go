package benchmarks

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fluxcd/pkg/ssa/jsondiff"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/render/chart"
)

// A server is a bench that also counts the bytes of its answers, uncompressed.
type server struct {
	bench
	received *atomic.Int64
}

func newServer(b *testing.B) server {
	s := server{bench{env: testenv.Own(b)}, new(atomic.Int64)}
	s.config, s.recorder = testenv.Record(s.env.Config())
	s.config.QPS = -1
	s.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return counting{next, s.received} })
	return s
}

type counting struct {
	next  http.RoundTripper
	total *atomic.Int64
}

func (c counting) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := c.next.RoundTrip(req)
	if err == nil {
		resp.Body = struct {
			io.Reader
			io.Closer
		}{io.TeeReader(resp.Body, c), resp.Body}
	}
	return resp, err
}

func (c counting) Write(data []byte) (int, error) {
	c.total.Add(int64(len(data)))
	return len(data), nil
}

// repeat times the calls of work after the first.
func (s server) repeat(b *testing.B, work func()) {
	work()
	s.received.Store(0)
	s.measure(b, func(int) { work() })
	b.ReportMetric(float64(s.received.Load())/1024/float64(b.N), "KiB-received/op")
}

// An installed is a release of a real chart.
type installed struct {
	realChart
	server   server
	loaded   *chart.Chart
	deployer *deploy.Deployer
}

func (s server) install(b *testing.B, c realChart) installed {
	r := installed{c, s, c.load(b), s.deployer(b, deploy.Options{})}
	_, err := r.deployer.Apply(b.Context(), c.release(r.loaded, c.set))
	require.NoError(b, err)
	return r
}

// BenchmarkRealAlone repeats calls on a release that has the cluster to itself.
func BenchmarkRealAlone(b *testing.B) {
	eachRealChart(b, func(b *testing.B, c realChart) {
		r := newServer(b).install(b, c)
		settle()
		r.benchmarkSteady(b)
		// Under another name, most objects would be dropped.
		b.Run("held", func(b *testing.B) { r.benchmarkRefusal(b, c.set+",fullnameOverride=other", deploy.ErrHeld) })
		b.Run("refused", func(b *testing.B) { r.benchmarkRefusal(b, c.setting(-1), deploy.ErrPreflight) })
	})
}

// BenchmarkRealAmongOthers has the three charts and 28 more releases in one namespace.
func BenchmarkRealAmongOthers(b *testing.B) {
	others := otherReleases(b, 31-len(realCharts))
	s, releases := newServer(b), map[realChart]installed{}
	for _, c := range realCharts {
		releases[c] = s.install(b, c)
	}
	s.create(b, others)
	settle()
	eachRealChart(b, func(b *testing.B, c realChart) { releases[c].benchmarkSteady(b) })
}

func (r installed) benchmarkSteady(b *testing.B) {
	b.Run("flux", func(b *testing.B) { r.server.repeat(b, r.fluxCheck(b)) })
	b.Run("safehelm", func(b *testing.B) {
		release := r.release(r.loaded, r.set)
		r.server.repeat(b, func() { reconcile(b, r.deployer, release) })
	})
}

func (r installed) benchmarkRefusal(b *testing.B, set string, want error) {
	release := r.release(r.loaded, set)
	r.server.repeat(b, func() {
		_, err := r.deployer.Reconcile(b.Context(), release)
		require.ErrorIs(b, err, want)
	})
}

// fluxCheck returns Flux's comparison of the release's objects. Unlike
// helm-controller, it reads and decodes the manifest only once.
func (r installed) fluxCheck(b *testing.B) func() {
	cluster, err := kube.New(r.server.env.Config(), kube.Options{})
	require.NoError(b, err)
	record, err := helmstore.New(cluster).Record(b.Context(), deploy.Location{Namespace: "default", Name: r.name}, 1)
	require.NoError(b, err)
	objects, err := utils.ReadObjects(strings.NewReader(record.Manifest))
	require.NoError(b, err)
	require.NoError(b, normalize.UnstructuredList(objects))
	log.SetLogger(logr.Discard())
	flux, err := client.New(r.server.config, client.Options{})
	require.NoError(b, err)
	for _, obj := range objects {
		namespaced, err := flux.IsObjectNamespaced(obj)
		require.NoError(b, err)
		if namespaced && obj.GetNamespace() == "" {
			obj.SetNamespace("default")
		}
		own(b, obj, r.name)
	}
	return func() {
		_, err := jsondiff.UnstructuredList(b.Context(), flux, objects, jsondiff.FieldOwner("helm"), jsondiff.MaskSecrets(true), jsondiff.Rationalize(true))
		require.NoError(b, err)
	}
}
