package render

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/safehelm/safehelm/internal/migrate"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/internal/workload"
)

// kustomizeInto merges a patch as Kustomize does. Kubernetes' own strategic merge
// gives other lists, which would restart the pods of a release taken over from Flux.
func kustomizeInto(obj Object, data []byte) (map[string]any, error) {
	var patch map[string]any // decoded for each object, since the result shares its lists
	if err := kjson.Unmarshal(data, &patch); err != nil {
		return nil, err
	}
	if patch["$patch"] == "replace" { // Kustomize ignores such a patch, so applying it could do harm
		return nil, errors.New(`"$patch: replace" cannot replace a whole object; put it in the map to replace, such as spec`)
	}
	meta, builtIn := migrate.PatchMeta(obj.GroupVersionKind())
	if builtIn {
		for _, container := range workload.Containers(workload.PodSpec(obj.Unstructured)) {
			collapseEnv(container)
		}
	}
	merged, err := mergeMap(obj.Object, patch, meta)
	fields, _ := merged.(map[string]any)
	return fields, err
}

// collapseEnv leaves the last value of a repeated variable in the place of its first,
// as Kustomize does in every object that it merges a patch into.
func collapseEnv(container map[string]any) {
	env, _ := container["env"].([]any)
	var kept []any
	for _, variable := range env {
		if i := slices.IndexFunc(kept, func(earlier any) bool { return isPatchOf(variable, earlier, "name") }); i >= 0 {
			kept[i] = variable
		} else {
			kept = append(kept, variable)
		}
	}
	if len(kept) < len(env) {
		container["env"] = kept
	}
}

var errPatchShape = errors.New("the patch has a map or a list where the object has something else")

// mergeMap merges a patch into old, which it may change. It returns nil if the patch deletes the map.
func mergeMap(old any, patch map[string]any, meta strategicpatch.LookupPatchMeta) (any, error) {
	fields, isMap := old.(map[string]any)
	switch how := patch["$patch"]; {
	case how == "delete":
		return nil, nil
	case how != nil && how != "merge" && how != "replace":
		return nil, errors.New(`"$patch" must be merge, replace or delete`)
	case how == "replace" || old == nil:
		fields = map[string]any{}
	case !isMap:
		return nil, errPatchShape
	}
	for name, value := range patch {
		var err error
		switch part := value.(type) {
		case map[string]any:
			inner, _, _ := meta.LookupPatchMetadataForStruct(name)
			value, err = mergeMap(fields[name], part, inner)
		case []any:
			inner, rules, _ := meta.LookupPatchMetadataForSlice(name)
			switch list, isList := fields[name].([]any); {
			case !isList && fields[name] != nil:
				err = errPatchShape
			case slices.Contains(rules.GetPatchStrategies(), "merge"):
				value, err = mergeList(list, part, rules.GetPatchMergeKey(), inner)
			case slices.ContainsFunc(part, func(item any) bool { return fieldOf(item, "$patch") != nil }):
				err = fmt.Errorf(`the list %.40q has no merge key, so it is replaced whole and takes no "$patch"`, name)
			}
		}
		if err != nil {
			return nil, err
		}
		if value == nil || name == "$patch" {
			delete(fields, name)
		} else {
			fields[name] = value
		}
	}
	return fields, nil
}

// mergeList merges each item of a patch into those of old that have its key, or adds
// it. It may change old, and returns nil if the patch deletes the list.
func mergeList(old, patch []any, key string, meta strategicpatch.LookupPatchMeta) (any, error) {
	if i := slices.IndexFunc(patch, isListDirective); i >= 0 {
		switch fieldOf(patch[i], "$patch") {
		case "delete":
			return nil, nil
		case "replace":
			old = nil
		}
		patch = slices.Concat(patch[:i], patch[i+1:])
	}
	// Patched items move to the front, but in a list with a second key only new ones go there.
	inPlace := slices.ContainsFunc(slices.Concat(patch, old), func(item any) bool { return secondKey(item) != nil })
	front := []any{} // an item that is moved or deleted is nil until the end
	for _, item := range patch {
		if keyOf(item, key) == nil {
			return nil, fmt.Errorf("an item of a list lacks its merge key %.40q", key)
		}
		found := false
		for i, was := range old {
			if was == nil || !isPatchOf(item, was, key) {
				continue
			}
			merged, err := mergeItem(was, item, meta)
			if err != nil {
				return nil, err
			}
			found = true
			if inPlace {
				old[i] = merged
			} else {
				front, old[i] = append(front, merged), nil
			}
		}
		if !found {
			added, err := mergeItem(nil, item, meta)
			if err != nil {
				return nil, err
			}
			front = append(front, added)
		}
	}
	return slices.DeleteFunc(append(front, old...), func(item any) bool { return item == nil }), nil
}

func mergeItem(old, patch any, meta strategicpatch.LookupPatchMeta) (any, error) {
	if fields, ok := patch.(map[string]any); ok {
		return mergeMap(old, fields, meta)
	}
	return patch, nil
}

// isListDirective reports whether item has only "$patch", and so speaks of its whole list.
func isListDirective(item any) bool {
	fields, _ := item.(map[string]any)
	return len(fields) == 1 && slices.Contains([]any{"merge", "replace", "delete"}, fields["$patch"])
}

// isPatchOf reports whether an item of a patch names old. It may leave out the second key.
func isPatchOf(item, old any, key string) bool {
	second := secondKey(item)
	return valuetree.Equal(keyOf(item, key), keyOf(old, key)) && (second == nil || valuetree.Equal(second, cmp.Or[any](secondKey(old), "TCP")))
}

// keyOf returns what identifies an item. In a list of scalars, which has no key, that is the item.
func keyOf(item any, key string) any {
	if key == "" {
		return item
	}
	return fieldOf(item, key)
}

// secondKey returns the protocol of a port, or the mode of a topology spread constraint.
func secondKey(item any) any {
	return cmp.Or(fieldOf(item, "protocol"), fieldOf(item, "whenUnsatisfiable"))
}

func fieldOf(item any, name string) any {
	fields, _ := item.(map[string]any)
	return fields[name]
}
