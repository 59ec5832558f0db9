package chart_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/chart/helm3"
)

type files map[string]string

func header(name string) string { return "apiVersion: v2\nname: " + name + "\nversion: 1.4.0\n" }

func web() files {
	return files{
		"Chart.yaml":                 "# The shop.\n" + header("web") + "appVersion: '2.0'\ndependencies: [{name: db, version: 1.x}]\n",
		"values.yaml":                "replicas: 1\n",
		"values.schema.json":         "{}",
		"templates/a.yaml":           "a",
		"templates/a/b.yaml":         "b",
		"crds/cart.yaml":             "c",
		"charts/db/Chart.yaml":       header("db"),
		"charts/db/templates/a.yaml": "d",
	}
}

func (f files) with(more files) files {
	maps.Copy(f, more)
	return f
}

func (f files) fs() fstest.MapFS {
	fsys := fstest.MapFS{}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	return fsys
}

func (f files) dir(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, f.fs()))
	return dir
}

func (f files) archive(t testing.TB) []byte {
	var buf bytes.Buffer
	zw, err := gzip.NewWriterLevel(&buf, gzip.BestSpeed)
	require.NoError(t, err)
	tw := tar.NewWriter(zw)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		require.NoError(t, tw.WriteHeader(&tar.Header{Name: "chart/" + name, Size: int64(len(f[name]))}))
		_, err := tw.Write([]byte(f[name]))
		require.NoError(t, err)
	}
	require.NoError(t, errors.Join(tw.Close(), zw.Close()))
	return buf.Bytes()
}

func (f files) load(t *testing.T) *chart.Chart {
	t.Helper()
	c, err := chart.FromFS(f.fs())
	require.NoError(t, err)
	return c
}

func TestDigestIsFrozen(t *testing.T) {
	c := web().load(t)
	assert.Equal(t, []string{"web", "1.4.0", "2.0"}, []string{c.Name(), c.Version(), c.AppVersion()})
	assert.Equal(t, "sha256:a7d257b2ec46c7b230e692271e7dcf2c231dc0de6b7c0048dfc99ea4a79275c6", c.Digest())
}

func TestEveryFormOfAChartHasOneDigest(t *testing.T) {
	want := web().load(t).Digest()
	dir := web().dir(t)
	loaded, err := loader.Load(dir)
	require.NoError(t, err)
	packaged, err := chartutil.Save(loaded, t.TempDir())
	require.NoError(t, err)
	data, err := os.ReadFile(packaged)
	require.NoError(t, err)

	vendored := web().with(files{"charts/db-1.4.0.tgz": string(files{"Chart.yaml": header("db"), "templates/a.yaml": "d"}.archive(t))})
	maps.DeleteFunc(vendored, func(name, _ string) bool { return strings.HasPrefix(name, "charts/db/") })
	marked := web()
	for name, text := range marked {
		marked[name] = "\ufeff" + text
	}

	for form, load := range map[string]func() (*chart.Chart, error){
		"directory":    func() (*chart.Chart, error) { return chart.FromDir(dir) },
		"helm package": func() (*chart.Chart, error) { return chart.FromArchive(bytes.NewReader(data)) },
		"padded archive": func() (*chart.Chart, error) {
			return chart.FromArchive(bytes.NewReader(append(data, make([]byte, 512)...)))
		},
		"Helm's type":     func() (*chart.Chart, error) { return helm3.Convert(loaded) },
		"packed subchart": func() (*chart.Chart, error) { return chart.FromFS(vendored.fs()) },
		"byte order mark": func() (*chart.Chart, error) { return chart.FromFS(marked.fs()) },
	} {
		c, err := load()
		require.NoError(t, err, form)
		assert.Equal(t, want, c.Digest(), form)
	}
}

func TestDigestCoversEveryFile(t *testing.T) {
	seen := map[string]bool{web().load(t).Digest(): true}
	for name, text := range web() {
		digest := web().with(files{name: text + "\ndescription: other"}).load(t).Digest()
		assert.False(t, seen[digest], name)
		seen[digest] = true
	}
}

func TestHelmignore(t *testing.T) {
	for _, rules := range []string{"", "*.bak\r\ndocs/\r\n# [\r\n", "\ufeff/notes.bak\ntemplates/a/*", "charts/db/templates"} {
		f := web().with(files{".helmignore": rules, "notes.bak": "", "docs/old.bak": "", "docs/a.md": "", "templates/.swp": ""})
		byHelm, err := loader.Load(f.dir(t))
		require.NoError(t, err)
		want, err := helm3.Convert(byHelm)
		require.NoError(t, err)
		assert.Equal(t, want.Digest(), f.load(t).Digest(), rules)
	}
}

func TestSymbolicLinks(t *testing.T) {
	f := web()
	delete(f, "crds/cart.yaml")
	dir := f.dir(t)
	require.NoError(t, os.Symlink(files{"cart.yaml": "c"}.dir(t), filepath.Join(dir, "crds")))
	c, err := chart.FromDir(dir)
	require.NoError(t, err)
	assert.Equal(t, web().load(t).Digest(), c.Digest())

	root, err := os.OpenRoot(dir)
	require.NoError(t, err)
	defer root.Close()
	_, err = chart.FromFS(root.FS())
	assert.ErrorContains(t, err, "crds")

	require.NoError(t, os.Symlink(".", filepath.Join(dir, "loop")))
	_, err = chart.FromDir(dir)
	assert.ErrorContains(t, err, "loop")
}

