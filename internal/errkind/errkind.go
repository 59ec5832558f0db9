// Package errkind has the kinds of error that package deploy exports, so that
// the packages beneath it can return them too.
package errkind

import (
	"errors"
	"fmt"
	"time"
)

// The kinds. Package deploy documents each.
var (
	ErrInvalid       = errors.New("invalid input")
	ErrSource        = errors.New("the source cannot be read")
	ErrPreflight     = errors.New("preflight failed")
	ErrHeld          = errors.New("held for approval")
	ErrKindNotServed = errors.New("a kind is not served")
	ErrDenied        = errors.New("denied")
	ErrFailed        = errors.New("failed")
	ErrBusy          = errors.New("busy")
	ErrNotOwner      = errors.New("claimed by another owner")
	ErrNotFound      = errors.New("not found")
	ErrStale         = errors.New("stale input")
	ErrUnreadable    = errors.New("stored data is unreadable")
	ErrTooLarge      = errors.New("too large to store")
)

// Mark returns err with the same message, also matching kind. It returns nil for nil.
func Mark(kind, err error) error {
	if err == nil {
		return nil
	}
	return marked{err, kind}
}

// Errorf is [fmt.Errorf] for an error that matches kind and does not repeat its text.
func Errorf(kind error, format string, args ...any) error {
	return marked{fmt.Errorf(format, args...), kind}
}

type marked struct {
	error
	kind error
}

func (m marked) Unwrap() []error { return []error{m.error, m.kind} }

// Busy returns an [ErrBusy] that is expected to last for the given time.
func Busy(retryAfter time.Duration, format string, args ...any) error {
	return busy{fmt.Errorf("%w: %s", ErrBusy, fmt.Sprintf(format, args...)), retryAfter}
}

// RetryAfter returns the time that was given to [Busy], if err came from it.
func RetryAfter(err error) (_ time.Duration, ok bool) {
	b, ok := errors.AsType[busy](err)
	return b.retryAfter, ok
}

type busy struct {
	error
	retryAfter time.Duration
}

func (b busy) Unwrap() error { return b.error }
