package keys_test

import (
	"io"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/engine"

	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

// compile goes without the schemas of a chart that needs the network for them.
func compile(t *testing.T, dir string, opts schema.Options) *schema.Schema {
	t.Helper()
	c, err := chart.FromDir(dir)
	require.NoError(t, err)
	s, err := schema.Compile(t.Context(), c, opts)
	if err != nil {
		require.ErrorIs(t, err, schema.ErrUnchecked)
		s, err = schema.Compile(t.Context(), c, schema.Options{SkipAll: true})
		require.NoError(t, err)
	}
	return s
}

func merge(t *testing.T, layers ...values.Layer) *values.Values {
	t.Helper()
	v, err := values.Merge(t.Context(), layers...)
	require.NoError(t, err)
	return v
}

// newChecker gives the unknown keys that a user of package schema is told of.
func newChecker(t *testing.T, dir string) func(values.Layer) []schema.Finding {
	s := compile(t, dir, schema.Options{})
	return func(layer values.Layer) []schema.Finding {
		return slices.DeleteFunc(s.Check(merge(t, layer)), func(f schema.Finding) bool { return f.Kind != schema.KindUnknownKey })
	}
}

// A score counts mistakes, those flagged, and those whose first suggestion is right.
type score struct{ mistakes, flagged, right int }

func (s *score) add(findings []schema.Finding, written, meant string) (right bool) {
	s.mistakes++
	i := slices.IndexFunc(findings, func(f schema.Finding) bool {
		return valuetree.Within(written, f.Path) || valuetree.Within(f.Path, written)
	})
	if i < 0 {
		return false
	}
	s.flagged++
	// A finding may name a key above or below the written one, which moves with it.
	f := findings[i]
	shared := min(len(written), len(f.Path))
	if len(f.Suggestions) > 0 && (f.Suggestions[0] == meant || f.Suggestions[0]+written[shared:] == meant+f.Path[shared:]) {
		s.right++
		return true
	}
	return false
}

func (s score) log(t *testing.T, name string) {
	t.Helper()
	t.Logf("%s: %d mistakes, %d flagged (%.1f%%), first suggestion right for %d (%.1f%%)",
		name, s.mistakes, s.flagged, percent(s.flagged, s.mistakes), s.right, percent(s.right, s.mistakes))
}

func percent(part, all int) float64 { return 100 * float64(part) / float64(all) }

func TestAccuracyOnWrittenMistakes(t *testing.T) {
	charts := corpus.All(t)
	table, err := os.ReadFile(corpus.Shared(t, "values-cases", "verdicts.tsv"))
	require.NoError(t, err)
	var total score
	for _, public := range charts {
		name, check := public.Name, newChecker(t, public.Dir)
		for line := range strings.Lines(string(table)) {
			row := strings.Split(strings.TrimSpace(line), "\t")
			if row[0] != name {
				continue
			}
			file, kind, written, meant := row[1], row[3], row[6], row[7]
			found := check(values.File(corpus.Shared(t, "values-cases", name, "cases", file)))
			switch kind {
			case "too-deep", "too-shallow", "misspelt", "wrong-case":
				if !total.add(found, written, meant) {
					t.Logf("%s: %s for %s: %v", name, written, meant, found)
				}
			case "unknown-subchart-key":
				assert.NotEmpty(t, found, "%s %s", name, file)
			case "baseline", "global", "null-default":
				warnings := slices.DeleteFunc(found, func(f schema.Finding) bool { return f.Severity != schema.SeverityWarning })
				assert.Empty(t, warnings, "%s %s", name, file)
			}
		}
	}
	if total.mistakes == 0 {
		t.Skip("there are no cases for the charts in CHART_CORPUS")
	}
	total.log(t, "written")
	assert.GreaterOrEqual(t, percent(total.flagged, total.mistakes), 95.0)
	assert.GreaterOrEqual(t, percent(total.right, total.mistakes), 85.0)
}

// Example files do hold keys that their chart has dropped, so Helm is the judge:
// a warning is false if the render changes once the key is taken out. A warning
// of any other kind counts as false too.
func TestAccuracyOnExamples(t *testing.T) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)
	var files, refused, warned, wrong, unjudged int
	for _, public := range corpus.All(t) {
		// Without the schemas, no refusal can stand in for a warning.
		s := compile(t, public.Dir, schema.Options{SkipAll: true})
		var needs []values.Layer
		for _, file := range public.Needs(t) {
			needs = append(needs, values.File(file))
		}
		for _, file := range examples(t, public.Dir) {
			files++
			v, err := values.Merge(t.Context(), values.File(file))
			if err != nil {
				require.ErrorContains(t, err, "appears twice")
				t.Log(err)
				refused++
				continue
			}
			found := slices.DeleteFunc(s.Check(v), func(f schema.Finding) bool { return f.Severity == schema.SeverityNote })
			if len(found) == 0 {
				continue
			}
			warned++
			paths, user := found.UnknownKeys(), merge(t, append(needs, values.File(file))...).Map()
			verdict := "no effect"
			if len(paths) < len(found) {
				verdict, wrong = found.String(), wrong+1
			} else if matters, ok := affectRender(t, public.Dir, user, paths); !ok {
				verdict, unjudged = "does not render", unjudged+1
			} else if matters {
				verdict, wrong = "FALSE", wrong+1
			}
			t.Logf("%s %s: %s: %v", public.Name, filepath.Base(file), verdict, paths)
		}
	}
	t.Logf("%d files, %d that repeat a key, %d with a warning: %d false, %d that Helm could not render", files, refused, warned, wrong, unjudged)
	assert.LessOrEqual(t, percent(wrong+unjudged, files), 2.0)
}

