package drift_test

import (
	"encoding/json"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/drift"
)

type object = *unstructured.Unstructured

// parse reads a manifest that is part of a test, so it panics on a bad one.
func parse(manifest string) object {
	data, err := yaml.YAMLToJSON([]byte(manifest))
	obj := new(unstructured.Unstructured)
	if err == nil {
		err = obj.UnmarshalJSON(data)
	}
	if err != nil {
		panic(err)
	}
	return obj
}

func widget(spec string) object {
	return parse(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: ` + spec + `}`)
}

func pod(spec string) object {
	return parse(`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: ` + spec + `}`)
}

func options(t testing.TB, exclusions ...drift.Exclusion) drift.Options {
	t.Helper()
	matcher, err := drift.Compile(exclusions)
	require.NoError(t, err)
	return drift.Options{Exclusions: matcher, Manager: "helm"}
}

func excluding(t testing.TB, paths ...string) drift.Options {
	t.Helper()
	return options(t, drift.Exclusion{Paths: paths})
}

// summary lists a diff's changes as "type path".
func summary(d drift.Diff) []string {
	var lines []string
	for _, c := range d {
		lines = append(lines, string(c.Type)+" "+c.Path)
	}
	return lines
}

func toJSON(t testing.TB, v any) string {
	t.Helper()
	data, err := json.Marshal(v)
	require.NoError(t, err)
	return string(data)
}

func tryPatch(t testing.TB, obj object, patch []byte) (object, error) {
	t.Helper()
	data, err := yaml.YAMLToJSON(patch)
	require.NoError(t, err)
	decoded, err := jsonpatch.DecodePatch(data)
	require.NoError(t, err)
	if data, err = decoded.Apply([]byte(toJSON(t, obj))); err != nil {
		return nil, err
	}
	out := new(unstructured.Unstructured)
	return out, out.UnmarshalJSON(data)
}

func patched(t testing.TB, obj object, patch []byte) object {
	t.Helper()
	out, err := tryPatch(t, obj, patch)
	require.NoError(t, err, "%s", patch)
	return out
}
