package preflight

import (
	"strings"

	"github.com/safehelm/safehelm/internal/normalize"
)

// RefuseUndeclared refuses an object whose dry run passed only without some of
// its fields. A Job that runs first may yet add them to a CRD, so the check of a
// custom resource waits for that.
func (r *Result) RefuseUndeclared(w *PendingWork) {
	if len(r.Undeclared) == 0 {
		return
	}
	why := "the API has no field " + strings.Join(r.Undeclared, ", ")
	if w.podsFirst && !normalize.BuiltIn(r.GroupKind()) {
		r.Unchecked = why + ", unless a hook adds it first"
	} else {
		r.Refusal = why + ", and RefuseUnknownFields is set"
	}
}
