package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// prepareCluster puts in place what everything else needs: namespaces, and
// CRDs that are served.
func (r *run) prepareCluster(ctx context.Context) (observation, error) {
	// A release whose revisions keep failing never commits one.
	if r.state.Op.Attempt == 1 && len(r.revisions) > cmp.Or(r.steps().MaxHistory, 10)+1 {
		if err := r.trimHistory(ctx); err != nil {
			return observation{}, err
		}
	}
	t, err := r.desiredNow(ctx)
	if err != nil {
		return observation{}, err
	}
	first := slices.DeleteFunc(slices.Clone(t.objects), func(o *object) bool { return !isCRD(o.Key) && !isCore(o.Key, "Namespace") })
	if len(r.state.Op.CRDs) > 0 {
		first = slices.Concat(t.crds, first)
	}
	if obs, err := r.applyAll(ctx, t, first); err != nil || obs != done {
		return obs, err
	}
	if obs, err := r.awaitCRDs(ctx, t, first); err != nil || obs != done {
		return obs, err
	}
	r.state.Op.CRDs = nil
	pre, _ := eventsOf(r.state.Op.Action)
	return r.checkDeferred(ctx, t, t.hooksFor(pre, r.steps()))
}

// desiredNow returns the objects that the current operation applies.
func (r *run) desiredNow(ctx context.Context) (*target, error) {
	t, err := r.desired(ctx)
	if err != nil {
		return nil, err
	}
	// The plan of a rollback may have left some out.
	inventory := r.state.index()
	t.objects = slices.DeleteFunc(t.objects, func(o *object) bool { return inventory[o.Key] == nil || inventory[o.Key].Standing != current })
	return t, r.inspectAll(ctx, t)
}

func (r *run) checkDeferred(ctx context.Context, t *target, hooksFirst []*hook) (observation, error) {
	problems, err := r.recheck(ctx, t, &r.state.Op, hooksFirst)
	if len(problems) > 0 {
		return failed("%s", problemsText(problems)), err
	}
	return done, err
}

func (r *run) applyObjects(ctx context.Context) (observation, error) {
	t, err := r.desiredNow(ctx)
	if err != nil {
		return observation{}, err
	}
	if obs, err := r.checkDeferred(ctx, t, nil); err != nil || obs != done {
		return obs, err
	}
	return r.applyAll(ctx, t, t.objects)
}

// applyAll writes the objects that need it, kind by kind. It goes on past an
// object that only has to wait, since what it waits for may come later.
func (r *run) applyAll(ctx context.Context, t *target, objects []*object) (observation, error) {
	out := r.outlook(t, nil)
	var waiting, failures []string
	var inTheWay []*unstructured.Unstructured
	for _, batch := range byKind(objects, func(o *object) string { return o.Kind }) {
		if err := r.noteLateAdoptions(ctx, batch); err != nil {
			return observation{}, err
		}
		shipments, errs := r.applyBatch(ctx, batch)
		var transient error
		for i, s := range shipments {
			switch err := errs[i]; {
			case err == nil:
			case errors.Is(err, errWait):
				waiting = append(waiting, fmt.Sprintf("%s: %v", s.Key, err))
			case cmp.Or(out.excuse(s.object, err), unservedBlocker(out, s.object, r.discovery, err)) != "":
				waiting = append(waiting, fmt.Sprintf("%s: %s", s.Key, explain(s.object, err)))
				inTheWay = slices.Concat(inTheWay, out.portHolders(s.object, err), out.failingWebhooks(err.Error()))
			case refused(err) || meta.IsNoMatchError(err):
				if errors.Is(err, errImmutable) {
					r.state.Op.noteImmutable(s.Key)
				}
				failures = append(failures, fmt.Sprintf("%s: %s", s.Key, explain(s.object, err)))
			default:
				transient = cmp.Or(transient, fmt.Errorf("applying %s: %w", s.Key, err))
			}
		}
		if len(failures) > 0 {
			return failed("%s", some(failures)), nil
		} else if transient != nil {
			return observation{}, transient
		}
	}
	if len(waiting) > 0 {
		return waitingFor("%s", some(waiting)), r.pruneEarly(ctx, inTheWay)
	}
	return done, nil
}

// noteLateAdoptions stores which objects someone has made since the plan. Once
// they are taken in, nothing else would keep a clean-up from deleting them.
func (r *run) noteLateAdoptions(ctx context.Context, batch []*object) error {
	if !r.policy().TakeOwnership {
		return nil
	}
	inventory, found := r.state.index(), false
	for _, o := range batch {
		e, live := inventory[o.Key], r.live[o.Key].object
		if e != nil && e.Standing == current && e.Provisional && !e.Borrowed && live != nil && !terminating(live) && r.stranger(live, e) != "" {
			e.Created, e.Borrowed, found = 0, true, true
		}
	}
	if !found {
		return nil
	}
	return r.save(ctx)
}

