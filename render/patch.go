package render

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/yamlalias"
	"github.com/safehelm/safehelm/render/bundle"
)

// JSONPatch returns a step that applies an RFC 6902 patch, written in YAML or
// JSON, to the objects that target selects. A path that is missing is an error
// that names the object and the operation. A patch that selects nothing is a warning.
func JSONPatch(target drift.Target, patch string) Step {
	return patchStep("json-patch", target, patch, parseJSONPatch)
}

// MergePatch returns a step that applies an RFC 7386 merge patch, written in
// YAML or JSON: maps merge, null removes, and a list replaces a list.
//
// As in Kustomize, the patch's own apiVersion, kind, name and namespace change
// nothing. They select the objects if target is zero.
func MergePatch(target drift.Target, patch string) Step {
	return patchStep("merge-patch", target, patch, mergeParser(mergeInto))
}

// StrategicMergePatch is like [MergePatch], but merges the lists of Kubernetes'
// own kinds by key, as kubectl does, and obeys directives such as "$patch".
// "$patch: delete" at the top drops the object. A custom kind has no merge
// keys, so its lists are replaced and other directives are refused.
func StrategicMergePatch(target drift.Target, patch string) Step {
	return patchStep("strategic-merge-patch", target, patch, mergeParser(strategicMergeInto))
}

// A patcher returns the patched fields of an object, or nil to drop it.
type patcher func(Object) (map[string]any, error)

// A patchParser reads one document of a patch, as JSON. It also returns the
// target that the patch names by itself.
type patchParser func(data []byte) (patcher, drift.Target, error)

func patchStep(name string, t drift.Target, patch string, parse patchParser) Step {
	config := []string{t.Group, t.Version, t.Kind, t.Name, t.Namespace, t.LabelSelector, t.AnnotationSelector, patch}
	return builtin(name, config, func(release Release, objects []Object) ([]Object, error) {
		documents, err := patchDocuments(patch)
		if err != nil {
			return nil, err
		}
		for _, data := range documents {
			apply, target, err := parse(data)
			if err != nil {
				return nil, err
			}
			if t != (drift.Target{}) {
				target = t
			}
			if objects, err = patchAll(release, objects, target, apply); err != nil {
				return nil, err
			}
		}
		return objects, nil
	})
}

func patchAll(release Release, objects []Object, target drift.Target, apply patcher) ([]Object, error) {
	selects, err := target.Compile()
	if err != nil {
		return nil, err
	}
	var out []Object
	matched := false
	for _, obj := range objects {
		view := obj.Unstructured
		if target.Namespace != "" {
			view = placed(release, obj)
		}
		if selects(view) {
			matched = true
			fields, err := apply(obj)
			if err != nil {
				return nil, fmt.Errorf("%v: %w", obj, err)
			}
			if fields == nil {
				continue
			}
			obj.Object = fields
		}
		out = append(out, obj)
	}
	if !matched {
		described, _ := json.Marshal(target)
		release.Warnf("the patch for %s selects no object", described)
	}
	return out, nil
}

// placed returns a view of obj in the namespace where it will live, so that a
// target need not know whether the chart spells that out.
func placed(release Release, obj Object) *unstructured.Unstructured {
	view := &unstructured.Unstructured{Object: maps.Clone(obj.Object)}
	if metadata, ok := obj.Object["metadata"].(map[string]any); ok {
		view.Object["metadata"] = maps.Clone(metadata)
	}
	namespace, _ := release.NamespaceOf(obj)
	view.SetNamespace(namespace)
	return view
}

func decodeOperations(data []byte) (jsonpatch.Patch, error) {
	operations, err := jsonpatch.DecodePatch(data)
	if err != nil { // which quotes the operation, value included
		return nil, errors.New("the patch must be a list of operations, each with a known op, a path, and the value or from that it needs")
	}
	return operations, nil
}

func parseJSONPatch(data []byte) (patcher, drift.Target, error) {
	operations, err := decodeOperations(data)
	if err != nil {
		return nil, drift.Target{}, err
	}
	options := jsonpatch.NewApplyOptions()
	options.AccumulatedCopySizeLimit = maxOutputSize
	return func(obj Object) (map[string]any, error) {
		return throughJSON(obj.Object, func(doc []byte) ([]byte, error) {
			patched, err := operations.ApplyWithOptions(doc, options)
			if err != nil {
				return nil, blame(operations, doc, options)
			}
			return patched, nil
		})
	}, drift.Target{}, nil
}

