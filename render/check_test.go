package render_test

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

const strictSchema = `{
	"type": "object", "additionalProperties": false,
	"properties": {
		"replicaCount": {"type": "integer"},
		"crds": {"type": "object", "additionalProperties": false, "properties": {"enabled": {"type": "boolean"}}}
	}
}`

func strictChart(prefix, name string) files {
	return files{
		prefix + "Chart.yaml":         header(name),
		prefix + "values.yaml":        "replicaCount: 1\ncrds: {enabled: false}",
		prefix + "values.schema.json": strictSchema,
		prefix + "templates/a.yaml": configMap("a",
			`seen: "{{ .Values.replicaCount }} {{ .Values.crds.enabled }} {{ (.Values.global).cluster }}"`),
	}
}

func TestTheWipe(t *testing.T) {
	src := render.Source(strictChart("", "web").chart(t), yamlLayer("crds:\n  enabled: true\n  replicaCount: 2\n"))
	b, err := render.Offline(t.Context(), src, request)
	assert.Nil(t, b)
	assert.ErrorIs(t, err, bundle.ErrInvalid)
	assert.ErrorContains(t, err, "did you mean /replicaCount")

	refused, ok := errors.AsType[*schema.Error](err)
	require.True(t, ok)
	f := refused.Findings[0]
	assert.Equal(t, []any{"values.yaml", 3, "/crds/replicaCount"}, []any{f.Source, f.Line, f.Path})
	assert.Equal(t, refused.Findings, schema.FindingsOf(err))
}

func TestTheGlobal(t *testing.T) {
	umbrella := func(child, condition string) files {
		f := strictChart("charts/"+child+"/", child)
		f["Chart.yaml"] = header("web") + "dependencies: [{name: " + child + ", version: 1.x, condition: '" + condition + "'}]"
		return f
	}
	for name, c := range map[string]struct {
		files
		prefix, set string
	}{
		"alone":            {strictChart("", "web"), "", ""},
		"as a dependency":  {umbrella("child", ""), "child.", ""},
		"with a condition": {umbrella("child", "child.enabled"), "child.", "child.enabled=true,"},
		"of the same name": {umbrella("web", ""), "web.", ""},
	} {
		t.Run(name, func(t *testing.T) {
			with := func(set string) bundle.Source {
				return render.SourceWith(c.chart(t), render.Options{Schema: schema.Options{Strict: true}}, values.Set(c.set+set))
			}
			assert.Equal(t, "2 false ", data(t, mustRender(t, with(c.prefix+"replicaCount=2")), "a")["seen"])

			got := mustRender(t, with("global.cluster=x"))
			assert.Equal(t, "1 false x", data(t, got, "a")["seen"])
			assert.Empty(t, got.Warnings)
			assert.Empty(t, got.UnknownKeys)

			assert.Contains(t, refusal(t, with("global.cluster=x,"+c.prefix+"replicaCont=2")), "/replicaCont")
		})
	}
}

func TestUnknownKeysReachTheBundle(t *testing.T) {
	f := strictChart("", "web")
	delete(f, "values.schema.json")
	c, typo := f.chart(t), yamlLayer("replicaCont: 2")

	got := mustRender(t, render.Source(c, typo))
	assert.Equal(t, []string{"/replicaCont"}, got.UnknownKeys)
	require.Len(t, got.Warnings, 1)
	assert.Regexp(t, `^values.yaml:1: /replicaCont: .*did you mean /replicaCount`, got.Warnings[0])

	assert.Contains(t, refusal(t, render.SourceWith(c, render.Options{Schema: schema.Options{Strict: true}}, typo)), "/replicaCont")
}

// Helm would print the default to the global logger, which TestMain watches.
func TestMapMeetsScalar(t *testing.T) {
	c := files{
		"values.yaml":          "auth: {password: " + secret + "}",
		"templates/a.yaml":     configMap("a", "auth: {{ .Values.auth }}"),
		"charts/db/Chart.yaml": header("db"),
	}.chart(t)
	got := mustRender(t, render.Source(c, yamlLayer("auth: none")))
	require.Len(t, got.Warnings, 1)
	assert.Contains(t, got.Warnings[0], "/auth")

	assert.Contains(t, refusal(t, render.Source(c, yamlLayer("db: "+secret))), "/db")
}

func TestSchemaThatCannotBeChecked(t *testing.T) {
	c := files{"values.schema.json": `{"$ref": "https://schemas.example/web.json"}`}.chart(t)
	with := func(opts schema.Options) error {
		_, err := try(t, render.SourceWith(c, render.Options{Schema: opts}), bundle.Environment{})
		return err
	}
	resolving := func(err error) schema.Options {
		return schema.Options{Resolver: schema.ResolverFunc(func(context.Context, string) ([]byte, error) { return []byte("{}"), err })}
	}

	for _, opts := range []schema.Options{{}, resolving(schema.ErrUnresolved), {SkipAll: true, Skip: []string{"absent"}}} {
		assert.ErrorIs(t, with(opts), bundle.ErrInvalid)
		assert.ErrorIs(t, with(opts), schema.ErrUnchecked)
	}
	outage := errors.New("connection refused")
	assert.ErrorIs(t, with(resolving(outage)), outage)
	assert.NotErrorIs(t, with(resolving(outage)), bundle.ErrInvalid)

	assert.NoError(t, with(resolving(nil)))
	assert.NoError(t, with(schema.Options{SkipAll: true}))
}
