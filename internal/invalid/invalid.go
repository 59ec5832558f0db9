// Package invalid marks the faults of an input that no retry will cure.
package invalid

import (
	"fmt"

	"github.com/safehelm/safehelm/render/bundle"
)

// Mark returns err with the same message, and matching [bundle.ErrInvalid]. It
// returns nil for nil.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return marked{err}
}

// Errorf is [fmt.Errorf], marked.
func Errorf(format string, args ...any) error { return marked{fmt.Errorf(format, args...)} }

type marked struct{ error }

func (e marked) Is(target error) bool { return target == bundle.ErrInvalid }
func (e marked) Unwrap() error        { return e.error }