// unservedBlocker excuses an object whose API the release is still bringing up.
func unservedBlocker(out *outlook, o *object, discovery *Discovery, err error) string {
	if meta.IsNoMatchError(err) || apierrors.IsServiceUnavailable(err) {
		return out.blocker(o, discovery)
	}
	return ""
}

// errWait marks a write that has to wait, as a rule for the object to be gone.
var errWait = errors.New("it is being deleted")

// errImmutable marks an update that needs a recreation which was not planned.
var errImmutable = fmt.Errorf("%w: it is immutable", errRefused)

// applyBatch writes objects of one kind, and returns those that it sent with
// the outcome of each.
func (r *run) applyBatch(ctx context.Context, batch []*object) ([]*shipment, []error) {
	inventory, op := r.state.index(), r.state.Op
	entryOf := func(key bundle.Key) *entry {
		if e := inventory[key]; e != nil && e.Standing == current {
			return e
		}
		return nil // it is from crds/
	}
	var shipments []*shipment
	for _, o := range batch {
		switch s, e := r.ship(o, true), entryOf(o.Key); {
		case e == nil && s.live != nil && r.steps().CRDs != safety.CRDsUpgrade:
		case e != nil && e.Fleeting && r.live[o.Key].absent() && (e.Finished == op.Revision || e.Applied == op.Revision && !r.awaitsJobs()):
		case r.settled(s, e) && !terminating(s.live):
			e.Applied = op.Revision
		default:
			shipments = append(shipments, s)
		}
	}
	errs := each(ctx, r, shipments, func(_ int, s *shipment) error { return r.applyOne(ctx, s, entryOf(s.Key)) })
	for i, s := range shipments {
		if errs[i] == nil {
			r.noteApplied(ctx, s, entryOf(s.Key))
		} else {
			// The write may have been made all the same.
			r.live[s.Key] = sighting{object: s.live, err: r.live[s.Key].err}
		}
	}
	return shipments, errs
}

// applyOne runs on a worker. It leaves no answer if there was nothing to write.
func (r *run) applyOne(ctx context.Context, s *shipment, e *entry) error {
	switch err := r.live[s.Key].err; {
	case err != nil:
		return err
	case terminating(s.live):
		return fmt.Errorf("%w%s", errWait, finalizers(s.live))
	case s.live == nil:
	case e != nil && r.stranger(s.live, e) != "" && !r.policy().TakeOwnership:
		return markf(errRefused, "it has appeared since the plan was made, and %s", r.stranger(s.live, e))
	case s.inSync():
		return nil
	}
	err := r.send(ctx, s, r.writeAwaited)
	fields, probeErr := r.immutable(ctx, s, err)
	switch {
	case len(fields) == 0:
		return cmp.Or(probeErr, err)
	case !slices.Contains(r.state.Op.Recreate, s.Key):
		return markf(errImmutable, "%s", immutableMessage(fields))
	}
	return r.recreate(ctx, s, e)
}

func (r *run) recreate(ctx context.Context, s *shipment, e *entry) error {
	op, reason, err := r.delete(ctx, recreationOf(s, e))
	if err != nil {
		return err
	} else if op != safety.OpDelete {
		return markf(errRefused, "it is not recreated because %s", reason)
	}
	if s.live, err = r.get(ctx, s.Ref); err != nil {
		return err
	} else if s.live != nil {
		return fmt.Errorf("%w%s", errWait, finalizers(s.live))
	}
	return r.send(ctx, s, r.writeAwaited)
}

// writeAwaited is [run.write], but a Job that is awaited gets no time to live yet.
func (r *run) writeAwaited(ctx context.Context, s *shipment, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if isJob(s.Key) && r.awaitsJobs() && (s.live == nil || r.withholds(s.live)) {
		obj = obj.DeepCopy()
		withholdTTL(obj)
	}
	return r.write(ctx, s, obj)
}

func (r *run) noteApplied(ctx context.Context, s *shipment, e *entry) {
	live := cmp.Or(s.answer, s.live)
	r.live[s.Key] = sighting{object: live}
	if e != nil {
		before := *e
		if s.live != nil && e.UID != live.GetUID() && r.stranger(s.live, e) != "" || s.live == nil && r.writtenByOthers(live) {
			e.Created, e.Borrowed = 0, e.Provisional // someone else got there first
		} else if s.live == nil && e.UID == "" {
			e.Created = r.state.Op.Revision
		}
		e.UID, e.Applied, e.Verdict = live.GetUID(), r.state.Op.Revision, s.verdict(live)
		// A call that only waits should write nothing.
		r.dirty = r.dirty || e.UID != before.UID || e.Verdict.Desired != before.Verdict.Desired
	}
	if s.live == nil {
		r.noteWithheld(s.body, live)
	}
	if len(s.undeclared) > 0 && r.result.Plan == nil {
		r.warnf("%s", undeclaredWarning(s.object))
	}
	if s.answer != nil && s.answer != s.live {
		r.emit(ctx, EventObjectApplied, s.Key, "")
	}
}
