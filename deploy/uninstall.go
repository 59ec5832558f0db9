package deploy

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/reviewed"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// UninstallOptions are the options of [Deployer.Uninstall].
type UninstallOptions struct {
	// Steps, if set, replace those of the release's policy.
	Steps *safety.Steps
	// Delete names protected objects that are to be deleted too, besides those that
	// the release's policy names. Each call's list replaces the previous one, and
	// applies only to this uninstall.
	Delete []bundle.Key
	// DeleteClaims deletes the volume claims, and so the data, of the StatefulSets
	// that are deleted. A claim with Helm's keep policy stays.
	DeleteClaims bool
	// DeleteHooks deletes the objects that the latest revision's hooks have left,
	// once the post-delete hooks have run.
	DeleteHooks bool
	// KeepHistory keeps the records, with the latest marked as uninstalled.
	KeepHistory bool
	// Approval is the token of a plan that a guard has held.
	Approval string
	// RetryToken starts the next attempt at once, once for each new value.
	RetryToken string
	// DryRun returns the plan and writes nothing.
	DryRun bool
}

// Uninstall removes a release's objects through the gate, and then its records. It
// needs no chart. Like [Deployer.Reconcile] it does not wait: call it again until
// the phase is [safety.Uninstalled]. A release that does not exist gets that phase
// at once, with revision 0.
func (d *Deployer) Uninstall(ctx context.Context, id ID, opts UninstallOptions) (Result, error) {
	return d.do(ctx, id, func(c *call) error {
		if err := c.open(ctx, withoutInput); err != nil {
			return err
		}
		return c.uninstall(ctx, opts, nil)
	})
}

// uninstall begins or continues an uninstall. If saved is not nil, the plan must match it.
func (c *call) uninstall(ctx context.Context, opts UninstallOptions, saved *reviewed.Saved) error {
	s := c.journal.state
	matcher, err := s.Settings.Compile()
	if err = cmp.Or(err, validateSteps(opts.Steps), errkind.Mark(ErrInvalid, safety.Policy{Delete: opts.Delete}.Validate())); err != nil {
		return err
	}
	driver := c.driver(matcher)
	driver.planner.saved = saved
	gate := deletion.PlanGate(c.id.release(), s.Settings.Policy, opts.Delete...)
	if opts.DeleteClaims {
		if gate, err = driver.pruner.addClaims(ctx, gate); err != nil {
			return err
		}
	}
	switch step := decide.Uninstall(s); {
	case step == decide.Nothing:
		c.journal.hint(func(s *state.State) {
			s.Op.Action, s.Op.Phase, s.Op.KeepHistory = safety.Uninstall, safety.Uninstalled, opts.KeepHistory
		})
		if !opts.DryRun {
			err = driver.records.forget(ctx)
		}
	case step == decide.Resume && !opts.DryRun:
		err = c.amendUninstall(ctx, driver.planner, gate, opts)
	default:
		err = c.beginUninstall(ctx, driver.planner, gate, opts)
	}
	if err != nil || opts.DryRun {
		return err
	}
	return driver.drive(ctx)
}

func (c *call) beginUninstall(ctx context.Context, p *planner, gate safety.Gate, opts UninstallOptions) error {
	s := c.journal.state
	op := state.NewOperation(safety.Uninstall, opts.Steps, c.now())
	op.ID, op.Binding, op.Protection, op.KeepHistory = newOperationID(), s.Op.Binding, deletion.ProtectionOf(gate), opts.KeepHistory
	op.DeleteHooks = opts.DeleteHooks
	op.Engine = s.Op.Engine
	plan, revision, err := p.planUninstall(ctx, p.snapshot(s, gate), &op, opts.Approval)
	if err != nil {
		return err
	}
	if err := c.report.planned(plan); err != nil || opts.DryRun {
		return err
	}
	if err := c.journal.beginUninstall(ctx, op, opts.RetryToken); err != nil {
		return err
	}
	c.manifests.remember(revision)
	c.report.began(ctx, plan)
	return nil
}

// amendUninstall applies this call's options to an uninstall in progress. If they
// delete anything more, a new plan has to pass review.
func (c *call) amendUninstall(ctx context.Context, p *planner, gate safety.Gate, opts UninstallOptions) error {
	s, named := c.journal.state, gate.Policy.Delete
	addsHooks := opts.DeleteHooks && !s.Op.DeleteHooks
	if addsHooks || slices.ContainsFunc(named, func(key bundle.Key) bool { return !slices.Contains(s.Op.Delete, key) }) {
		gate.Policy.Retain = slices.Concat(gate.Policy.Retain, s.Op.Retain)
		snap := p.snapshot(s, gate)
		plan := snap.NewPlan(safety.Uninstall, s.Op.Revision)
		entries, err := p.toUninstall(ctx, s, opts.DeleteHooks)
		if err != nil {
			return err
		}
		if err := p.planOnlyDeletions(ctx, snap, plan, entries, opts.Approval); err != nil {
			return err
		}
		if err := c.report.planned(plan); err != nil {
			return err
		}
	}
	if !slices.Equal(s.Op.Delete, named) || s.Op.DeleteHooks != opts.DeleteHooks {
		c.journal.update(func(s *state.State) { s.Op.Delete, s.Op.DeleteHooks = named, opts.DeleteHooks })
	}
	if opts.Steps != nil && !reflect.DeepEqual(s.Op.Steps, opts.Steps) || s.Op.KeepHistory != opts.KeepHistory {
		c.journal.update(func(s *state.State) { s.Op.Steps, s.Op.KeepHistory = opts.Steps.DeepCopy(), opts.KeepHistory })
	}
	if state.Fresh(opts.RetryToken, s.Tokens.Retry) {
		c.journal.update(func(s *state.State) { s.UseRetryToken(opts.RetryToken, c.now()) })
	}
	return nil
}

// planUninstall returns the plan of op, and the revision whose hooks it runs.
func (p *planner) planUninstall(ctx context.Context, snap preflight.Snapshot, op *state.Operation, approval string) (*safety.Plan, *desired.Revision, error) {
	record, err := p.history.record(ctx, op.Revision)
	if err != nil {
		return nil, nil, err
	}
	if err := p.view.refresh(ctx); err != nil {
		return nil, nil, err
	}
	docs := documentsOf(record)
	docs.Old = true
	rev, err := p.manifests.decode(ctx, snap.State, docs)
	if err != nil {
		return nil, nil, err
	}
	plan := snap.NewPlan(safety.Uninstall, op.Revision)
	plan.Chart = record.Chart.Name + "-" + record.Chart.Version
	entries, err := p.toUninstall(ctx, snap.State, op.DeleteHooks)
	if err != nil {
		return nil, nil, err
	}
	if err := p.planDeletions(ctx, snap, plan, deletions{entries: entries, propagation: op.StepsUnder(snap.Gate.Policy).Propagation}); err != nil {
		return nil, nil, err
	}
	// An uninstall creates and keeps nothing of the manifest, so plan only the hooks.
	hooksOnly := &desired.Revision{Hooks: rev.Hooks, Defined: rev.Defined}
	work := snap.PendingWork(hooksOnly, rev.PreHooks(op.Action, op.StepsUnder(snap.Gate.Policy)))
	if err := p.planHooks(ctx, snap, plan, hooksOnly, op, work); err != nil {
		return nil, nil, err
	}
	return plan, rev, p.review(ctx, snap.Gate, plan, reviewed.Render{}, safety.Stakes{}, approval)
}
