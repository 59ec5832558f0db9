package source_test

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/safehelm/safehelm/render/source"
)

func corpus(t testing.TB) string {
	dir := os.Getenv("CHART_CORPUS")
	if dir == "" {
		t.Skip("CHART_CORPUS does not name a folder of public charts")
	}
	return dir
}

func TestPublicChartsLoadFromARegistry(t *testing.T) {
	found, err := filepath.Glob(filepath.Join(corpus(t), "*", "Chart.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, found)
	oci := newRegistry(t, plain, false)
	// These charts are complete, so nothing may be asked of the servers that they name.
	opts := source.Options{PlainHTTP: true, Allow: func(u *url.URL) error {
		if u.Scheme != "file" && u.Host != oci.host() {
			return os.ErrPermission
		}
		return nil
	}}
	for _, file := range found {
		c, err := loader.Load(filepath.Dir(file))
		require.NoError(t, err)
		ref := oci.ref(c.Name() + "@" + oci.push(t, c))
		assert.Equal(t, load(t, filepath.Dir(file), opts).Digest(), load(t, ref, opts).Digest(), file)
	}
}

func BenchmarkLoad(b *testing.B) {
	dir := filepath.Join(corpus(b), "kube-prometheus-stack")
	c, err := loader.Load(dir)
	require.NoError(b, err)
	charts, oci := newRepository(b, plain, c), newRegistry(b, plain, false)
	oci.push(b, c)
	for _, from := range []struct{ name, ref, chart string }{
		{"registry", oci.ref(""), c.Name()},
		{"repository", charts.URL, c.Name()},
		{"archive", pack(b, c, b.TempDir()), ""},
		{"directory", dir, ""},
	} {
		for _, state := range []string{"cold", "cached"} {
			b.Run(from.name+"/"+state, func(b *testing.B) {
				opts := source.Options{Chart: from.chart, PlainHTTP: true}
				if state == "cached" {
					opts.Cache = new(source.Cache)
					load(b, from.ref, opts)
				}
				for b.Loop() {
					load(b, from.ref, opts)
				}
			})
		}
	}
}
