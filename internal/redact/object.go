package redact

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// Object returns a copy of obj without the values. Its type and name stay, and
// so do the keys of a Secret's data.
func (v *Values) Object(obj *unstructured.Unstructured) *unstructured.Unstructured {
	clean := &unstructured.Unstructured{Object: v.tree(obj.Object, false).(map[string]any)}
	clean.SetGroupVersionKind(obj.GroupVersionKind())
	clean.SetNamespace(obj.GetNamespace())
	clean.SetName(obj.GetName())
	return clean
}

// tree copies a value, and masks every scalar in it if it is secret.
func (v *Values) tree(value any, secret bool) any {
	switch value := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(value))
		for key, member := range value {
			out[key] = v.tree(member, secret || (key == "data" || key == "stringData") && IsSecret(value))
		}
		return out
	case []any:
		out := make([]any, len(value))
		for i, item := range value {
			out[i] = v.tree(item, secret)
		}
		return out
	case string:
		if !secret {
			return v.Replace(value)
		}
	}
	if secret {
		return Mask
	}
	return value
}
