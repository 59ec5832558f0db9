package deploy

import (
	"cmp"
	"context"
	"errors"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// ApplyPlanOptions are the options of [Deployer.ApplyPlan].
type ApplyPlanOptions struct {
	_ [0]func() // not comparable, so that a slice field can be added later

	// Approval is the plan's token. Only a held plan needs one.
	Approval string
}

// ApplyPlan does what a saved plan shows, or nothing. Before the plan begins, it
// passes preflight and the gate again, and is refused with [ErrStale] if the
// release has changed, or if the live objects have changed so that it would do
// something else. The error, and the problems of [Result.Plan], name what differs.
//
// Like [Deployer.Reconcile] it does not wait: call it again, from any process,
// until the release is at rest. Once the plan has begun, further calls act like
// [Deployer.Maintain].
func (d *Deployer) ApplyPlan(ctx context.Context, plan *SavedPlan, opts ApplyPlanOptions) (Result, error) {
	return d.do(ctx, plan.ID(), func(c *call) error {
		f, err := plan.open()
		if err != nil {
			return err
		}
		o := f.Options.clone()
		o.Approval = cmp.Or(opts.Approval, o.Approval)
		return f.apply(ctx, c, o)
	})
}

func (f *planFile) apply(ctx context.Context, c *call, o callOptions) error {
	if err := c.open(ctx, f.Input != "" || f.Sequence > 0); err != nil {
		return err
	}
	s := c.journal.state
	step, err := f.Next(s, baseOf(c), o.Settings)
	if err != nil {
		return err
	}
	uninstall := f.Plan.Action == safety.Uninstall
	if uninstall && f.Sequence > 0 {
		if err := c.takeRemoval(f.Sequence); err != nil {
			return err
		}
	}
	switch {
	case step == decide.Resume:
		matcher, err := s.Settings.Compile()
		if err != nil {
			return err
		}
		return c.advance(ctx, matcher)
	case uninstall:
		return c.uninstall(ctx, o.uninstallOptions(), &f.Saved)
	}
	return f.begin(ctx, c, o)
}

// begin plans an install, an upgrade or a rollback again, and starts it unless it is stale.
func (f *planFile) begin(ctx context.Context, c *call, o callOptions) error {
	matcher, err := o.Compile()
	if err != nil {
		return err
	}
	p := c.planner(matcher) // it copies the stored settings, before they are replaced
	c.journal.configure(o.Settings)
	p.saved = &f.Saved
	if f.Plan.Action != safety.Rollback {
		return reconcileSaved(ctx, c, p, matcher, o.release(c.id, bundle.SourceFunc(f.replay)))
	}
	if err := c.beginRollback(ctx, p, RollbackOptions{Revision: f.Target, Token: f.RollbackToken, Approval: o.Approval, Steps: o.Steps}); err != nil {
		return err
	}
	return c.driver(matcher).drive(ctx)
}

var errOtherAction = errkind.Errorf(ErrStale, "the plan is stale: the release now needs another action than the one that was planned")

func reconcileSaved(ctx context.Context, c *call, p *planner, matcher *drift.Matcher, release Release) error {
	hasWork := p.saved.Plan.Action != "" || len(p.saved.Changes.Items) > 0
	in, err := p.evaluate(ctx, c.journal.state, release)
	switch {
	case errors.Is(err, errNoRender), err == nil && in.plan == nil && hasWork:
		return errOtherAction
	case err != nil:
		return err
	case in.resumed != nil && hasWork:
		in.resumed.Op.SavedPlan = p.saved.ID
	}
	return c.applyIntent(ctx, matcher, in)
}

var errNoRender = errors.New("the plan has no render")

// replay is a [bundle.SourceFunc] that returns the saved plan's render.
func (f *planFile) replay(context.Context, bundle.Request) (bundle.Input, error) {
	// A plan that makes a revision has already checked its engine, when it had the chart.
	settled := f.Plan.Action != ""
	render := func(context.Context, bundle.Environment) (*bundle.Bundle, error) {
		if f.Content == nil {
			return nil, errNoRender
		}
		content := *f.Content
		content.EngineChosen = settled
		return bundle.Seal(content)
	}
	aliases := func() []string { return f.Aliases }
	return bundle.Input{Digest: f.Input, Aliases: aliases, Sequence: f.Sequence, Engine: f.Engine, EngineChosen: settled, Render: render}, nil
}
