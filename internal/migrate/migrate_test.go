package migrate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/safehelm/safehelm/internal/migrate"
	"github.com/safehelm/safehelm/render/bundle"
)

func parse(t *testing.T, kind, fields string) *unstructured.Unstructured {
	t.Helper()
	if fields == "" {
		return nil
	}
	objects, err := bundle.Document{YAML: "{" + kind + ", " + fields + "}"}.Objects()
	require.NoError(t, err)
	return objects[0]
}

const (
	deployment = "apiVersion: apps/v1, kind: Deployment"
	pod        = "apiVersion: v1, kind: Pod"
	widget     = "apiVersion: example.com/v1, kind: Widget"
	version    = `metadata: {resourceVersion: "7"}, `
)

func TestThreeWay(t *testing.T) {
	// As operators do with their own kinds.
	scheme.Scheme.AddKnownTypeWithName(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}, &appsv1.Deployment{})
	for name, tc := range map[string]struct{ kind, previous, desired, live, spec string }{
		"a union keeps only the new choice": {
			deployment, `spec: {}`, `spec: {strategy: {type: Recreate}}`, `spec: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}}`,
			`{"strategy": {"$retainKeys": ["type"], "type": "Recreate"}}`,
		},
		"a field newer than client-go": {
			deployment, `spec: {new: {a: 1, list: [1]}}`, `spec: {new: {list: [2]}}`, `spec: {new: {a: 1, b: 1, list: [1]}}`,
			`{"new": {"a": null, "list": [2]}}`,
		},
		"a custom resource": {
			widget, `spec: {dropped: 1, drifted: 1}`, `spec: {drifted: 1, big: 9007199254740993}`, `spec: {dropped: 1, drifted: 2, theirs: 1}`,
			`{"dropped": null, "drifted": 1, "big": 9007199254740993}`,
		},
		"a repeated env variable is set once": {
			pod, `spec: {containers: [{name: c}], initContainers: [{name: i, env: [{name: A, value: b}]}]}`,
			`spec: {containers: [{name: c}], initContainers: [{name: i, env: [{name: A, value: a}]}]}`,
			`spec: {containers: [{name: c}], initContainers: [{name: i, env: [{name: A, value: a}, {name: A, value: b}]}]}`,
			`{"$setElementOrder/initContainers": [{name: i}], initContainers: [
			  {name: i, env: [{name: A, value: a}, {name: A, $patch: delete}]}]}`,
		},
		"with no previous, nothing is removed": {widget, "", `spec: {a: 1}`, `spec: {a: 2, b: 2}`, `{"a": 1}`},
	} {
		t.Run(name, func(t *testing.T) {
			patch, patchType, err := migrate.ThreeWay(parse(t, tc.kind, tc.previous), parse(t, tc.kind, tc.desired), parse(t, tc.kind, version+tc.live))
			require.NoError(t, err)
			assert.Equal(t, tc.kind == widget, patchType == types.MergePatchType)
			assert.Equal(t, parse(t, tc.kind, version+"spec: "+tc.spec), parse(t, tc.kind, string(patch[1:len(patch)-1])))
		})
	}
}

func TestThreeWayErrorsShowNoValue(t *testing.T) {
	live := parse(t, pod, `spec: {containers: [{name: c, env: [{name: A}]}]}`)
	for env, want := range map[string]string{
		`[{value: hunter2}]`:              `a list item has no "name"`,
		`[hunter2, {name: A}]`:            "does not have the shape",
		`[{name: [hunter2]}, {name: []}]`: "does not have the shape",
	} {
		_, _, err := migrate.ThreeWay(live, parse(t, pod, `spec: {containers: [{name: c, env: `+env+`}]}`), live)
		require.ErrorContains(t, err, want, env)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestFold(t *testing.T) {
	const (
		ours   = `{manager: helm, operation: Apply, apiVersion: example.com/v1, fieldsV1: {"f:a": {}}}`
		status = `{manager: flux, operation: Update, subresource: status, fieldsV1: {"f:status": {}}}`
		other  = `{manager: other, operation: Update, fieldsV1: {"f:z": {}}}`
		older  = `{manager: flux, operation: Apply, apiVersion: example.com/v1alpha1, time: "2020-01-01T00:00:00Z", fieldsV1: {"f:b": {}}}`
		newer  = `{manager: helm, operation: Update, apiVersion: example.com/v1beta1, time: "2021-01-01T00:00:00Z", fieldsV1: {"f:c": {}}}`
		result = `{manager: helm, operation: Apply, fieldsType: FieldsV1, time: "2021-01-01T00:00:00Z", `
	)
	with := func(entries string) *unstructured.Unstructured {
		return parse(t, widget, `metadata: {resourceVersion: "7", managedFields: [`+entries+`]}`)
	}
	for name, tc := range map[string]struct{ entries, want string }{
		"no entries":      {},
		"nothing to move": {entries: ours + "," + status + "," + other},
		"into the version in use": {
			ours + "," + older + "," + newer + "," + status + "," + other,
			status + "," + other + "," + result + `apiVersion: example.com/v1, fieldsV1: {"f:a": {}, "f:b": {}, "f:c": {}}}`,
		},
		"or else the latest": {older + "," + newer, result + `apiVersion: example.com/v1beta1, fieldsV1: {"f:b": {}, "f:c": {}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			live := with(tc.entries)
			patch, err := migrate.Fold(live, []string{"flux", "helm"}, "helm")
			require.NoError(t, err)
			assert.Equal(t, with(tc.entries), live)
			if tc.want == "" {
				assert.Nil(t, patch)
				return
			}
			assert.Equal(t, with(tc.want), parse(t, widget, string(patch[1:len(patch)-1])))
		})
	}
}
