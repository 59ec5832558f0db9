package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/readiness"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/safety"
)

// An applier does the work of the phases Preparing and Applying.
type applier struct {
	journal   *journal
	manifests *manifests
	checker   *checker
	writer    *writer
	pruner    *pruner
	ttls      *ttlKeeper
	crds      *crdWaiter
	report    *reporter
}

// errImmutable marks an update that needs a recreation which was not planned.
var errImmutable = fmt.Errorf("%w: it is immutable", apierror.ErrRefused)

// runSnapshot is the snapshot for the current operation, with the gate that its plan passed.
func runSnapshot(in *inspector, s *state.State) preflight.Snapshot {
	return preflight.Snapshot{Release: in.release, State: s, Live: in.view.live, Gate: deletion.RunGate(in.release, s)}
}

// prepare applies namespaces and CRDs, and waits until the CRDs are served.
func (a *applier) prepare(ctx context.Context) (outcome, error) {
	s := a.journal.state
	if out, err := a.crds.stillWaiting(ctx, &s.Op); err != nil || out != done {
		return out, err
	}
	rev, err := a.readRevision(ctx)
	if err != nil {
		return outcome{}, err
	}
	first := rev.WithoutObjects(func(o *desired.Object) bool { return !object.IsCRD(o.Key) && !object.IsCore(o.Key, "Namespace") }).Objects
	if len(s.Op.CRDs) > 0 {
		first = slices.Concat(rev.CRDs, first)
	}
	if out, err := a.applyAll(ctx, rev, first); err != nil || out != done {
		return out, err
	}
	if out, err := a.crds.await(ctx, &s.Op, rev, first); err != nil || out != done {
		return out, err
	}
	a.journal.hint(func(s *state.State) { s.Op.CRDs = nil })
	return a.recheck(ctx, rev, rev.PreHooks(s.Op.Action, s.Steps()))
}

// apply writes the objects of the manifest.
func (a *applier) apply(ctx context.Context) (outcome, error) {
	rev, err := a.readRevision(ctx)
	if err != nil {
		return outcome{}, err
	}
	if out, err := a.recheck(ctx, rev, nil); err != nil || out != done {
		return out, err
	}
	a.noteFailuresBeforeRetry()
	return a.applyAll(ctx, rev, rev.Objects)
}

// noteFailuresBeforeRetry marks the objects' present failures as old after a retry
// token, so that they do not fail the new attempt. The caller has probably removed
// their cause.
func (a *applier) noteFailuresBeforeRetry() {
	if op := &a.journal.state.Op; op.Attempt == 1 || op.Failures > 0 {
		return
	}
	a.journal.hint(func(s *state.State) {
		for _, e := range s.With(state.Current) {
			e.PriorFailure = readiness.FailureMark(a.checker.view.live[e.Key].Object)
		}
	})
}

// readRevision returns what the operation applies. The plan of a rollback may have left some objects out.
func (a *applier) readRevision(ctx context.Context) (*desired.Revision, error) {
	s := a.journal.state
	rev, err := a.manifests.current(ctx, s)
	if err != nil {
		return nil, err
	}
	rev = rev.WithoutObjects(func(o *desired.Object) bool { return s.CurrentEntry(o.Key) == nil })
	return rev, a.checker.readRevision(ctx, s, rev)
}

func (a *applier) recheck(ctx context.Context, rev *desired.Revision, hooksFirst []*desired.Hook) (outcome, error) {
	s := a.journal.state
	rechecked, err := a.checker.recheck(ctx, runSnapshot(a.checker.inspector, s), rev, &s.Op, hooksFirst)
	if err != nil {
		return outcome{}, err
	}
	a.journal.hint(func(s *state.State) { rechecked.NoteIn(&s.Op) })
	if len(rechecked.Problems) > 0 {
		return failed("%s", preflight.ProblemsText(rechecked.Problems)), nil
	}
	return done, nil
}

