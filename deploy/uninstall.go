package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/internal/kindorder"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// UninstallOptions qualify [Deployer.Uninstall].
type UninstallOptions struct {
	// Steps, if set, replace those of the release's policy.
	Steps *safety.Steps
	// Delete names protected objects that are to be deleted too, besides those
	// that the release's policy names. The latest call's list holds, and for
	// this uninstall alone.
	Delete []bundle.Key
	// KeepHistory keeps the records, with the latest marked as uninstalled.
	KeepHistory bool
	// Approval is the token of a plan that a guard has held.
	Approval string
	// RetryToken starts the next attempt at once, once for each new value.
	RetryToken string
	// DryRun returns the plan and writes nothing.
	DryRun bool
}

// Uninstall removes a release's objects through the gate, and then its records.
// It needs no chart. Like [Deployer.Reconcile] it does not wait: call it again
// until the phase is [safety.Uninstalled], which it is at once, with revision
// 0, for a release that does not exist.
func (d *Deployer) Uninstall(ctx context.Context, id ID, opts UninstallOptions) (Result, error) {
	return d.do(ctx, id, func(r *run) error {
		if err := r.open(ctx); err != nil {
			return err
		}
		return r.uninstall(ctx, opts)
	})
}

func (r *run) uninstall(ctx context.Context, opts UninstallOptions) error {
	s := r.state.Settings
	matcher, err := s.compile()
	if err = cmp.Or(err, validateSteps(opts.Steps), mark(ErrInvalid, safety.Policy{Delete: opts.Delete}.Validate())); err != nil {
		return err
	}
	r.configure(s, matcher)

	op := &r.state.Op
	switch {
	case !r.exists():
		op.Action, op.Phase, op.KeepHistory = safety.Uninstall, safety.Uninstalled, opts.KeepHistory
		if opts.DryRun {
			return nil
		}
		if _, err := r.forgetRecords(ctx); err != nil {
			return err
		}
	case op.Action == safety.Uninstall && op.ID != "" && !opts.DryRun:
		if err := r.amendUninstall(ctx, opts); err != nil {
			return err
		}
		if opts.Steps != nil && !sameJSON(op.Steps, opts.Steps) || op.KeepHistory != opts.KeepHistory {
			op.Steps, op.KeepHistory, r.dirty = opts.Steps.DeepCopy(), opts.KeepHistory, true
		}
		r.retry(opts.RetryToken)
	default:
		next := operation{
			Progress: safety.Start(safety.Uninstall, r.now()), binding: op.binding,
			ID: newOperationID(), Steps: opts.Steps.DeepCopy(), KeepHistory: opts.KeepHistory,
		}
		plan, err := r.planUninstall(ctx, &next, opts)
		if err != nil {
			return err
		} else if err := refusal(plan); err != nil || opts.DryRun {
			return err
		}
		r.intend(next)
		*op, r.state.Good, r.state.GoodInput = next, 0, ""
		r.state.Tokens.Retry = cmp.Or(opts.RetryToken, r.state.Tokens.Retry)
		if err := r.save(ctx); err != nil {
			if !r.lease.unsure && r.lease.renewAt.IsZero() {
				r.begun = nil // it was not stored
			}
			return err
		}
		r.emit(ctx, EventPlanned, bundle.Key{}, plan.Summary())
	}
	return r.drive(ctx)
}

// amendUninstall has one that is under way delete the protected objects that
// this call names. One that it names anew has to pass review.
func (r *run) amendUninstall(ctx context.Context, opts UninstallOptions) error {
	op := &r.state.Op
	reviewed, named := op.Delete, slices.Concat(r.policy().Delete, opts.Delete)
	if slices.Equal(reviewed, named) {
		return nil
	}
	op.Delete, r.dirty = named, true // a refusal stores nothing
	if !slices.ContainsFunc(named, func(key bundle.Key) bool { return !slices.Contains(reviewed, key) }) {
		return nil
	}
	plan := &safety.Plan{Name: r.id.Name, Namespace: r.id.Namespace, Action: safety.Uninstall, Revision: op.Revision}
	return r.reviewDeletions(ctx, plan, r.state.entries(current, dropped, overdue, retained), opts.Approval)
}

