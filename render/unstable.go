package render

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
)

// unstableFields returns the fields of first that are not the same in second.
func unstableFields(first, second []*document) []bundle.Fields {
	others := map[bundle.Key][]map[string]any{}
	for _, doc := range without(second, first) {
		objects, _ := doc.Objects() // what does not decode matches nothing
		for _, obj := range objects {
			key := bundle.KeyOf(obj)
			others[key] = append(others[key], obj.Object)
		}
	}
	var unstable []bundle.Fields
	for _, doc := range without(first, second) {
		objects, _ := doc.Objects() // sealing reports the error
		for _, obj := range objects {
			key, paths := bundle.KeyOf(obj), []string{""}
			if queue := others[key]; len(queue) > 0 {
				paths, others[key] = differences(obj.Object, queue[0], ""), queue[1:]
			}
			if len(paths) > 0 {
				unstable = append(unstable, bundle.Fields{Key: key, Paths: paths})
			}
		}
	}
	return unstable
}

func without(docs, others []*document) []*document {
	seen := map[bundle.Document]bool{}
	for _, doc := range others {
		seen[doc.Document] = true
	}
	return slices.DeleteFunc(slices.Clone(docs), func(doc *document) bool { return seen[doc.Document] })
}

func differences(a, b any, path string) []string {
	var paths []string
	switch a := a.(type) {
	case map[string]any:
		if b, ok := b.(map[string]any); ok {
			keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				paths = append(paths, differences(a[key], b[key], valuetree.Child(path, key))...)
			}
			return paths
		}
	case []any:
		if b, ok := b.([]any); ok && len(a) == len(b) {
			for i := range a {
				paths = append(paths, differences(a[i], b[i], valuetree.Child(path, strconv.Itoa(i)))...)
			}
			return paths
		}
	}
	if !reflect.DeepEqual(a, b) {
		return []string{path}
	}
	return nil
}
