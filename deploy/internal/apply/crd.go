package apply

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
)

// LostVersions returns the stored versions that a live CRD would no longer have.
func (r *Request) LostVersions() []string {
	if !object.IsCRD(r.Key) || r.Live == nil {
		return nil
	}
	stored, _, _ := unstructured.NestedStringSlice(r.Live.Object, "status", "storedVersions")
	return slices.DeleteFunc(stored, func(name string) bool { return versionOf(r.Body, name) != nil })
}

// crdDeclares reports whether the stored CRD has one of the fields that the
// server has refused. The server takes a moment to load a new schema.
func (r *Request) crdDeclares(paths []string) bool {
	if r.CRD == nil {
		return false
	}
	schema, _ := object.Field(versionOf(r.CRD, r.Version), "schema", "openAPIV3Schema").(map[string]any)
	return slices.ContainsFunc(paths, func(path string) bool { return declares(schema, path) })
}

func versionOf(crd *unstructured.Unstructured, name string) map[string]any {
	for _, version := range object.Items(crd.Object, "spec", "versions") {
		if version["name"] == name {
			return version
		}
	}
	return nil
}

var subscript = regexp.MustCompile(`\[[^]]*]`)

// declares reports whether a schema names the field at a path such as spec.ports[0].name.
func declares(schema map[string]any, path string) bool {
	for name := range strings.SplitSeq(subscript.ReplaceAllString(path, ""), ".") {
		if item, ok := schema["items"].(map[string]any); ok {
			schema = item
		}
		next, ok := object.Field(schema, "properties", name).(map[string]any)
		if !ok {
			next, ok = schema["additionalProperties"].(map[string]any)
		}
		if schema = next; !ok {
			return false
		}
	}
	return true
}
