package preflight

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/fieldowners"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A Result is what preflight finds of one object.
type Result struct {
	*apply.Request
	// Op is empty if there is nothing to write.
	Op     safety.Op
	Reason string
	// Unchecked says why the dry run is put off, and Refusal why the write cannot be made.
	Unchecked, Refusal string
	RefusalReason      safety.ProblemReason
	// Immutable says that the object cannot be updated in place.
	Immutable bool
}

// Classify decides what can be decided without the server. Owned says that the
// object is of the manifest, and tooEarly is from [PendingWork.TooEarly].
func (s Snapshot) Classify(req *apply.Request, owned bool, tooEarly string) *Result {
	r := &Result{Request: req, Op: safety.OpUpdate, Unchecked: tooEarly}
	if release := s.Earlier.retires(&req.Object); release != "" {
		r.Refuse(safety.ProblemKindNotServed, fmt.Sprintf("release %s goes first, and its CRD does not serve version %s", release, printable.Line(req.Version)))
		return r
	} else if req.Live == nil || s.Earlier.deletes(req.Key) {
		r.Op = safety.OpCreate
		return r
	}
	if whose := state.OtherOwner(s.Release, req.Live, s.State.Entry(req.Key)); whose != "" && owned {
		if r.Op, r.Reason = safety.OpAdopt, "it "+whose; !s.Gate.Policy.TakeOwnership {
			r.Refuse(safety.ProblemOwnership, "it exists and "+whose+"; set TakeOwnership to adopt it")
		}
	}
	switch lost := req.LostVersions(); {
	case object.Terminating(req.Live):
		r.Op, r.Unchecked = safety.OpCreate, "it is being deleted"
	case len(lost) > 0:
		r.Refuse(safety.ProblemStoredVersion, fmt.Sprintf("it would drop version %s, in which objects are stored; migrate them and remove it from status.storedVersions first",
			printable.Line(strings.Join(lost, ", "))))
	case r.Op == safety.OpUpdate && tooEarly == "" && (req.Settled(s.State) || req.InSync()):
		r.Op = ""
	}
	return r
}

// Accepted handles a dry run that succeeded, and skips an update that changes
// nothing. An update that only gives up shared ownership of a field is still made,
// so that the field is removed when its other owners drop it.
func (r *Result) Accepted(w *PendingWork, managers fieldowners.Managers) {
	mayGainFields := len(r.Undeclared) > 0 && w.podsFirst // a Job may add them to the CRD
	if r.Op == safety.OpUpdate && r.Live != nil && !mayGainFields &&
		len(drift.Between(r.Baseline(), r.Answer)) == 0 && managers.SameApplied(r.Live, r.Answer) {
		r.Op = ""
	}
}

// Defer postpones the check of an object if the error of its dry run will go away,
// and reports whether it did.
func (s Snapshot) Defer(r *Result, w *PendingWork, err error) bool {
	switch r.Unchecked = w.DeferralReason(&r.Object, err); {
	case r.Unchecked != "":
	case errors.Is(err, apply.ErrWait):
		r.Unchecked = err.Error()
	case w.podsFirst && apierror.NamespaceMissing(err) && r.Namespace != s.Release.Namespace:
		r.Unchecked = "its namespace does not exist, unless a hook creates it"
	}
	return r.Unchecked != ""
}

// ResolveImmutable decides what becomes of an object whose fields cannot be
// changed: it is recreated, left to a hook that may delete it first, or refused.
// The parameter owns is a protected object that it owns, or zero.
func (s Snapshot) ResolveImmutable(r *Result, w *PendingWork, fields []string, owns bundle.Key) {
	r.Immutable = true
	why := apply.ImmutableMessage(fields)
	if s.Gate.Policy.Recreates(r.Key) {
		op, reason := s.Gate.Judge(deletion.OfRecreated(r.Request, s.State.Entry(r.Key), owns))
		if op == safety.OpDelete {
			if r.Op, r.Reason = safety.OpRecreate, why; deletion.KeepsPods(r.Request) {
				r.Reason += "; its pods are kept"
			}
			return
		}
		why += ", and it is not recreated because " + reason
	}
	if len(w.hooksFirst) > 0 {
		r.Unchecked = why + ", unless a hook deletes it first"
	} else {
		r.Refuse(safety.ProblemImmutable, why)
	}
}

// A HookResult is what preflight finds of one hook.
type HookResult struct {
	*desired.Hook
	Unchecked, Refusal string
	RefusalReason      safety.ProblemReason
}

// JudgeHook interprets the error of a hook's dry run. afterWork says that the
// objects are applied, or a Job runs, before the hook. An error that is neither a
// refusal nor a reason to defer is returned.
func JudgeHook(h *desired.Hook, w *PendingWork, afterWork bool, err error) (HookResult, error) {
	r := HookResult{Hook: h}
	if err == nil {
		return r, nil
	}
	switch r.Unchecked = w.DeferralReason(h.Object, err); {
	case r.Unchecked != "":
	case afterWork && (meta.IsNoMatchError(err) || apierror.NamespaceMissing(err)):
		r.Unchecked = "what runs before it may provide what it lacks: " + h.Explain(err)
	case apierror.QuotaExceeded(err) && w.PrunesBefore(h):
		r.Unchecked = "pruning may free the quota that it needs"
	case apierror.RefusedOrUnserved(err):
		r.RefusalReason, r.Refusal = ReasonFor(err), h.Explain(err)
	default:
		return r, err
	}
	return r, nil
}

// BlockedOnlyByLiveObject reports whether a create was refused only because of the
// live object that it will replace. The server validates before it finds that one.
func BlockedOnlyByLiveObject(err error) bool {
	return apierrors.IsAlreadyExists(err) || apierror.OnlyAllocated(err) || apierror.QuotaExceeded(err)
}

// A Recheck is the outcome of the dry runs that a plan had to put off.
type Recheck struct {
	Problems []safety.Problem
	// Unchecked still have not passed, and Immutable need a recreation that was not planned.
	Unchecked, Immutable []bundle.Key
}

// Rechecked sums up the results for an operation that has been planned.
func Rechecked(op *state.Operation, results []*Result, hooks []HookResult) (r Recheck) {
	add := func(key bundle.Key, o *desired.Object, unchecked string, reason safety.ProblemReason, refusal string) {
		if refusal != "" {
			r.Problems = append(r.Problems, o.Problem(reason, refusal))
		}
		if refusal != "" || unchecked != "" {
			r.Unchecked = append(r.Unchecked, key)
		}
	}
	for _, result := range results {
		reason, refusal := result.RefusalReason, result.Refusal
		if result.Op == safety.OpRecreate && !slices.Contains(op.Recreate, result.Key) {
			reason, refusal = safety.ProblemImmutable, result.Reason+", and recreating it was not part of the plan; a retry token plans afresh"
		}
		if result.Immutable && refusal != "" {
			r.Immutable = append(r.Immutable, result.Key)
		}
		add(result.Key, &result.Object, result.Unchecked, reason, refusal)
	}
	for _, h := range hooks {
		add(h.ShownKey(), h.Object, h.Unchecked, h.RefusalReason, h.Refusal)
	}
	return r
}

// NoteIn records the outcome in the operation.
func (r Recheck) NoteIn(op *state.Operation) {
	op.Unchecked = r.Unchecked
	for _, key := range r.Immutable {
		op.NoteImmutable(key)
	}
}
