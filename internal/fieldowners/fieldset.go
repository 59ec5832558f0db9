package fieldowners

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// decode reads the fieldsV1 of an entry. The server has validated it, and a
// malformed one would own nothing.
func decode(fieldsV1 any) *fieldpath.Set {
	set := new(fieldpath.Set)
	if data, err := json.Marshal(fieldsV1); err != nil || set.FromJSON(bytes.NewReader(data)) != nil {
		return new(fieldpath.Set)
	}
	return set
}

func encode(set *fieldpath.Set) (fieldsV1 map[string]any) {
	data, _ := set.ToJSON() // it was decoded from JSON
	_ = json.Unmarshal(data, &fieldsV1)
	return fieldsV1
}

// within returns the paths of a set that one of the objects has.
func within(set *fieldpath.Set, objects []*unstructured.Unstructured) *fieldpath.Set {
	part := new(fieldpath.Set)
	set.Iterate(func(path fieldpath.Path) {
		if slices.ContainsFunc(objects, func(obj *unstructured.Unstructured) bool { return has(obj.Object, path) }) {
			part.Insert(path.Copy())
		}
	})
	return part
}

func has(node any, path fieldpath.Path) (found bool) {
	for _, step := range path {
		if node, found = child(node, step); !found {
			return false
		}
	}
	return true
}

// extract returns the part of node that a set has.
func extract(node any, set *fieldpath.Set) any {
	fields, items := map[string]any{}, []any{}
	add := func(step fieldpath.PathElement) {
		whole, found := child(node, step)
		if !found {
			return
		}
		part := whole
		if below, ok := set.Children.Get(step); ok {
			part = extract(whole, below)
			copyKeys(step, whole, part)
		}
		if step.FieldName != nil {
			fields[*step.FieldName] = part
		} else {
			items = append(items, part)
		}
	}
	set.Children.Iterate(add)
	set.Members.Iterate(func(step fieldpath.PathElement) {
		if _, added := set.Children.Get(step); !added {
			add(step)
		}
	})
	if _, isList := node.([]any); isList {
		return items
	}
	return fields
}

// copyKeys adds the merge keys to a partial list item, whoever owns them.
func copyKeys(step fieldpath.PathElement, whole, part any) {
	from, _ := whole.(map[string]any)
	if to, ok := part.(map[string]any); ok && step.Key != nil {
		for _, key := range *step.Key {
			if v, ok := from[key.Name]; ok {
				to[key.Name] = v
			}
		}
	}
}

// child takes one step of a path. A rendered list item may lack a key, such as
// a port's protocol, that the server fills in.
func child(node any, step fieldpath.PathElement) (_ any, found bool) {
	if step.FieldName != nil {
		fields, _ := node.(map[string]any)
		field, found := fields[*step.FieldName]
		return field, found
	}
	list, _ := node.([]any)
	i := slices.IndexFunc(list, func(item any) bool {
		if step.Key == nil {
			return step.Value != nil && value.Equals(value.NewValueInterface(item), *step.Value)
		}
		fields, _ := item.(map[string]any)
		return !slices.ContainsFunc(*step.Key, func(key value.Field) bool {
			have, ok := fields[key.Name]
			return ok && !value.Equals(value.NewValueInterface(have), key.Value)
		})
	})
	if i < 0 {
		return nil, false
	}
	return list[i], true
}

// overlay merges maps, and otherwise prefers top. It modifies neither.
func overlay(base, top any) any {
	below, isMap := base.(map[string]any)
	above, bothMaps := top.(map[string]any)
	if !isMap || !bothMaps {
		return top
	}
	merged := maps.Clone(below)
	for name, field := range above {
		merged[name] = overlay(below[name], field)
	}
	return merged
}
