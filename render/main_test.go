package render_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/testenv/quietlog"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
)

func TestMain(m *testing.M) { quietlog.Main(m) }

const secret = "hunter2"

var request = bundle.Request{Name: "web", Namespace: "shop", KubeVersion: "v1.34.3"}

type files map[string]string

func header(name string) string { return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\n" }

func (f files) chart(t testing.TB) *chart.Chart {
	t.Helper()
	fsys := fstest.MapFS{"Chart.yaml": {Data: []byte(header("web"))}}
	for name, text := range f {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	c, err := chart.FromFS(fsys)
	require.NoError(t, err)
	return c
}

// configMap is a template of one ConfigMap, with the given lines as its data.
func configMap(name string, lines ...string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\ndata:\n  " + strings.Join(lines, "\n  ") + "\n"
}

func yamlLayer(text string) values.Layer { return values.YAML("values.yaml", []byte(text)) }

func try(t testing.TB, src bundle.Source, env bundle.Environment) (bundle.Content, error) {
	t.Helper()
	input, err := src.Prepare(t.Context(), request)
	if err != nil {
		return bundle.Content{}, err
	}
	b, err := input.Render(t.Context(), env)
	if err != nil {
		require.Nil(t, b)
		return bundle.Content{}, err
	}
	return b.Content()
}

func mustRender(t testing.TB, src bundle.Source) bundle.Content {
	t.Helper()
	return mustRenderIn(t, src, bundle.Environment{})
}

func mustRenderIn(t testing.TB, src bundle.Source, env bundle.Environment) bundle.Content {
	t.Helper()
	c, err := try(t, src, env)
	require.NoError(t, err)
	return c
}

// refusal returns the message with which src is refused as invalid.
func refusal(t *testing.T, src bundle.Source) string {
	t.Helper()
	_, err := try(t, src, bundle.Environment{})
	require.ErrorIs(t, err, bundle.ErrInvalid)
	require.NotContains(t, fmt.Sprintf("%v %+v %#v", err, err, err), secret)
	return err.Error()
}

func withSteps(c *chart.Chart, steps ...render.Step) bundle.Source {
	return render.SourceWith(c, render.Options{Steps: steps})
}

// objects returns the manifest and the hooks, by name.
func objects(t testing.TB, c bundle.Content) map[string]*unstructured.Unstructured {
	t.Helper()
	docs := c.Manifest
	for _, hook := range c.Hooks {
		docs = append(docs, hook.Document)
	}
	byName := map[string]*unstructured.Unstructured{}
	for _, doc := range docs {
		decoded, err := doc.Objects()
		require.NoError(t, err)
		for _, obj := range decoded {
			byName[obj.GetName()] = obj
		}
	}
	return byName
}

func data(t testing.TB, c bundle.Content, name string) map[string]any {
	t.Helper()
	obj := objects(t, c)[name]
	require.NotNil(t, obj, name)
	return obj.Object["data"].(map[string]any)
}
