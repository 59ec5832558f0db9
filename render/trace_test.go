package render_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
)

func TestTracer(t *testing.T) {
	c := files{
		"values.schema.json": `{"properties": {"size": {"type": "string"}}}`,
		"templates/a.yaml":   configMap("a", `size: "{{ required "no size" .Values.size }}"`),
	}.chart(t)
	input, err := render.Source(c, yamlLayer("\nsize: small\n")).Prepare(t.Context(), request)
	require.NoError(t, err)

	source, line := input.Tracer.Origin("/size")
	assert.Equal(t, "values.yaml", source)
	assert.Equal(t, 2, line)

	other, err := input.Tracer.RenderWith(t.Context(), bundle.Environment{}, map[string]any{"size": 3.0})
	require.NoError(t, err, "the schema is not checked")
	assert.Contains(t, other.Text(), `size: "3"`)
	_, err = input.Tracer.RenderWith(t.Context(), bundle.Environment{}, nil)
	require.ErrorIs(t, err, bundle.ErrInvalid)

	sealed, err := input.Render(t.Context(), bundle.Environment{})
	require.NoError(t, err)
	content, err := sealed.Content()
	require.NoError(t, err)
	assert.Equal(t, "small", data(t, content, "a")["size"], "the input keeps its own values")
}

func TestOverwrittenObjects(t *testing.T) {
	a, b := configMap("a", "k: v"), configMap("b", "k: v")
	const role = "kind: Role\napiVersion: rbac.authorization.k8s.io/v1\nmetadata:\n  namespace: ops\n  name: r\n"
	lostA := bundle.Key{Kind: "ConfigMap", Name: "a"}
	for name, test := range map[string]struct {
		template string
		want     []bundle.Key
	}{
		"parted":                 {a + "---\n" + b, nil},
		"not parted":             {a + b, []bundle.Key{lostA}},
		"three of two kinds":     {role + a + b, []bundle.Key{lostA, {Group: "rbac.authorization.k8s.io", Kind: "Role", Namespace: "ops", Name: "r"}}},
		"the same object twice":  {a + a, nil},
		"printed elsewhere too":  {a + b + "---\n" + a, nil},
		"only metadata repeated": {a + "metadata:\n  name: b\n", nil},
	} {
		t.Run(name, func(t *testing.T) {
			got := mustRender(t, render.Source(files{"templates/all.yaml": test.template}.chart(t))).Overwritten
			assert.Equal(t, test.want, got)
		})
	}
}
