package render_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"
	"helm.sh/helm/v3/pkg/release"

	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/internal/testenv/quietlog"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

func TestMain(m *testing.M) { quietlog.Main(m) }

var request = bundle.Request{Name: "web", Namespace: "shop", KubeVersion: "v1.34.3"}

// helmTemplate is `helm template --include-crds --skip-schema-validation`.
// Package schema is held to Helm's verdicts by its own tests.
func helmTemplate(path string, valueFiles []string) (*release.Release, error) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)

	c, err := loader.Load(path)
	if err != nil {
		return nil, err
	}
	if c.Metadata.Type == "library" {
		return nil, fmt.Errorf("%s is a library", c.Name())
	}
	if err := action.CheckDependencies(c, c.Metadata.Dependencies); err != nil {
		return nil, err
	}
	merged, err := (&helmvalues.Options{ValueFiles: valueFiles}).MergeValues(nil)
	if err != nil {
		return nil, err
	}
	install := action.NewInstall(&action.Configuration{Log: func(string, ...any) {}})
	install.ReleaseName, install.Namespace = request.Name, request.Namespace
	install.DryRun, install.ClientOnly, install.IncludeCRDs, install.SkipSchemaValidation = true, true, true, true
	if install.KubeVersion, err = chartutil.ParseKubeVersion(request.KubeVersion); err != nil {
		return nil, err
	}
	return install.Run(c, merged)
}

func load(path string) (*chart.Chart, error) {
	if !strings.HasSuffix(path, ".tgz") {
		return chart.FromDir(path)
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return chart.FromArchive(f)
}

func unchecked(c *chart.Chart, valueFiles []string) bundle.Source {
	var layers []values.Layer
	for _, path := range valueFiles {
		layers = append(layers, values.File(path))
	}
	return render.SourceWith(c, render.Options{Schema: schema.Options{SkipAll: true}}, layers...)
}

func offline(t testing.TB, src bundle.Source) (bundle.Content, error) {
	b, err := render.Offline(t.Context(), src, request)
	if err != nil {
		require.Nil(t, b)
		return bundle.Content{}, err
	}
	return b.Content()
}

func manifests(t *testing.T, c bundle.Content) string {
	b, err := bundle.Seal(c)
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, render.Print(&out, b, render.PrintOptions{IncludeCRDs: true}))
	return out.String()
}

// assertAsHelm holds got to Helm's text, byte for byte. Where got says that
// fields vary, it holds the objects to Helm's in all other fields.
func assertAsHelm(t *testing.T, want *release.Release, got bundle.Content) {
	t.Helper()
	text := strings.TrimSpace(want.Manifest) + "\n"
	require.Len(t, got.Hooks, len(want.Hooks))
	for i, hook := range want.Hooks {
		text += fmt.Sprintf("---\n# Source: %s\n%s\n", hook.Path, hook.Manifest)
		ours := got.Hooks[i]
		assert.Equal(t,
			fmt.Sprint(hook.Kind, hook.Events, hook.Weight, hook.DeletePolicies, hook.OutputLogPolicies),
			fmt.Sprint(ours.Kind, ours.Events, ours.Weight, ours.DeletePolicies, ours.LogPolicies))
	}
	assert.JSONEq(t, asJSON(t, want.Chart.Metadata), string(got.Chart.Metadata))
	if len(want.Chart.Values) > 0 {
		assert.JSONEq(t, asJSON(t, want.Chart.Values), asJSON(t, got.Chart.Defaults))
	}

	printed := manifests(t, got)
	if len(got.Unstable) == 0 {
		assert.Equal(t, text, printed)
		assert.Equal(t, want.Info.Notes, got.Notes)
		return
	}
	theirs, err := bundle.Document{YAML: text}.Objects()
	require.NoError(t, err)
	ours, err := bundle.Document{YAML: printed}.Objects()
	require.NoError(t, err)
	require.Len(t, ours, len(theirs))
	for i, obj := range ours {
		var varying []string
		for _, fields := range got.Unstable {
			if fields.Key == bundle.KeyOf(obj) {
				varying = append(varying, fields.Paths...)
			}
		}
		assert.Equal(t, leaves(theirs[i].Object, varying), leaves(obj.Object, varying), bundle.KeyOf(obj))
	}
}

func assertPackagingKeepsDigest(t *testing.T, path string, c *chart.Chart) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)

	original, err := loader.Load(path)
	require.NoError(t, err)
	if packagingDropsDependencies(original) {
		return
	}
	archive, err := chartutil.Save(original, t.TempDir())
	require.NoError(t, err)
	packaged, err := load(archive)
	require.NoError(t, err)
	assert.Equal(t, c.Digest(), packaged.Digest(), "the digest after helm package")
}

