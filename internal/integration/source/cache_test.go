package source_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/source"
)

func TestRepeatedLoadsAskNothing(t *testing.T) {
	charts, oci := newRepository(t, plain, newChart("db", "1.0.0")), newRegistry(t, plain, false)
	web := newChart("web", "1.0.0", &helm.Dependency{Name: "db", Version: "1.x", Repository: charts.URL})
	charts.publish(t, web)
	oci.push(t, web)
	for ref, name := range map[string]string{
		charts.URL: "web", charts.URL + "/web-1.0.0.tgz": "", oci.ref("web"): "", charts.path("web-1.0.0.tgz"): "", unpacked(t, web, t.TempDir()): "",
	} {
		opts := source.Options{Chart: name, PlainHTTP: true, Cache: new(source.Cache)}
		first := load(t, ref, opts)
		charts.take()
		oci.take()
		assert.Same(t, first, load(t, ref, opts), ref)
		assert.Empty(t, append(charts.take(), oci.take()...), ref)
	}
}

func TestRefresh(t *testing.T) {
	charts, oci := newRepository(t, plain, newChart("web", "1.0.0")), newRegistry(t, plain, false)
	digest := oci.push(t, newChart("web", "1.0.0"))
	opts := source.Options{Chart: "web", PlainHTTP: true, Cache: &source.Cache{Refresh: -1}}
	sites := map[string]*site{charts.URL: charts.site, oci.ref(""): oci.site}
	for ref, want := range map[string][]string{
		charts.URL:  {"GET /index.yaml"},
		oci.ref(""): {"GET /v2/charts/web/tags/list", "HEAD /v2/charts/web/manifests/1.0.0"},
	} {
		first := load(t, ref, opts)
		sites[ref].take()
		assert.Same(t, first, load(t, ref, opts))
		assert.Equal(t, want, sites[ref].takeLines())
	}
	load(t, charts.URL, opts)
	assert.NotEmpty(t, charts.take()[0].Header.Get("If-None-Match"))

	pinned := opts
	pinned.Digest = digest
	load(t, oci.ref(""), pinned)
	oci.take()
	load(t, oci.ref(""), pinned)
	assert.Empty(t, oci.take(), "a digest cannot change")

	charts.publish(t, edited(newChart("web", "1.0.0")))
	oci.push(t, edited(newChart("web", "1.0.0")))
	for ref, s := range sites {
		assert.Equal(t, "edited", load(t, ref, opts).AppVersion())
		s.guard(answers(503))
		refused(t, ref, opts, source.ErrUnavailable, "503")
		s.guard(answers(403))
		refused(t, ref, opts, source.ErrUnauthorized, "403")
		s.guard(nil)
		load(t, ref, opts)
	}
}

func TestCachedListingDoesNotHideAChart(t *testing.T) {
	charts, oci := newRepository(t, plain, newChart("web", "1.0.0"), newChart("db", "1.0.0")), newRegistry(t, plain, false)
	oci.push(t, newChart("web", "1.0.0"))
	opts := source.Options{Chart: "web", PlainHTTP: true, Cache: new(source.Cache)}
	load(t, charts.URL, opts)
	load(t, oci.ref(""), opts)

	charts.publish(t, newChart("web", "2.0.0"))
	oci.push(t, newChart("web", "2.0.0"))
	opts.Version = "2.x"
	assert.Equal(t, "2.0.0", load(t, charts.URL, opts).Version())
	assert.Equal(t, "2.0.0", load(t, oci.ref(""), opts).Version())

	charts.publish(t, edited(newChart("db", "1.0.0")))
	assert.Equal(t, "edited", load(t, charts.URL, source.Options{Chart: "db", Cache: opts.Cache}).AppVersion())
}

func TestIndexWithoutDigests(t *testing.T) {
	charts := newRepository(t, plain, newChart("web", "1.0.0"))
	charts.reindex(t, func(v *repo.ChartVersion) { v.Digest = "" })
	opts := source.Options{Chart: "web", Cache: &source.Cache{Refresh: -1}}
	assert.Same(t, load(t, charts.URL, opts), load(t, charts.URL, opts))
	pack(t, edited(newChart("web", "1.0.0")), charts.dir)
	assert.Equal(t, "edited", load(t, charts.URL, opts).AppVersion())
}

