package normalize

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/printable"
)

// The server gives these failures no reason or cause, so their text is all
// there is to go by. The tests pin it against a real server.
var (
	typeError  = regexp.MustCompile(`failed to (?:create typed patch object|convert new object) \(`)
	undeclared = regexp.MustCompile(`(?m)(?:\): |^  )(\..*): field not declared in schema$`)
	subscript  = regexp.MustCompile(`^\[(?:"(?:[^"\\]|\\.)*"|[^\]"])*\]`)
)

// IsTypeError reports whether an apply was refused because the object does not
// fit its kind's schema. The server says so with status 500, yet no retry helps.
func IsTypeError(err error) bool {
	return err != nil && typeError.MatchString(err.Error())
}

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
	var status apierrors.APIStatus
	if IsTypeError(err) {
		for _, match := range undeclared.FindAllStringSubmatch(err.Error(), -1) {
			remove(match[1], func(any) bool { return true })
		}
	} else if apierrors.IsInvalid(err) && errors.As(err, &status) && status.Status().Details != nil {
		for _, cause := range status.Status().Details.Causes {
			if strings.Contains(cause.Message, `Invalid value: "null"`) {
				remove("."+cause.Field, func(value any) bool { return value == nil })
			}
		}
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