func (r *run) planUninstall(ctx context.Context, op *operation, opts UninstallOptions) (*safety.Plan, error) {
	defer r.underNewPolicy(opts.Delete...)()
	op.protection = *r.proposed
	record, err := r.record(ctx, op.Revision)
	if err != nil {
		return nil, err
	}
	if err := r.refresh(ctx); err != nil {
		return nil, err
	}
	docs := documentsOf(record)
	docs.old = true
	t, err := r.decode(ctx, docs)
	if err != nil {
		return nil, err
	}
	r.target = t
	entries := r.state.entries(current, dropped, overdue, retained)
	if err := r.read(ctx, refsIn(entries)); err != nil {
		return nil, err
	}
	plan := &safety.Plan{
		Name: r.id.Name, Namespace: r.id.Namespace, Action: safety.Uninstall, Revision: op.Revision,
		Chart: record.Chart.Name + "-" + record.Chart.Version,
	}
	r.planDeletions(ctx, plan, entries, nil)
	// Nothing of the manifest is coming, and none of it stays.
	out := r.outlook(&target{hooks: t.hooks, defined: t.defined}, t.hooksFor(bundle.PreDelete, r.stepsOf(*op)))
	if err := r.planHooks(ctx, plan, t, *op, out); err != nil {
		return nil, err
	}
	return plan, r.review(ctx, plan, safety.Stakes{}, opts.Approval)
}

// deleteObjects removes the inventory in two waves. Custom resources go first,
// while the operator that finalizes them still runs.
func (r *run) deleteObjects(ctx context.Context) (observation, error) {
	var stuck []string
	for _, first := range []bool{true, false} {
		entries := slices.DeleteFunc(r.state.entries(current, dropped, overdue, retained), func(e *entry) bool { return goesFirst(e) != first })
		s, err := r.sweep(ctx, entries, nil)
		if err = cmp.Or(err, s.err); err != nil {
			return observation{}, err
		}
		blockers, err := r.stillGoing(ctx, &s)
		if err != nil {
			return observation{}, err
		}
		if len(s.finished) > 0 {
			r.state.forget(s.finished)
			r.dirty = true
		}
		if stuck = append(stuck, s.reasons...); len(blockers) > 0 {
			return waitingFor("%s", some(blockers)), nil
		}
	}
	if len(stuck) > 0 {
		return failed("%s", some(stuck)), nil
	}
	return done, nil
}

// goesFirst picks the kinds that Helm installs last, and the CRDs that take
// their custom resources with them.
func goesFirst(e *entry) bool { return isCRD(e.Key) || !kindorder.Listed(e.Kind) }

// stillGoing names the deleted objects that are not yet gone, and adds the rest to the finished.
func (r *run) stillGoing(ctx context.Context, s *sweep) ([]string, error) {
	if r.steps().NoWait {
		s.finished = append(s.finished, s.deleted...)
		return nil, nil
	}
	if err := r.read(ctx, refsIn(s.deleted)); err != nil {
		return nil, err
	}
	var blockers []string
	for _, e := range s.deleted {
		switch seen := r.live[e.Key]; {
		case seen.err != nil:
			return nil, fmt.Errorf("reading %s: %w", e.Key, seen.err)
		case terminating(seen.object):
			blockers = append(blockers, fmt.Sprintf("%s: %v%s", e.Key, errWait, finalizers(seen.object)))
		default:
			s.finished = append(s.finished, e)
		}
	}
	return blockers, nil
}

// forgetRecords deletes the records, the latest last, and then the state.
func (r *run) forgetRecords(ctx context.Context) (observation, error) {
	if r.state.Op.KeepHistory && len(r.revisions) > 0 {
		if r.state.Inventory = nil; r.state.Sequence == 0 {
			return done, nil
		}
		return done, r.flush(ctx)
	}
	for len(r.revisions) > 0 {
		if err := r.deleteRecord(ctx, 0); err != nil {
			return observation{}, err
		}
	}
	if r.state.Sequence > 0 {
		// An agent must go on refusing the bundles from before the removal.
		r.state.Inventory, r.state.Settings, r.state.Tokens = nil, settings{}, tokens{}
		if r.version == "" {
			if _, err := r.store.PutState(ctx, r.id.location(), Blob{}, PutOptions{DryRun: true}); namespaceMissing(err) {
				return done, nil // there is nowhere to remember it
			}
		}
		return done, r.flush(ctx)
	}
	if r.version == "" {
		return done, nil
	}
	return done, r.deleteState(ctx)
}