func TestEditedDirectoryIsReadAgain(t *testing.T) {
	dir := unpacked(t, newChart("web", "1.0.0"), t.TempDir())
	opts := source.Options{Cache: new(source.Cache)}
	last := load(t, dir, opts)
	for _, edit := range [][2]string{
		{"values.yaml", "a: 1\n"},
		{"values.yaml", "a: 2\n"},
		{"values.yaml", "# moves the line that findings name\na: 2\n"},
		{"templates/new.yaml", "kind: Secret\n"},
		{".helmignore", "new.yaml\n"},
		{"templates/cm.yaml", ""},
	} {
		path := filepath.Join(dir, edit[0])
		write(t, path, edit[1])
		require.NoError(t, os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0)))
		if edit[1] == "" {
			require.NoError(t, os.Remove(path))
		}
		next := load(t, dir, opts)
		assert.NotSame(t, last, next, edit)
		assert.Same(t, next, load(t, dir, opts), edit)
		assert.Equal(t, load(t, dir, source.Options{}).Digest(), next.Digest(), edit)
		last = next
	}
	write(t, filepath.Join(dir, "values.yaml"), "a: [")
	refused(t, dir, opts, bundle.ErrInvalid, "values.yaml")
}

func TestCacheIsPartitioned(t *testing.T) {
	charts, oci := newRepository(t, secure, newChart("web", "1.0.0")), newRegistry(t, secure, true)
	charts.guard(needsLogin)
	manifest, archive := oci.push(t, newChart("web", "1.0.0")), sum(read(t, charts.path("web-1.0.0.tgz")))
	cache := new(source.Cache)
	for ref, opts := range map[string]source.Options{
		charts.URL: {Chart: "web"}, charts.URL + "/web-1.0.0.tgz": {Digest: archive}, oci.ref("web"): {}, oci.ref("web@" + manifest): {},
	} {
		opts.Cache, opts.CA, opts.Credentials = cache, oci.ca(), basic()
		load(t, ref, opts)
		for _, other := range []source.Credentials{{}, source.Basic(user, "guess"), source.Basic(user+password[:1], password[1:]), source.Token(password)} {
			stranger := opts
			stranger.Credentials = other
			refused(t, ref, stranger, source.ErrUnauthorized, "unauthorized")
		}
		distrustful, strict := opts, opts
		distrustful.CA, strict.MaxArchiveBytes = nil, 10
		refused(t, ref, distrustful, nil, "Options.CA")
		refused(t, ref, strict, source.ErrTooLarge, "MaxArchiveBytes")
	}
}

func TestCacheDropsTheLeastRecentlyUsed(t *testing.T) {
	dir := t.TempDir()
	paths := map[string]string{}
	for name, size := range map[string]int{"a": 1 << 20, "b": 1 << 20, "c": 1 << 20, "huge": 4 << 20} {
		c := newChart(name, "1.0.0")
		c.Files = []*helm.File{{Name: "data", Data: make([]byte, size-4096)}}
		paths[name] = pack(t, c, dir)
	}
	opts := source.Options{Cache: &source.Cache{MaxBytes: 5 << 19}}
	a, b := load(t, paths["a"], opts), load(t, paths["b"], opts)
	assert.NotSame(t, load(t, paths["huge"], opts), load(t, paths["huge"], opts))
	assert.Same(t, a, load(t, paths["a"], opts))
	load(t, paths["c"], opts)
	assert.Same(t, a, load(t, paths["a"], opts))
	assert.NotSame(t, b, load(t, paths["b"], opts))
}

func TestLoadsOfAChartAndItsDependencyShareOneDownload(t *testing.T) {
	charts, oci := newRepository(t, plain, newChart("db", "1.0.0")), newRegistry(t, plain, false)
	oci.push(t, newChart("web", "1.0.0", &helm.Dependency{Name: "db", Version: "1.x", Repository: charts.URL}))
	opts := source.Options{PlainHTTP: true, Cache: new(source.Cache)}
	results := make([]*chart.Chart, 32)
	var wg sync.WaitGroup
	for i := range results {
		wg.Go(func() {
			var err error
			results[i], err = source.Load(t.Context(), oci.ref("web"), opts)
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	for _, c := range results {
		assert.Same(t, results[0], c)
	}
	assert.Len(t, oci.take(), 3)
	assert.Len(t, charts.take(), 2)
}