// applyAll writes the objects that need it, kind by kind. It goes on past an
// object that only has to wait, since what it waits for may come later.
func (a *applier) applyAll(ctx context.Context, rev *desired.Revision, objects []*desired.Object) (outcome, error) {
	work := runSnapshot(a.checker.inspector, a.journal.state).PendingWork(rev, nil)
	var waiting, failures []string
	var obstacles []*unstructured.Unstructured
	for _, batch := range byKind(objects) {
		if err := a.recordLateAdoptions(ctx, batch); err != nil {
			return outcome{}, err
		}
		requests, errs := a.applyBatch(ctx, rev, batch)
		var transient error
		for i, req := range requests {
			switch err := errs[i]; {
			case err == nil:
			case work.MustWait(&req.Object, a.checker.view.apis(), err),
				apierror.QuotaExceeded(err) && slices.Contains(a.journal.state.Op.Recreate, req.Key): // the old object's share is yet to be freed
				waiting = append(waiting, fmt.Sprintf("%s: %s", req.Key, req.Explain(err)))
				obstacles = append(obstacles, work.Obstacles(&req.Object, err)...)
			case apierror.RefusedOrUnserved(err):
				if errors.Is(err, errImmutable) {
					a.journal.update(func(s *state.State) { s.Op.NoteImmutable(req.Key) })
				}
				failures = append(failures, fmt.Sprintf("%s: %s", req.Key, req.Explain(err)))
			default:
				transient = cmp.Or(transient, fmt.Errorf("applying %s: %w", req.Key, err))
			}
		}
		if len(failures) > 0 {
			return failed("%s", printable.List(failures)), nil
		} else if transient != nil {
			return outcome{}, transient
		}
	}
	if len(waiting) > 0 {
		return waitingFor("%s", printable.List(waiting)), a.pruner.pruneEarly(ctx, obstacles)
	}
	return done, nil
}

// recordLateAdoptions stores which objects someone else has created since the plan
// was made. After they are adopted, only this keeps a clean-up from deleting them.
func (a *applier) recordLateAdoptions(ctx context.Context, batch []*desired.Object) error {
	s, found := a.journal.state, false
	if !s.Settings.Policy.TakeOwnership {
		return nil
	}
	for _, o := range batch {
		e, live := s.CurrentEntry(o.Key), a.checker.view.live[o.Key].Object
		if e != nil && e.Provisional && !e.PreExisting && live != nil && !object.Terminating(live) && state.OtherOwner(a.checker.release, live, e) != "" {
			a.journal.update(func(*state.State) { e.RecordAdopted() })
			found = true
		}
	}
	if !found {
		return nil
	}
	return a.journal.save(ctx)
}

// applyBatch writes objects of one kind, and returns the requests that it made with the error of each.
func (a *applier) applyBatch(ctx context.Context, rev *desired.Revision, batch []*desired.Object) ([]*apply.Request, []error) {
	s, v := a.journal.state, a.checker.view
	var requests []*apply.Request
	for _, o := range batch {
		switch req, e := a.checker.request(rev, o), s.CurrentEntry(o.Key); {
		case e == nil && req.Live != nil && s.Steps().CRDs != safety.CRDsUpgrade: // it is from crds/, and exists
		case e != nil && e.HasTTL && v.live[o.Key].Absent() && (e.Finished == s.Op.Revision || e.Applied == s.Op.Revision && !awaitsJobs(s)):
			// The Job has run and deleted itself.
		case e != nil && req.Settled(s) && !object.Terminating(req.Live):
			a.journal.hint(func(*state.State) { e.Applied = s.Op.Revision })
		default:
			requests = append(requests, req)
		}
	}
	errs := each(ctx, a.checker.workers, requests, func(_ int, req *apply.Request) error { return a.applyOne(ctx, req) })
	for i, req := range requests {
		if errs[i] == nil {
			a.recordApplied(ctx, req)
		} else { // the object may have been folded or deleted before the failure
			v.set(req.Key, observed.ReadResult{Object: req.Live, Err: v.live[req.Key].Err})
		}
	}
	return requests, errs
}

