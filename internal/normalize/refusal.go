package normalize

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/printable"
)

var subscript = regexp.MustCompile(`^\[(?:"(?:[^"\\]|\\.)*"|[^\]"])*\]`)

// DropUndeclared removes from obj what the server has named in refusing to
// apply it, and would have dropped by itself from a create: fields that the
// schema does not declare, and nulls where a custom resource's schema allows
// none. The second is an Invalid error, not a type error.
//
// It returns the printable paths that it removed, and whether there were any.
// The server names one undeclared field of each map at a time, so callers
// apply again until it succeeds or ok is false.
func DropUndeclared(obj *unstructured.Unstructured, err error) (dropped []string, ok bool) {
	remove := func(path string, when func(any) bool) {
		if drop(obj.Object, path, when) {
			dropped = append(dropped, printable.Line(strings.TrimPrefix(path, ".")))
		}
	}
	for _, path := range apierror.UndeclaredFields(err) {
		remove(path, func(any) bool { return true })
	}
	for _, path := range apierror.NullFields(err) {
		remove(path, func(value any) bool { return value == nil })
	}
	slices.Sort(dropped)
	return dropped, len(dropped) > 0
}

// drop removes the field at a path such as .spec.containers[name="web"].size.
// A list's items share one schema, so it does so in all of them.
func drop(value any, path string, when func(any) bool) (found bool) {
	switch value := value.(type) {
	case []any:
		if index := subscript.FindString(path); index != "" {
			for _, item := range value {
				found = drop(item, path[len(index):], when) || found
			}
		}
	case map[string]any:
		path, ok := strings.CutPrefix(path, ".")
		if !ok {
			return false
		}
		if child, ok := value[path]; ok && when(child) {
			delete(value, path)
			return true
		}
		// Keys can hold dots and brackets. The longest is tried first.
		for end := len(path) - 1; end > 0 && !found; end-- {
			if path[end] == '.' || path[end] == '[' {
				found = drop(value[path[:end]], path[end:], when)
			}
		}
	}
	return found
}
