package apierror

import (
	"errors"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

var (
	typeError  = regexp.MustCompile(`failed to (?:create typed patch object|convert new object) \(`)
	undeclared = regexp.MustCompile(`(?m)(?:\): |^  )(\..*): field not declared in schema$`)
	// quotedValue matches a value as the server's type checker prints it, which
	// may be over several lines, up to the next error of the list.
	quotedValue = regexp.MustCompile(`(?s), got &.*?(\n  \.|$)`)
)

// IsTypeError reports whether an apply was refused because the object does not
// fit its kind's schema. The server says so with status 500, yet no retry helps.
func IsTypeError(err error) bool { return err != nil && typeError.MatchString(err.Error()) }

// UndeclaredFields returns the paths, such as .spec.ports[name="http"].size,
// that a type error says are not in the schema. The server names only one field
// of each map at a time.
func UndeclaredFields(err error) (paths []string) {
	if IsTypeError(err) {
		for _, match := range undeclared.FindAllStringSubmatch(err.Error(), -1) {
			paths = append(paths, match[1])
		}
	}
	return paths
}

// NullFields returns the paths, in the same form, at which an Invalid error
// says that a custom resource's schema allows no null.
func NullFields(err error) (paths []string) {
	if apierrors.IsInvalid(err) {
		for _, cause := range details(err).Causes {
			if strings.Contains(cause.Message, `Invalid value: "null"`) {
				paths = append(paths, "."+cause.Field)
			}
		}
	}
	return paths
}

// WithoutValues removes the mistyped value, which may be a Secret's, from a
// type error. It modifies err, and returns it.
func WithoutValues(err error) error {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && IsTypeError(err) {
		status.ErrStatus.Message = quotedValue.ReplaceAllString(status.ErrStatus.Message, "$1")
	}
	return err
}
