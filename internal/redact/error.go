package redact

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Error returns err with its message as [Text] gives it, or nil for nil.
//
// [errors.Is] answers as it did, and so do the tests of packages
// k8s.io/apimachinery/pkg/api/errors and meta. Where objs hold a Secret's
// value, [errors.As] reaches only a redacted StatusError or a NoKindMatchError,
// since any other error in the chain may hold the value.
func Error(err error, objs ...*unstructured.Unstructured) error {
	if err == nil {
		return nil
	}
	values := Collect(objs...)
	clean := &cleanError{
		message: values.message(err.Error()),
		is:      func(target error) bool { return errors.Is(err, target) },
	}
	var (
		server apierrors.APIStatus
		noKind *meta.NoKindMatchError
	)
	switch {
	case values.Empty() && clean.message == err.Error():
		return err
	case values.Empty():
		clean.cause = err
	case errors.As(err, &server):
		clean.cause = values.status(server)
	case errors.As(err, &noKind):
		clean.cause = noKind
	}
	return clean
}

func (v *Values) status(server apierrors.APIStatus) error {
	original := server.Status()
	status := original.DeepCopy()
	status.Message = v.message(status.Message)
	if details := status.Details; details != nil {
		details.Name = v.message(details.Name)
		for i := range details.Causes {
			cause := &details.Causes[i]
			cause.Message, cause.Field = v.message(cause.Message), v.message(cause.Field)
		}
	}
	return &apierrors.StatusError{ErrStatus: *status}
}

type cleanError struct {
	message string
	cause   error
	// is holds the original error where fmt and reflection cannot reach it.
	is func(error) bool
}

func (e *cleanError) Error() string        { return e.message }
func (e *cleanError) Unwrap() error        { return e.cause }
func (e *cleanError) Is(target error) bool { return e.is(target) }
