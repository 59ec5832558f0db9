package preflight

import (
	"slices"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/readiness"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/safety"
)

// NextState returns the state in which op would begin, with all that preflight
// has learnt: which objects need no write, and which are yet to be checked.
func (s Snapshot) NextState(op state.Operation, rev *desired.Revision, results []*Result, hooks []safety.Hook) *state.State {
	crds := desired.Keys(rev.CRDs)
	for _, r := range results {
		if r.Op != "" && crds[r.Key] && !slices.Contains(op.CRDs, r.Document) {
			op.CRDs = append(op.CRDs, r.Document)
		}
		if r.Unchecked != "" {
			op.Unchecked = append(op.Unchecked, r.Key)
		}
		if r.Op == safety.OpRecreate {
			op.Recreate = append(op.Recreate, r.Key)
		}
	}
	for _, h := range hooks {
		if h.Unchecked != "" {
			op.Unchecked = append(op.Unchecked, h.Object)
		}
	}
	next := s.State.Begin(op, rev.Objects)
	for _, r := range results {
		if e := next.CurrentEntry(r.Key); e != nil {
			s.noteResult(e, r, op.Revision)
		}
	}
	return next
}

func (s Snapshot) noteResult(e *state.Entry, r *Result, revision int) {
	e.PriorFailure = readiness.FailureMark(r.Live)
	adopted := s.State.Entry(r.Key) == nil || r.Op == safety.OpAdopt
	if e.Provisional && adopted && r.Live != nil && r.Op != safety.OpRecreate && r.Op != safety.OpCreate {
		e.PreExisting = true
	}
	switch {
	case r.Op == safety.OpCreate:
		e.Created, e.Verdict = revision, state.Verdict{}
	case r.Op != "":
		e.Verdict.Live = ""
	case e.Verdict.Desired != r.Digest || r.Answer != nil:
		e.UID, e.Verdict = r.Live.GetUID(), r.Verdict(r.Live)
	}
	if s.Live[r.Key].Err != nil {
		e.Created = 0 // it may exist, and then a clean-up must leave it
	}
}
