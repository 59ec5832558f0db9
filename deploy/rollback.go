package deploy

import (
	"cmp"
	"context"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// RollbackOptions are the options of [Deployer.Rollback].
type RollbackOptions struct {
	// Revision is the revision to restore. The default is the last one that was
	// deployed before the latest.
	Revision int
	// Token distinguishes a new request from a repeated call: each new value makes
	// one rollback, or retries one that has failed. Without a token, no second
	// rollback is made while the release's latest action is a rollback.
	Token string
	// Approval is the token of a held plan.
	Approval string
	// Exclusions are added to the release's stored exclusions.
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
// The next Reconcile upgrades the release again, unless you revert its chart and
// values too.
func (d *Deployer) Rollback(ctx context.Context, id ID, opts RollbackOptions) (Result, error) {
	return d.do(ctx, id, func(c *call) error { return c.rollback(ctx, opts) })
}

func (c *call) rollback(ctx context.Context, opts RollbackOptions) error {
	if err := validateSteps(opts.Steps); err != nil {
		return err
	}
	matcher, err := c.openStored(ctx, opts.Exclusions)
	if err != nil {
		return err
	}
	s, driver := c.journal.state, c.driver(matcher)
	switch step := decide.Rollback(s, opts.Revision, opts.Token); {
	case opts.DryRun, step == decide.Plan:
	case step == decide.Nothing:
		c.report.result.Message = "that rollback was made, and a later action has followed it"
		return nil
	case step == decide.Retry:
		before := s.Op.Progress
		c.journal.update(func(s *state.State) {
			s.Tokens.Rollback, s.Op.Steps = opts.Token, opts.Steps.DeepCopy()
			s.Retry(c.now())
		})
		c.report.progressed(ctx, before)
		return driver.drive(ctx)
	default:
		return driver.drive(ctx)
	}

	if err := c.beginRollback(ctx, driver.planner, opts); err != nil || opts.DryRun {
		return err
	}
	return driver.drive(ctx)
}

func (c *call) beginRollback(ctx context.Context, p *planner, opts RollbackOptions) error {
	s := c.journal.state
	dr := draft{op: state.NewOperation(safety.Rollback, opts.Steps, c.now()), approval: opts.Approval, tokens: s.Tokens}
	dr.op.Target, dr.tokens.Rollback = opts.Revision, cmp.Or(opts.Token, s.Tokens.Rollback)
	prop, err := p.planRollback(ctx, s, dr)
	if err != nil {
		return err
	}
	if err := c.report.planned(prop.plan); err != nil || opts.DryRun {
		return err
	}
	return c.driver(p.checker.matcher).begin(ctx, prop)
}

func validateSteps(steps *safety.Steps) error {
	if steps == nil {
		return nil
	}
	return errkind.Mark(ErrInvalid, steps.Validate())
}

// planRollback plans a revision with the content of the draft's target, or of
// the last good revision before the latest if it has none.
func (p *planner) planRollback(ctx context.Context, s *state.State, dr draft) (*proposal, error) {
	revisions := p.history.revisions
	if dr.op.Target = cmp.Or(dr.op.Target, revisions.Earlier().LastGood()); dr.op.Target == 0 {
		return nil, errkind.Errorf(ErrNotFound, "no revision before %d was deployed", revisions.Latest().Number)
	} else if !revisions.Has(dr.op.Target) {
		return nil, errkind.Errorf(ErrNotFound, "it has no revision %d", dr.op.Target)
	}
	record, err := p.history.record(ctx, dr.op.Target)
	if err != nil {
		return nil, err
	}
	if err := p.view.refresh(ctx); err != nil {
		return nil, err
	}
	dr.content = contentOf(p.release, record)
	if dr.content.Engine, err = p.history.engineOf(ctx, record); err != nil {
		return nil, err
	}
	if dr.op.Target == s.Good {
		dr.op.Input, dr.content.APIs = s.GoodInput, s.GoodAPIs
	}
	return p.planRevision(ctx, s, dr)
}

// contentOf returns a stored revision as if it had just been rendered.
func contentOf(release desired.Release, record *Record) bundle.Content {
	docs := documentsOf(record)
	return bundle.Content{
		Name: release.Name, Namespace: release.Namespace, Input: manifestDigest(record),
		Chart: record.Chart, Values: record.Values, Manifest: docs.Manifest, Hooks: docs.Hooks, Notes: record.Notes,
	}
}
