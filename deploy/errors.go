package deploy

import (
	"errors"
	"fmt"

	"github.com/safehelm/safehelm/internal/errkind"
)

// The kinds of [Error], for [errors.Is]. An error of none of these kinds, nor
// [ErrUnreadable] or [ErrTooLarge], is a failure to reach the cluster, the end of
// the context, the error of a [Guard], or a panic.
var (
	// ErrInvalid marks bad input: values, a chart, a bundle, a name or a setting.
	ErrInvalid = errkind.ErrInvalid
	// ErrSource marks a source that could not be read or rendered for now,
	// such as a missing ConfigMap.
	ErrSource = errkind.ErrSource
	// ErrPreflight marks a plan with problems. [Result.Plan] lists them all.
	ErrPreflight = errkind.ErrPreflight
	// ErrKindNotServed marks an [ErrPreflight] whose only problems are kinds that
	// the cluster does not serve yet. Unlike the others, it is [Retryable].
	ErrKindNotServed = errkind.ErrKindNotServed
	// ErrHeld marks a plan that waits for approval. [Result.Plan] has the token.
	ErrHeld = errkind.ErrHeld
	// ErrDenied is what a [Guard] wraps to refuse a plan for good. The call's
	// error then is [ErrPreflight] too.
	ErrDenied = errkind.ErrDenied
	// ErrFailed marks a release that is stalled or rolled back, or a failed test.
	ErrFailed = errkind.ErrFailed
	// ErrBusy marks a release that someone else is writing.
	ErrBusy = errkind.ErrBusy
	// ErrNotOwner marks a release that another [Options.Owner] has claimed.
	ErrNotOwner = errkind.ErrNotOwner
	// ErrNotFound marks a release or revision that does not exist.
	ErrNotFound = errkind.ErrNotFound
	// ErrStale marks input that is out of date: a bundle older than the one applied,
	// a saved plan or a review token whose changes are no longer what would happen,
	// or an awaited action that another writer superseded.
	ErrStale = errkind.ErrStale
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

// Retryable reports whether err is an [Error] that a retry may fix.
func Retryable(err error) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Retryable
}

// recoverTo turns a panic, in a dependency or a caller's function, into an error.
func recoverTo(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("panic: %v", p)
	}
}