func TestLegacyRequirementsAreReadInSilence(t *testing.T) {
	var logged bytes.Buffer
	log.SetOutput(&logged)
	defer log.SetOutput(os.Stderr)

	c := web().with(files{
		"Chart.yaml":        header("web") + "appVersion: '2.0'",
		"requirements.yaml": "dependencies: [{name: db, version: 1.x}]",
		"requirements.lock": "digest: abc",
	}).load(t)
	assert.Equal(t, web().load(t).Digest(), c.Digest())
	assert.Empty(t, logged.String())
}

func TestBadCharts(t *testing.T) {
	deep := files{"Chart.yaml": header("web")}
	for i := range helmchart.MaxDepth + 1 {
		deep[strings.Repeat("charts/a/", i+1)+"Chart.yaml"] = header("a")
	}
	many := web()
	for i := range helmchart.MaxFiles {
		many[fmt.Sprint("files/", i)] = ""
	}
	// Each archive is within Helm's limit, and together they are not.
	part := files{"Chart.yaml": header("part")}
	part["big"] = strings.Repeat("0", helmchart.MaxSize/2+1)
	packed := string(part.archive(t))

	for want, f := range map[string]files{
		"Chart.yaml":                    {"values.yaml": ""},
		"version is required":           {"Chart.yaml": "name: web"},
		"cannot load values.yaml":       web().with(files{"values.yaml": "a: b: c"}),
		`charts/x\x1b: Chart.yaml file`: web().with(files{"charts/x\x1b/values.yaml": ""}),
		"charts/x.tgz: it is not a":     web().with(files{"charts/x.tgz": "<html>"}),
		"values.yaml: its YAML aliases": web().with(files{"values.yaml": "s: &s " + strings.Repeat("x", 100_000) + "\nl: [" + strings.Repeat("*s,", 1000) + "]"}),
		"nest more than 32":             deep,
		"more than 50000":               many,
		"larger than 300 MiB":           web().with(files{"charts/a.tgz": packed, "charts/b.tgz": packed}),
	} {
		_, err := chart.FromArchive(bytes.NewReader(f.archive(t)))
		assert.ErrorContains(t, err, want)
		assert.ErrorIs(t, err, bundle.ErrInvalid)
		if len(f) < 100 && f["charts/a.tgz"] == "" { // the rest are slow, and take the same path
			_, err = chart.FromFS(f.fs())
			assert.ErrorContains(t, err, want)
			assert.NotEqual(t, errors.Is(err, fs.ErrNotExist), errors.Is(err, bundle.ErrInvalid), err)
		}
	}

	_, err := chart.FromFS(web().with(files{".helmignore": "x*["}).fs())
	assert.ErrorContains(t, err, `.helmignore: "x*["`)
	assert.ErrorIs(t, err, bundle.ErrInvalid)
	_, err = chart.FromDir(filepath.Join(t.TempDir(), "absent"))
	assert.ErrorIs(t, err, fs.ErrNotExist)
	assert.NotErrorIs(t, err, bundle.ErrInvalid)
	_, err = chart.FromArchive(iotest.ErrReader(fs.ErrClosed))
	assert.ErrorIs(t, err, fs.ErrClosed)
	assert.NotErrorIs(t, err, bundle.ErrInvalid)
	for _, c := range []*helm.Chart{nil, {}, {Metadata: &helm.Metadata{Name: "web"}}} {
		_, err = helm3.Convert(c)
		assert.ErrorIs(t, err, bundle.ErrInvalid)
	}
}

func TestDamagedArchives(t *testing.T) {
	data, want := web().archive(t), web().load(t).Digest()
	for n := range data {
		_, err := chart.FromArchive(bytes.NewReader(data[:n]))
		require.Error(t, err, "%d of %d bytes", n, len(data))

		flipped := slices.Clone(data)
		flipped[n] ^= 1
		if c, err := chart.FromArchive(bytes.NewReader(flipped)); err == nil {
			require.Equal(t, want, c.Digest(), "byte %d", n)
		}
	}
}

func TestConvertTakesASnapshot(t *testing.T) {
	original, err := loader.Load(web().dir(t))
	require.NoError(t, err)
	c, err := helm3.Convert(original)
	require.NoError(t, err)

	original.Values["replicas"] = 2
	original.Templates[0].Data[0] = 'x'
	original.Metadata.Dependencies[0].Name = "x"
	original.Dependencies()[0].Metadata.Name = "x"

	now, err := helmchart.Snapshot((*helmchart.Chart)(c).Shared(), nil)
	require.NoError(t, err)
	assert.Equal(t, web().load(t).Digest(), now.Digest())
}

func TestZeroChart(t *testing.T) {
	for _, c := range []*chart.Chart{nil, {}} {
		assert.Empty(t, c.Name()+c.Version()+c.AppVersion()+c.Digest())
	}
}