// applyOne applies one object, on a worker. It leaves req.Answer nil if there was
// nothing to write.
func (a *applier) applyOne(ctx context.Context, req *apply.Request) error {
	s := a.journal.state
	if err := a.checker.view.live[req.Key].Err; err != nil {
		return err
	} else if object.Terminating(req.Live) {
		return apply.StillDeleting(req.Live)
	}
	if e := s.CurrentEntry(req.Key); e != nil && req.Live != nil && !s.Settings.Policy.TakeOwnership {
		if whose := state.OtherOwner(a.checker.release, req.Live, e); whose != "" {
			return errkind.Errorf(apierror.ErrRefused, "it has appeared since the plan was made, and %s", whose)
		}
	}
	if req.InSync() {
		return nil
	}
	err := a.write(ctx, req)
	switch fields, noVerdict := a.checker.dryRun.immutableFields(ctx, req, err); {
	case len(fields) == 0:
		return cmp.Or(noVerdict, err)
	case !slices.Contains(s.Op.Recreate, req.Key):
		return errkind.Errorf(errImmutable, "%s", apply.ImmutableMessage(fields))
	}
	return a.recreate(ctx, req)
}

func (a *applier) recreate(ctx context.Context, req *apply.Request) error {
	s := a.journal.state
	propagation := s.Propagation()
	if deletion.KeepsPods(req) {
		propagation = metav1.DeletePropagationOrphan
	}
	gate := deletion.RunGate(a.checker.release, s)
	owns, err := lostByRecreating(ctx, a.checker.view, gate, req.Live)
	if err != nil {
		return err
	}
	op, reason, err := a.writer.delete(ctx, gate, deletion.OfRecreated(req, s.CurrentEntry(req.Key), owns), propagation)
	if err != nil {
		return err
	} else if op != safety.OpDelete {
		return errkind.Errorf(apierror.ErrRefused, "it is not recreated because %s", reason)
	}
	if req.Live, err = a.checker.view.get(ctx, req.Ref); err != nil {
		return err
	} else if req.Live != nil {
		return apply.StillDeleting(req.Live)
	}
	return a.write(ctx, req)
}

// write applies an object. A Job that will be awaited is written without its TTL.
func (a *applier) write(ctx context.Context, req *apply.Request) error {
	s := a.journal.state
	return send(ctx, a.checker.view, req, func(ctx context.Context, req *apply.Request, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if object.IsJob(req.Key) && awaitsJobs(s) && (req.Live == nil || s.Withheld.Has(req.Live)) {
			obj = state.WithoutTTL(obj)
		}
		return a.writer.applyOnce(ctx, req, obj)
	})
}

func (a *applier) recordApplied(ctx context.Context, req *apply.Request) {
	s, live := a.journal.state, cmp.Or(req.Answer, req.Live)
	a.checker.view.set(req.Key, observed.ReadResult{Object: live})
	if e := s.CurrentEntry(req.Key); e != nil {
		record := a.journal.update
		if e.UID == live.GetUID() && e.Verdict.Desired == req.Digest {
			record = a.journal.hint // a call that only waits should write nothing
		}
		origin := req.Origin(a.checker.release, e, a.writer.managers)
		record(func(s *state.State) {
			if e.RecordApplied(s.Op.Revision, live.GetUID(), req.Verdict(live), origin); req.Sent() {
				e.PriorFailure = readiness.FailureMark(req.Live) // it may have failed since the plan, while hooks ran
			}
		})
	}
	if req.Live == nil {
		a.ttls.note(req.Body, live)
	}
	if len(req.Undeclared) > 0 {
		a.report.warnUnlessPlanned(req.UndeclaredWarning())
	}
	if req.Sent() {
		a.report.emit(ctx, EventObjectApplied, req.Key, "")
	}
}

func awaitsJobs(s *state.State) bool { return !s.Steps().NoWait && !s.Steps().NoWaitForJobs }
