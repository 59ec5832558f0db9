package deploy

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/internal/normalize"
)

// The kinds of [Error], for [errors.Is]. An error of none of these kinds, nor
// [ErrUnreadable] or [ErrTooLarge], is a failure to reach the cluster, the end of
// the context, the error of a [Guard], or a panic.
var (
	// ErrInvalid marks bad input: values, a chart, a bundle, a name or a setting.
	ErrInvalid = errors.New("invalid input")
	// ErrSource marks a source that could not be read or rendered for now,
	// such as a missing ConfigMap.
	ErrSource = errors.New("the source cannot be read")
	// ErrPreflight marks a plan with problems. [Result.Plan] lists them all.
	ErrPreflight = errors.New("preflight failed")
	// ErrHeld marks a plan that waits for approval. [Result.Plan] has the token.
	ErrHeld = errors.New("held for approval")
	// ErrFailed marks a release that is stalled or rolled back, or a failed test.
	ErrFailed = errors.New("failed")
	// ErrBusy marks a release that someone else is writing.
	ErrBusy = errors.New("busy")
	// ErrNotOwner marks a release that another [Options.Owner] has claimed.
	ErrNotOwner = errors.New("claimed by another owner")
	// ErrNotFound marks a release or revision that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrStale marks input that something newer has overtaken: a bundle older
	// than the one applied, or an awaited action that another writer superseded.
	ErrStale = errors.New("stale input")
)

// An Error is what the methods of a [Deployer] fail with. It holds no secret.
type Error struct {
	Release ID
	// Retryable says that the same call may succeed later. If it is not set,
	// someone has to change the input or the cluster first.
	Retryable bool
	// Written says that this call sent a write to the cluster.
	Written bool
	Err     error
}

func (e *Error) Error() string {
	if e.Release.Name == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("release %s: %v", e.Release, e.Err)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// Retryable reports whether err is an [Error] that a retry may cure.
func Retryable(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Retryable
}

// marked gives an error a kind, and leaves its message alone.
type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

func mark(kind, err error) error {
	if err == nil {
		return nil
	}
	return marked{err, kind}
}

func markf(kind error, format string, args ...any) error {
	return mark(kind, fmt.Errorf(format, args...))
}

// errRefused marks a write that we refuse ourselves, as the server might have.
var errRefused = errors.New("refused")

// refused reports whether a request was understood and turned down, so that
// sending it again is pointless.
func refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		normalize.IsTypeError(err) || errors.Is(err, errRefused) || denied(err)
}

// recoverTo turns a panic, in a dependency or a caller's function, into an error.
func recoverTo(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
}
