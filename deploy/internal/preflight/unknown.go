package preflight

import (
	"strings"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/internal/normalize"
	"github.com/safehelm/safehelm/safety"
)

// RefuseUndeclared refuses an object whose dry run passed only without some of its fields.
func (r *Result) RefuseUndeclared(w *PendingWork) {
	if len(r.Undeclared) > 0 {
		r.Unchecked, r.Refusal = w.judgeUndeclared(r.Request)
		r.RefusalReason = safety.ProblemInvalid
	}
}

// RefuseUndeclared is [Result.RefuseUndeclared] for a hook, whose dry run was req.
func (r *HookResult) RefuseUndeclared(w *PendingWork, req *apply.Request) {
	if len(req.Undeclared) > 0 {
		r.Unchecked, r.Refusal = w.judgeUndeclared(req)
		r.RefusalReason = safety.ProblemInvalid
	}
}

// judgeUndeclared puts off the check of a custom resource while a Job that runs
// first may yet add the fields to its CRD.
func (w *PendingWork) judgeUndeclared(req *apply.Request) (unchecked, refusal string) {
	why := "the API has no field " + strings.Join(req.Undeclared, ", ")
	if w.podsFirst && !normalize.BuiltIn(req.GroupKind()) {
		return why + ", unless a hook adds it first", ""
	}
	return "", why + ", and RefuseUnknownFields is set"
}
