package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// RollbackOptions qualify [Deployer.Rollback].
type RollbackOptions struct {
	// Revision is the one to restore. The default is the last that was
	// deployed before the latest.
	Revision int
	// Token tells a new request from a repeated call: each new value makes one
	// rollback, or retries one that has failed. Without it, a rollback is not
	// made again while it is the release's latest action.
	Token string
	// Approval is the token of a held plan.
	Approval string
	// Exclusions are added to the release's.
	Exclusions []drift.Exclusion
	// Steps, if set, replace those of the release's policy.
	Steps *safety.Steps
	// DryRun returns the plan and writes nothing.
	DryRun bool
}

// Rollback makes a new revision out of an earlier one. It needs no chart, and
// passes the same preflight and gate as an upgrade. Like [Deployer.Reconcile]
// it does not wait: call it again, with the same options, until it is at rest.
//
// The next Reconcile upgrades the release again, unless its source has gone back too.
func (d *Deployer) Rollback(ctx context.Context, id ID, opts RollbackOptions) (Result, error) {
	return d.do(ctx, id, func(r *run) error {
		if err := validateSteps(opts.Steps); err != nil {
			return err
		}
		if err := r.openStored(ctx, opts.Exclusions); err != nil {
			return err
		}
		s := r.state
		same := s.Op.Action == safety.Rollback && !s.Op.Automatic && (opts.Revision == 0 || opts.Revision == s.Op.Target)
		switch isNew := fresh(opts.Token, s.Tokens.Rollback); {
		case opts.DryRun:
		case same && isNew && !s.Op.deployed():
			s.Tokens.Rollback, s.Op.Steps, r.dirty = opts.Token, opts.Steps.DeepCopy(), true
			r.step(ctx, observation{Outcome: safety.Retry})
			return r.drive(ctx)
		case same && !isNew:
			return r.drive(ctx)
		case opts.Token != "" && !isNew:
			r.result.Message = "that rollback was made, and a later action has followed it"
			return nil
		}
		op := operation{Progress: safety.Start(safety.Rollback, r.now()), Steps: opts.Steps.DeepCopy(), Target: opts.Revision}
		p, err := r.planRollback(ctx, op, opts.Approval, opts.Token)
		if err != nil {
			return err
		} else if opts.DryRun {
			return refusal(p.plan)
		}
		if err := r.begin(ctx, p); err != nil {
			return err
		}
		return r.drive(ctx)
	})
}

func validateSteps(steps *safety.Steps) error {
	if steps == nil {
		return nil
	}
	return mark(ErrInvalid, steps.Validate())
}

func (r *run) planRollback(ctx context.Context, op operation, approval, token string) (*proposal, error) {
	if op.Target == 0 {
		before := slices.DeleteFunc(slices.Clone(r.revisions), func(rev Revision) bool { return rev.Number == r.latest().Number })
		if op.Target = lastGood(before); op.Target == 0 {
			return nil, markf(ErrNotFound, "no revision before %d was deployed", r.latest().Number)
		}
	}
	if !r.hasRevision(op.Target) {
		return nil, markf(ErrNotFound, "it has no revision %d", op.Target)
	}
	record, err := r.record(ctx, op.Target)
	if err != nil {
		return nil, err
	}
	if err := r.refresh(ctx); err != nil {
		return nil, err
	}
	if op.Target == r.state.Good {
		op.Input = r.state.GoodInput
	}
	docs := documentsOf(record)
	p := &proposal{op: op, approval: approval, tokens: r.state.Tokens, content: bundle.Content{
		Name: r.id.Name, Namespace: r.id.Namespace, Input: manifestDigest(record),
		Chart: record.Chart, Values: record.Values, Manifest: docs.manifest, Hooks: docs.hooks, Notes: record.Notes,
	}}
	p.tokens.Rollback = cmp.Or(token, p.tokens.Rollback)
	return p, r.planRevision(ctx, p)
}

// rollBackFailure begins the rollback that follows a failed upgrade. The new
// operation remembers the input that failed, so that it is not tried again.
func (r *run) rollBackFailure(ctx context.Context) (observation, error) {
	failure := r.state.Op
	if !r.hasRevision(r.state.Good) {
		return failed("revision %d is gone", r.state.Good), nil
	}
	clear(r.live)
	r.autoscalers = nil
	upgradePlan := r.result.Plan
	p, err := r.planRollback(ctx, operation{
		Progress: safety.Step(failure.Progress, done, r.steps(), r.now()),
		Target:   r.state.Good, FailedInput: failure.Input, Cause: failure.Failure,
	}, "", "")
	r.result.Plan = upgradePlan
	if err == nil {
		err = r.begin(ctx, p)
	}
	if errors.Is(err, ErrPreflight) || errors.Is(err, ErrHeld) {
		return failed("%v", err), nil
	} else if err != nil {
		return observation{}, fmt.Errorf("rolling back: %w", err)
	}
	return observation{}, nil
}
