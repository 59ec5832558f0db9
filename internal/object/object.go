// Package object reads the fields of unstructured Kubernetes objects. Its
// readers copy nothing, and take a field of the wrong type as absent.
package object

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Field returns the value at a path, or nil.
func Field(obj map[string]any, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(obj, path...)
	return value
}

// Text returns the string at a path, or "".
func Text(obj map[string]any, path ...string) string {
	value, _ := Field(obj, path...).(string)
	return value
}

// Items returns the maps in the list at a path.
func Items(obj map[string]any, path ...string) []map[string]any {
	list, _ := Field(obj, path...).([]any)
	maps := make([]map[string]any, 0, len(list))
	for _, item := range list {
		if m, ok := item.(map[string]any); ok {
			maps = append(maps, m)
		}
	}
	return maps
}

// TrueCondition returns obj's condition of a type if its status is True, or nil.
func TrueCondition(obj *unstructured.Unstructured, conditionType string) map[string]any {
	for _, c := range Items(obj.Object, "status", "conditions") {
		if c["type"] == conditionType && c["status"] == "True" {
			return c
		}
	}
	return nil
}

// Terminating reports whether obj, which may be nil, is being deleted.
func Terminating(obj *unstructured.Unstructured) bool {
	return obj != nil && Field(obj.Object, "metadata", "deletionTimestamp") != nil
}

// Immutable reports whether obj is a Secret or ConfigMap whose data cannot change.
func Immutable(obj *unstructured.Unstructured) bool { return obj.Object["immutable"] == true }