// examples returns the values files that come with a chart, each content once.
func examples(t *testing.T, dir string) (files []string) {
	t.Helper()
	seen := map[string]bool{}
	for _, pattern := range []string{
		filepath.Join(dir, "ci", "[^.]*.yaml"),
		filepath.Join(dir, "*-values*.yaml"),
		filepath.Join(dir, "values-*.yaml"),
		filepath.Join(dir, "examples", "*", "*values.yaml"),
		corpus.Shared(t, "values-cases", filepath.Base(dir), "cases", "upstream-*"),
	} {
		matches, err := filepath.Glob(pattern)
		require.NoError(t, err)
		for _, file := range matches {
			data, err := os.ReadFile(file)
			require.NoError(t, err)
			if !seen[string(data)] {
				seen[string(data)], files = true, append(files, file)
			}
		}
	}
	return files
}

func affectRender(t *testing.T, dir string, user map[string]any, paths []string) (matters, ok bool) {
	t.Helper()
	before, err := helmRender(dir, user)
	if err != nil {
		return false, false
	}
	pruned := valuetree.Clone(user)
	for _, path := range paths {
		parent, _ := valuetree.Lookup(pruned, valuetree.Parent(path))
		keys := valuetree.Keys(path)
		delete(parent.(map[string]any), keys[len(keys)-1])
	}
	after, err := helmRender(dir, pruned)
	if err != nil {
		return true, true
	}
	// Rendered last, so that a tick of the clock shows here too.
	again, err := helmRender(dir, user)
	require.NoError(t, err)
	for name := range before {
		a, b, c := lines(before[name]), lines(again[name]), lines(after[name])
		if len(a) != len(b) || len(a) != len(c) {
			return true, true
		}
		for i := range a {
			if a[i] == b[i] && a[i] != c[i] { // a line that is not random
				return true, true
			}
		}
	}
	return false, true
}

var checksum = regexp.MustCompile(`[0-9a-f]{40,64}`)

// lines leaves out checksums, which change with a key that has no other effect.
func lines(manifest string) []string {
	return strings.Split(checksum.ReplaceAllString(manifest, ""), "\n")
}

func helmRender(dir string, user map[string]any) (map[string]string, error) {
	c, err := loader.Load(dir)
	if err != nil {
		return nil, err
	}
	user = valuetree.Clone(user)
	if err := chartutil.ProcessDependenciesWithMerge(c, user); err != nil {
		return nil, err
	}
	capabilities := chartutil.DefaultCapabilities.Copy()
	capabilities.KubeVersion = chartutil.KubeVersion{Version: "v1.34.0", Major: "1", Minor: "34"}
	release := chartutil.ReleaseOptions{Name: "release", Namespace: "default", IsInstall: true}
	top, err := chartutil.ToRenderValuesWithSchemaValidation(c, user, release, capabilities, true)
	if err != nil {
		return nil, err
	}
	return engine.Render(c, top)
}
