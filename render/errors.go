package render

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/safehelm/safehelm/internal/printable"
)

// recoverTo turns a panic into an error. A panic's value may be a secret, so
// only the runtime's own are quoted.
func recoverTo(err *error) {
	switch r := recover().(type) {
	case nil:
	case runtime.Error:
		*err = fmt.Errorf("panic: %w", r)
	default:
		*err = fmt.Errorf("panic with a value of type %T", r)
	}
}

// maxWarnings keeps a fault that repeats in every object from flooding a plan.
const maxWarnings = 100

type warnings struct {
	list    []string
	dropped int
}

func (w *warnings) addf(format string, args ...any) {
	switch text := printable.Clip(printable.Line(fmt.Sprintf(format, args...)), 1024); {
	case slices.Contains(w.list, text):
	case len(w.list) < maxWarnings:
		w.list = append(w.list, text)
	default:
		w.dropped++
	}
}

func (w *warnings) all() []string {
	if w.dropped == 0 {
		return w.list
	}
	return append(slices.Clip(w.list), fmt.Sprintf("and %d more warnings", w.dropped))
}
