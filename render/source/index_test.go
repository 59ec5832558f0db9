package source

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/repo"
)

// helmIndex has Helm write an index, and returns its path and text.
func helmIndex(t testing.TB, names []string, versions int) (string, []byte) {
	index := repo.NewIndexFile()
	for _, name := range names {
		for i := range versions {
			meta := &helm.Metadata{
				APIVersion: "v2", Name: name, Version: fmt.Sprintf("1.%d.0", i), AppVersion: "7.2.4", Home: "https://example.com",
				Description:  strings.Repeat("A description: long enough to be folded. ", 5),
				Keywords:     []string{"database", "cache", "cluster"},
				Annotations:  map[string]string{"changes": "entries:\n  web:\n\n# text\n- kind: fixed\n"},
				Maintainers:  []*helm.Maintainer{{Name: "Charts", Email: "charts@example.com"}},
				Dependencies: []*helm.Dependency{{Name: "common", Version: "2.x", Repository: "oci://registry.example/charts"}},
			}
			file := name + "-" + meta.Version + ".tgz"
			require.NoError(t, index.MustAdd(meta, file, "https://charts.example", strings.TrimPrefix(digestOf([]byte(file)), "sha256:")))
		}
	}
	index.SortEntries()
	path := filepath.Join(t.TempDir(), "index.yaml")
	require.NoError(t, index.WriteFile(path, 0o600))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return path, data
}

func TestIndexReadsAsInHelm(t *testing.T) {
	names := []string{"web", "web-ui", "entries", "2048", "true", "1.10", "-dash", "-a", "a: b", "ü", strings.Repeat("long", 40), "zoo"}
	path, data := helmIndex(t, names, 3)
	oracle, err := repo.LoadIndexFile(path)
	require.NoError(t, err)
	for _, name := range names {
		var want releases
		for _, v := range oracle.Entries[name] {
			want = append(want, release{v.Version, v.URLs[0], "sha256:" + v.Digest})
		}
		require.Len(t, want, 3)
		found, err := parseIndex(data, name)
		require.NoError(t, err)
		assert.Equal(t, want, found, name)
	}
}

func BenchmarkIndex(b *testing.B) {
	names := make([]string, 100)
	for i := range names {
		names[i] = fmt.Sprint("chart-", i)
	}
	path, data := helmIndex(b, names, 100)
	b.Run("safehelm", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			found, err := parseIndex(data, "chart-50")
			require.NoError(b, err)
			require.Len(b, found, 100)
		}
	})
	b.Run("helm", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			_, err := repo.LoadIndexFile(path)
			require.NoError(b, err)
		}
	})
}

func TestIndexAsPeopleSaveIt(t *testing.T) {
	const clean = `apiVersion: v1
entries:
  db:
  - description: |
      entries:
      web:
    urls: &shared
    - db.tgz
    version: 9.0.0
  web:
  - urls:
    - web.tgz

# a comment
    version: 1.10
  - null
  - version: 2.0.0
  zoo:
  - urls: [zoo.tgz]
    version: 3.0.0
generated: "2020-01-01T00:00:00Z"
`
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":      clean,
		"Windows":    "\ufeff" + replace("\n", "\r\n"),
		"document":   "---\n" + clean,
		"quoted":     replace("\n  web:", "\n  \"web\":"),
		"escaped":    replace("\n  web:", "\n  \"w\\x65b\":"),
		"commented":  replace("\n  web:", "\n  web: # ours"),
		"wide":       replace("\n  ", "\n    "),
		"narrow":     replace("\n  ", "\n "),
		"indented":   replace("\n  -", "\n    -", "\n    ", "\n      "),
		"anchor":     replace("db.tgz", "web.tgz", "- urls:\n    - web.tgz", "- urls: *shared"),
		"JSON":       `{"apiVersion": "v1", "entries": {"web": [{"version": "1.10", "urls": ["web.tgz"], "description": "\ud83d\ude00"}]}}`,
		"JSON, mark": "\ufeff" + `{"apiVersion": "v1", "entries": {"web": [{"version": "1.10", "urls": ["web.tgz"]}]}}`,
	} {
		found, err := parseIndex([]byte(text), "web")
		require.NoError(t, err, name)
		assert.Equal(t, releases{{version: "1.10", url: "web.tgz"}}, found, name)
	}
	assert.NotContains(t, string(excerpt([]byte(clean), "web")), "zoo")

	for _, text := range []string{"", "entries: {}", "[]", "apiVersion: v1\nentries: 3", "{"} {
		_, err := parseIndex([]byte(text), "web")
		assert.Error(t, err, text)
	}
}