// packagingDropsDependencies reports whether `helm package` makes another chart
// of c: it leaves the dependencies out of a Chart.yaml of apiVersion v1.
func packagingDropsDependencies(c *helm.Chart) bool {
	kept := slices.ContainsFunc(c.Files, func(f *helm.File) bool { return f.Name == "requirements.yaml" })
	return c.Metadata.APIVersion == helm.APIVersionV1 && len(c.Metadata.Dependencies) > 0 && !kept ||
		slices.ContainsFunc(c.Dependencies(), packagingDropsDependencies)
}

func leaves(fields map[string]any, except []string) map[string]any {
	found := map[string]any{}
	valuetree.Walk(fields, "", func(pointer string, value any) {
		switch value.(type) {
		case map[string]any, []any:
			value = valuetree.Kind(value)
		}
		if !slices.ContainsFunc(except, func(path string) bool { return valuetree.Within(pointer, path) }) {
			found[pointer] = value
		}
	})
	return found
}

func asJSON(t *testing.T, v any) string {
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

func TestHelmsOwnCharts(t *testing.T) {
	outcomes := map[string]int{}
	for _, own := range corpus.HelmsOwn(t) {
		t.Run(own.Name, func(t *testing.T) {
			want, helmErr := helmTemplate(own.Dir, nil)
			c, err := load(own.Dir)
			if err != nil {
				require.Error(t, helmErr, "we say: %v", err)
				outcomes["refused by both"]++
				return
			}
			got, err := offline(t, unchecked(c, nil))
			if helmErr != nil {
				assert.Error(t, err, "Helm says: %v", helmErr)
				outcomes["refused by both"]++
				return
			}
			assertPackagingKeepsDigest(t, own.Dir, c)
			if err != nil {
				// A test in package render compares the text that could not be sealed.
				require.ErrorIs(t, err, bundle.ErrInvalid)
				outcomes["not objects"]++
				return
			}
			assertAsHelm(t, want, got)
			outcomes["equal"]++
		})
	}
	t.Log(outcomes)
	assert.Greater(t, outcomes["equal"], 100)
}

// oneDocumentEach splits values files for Helm 3, which reads only the first
// document of each.
func oneDocumentEach(t *testing.T, valueFiles []string) []string {
	var paths []string
	for _, path := range valueFiles {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		for doc := range strings.SplitSeq(string(text), "\n---\n") {
			paths = append(paths, filepath.Join(t.TempDir(), "values.yaml"))
			require.NoError(t, os.WriteFile(paths[len(paths)-1], []byte(doc+"\n"), 0o600))
		}
	}
	return paths
}

// examples returns the values files of each case: the defaults, and each file of ci/.
func examples(t *testing.T, c corpus.Chart) map[string][]string {
	cases := map[string][]string{"defaults": c.Needs(t)}
	found, err := filepath.Glob(filepath.Join(c.Dir, "ci", "*.y*ml"))
	require.NoError(t, err)
	for _, path := range found {
		cases[filepath.Base(path)] = append(slices.Clip(c.Needs(t)), path)
	}
	return cases
}

func TestCorpus(t *testing.T) {
	for _, c := range corpus.All(t) {
		t.Run(c.Name, func(t *testing.T) {
			loaded, err := chart.FromDir(c.Dir)
			require.NoError(t, err)
			assertPackagingKeepsDigest(t, c.Dir, loaded)
			for name, valueFiles := range examples(t, c) {
				t.Run(name, func(t *testing.T) {
					want, helmErr := helmTemplate(c.Dir, oneDocumentEach(t, valueFiles))
					got, err := offline(t, unchecked(loaded, valueFiles))
					if helmErr != nil {
						require.ErrorIs(t, err, bundle.ErrInvalid, "Helm says: %v", helmErr)
						t.Log("refused by both:", err)
						return
					}
					require.NoError(t, err)
					assertAsHelm(t, want, got)
					t.Logf("unstable objects: %d, warnings: %q", len(got.Unstable), got.Warnings)
				})
			}
		})
	}
}

// BenchmarkCorpus renders and seals a loaded chart.
func BenchmarkCorpus(b *testing.B) {
	for _, c := range corpus.All(b) {
		b.Run(c.Name, func(b *testing.B) {
			loaded, err := chart.FromDir(c.Dir)
			require.NoError(b, err)
			src := unchecked(loaded, c.Needs(b))
			_, err = offline(b, src)
			require.NoError(b, err)
			b.ReportAllocs()
			for b.Loop() {
				_, err := render.Offline(b.Context(), src, request)
				require.NoError(b, err)
			}
		})
	}
}
