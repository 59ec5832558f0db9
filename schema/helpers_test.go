package schema_test

import (
	"io"
	"log"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/safehelm/safehelm/internal/engine/helm3"
	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

// files is a chart's directory.
type files map[string]string

// readsAll is a template that may read any key, so only a likely slip draws a warning.
const readsAll = "{{ toYaml .Values }}"

func metadata(name string, dependencies ...string) string {
	text := "apiVersion: v2\nversion: 1.0.0\nname: " + name + "\ndependencies:\n"
	for _, dep := range dependencies {
		text += "- {version: 1.0.0, " + dep + "}\n"
	}
	return text
}

func (f files) load(t testing.TB) *chart.Chart {
	t.Helper()
	fsys := fstest.MapFS{"Chart.yaml": {Data: []byte(metadata("app"))}}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	c, err := chart.FromFS(fsys)
	require.NoError(t, err)
	return c
}

func withSchema(text string) files {
	return files{"values.schema.json": text, "templates/all.yaml": readsAll}
}

func parse(t testing.TB, text string) *values.Values {
	t.Helper()
	v, err := values.Merge(t.Context(), values.YAML("v.yaml", []byte(text)))
	require.NoError(t, err)
	return v
}

func compile(t testing.TB, c *chart.Chart, opts schema.Options) *schema.Schema {
	t.Helper()
	s, err := schema.Compile(t.Context(), c, opts)
	require.NoError(t, err)
	return s
}

func (f files) check(t testing.TB, text string) schema.Findings {
	t.Helper()
	return compile(t, f.load(t), schema.Options{}).Check(parse(t, text))
}

// helmVerdict must never be given a schema with a remote $ref: Helm would fetch it.
func helmVerdict(c *chart.Chart, v *values.Values) error {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard)
	private := helm3.Export((*helmchart.Chart)(c).Shared())
	if err := chartutil.ProcessDependenciesWithMerge(private, v.Map()); err != nil {
		return err
	}
	_, err := chartutil.ToRenderValues(private, v.Map(), chartutil.ReleaseOptions{}, nil)
	return err
}
