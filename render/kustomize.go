package render

import (
	"bytes"
	"slices"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// KustomizePatch returns a step for an entry of Kustomize's patches, as Flux and
// Sveltos take them. A map is a [StrategicMergePatch] that moves the items it
// names to the front of their lists, as Kustomize does. A list is a [JSONPatch]
// in which "add" makes missing parents and "replace" sets a key that is absent.
func KustomizePatch(target drift.Target, patch string) Step {
	return patchStep("kustomize-patch", target, patch, func(data []byte) (patcher, drift.Target, error) {
		if !bytes.HasPrefix(data, []byte("[")) {
			return mergeParser(kustomizeInto)(data)
		}
		operations, err := decodeOperations(data)
		return func(obj Object) (map[string]any, error) { return applyLeniently(obj, operations) }, drift.Target{}, err
	})
}

// kustomizeInto keeps Kustomize's order in lists, since another order of
// containers or variables would restart the pods of a release taken over from Flux.
func kustomizeInto(obj Object, data []byte) (map[string]any, error) {
	typed, unknown := scheme.Scheme.New(obj.GroupVersionKind())
	before := valuetree.Clone(obj.Object)
	merged, err := strategicMergeInto(obj, data)
	if err != nil || unknown != nil {
		return merged, err
	}
	var patch map[string]any
	if err := kjson.Unmarshal(data, &patch); err != nil {
		return nil, err
	}
	meta, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err == nil {
		reorder(merged, before, patch, meta)
	}
	return merged, err
}

// reorder sorts each merged list so that the items of the patch come first, in
// its order. In a list that has a second merge key, only new items do.
func reorder(merged, before, patch any, meta strategicpatch.LookupPatchMeta) {
	patchFields, _ := patch.(map[string]any)
	for name, value := range patchFields {
		field, _ := valuetree.Step(merged, name)
		old, _ := valuetree.Step(before, name)
		items, isList := value.([]any)
		if !isList {
			if inner, _, err := meta.LookupPatchMetadataForStruct(name); err == nil {
				reorder(field, old, value, inner)
			}
			continue
		}
		inner, strategy, err := meta.LookupPatchMetadataForSlice(name)
		if err != nil || !slices.Contains(strategy.GetPatchStrategies(), "merge") {
			continue
		}
		find := func(list []any, item any) int {
			key := strategy.GetPatchMergeKey()
			return slices.IndexFunc(list, func(other any) bool { return valuetree.Equal(mergeKey(item, key), mergeKey(other, key)) })
		}
		list, _ := field.([]any)
		oldList, _ := old.([]any)
		order := slices.Concat(items, oldList)
		if slices.ContainsFunc(list, hasSecondKey) {
			order = slices.Concat(slices.DeleteFunc(slices.Clone(items), func(item any) bool { return find(oldList, item) >= 0 }), oldList)
		}
		slices.SortStableFunc(list, func(a, b any) int { return find(order, a) - find(order, b) })
		for _, item := range list {
			if i, j := find(oldList, item), find(items, item); i >= 0 && j >= 0 {
				reorder(item, oldList[i], items[j], inner)
			}
		}
	}
}

// hasSecondKey reports whether item is a port with a protocol, or a topology spread constraint.
func hasSecondKey(item any) bool {
	fields, _ := item.(map[string]any)
	return fields["protocol"] != nil || fields["whenUnsatisfiable"] != nil
}

// mergeKey returns what identifies an item. A scalar identifies itself.
func mergeKey(item any, key string) any {
	if fields, ok := item.(map[string]any); ok {
		return fields[key]
	}
	return item
}

func applyLeniently(obj Object, operations jsonpatch.Patch) (map[string]any, error) {
	fields := obj.Object
	for i, op := range operations {
		makeRoom(fields, op)
		var err error
		fields, err = throughJSON(fields, func(doc []byte) ([]byte, error) {
			patched, err := jsonpatch.Patch{op}.Apply(doc)
			switch {
			case err != nil:
				return nil, operationError(i, op, err)
			case len(patched) > maxOutputSize:
				return nil, errOutputSize
			}
			return patched, nil
		})
		if err != nil {
			return nil, err
		}
	}
	return fields, nil
}

// makeRoom adds to fields what op lacks in order to apply. It never adds an
// item to a list: an index that is out of range stays an error.
func makeRoom(fields map[string]any, op jsonpatch.Operation) {
	path, _ := op.Path()
	kind, keys := op.Kind(), valuetree.Keys(path)
	// Kustomize keeps annotations of its own on every object while it patches.
	makesParents := kind == "add" || kind == "replace" && valuetree.Parent(path) == "/metadata/annotations"
	var at any = fields
	for i, key := range keys {
		table, isTable := at.(map[string]any)
		switch last := i == len(keys)-1; {
		case !isTable || table[key] != nil:
		case last && kind == "replace":
			table[key] = true
		case last || !makesParents:
		case keys[i+1] == "-" || keys[i+1] == "0":
			table[key] = []any{}
		default:
			table[key] = map[string]any{}
		}
		if list, ok := at.([]any); ok {
			if index, _ := strconv.Atoi(key); index < 0 {
				key = strconv.Itoa(len(list) + index)
			}
		}
		at, _ = valuetree.Step(at, key)
	}
}
