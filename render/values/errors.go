package values

import (
	"errors"
	"fmt"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/redact"
	"github.com/safehelm/safehelm/internal/valuetree"
)

var (
	// ErrInvalid marks invalid values, for which no retry can help.
	ErrInvalid = errors.New("invalid values")
	// ErrMissing marks a required file, object or key that does not exist.
	ErrMissing = errors.New("missing values")
)

// An Origin is the place where a value was written.
type Origin struct {
	// Layer is the name of the layer.
	Layer string
	// Line counts from 1. It is 0 in a layer that is not text.
	Line int
}

// String returns "layer:line", or the layer alone if there is no line.
func (o Origin) String() string {
	if o.Line == 0 {
		return printable.Line(o.Layer)
	}
	return fmt.Sprintf("%s:%d", printable.Line(o.Layer), o.Line)
}

// A Problem is something wrong at one place in one layer. As an error from
// [Merge], it wraps [ErrInvalid].
type Problem struct {
	Origin Origin
	// Path is a JSON Pointer, or "" if the problem is not with one key.
	Path    string
	Message string
}

func (p *Problem) Error() string {
	if p.Path == "" {
		return printable.Line(fmt.Sprintf("%s: %s", p.Origin, p.Message))
	}
	return printable.Line(fmt.Sprintf("%s: %s: %s", p.Origin, p.Path, p.Message))
}

// Unwrap returns [ErrInvalid].
func (p *Problem) Unwrap() error { return ErrInvalid }

func invalid(layer, format string, args ...any) error {
	return &Problem{Origin: Origin{Layer: layer}, Message: fmt.Sprintf(format, args...)}
}

// attribute converts the parser's errors into Problems of the layer, with paths under target.
func attribute(layer, target string, err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var errs []error
		for _, err := range joined.Unwrap() {
			errs = append(errs, attribute(layer, target, err))
		}
		return errors.Join(errs...)
	}
	if remark, ok := errors.AsType[*valuetree.Remark](err); ok {
		problem := problemOf(layer, target, *remark)
		// The text did not parse, so what looks like a key of a password may be part of it.
		if parent := valuetree.Parent(problem.Path); namesCredential(parent) {
			problem.Path = valuetree.Child(parent, redact.Mask)
		}
		return &problem
	}
	return err
}

func problemOf(layer, target string, r valuetree.Remark) Problem {
	return Problem{Origin: Origin{Layer: layer, Line: r.Line}, Path: target + r.Path, Message: r.Message}
}

// A readError is a source that is absent or could not be read.
type readError struct {
	layer   string
	missing bool
	cause   error
}

func (e *readError) Error() string {
	return printable.Line(fmt.Sprintf("read values from %s: %v", e.layer, e.cause))
}

func (e *readError) Is(target error) bool { return e.missing && target == ErrMissing }
func (e *readError) Unwrap() error        { return e.cause }
