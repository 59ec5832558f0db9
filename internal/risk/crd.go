package risk

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// NarrowedCRDs returns the CRDs that would lose a field or a served version,
// each with the type under which to list its resources.
func (c Change) NarrowedCRDs() map[bundle.Key]schema.GroupVersionKind {
	narrowed := map[bundle.Key]schema.GroupVersionKind{}
	for key, live := range c.Live {
		planned := c.Planned[key]
		if !object.IsCRD(key) || planned == nil || planned == live {
			continue
		}
		version := listedVersion(live)
		if version != "" && (len(unserved(live, planned)) > 0 || narrows(schemaOf(live, version), schemaOf(planned, version))) {
			narrowed[key] = schema.GroupVersionKind{
				Group: object.Text(live.Object, "spec", "group"), Version: version, Kind: object.Text(live.Object, "spec", "names", "kind"),
			}
		}
	}
	return narrowed
}

// narrowedCRDs finds the fields and versions that a CRD drops and that its resources use.
func narrowedCRDs(c Change) (losses []Loss) {
	for key, resources := range c.Resources {
		live, planned := c.Live[key], c.Planned[key]
		if live == nil || planned == nil {
			continue
		}
		version, gone := listedVersion(live), unserved(live, planned)
		before, after := schemaOf(live, version), schemaOf(planned, version)
		for _, resource := range resources {
			user := bundle.KeyOf(resource)
			if c.Live[user] != nil {
				continue // the release's own resources change with their CRD
			}
			for _, v := range gone {
				if writtenAs(resource, v) {
					losses = append(losses, lossf(safety.RiskStorage, key, v, "stops serving version %s, in which %s is written", v, user))
				}
			}
			for name, value := range resource.Object {
				// A controller writes the status again, and the rest belongs to the API server.
				if !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, name) {
					for _, pointer := range pruned(map[string]any{name: value}, before, after, "") {
						losses = append(losses, lossf(safety.RiskStorage, key, pointer, "drops the field %s, which %s holds", pointer, user))
					}
				}
			}
		}
	}
	return losses
}

// listedVersion returns the storage version of a CRD if it is served, or else another.
func listedVersion(crd *unstructured.Unstructured) (name string) {
	for _, v := range object.Items(crd.Object, "spec", "versions") {
		if v["served"] == true && (name == "" || v["storage"] == true) {
			name = object.Text(v, "name")
		}
	}
	return name
}

func versionOf(crd *unstructured.Unstructured, name string) map[string]any {
	for _, v := range object.Items(crd.Object, "spec", "versions") {
		if v["name"] == name {
			return v
		}
	}
	return nil
}

func schemaOf(crd *unstructured.Unstructured, version string) map[string]any {
	return child(versionOf(crd, version), "schema", "openAPIV3Schema")
}

func child(parent map[string]any, path ...string) map[string]any {
	found, _ := object.Field(parent, path...).(map[string]any)
	return found
}

func unserved(live, planned *unstructured.Unstructured) (names []string) {
	for _, v := range object.Items(live.Object, "spec", "versions") {
		if name := object.Text(v, "name"); v["served"] == true && versionOf(planned, name)["served"] != true {
			names = append(names, name)
		}
	}
	return names
}

// writtenAs reports whether some client last wrote a resource's own fields in a version.
func writtenAs(resource *unstructured.Unstructured, version string) bool {
	apiVersion := resource.GroupVersionKind().Group + "/" + version
	return slices.ContainsFunc(object.Items(resource.Object, "metadata", "managedFields"), func(entry map[string]any) bool {
		return entry["apiVersion"] == apiVersion && object.Text(entry, "subresource") == ""
	})
}

const preservesUnknown = "x-kubernetes-preserve-unknown-fields"

// fieldOf returns the schema of an object's field, and whether the server keeps the field.
func fieldOf(parent map[string]any, name string) (field map[string]any, kept bool) {
	if field = child(parent, "properties", name); field == nil {
		field = child(parent, "additionalProperties")
	}
	builtIn := parent["x-kubernetes-embedded-resource"] == true && (name == "apiVersion" || name == "kind" || name == "metadata")
	if builtIn {
		return nil, true
	}
	return field, field != nil || parent[preservesUnknown] == true || parent["additionalProperties"] == true
}

// narrows reports whether a schema may prune a field that an earlier one kept.
func narrows(before, after map[string]any) bool {
	if after == nil {
		return false
	}
	if before == nil || before[preservesUnknown] == true && after[preservesUnknown] != true {
		return true
	}
	for name := range child(before, "properties") {
		if field, kept := fieldOf(after, name); !kept || narrows(child(before, "properties", name), field) {
			return true
		}
	}
	if values := child(before, "additionalProperties"); values != nil {
		if field, kept := fieldOf(after, ""); !kept || narrows(values, field) {
			return true
		}
	}
	return narrows(child(before, "items"), child(after, "items"))
}

// pruned returns JSON Pointers to the fields of a value that the new schema would
// prune. Those that have their default are left out, since nobody may have set
// them.
func pruned(value any, before, after map[string]any, pointer string) (pointers []string) {
	if after == nil {
		return nil
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			pointers = append(pointers, pruned(item, child(before, "items"), child(after, "items"), pointer+"/*")...)
		}
	case map[string]any:
		for name, inner := range value {
			old, _ := fieldOf(before, name)
			switch field, kept := fieldOf(after, name); {
			case kept:
				pointers = append(pointers, pruned(inner, old, field, valuetree.Child(pointer, name))...)
			case fmt.Sprint(old["default"]) != fmt.Sprint(inner):
				pointers = append(pointers, valuetree.Child(pointer, name))
			}
		}
	}
	return pointers
}
