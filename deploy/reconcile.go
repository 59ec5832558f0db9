package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// Reconcile does what can be done now to make a release as desired, and
// returns without waiting. Call it again after [Result.RequeueAfter].
//
// New input is rendered, checked and planned. If that fails or the plan is
// held, nothing is written; if it passes, it supersedes whatever was under way.
// With the same input, Reconcile goes on with the rollout, or checks for drift.
//
// An attempt that fails and will be retried is no error: the result's phase is
// [safety.Backoff]. A release that has run out of attempts gives [ErrFailed].
func (d *Deployer) Reconcile(ctx context.Context, release Release) (Result, error) {
	work := func(r *run) error { return r.reconcile(ctx, release) }
	if result, ok := d.peek(release.ID(), work); ok {
		return result, nil
	}
	return d.do(ctx, release.ID(), work)
}

// Plan returns what [Deployer.Reconcile] would do, and writes nothing. A plan
// with problems or holds comes with [ErrPreflight] or [ErrHeld]. The plan of a
// release that already has this input has no action.
func (d *Deployer) Plan(ctx context.Context, release Release) (*safety.Plan, error) {
	result, err := d.do(ctx, release.ID(), func(r *run) error {
		p, err := r.propose(ctx, release)
		if p != nil && err == nil {
			return refusal(p.plan)
		} else if err == nil && r.result.Plan == nil {
			r.result.Plan = r.idlePlan()
		}
		return err
	})
	return result.Plan, err
}

// idlePlan is that of a release which already has the caller's input.
func (r *run) idlePlan() *safety.Plan {
	op := r.state.Op
	plan := &safety.Plan{Name: r.id.Name, Namespace: r.id.Namespace, Revision: op.Revision, Input: op.Input, Unchanged: len(r.state.entries(current))}
	if op.Phase != safety.Deployed {
		plan.Warnings = []string{fmt.Sprintf("revision %d is %s; applying goes on from there", op.Revision, op.Phase)}
	}
	return plan
}

// Maintain is [Deployer.Reconcile] with no source: it goes on with whatever is
// under way, or checks for drift, with the stored exclusions and policy. It is
// for a caller whose input is missing or was refused.
func (d *Deployer) Maintain(ctx context.Context, id ID) (Result, error) {
	return d.maintain(ctx, id, false)
}

// maintain takes a release that is wanted, and being uninstalled, as not found.
func (d *Deployer) maintain(ctx context.Context, id ID, wanted bool) (Result, error) {
	work := func(r *run) error {
		switch err := r.openStored(ctx, nil); {
		case errors.Is(err, ErrNotFound) && r.halfForgotten && !wanted:
			return r.uninstall(ctx, UninstallOptions{KeepHistory: len(r.revisions) > 0})
		case err != nil:
			return err
		case wanted && r.state.Op.Action == safety.Uninstall:
			return ErrNotFound
		}
		return r.advance(ctx)
	}
	if result, ok := d.peek(id, work); ok {
		return result, nil
	}
	return d.do(ctx, id, work)
}

func (r *run) reconcile(ctx context.Context, release Release) error {
	p, err := r.propose(ctx, release)
	if err != nil {
		return err
	}
	if p != nil {
		if err := r.begin(ctx, p); err != nil {
			return err
		}
	}
	r.acknowledge()
	r.result.taken = true
	if r.adopted {
		r.emit(ctx, EventAdopted, bundle.Key{}, "the deployed revision is as desired")
	}
	return r.advance(ctx)
}

// advance goes on with the current operation, or looks after a release that is deployed.
func (r *run) advance(ctx context.Context) error {
	if !r.state.Op.deployed() {
		return r.drive(ctx)
	}
	if err := r.upkeep(ctx); err != nil {
		return err
	}
	return r.rest(ctx)
}

// propose plans a new revision, or returns nil if the current operation already
// has the release's input. It changes the state only in memory.
func (r *run) propose(ctx context.Context, release Release) (*proposal, error) {
	s := settings{Exclusions: release.Exclusions, Policy: release.Policy}
	matcher, err := s.compile()
	if err != nil {
		return nil, err
	}
	r.claiming = true
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	r.configure(s, matcher)
	input, err := r.prepare(ctx, release.Source)
	if err != nil {
		return nil, err
	}
	if err := r.checkSequence(receipt{input.Sequence, input.Digest}); err != nil {
		return nil, err
	}
	version := r.discovery.Version
	released, err := r.released(ctx)
	if err != nil {
		return nil, err
	}
	switch same, err := r.hasInput(ctx, release, input); {
	case err != nil, same && len(released) == 0:
		return nil, err
	case same:
		return nil, r.unretain(ctx, released, release.Approval)
	}
	if r.peeking {
		return nil, errNotQuiet
	}
	if err := r.refresh(ctx); err != nil {
		return nil, err
	}
	if r.discovery.Version != version {
		return r.propose(ctx, release)
	}
	// They are due only in the new revision, whose state is drafted from this one.
	defer setStanding(released, retained)
	setStanding(released, overdue)
	return r.planInput(ctx, release, input)
}

// hasInput reports whether the current operation is the one that release asks
// for, and notes what else the caller asks of it.
func (r *run) hasInput(ctx context.Context, release Release, input bundle.Input) (bool, error) {
	op, used := &r.state.Op, &r.state.Tokens
	retry := fresh(release.RetryToken, used.Retry)
	switch {
	case !r.exists(), op.Action == safety.Uninstall, fresh(release.RenderToken, used.Render):
		return false, nil
	case input.Digest == op.FailedInput:
		return !retry, nil
	case retry && slices.ContainsFunc(op.Immutable, r.policy().Recreates):
		return false, nil // only a new plan can take the recreation through the gate
	case input.Digest == op.Input:
	case op.Input == "" && op.deployed():
		if same, err := r.alreadyDeployed(ctx, input); err != nil || !same {
			return false, err
		}
		op.Input, r.state.GoodInput, r.dirty, r.adopted = input.Digest, input.Digest, true, true
	default:
		return false, nil
	}
	if op.FailedInput != "" { // the caller has gone back to the input that was rolled back to
		op.FailedInput, op.Cause, r.dirty = "", "", true
		op.Progress = safety.Step(op.Progress, observation{Outcome: safety.Accept}, r.steps(), r.now())
		op.Automatic = false
	}
	r.retry(release.RetryToken)
	return true, nil
}

// retry gives a failed operation a fresh set of attempts, if the token is new.
func (r *run) retry(token string) {
	if s := r.state; fresh(token, s.Tokens.Retry) {
		if s.Tokens.Retry, r.dirty = token, true; s.Op.Phase == safety.Backoff {
			r.giveUpOnHooks() // or one that hangs would be awaited for ever
		}
		s.Op.Progress = safety.Step(s.Op.Progress, observation{Outcome: safety.Retry}, r.steps(), r.now())
	}
}

func (r *run) planInput(ctx context.Context, release Release, input bundle.Input) (*proposal, error) {
	action := safety.Upgrade
	if r.state.Good == 0 {
		action = safety.Install
	}
	content, err := r.render(ctx, input, r.latest().Number+1, action)
	if err != nil {
		return nil, err
	}
	content.Input = input.Digest
	p := &proposal{
		op:      operation{Progress: safety.Start(action, r.now()), Input: input.Digest},
		content: content, approval: release.Approval, tokens: r.state.Tokens,
	}
	p.tokens.Render = cmp.Or(release.RenderToken, p.tokens.Render)
	p.tokens.Retry = cmp.Or(release.RetryToken, p.tokens.Retry)
	return p, r.planRevision(ctx, p)
}
