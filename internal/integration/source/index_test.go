package source_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/safehelm/safehelm/render/source"
)

// listed returns a chart whose entry in an index is long, and has text that looks like an index.
func listed(name string, minor int) *helm.Chart {
	c := newChart(name, fmt.Sprintf("1.%d.0", minor))
	c.Metadata.AppVersion, c.Metadata.Home = "7.2.4", "https://example.com"
	c.Metadata.Description = strings.Repeat("A description: long enough to be folded. ", 5)
	c.Metadata.Keywords = []string{"database", "cache", "cluster"}
	c.Metadata.Annotations = map[string]string{"changes": "entries:\n  web:\n\n# text\n- kind: fixed\n"}
	c.Metadata.Maintainers = []*helm.Maintainer{{Name: "Charts", Email: "charts@example.com"}}
	c.Metadata.Dependencies = []*helm.Dependency{{Name: "common", Version: "2.x", Repository: "oci://registry.example/charts"}}
	c.AddDependency(newChart("common", "2.0.0"))
	return c
}

// writeIndex has Helm write the repository's index. archive returns the content of a listed file.
func (r *repository) writeIndex(t testing.TB, names []string, versions int, archive func(c *helm.Chart, file string) []byte) {
	index := repo.NewIndexFile()
	for n, name := range names {
		for minor := range versions {
			c, file := listed(name, minor), fmt.Sprintf("%d-%d.tgz", n, minor)
			require.NoError(t, index.MustAdd(c.Metadata, file, r.URL, strings.TrimPrefix(sum(archive(c, file)), "sha256:")))
		}
	}
	index.SortEntries()
	require.NoError(t, index.WriteFile(r.path("index.yaml"), 0o600))
}

func TestIndexReadsAsInHelm(t *testing.T) {
	names := []string{"web", "web-ui", "entries", "2048", "true", "1.10", "-dash", "-a", "a: b", "ü", strings.Repeat("long", 40), "zoo"}
	charts, dir := newRepository(t, plain), t.TempDir()
	charts.writeIndex(t, names, 3, func(c *helm.Chart, file string) []byte {
		data := read(t, pack(t, c, dir))
		write(t, charts.path(file), string(data))
		return data
	})
	oracle, err := repo.LoadIndexFile(charts.path("index.yaml"))
	require.NoError(t, err)
	for _, name := range names {
		require.Len(t, oracle.Entries[name], 3)
		for _, want := range oracle.Entries[name] {
			opts, file := source.Options{Chart: name, Version: want.Version}, filepath.Base(want.URLs[0])
			charts.take()
			assert.Equal(t, name+"-"+want.Version, load(t, charts.URL, opts).String())
			assert.Equal(t, []string{"GET /index.yaml", "GET /" + file}, charts.takeLines())
			write(t, charts.path(file), "\x1f\x8b altered") // still looks gzipped
			refused(t, charts.URL, opts, source.ErrVerification, want.Digest)
		}
	}
}

// BenchmarkIndex asks for a version that is not listed, so that only the index is read.
func BenchmarkIndex(b *testing.B) {
	names := make([]string, 100)
	for i := range names {
		names[i] = fmt.Sprint("chart-", i)
	}
	charts := newRepository(b, plain)
	charts.writeIndex(b, names, 100, func(_ *helm.Chart, file string) []byte { return []byte(file) })
	size := int64(len(read(b, charts.path("index.yaml"))))
	b.Run("safehelm", func(b *testing.B) {
		b.SetBytes(size)
		for b.Loop() {
			_, err := source.Load(b.Context(), charts.URL, source.Options{Chart: "chart-50", Version: "2.x"})
			require.ErrorIs(b, err, source.ErrNotFound)
		}
	})
	b.Run("helm", func(b *testing.B) {
		b.SetBytes(size)
		for b.Loop() {
			_, err := repo.LoadIndexFile(charts.path("index.yaml"))
			require.NoError(b, err)
		}
	})
}