// blame finds the operation that fails.
func blame(operations jsonpatch.Patch, doc []byte, options *jsonpatch.ApplyOptions) error {
	for i, op := range operations {
		if _, err := operations[:i+1].ApplyWithOptions(doc, options); err != nil {
			return operationError(i, op, err)
		}
	}
	return errors.New("the patch does not apply")
}

// operationError says why the operation at index i failed, without quoting a value.
func operationError(i int, op jsonpatch.Operation, err error) error {
	reason := "it does not apply"
	switch {
	case errors.Is(err, jsonpatch.ErrMissing), errors.Is(err, jsonpatch.ErrInvalidIndex):
		reason = "the path is missing"
	case errors.Is(err, jsonpatch.ErrTestFailed):
		reason = "the test failed"
	case errors.As(err, new(*jsonpatch.AccumulatedCopySizeError)):
		reason = errOutputSize.Error()
	}
	path, _ := op.Path()
	if from, err := op.From(); err == nil {
		path = from + " to " + path
	}
	return fmt.Errorf("operation %d (%s %s): %s", i+1, op.Kind(), printable.Line(path), reason)
}

func mergeParser(merge func(obj Object, patch []byte) (map[string]any, error)) patchParser {
	return func(data []byte) (patcher, drift.Target, error) {
		var patch unstructured.Unstructured
		if kjson.Unmarshal(data, &patch.Object) != nil {
			return nil, drift.Target{}, errors.New("the patch must be a map; a list of operations is a JSON patch")
		}
		key := bundle.KeyOf(&patch)
		target := drift.Target{
			Group: regexp.QuoteMeta(key.Group), Kind: regexp.QuoteMeta(key.Kind),
			Namespace: regexp.QuoteMeta(key.Namespace), Name: regexp.QuoteMeta(key.Name),
		}
		for _, path := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
			unstructured.RemoveNestedField(patch.Object, path...)
		}
		data, err := json.Marshal(patch.Object)
		return func(obj Object) (map[string]any, error) { return merge(obj, data) }, target, err
	}
}

var directive = regexp.MustCompile(`[{,]"\$(patch"|retainKeys"|setElementOrder/|deleteFromPrimitiveList/)`)

func mergeInto(obj Object, patch []byte) (map[string]any, error) {
	if directive.Match(patch) {
		return nil, errors.New(`directives such as "$patch" need a strategic merge patch and one of Kubernetes' own kinds`)
	}
	return throughJSON(obj.Object, func(doc []byte) ([]byte, error) { return jsonpatch.MergePatch(doc, patch) })
}

func strategicMergeInto(obj Object, data []byte) (map[string]any, error) {
	var patch map[string]any // decoded for each object, since merging consumes it
	if err := kjson.Unmarshal(data, &patch); err != nil {
		return nil, err
	}
	if patch["$patch"] == "delete" {
		return nil, nil
	}
	typed, err := scheme.Scheme.New(obj.GroupVersionKind())
	if err != nil || !isBuiltin(obj.GroupVersionKind().GroupKind()) {
		return mergeInto(obj, data)
	}
	merged, err := strategicpatch.StrategicMergeMapPatch(obj.Object, patch, typed)
	if err != nil {
		// The message prints the maps involved, and their values may be secrets.
		if _, key, ok := strings.Cut(err.Error(), "does not contain declared merge key: "); ok {
			return nil, fmt.Errorf("an item of a list lacks its merge key %.40q", key)
		}
		return nil, errors.New("the patch does not fit this kind: check its field names, types and directives")
	}
	return merged, nil
}

func throughJSON(obj map[string]any, edit func([]byte) ([]byte, error)) (map[string]any, error) {
	doc, err := json.Marshal(obj)
	if err != nil {
		return nil, err
	}
	if doc, err = edit(doc); err != nil {
		return nil, err
	}
	var fields map[string]any
	if kjson.Unmarshal(doc, &fields) != nil || fields == nil {
		return nil, errors.New("the patch leaves something that is not an object")
	}
	return fields, nil
}

// patchDocuments returns each YAML document of a patch as JSON.
func patchDocuments(patch string) ([][]byte, error) {
	if err := yamlalias.Check(patch); err != nil {
		return nil, fmt.Errorf("the patch is too large: %w", err)
	}
	var documents [][]byte
	for _, doc := range bundle.ParseManifest(strings.TrimPrefix(patch, "\ufeff")) {
		data, err := yaml.YAMLToJSON([]byte(doc.YAML + "\n"))
		if err != nil {
			return nil, fmt.Errorf("the patch %w", yamlFault(err))
		}
		if !bytes.Equal(data, []byte("null")) {
			documents = append(documents, data)
		}
	}
	if len(documents) == 0 {
		return nil, errors.New("the patch is empty")
	}
	return documents, nil
}
