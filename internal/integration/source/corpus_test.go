package source_test

import (
	"net/url"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/render/source"
)

func TestPublicChartsLoadFromARegistry(t *testing.T) {
	charts := corpus.All(t)
	oci := newRegistry(t, plain, false)
	// These charts are complete, so nothing may be asked of the servers that they name.
	opts := source.Options{PlainHTTP: true, Allow: func(u *url.URL) error {
		if u.Scheme != "file" && u.Host != oci.host() {
			return os.ErrPermission
		}
		return nil
	}}
	for _, public := range charts {
		c, err := loader.Load(public.Dir)
		require.NoError(t, err)
		ref := oci.ref(c.Name() + "@" + oci.push(t, c))
		assert.Equal(t, load(t, public.Dir, opts).Digest(), load(t, ref, opts).Digest(), public.Name)
	}
}

func BenchmarkLoad(b *testing.B) {
	dir := corpus.Named(b, "kube-prometheus-stack").Dir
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
