package render

import (
	"bytes"
	"strconv"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// KustomizePatch returns a step for an entry of Kustomize's patches, as Flux and
// Sveltos take them.
//
// A map is merged as Kustomize merges it, which differs from [StrategicMergePatch]:
// the items that it names move to the front of their lists, ports are told apart by
// protocol too, and "$patch" works in the maps of a custom kind as well.
//
// A list is a [JSONPatch] in which "add" makes missing parents and "replace" sets a
// key that is absent.
func KustomizePatch(target drift.Target, patch string) Step {
	return patchStep("kustomize-patch", target, patch, func(data []byte) (patcher, drift.Target, error) {
		if !bytes.HasPrefix(data, []byte("[")) {
			return mergeParser(kustomizeInto)(data)
		}
		operations, err := decodeOperations(data)
		return func(obj Object) (map[string]any, error) { return applyLeniently(obj, operations) }, drift.Target{}, err
	})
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
