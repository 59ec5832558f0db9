package deploy

import (
	"cmp"
	"context"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/yamldoc"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// An intent is what a caller's input requires of a release. If it has neither a
// proposal nor a resumed state, the release continues unchanged.
type intent struct {
	// proposal is set if the input needs a new revision.
	proposal *proposal
	// resumed is the new state, if the input changes the state without making a revision.
	resumed *state.State
	// plan is set if anything had to be reviewed. It may have problems or holds.
	plan *safety.Plan
	// adopted says that the deployed revision has turned out to be what the input renders.
	adopted bool
	receipt state.Receipt
}

// shownPlan returns the intent's plan, or else a plan with no action for state s.
func (in intent) shownPlan(release desired.Release, s *state.State) *safety.Plan {
	if in.plan != nil {
		return in.plan
	}
	return preflight.Snapshot{Release: release, State: cmp.Or(in.resumed, s)}.IdlePlan()
}

// evaluate reads the release's source, and decides whether to plan, adopt, retry or resume.
func (p *planner) evaluate(ctx context.Context, s *state.State, release Release) (intent, error) {
	version := p.view.served.Version
	input, err := p.renderer.prepare(ctx, s, release.Source)
	if err != nil {
		return intent{}, err
	}
	if err := decide.InOrder(s, receiptOf(input)); err != nil {
		return intent{}, err
	}
	unprotected, err := nowDeletable(ctx, p.view, p.release, s)
	if err != nil {
		return intent{}, err
	}
	step := decide.Reconcile(s, release.request(input, p.view.served))
	if step == decide.Plan || step == decide.TryAdopt || step == decide.Compare {
		if err := p.view.refresh(ctx); err != nil {
			return intent{}, err
		} else if p.view.served.Version != version { // the input digest covers it
			return p.evaluate(ctx, s, release)
		}
		step = decide.Reconcile(s, release.request(input, p.view.served))
	}
	ctx = yamldoc.WithNewCache(ctx)
	in := intent{adopted: step == decide.TryAdopt, receipt: receiptOf(input)}
	if step == decide.TryAdopt || step == decide.Compare {
		if in.resumed, err = p.adopt(ctx, s, input, step == decide.Compare); err != nil {
			return intent{}, err
		} else if in.resumed == nil {
			step = decide.Plan
		}
	}
	if step == decide.Plan {
		return p.planInput(ctx, s, release, input, unprotected)
	} else if step != decide.Resume {
		in.resumed = cmp.Or(in.resumed, s).Clone()
		in.resumed.Accept(p.now())
		in.resumed.UseRetryToken(release.RetryToken, p.now())
	}
	return p.planSettings(ctx, s, in, unprotected, release.Approval)
}

// adopt returns the state in which the latest revision has this input, or nil if the input renders differently.
func (p *planner) adopt(ctx context.Context, s *state.State, input bundle.Input, sameInput bool) (*state.State, error) {
	record, err := p.history.record(ctx, s.Op.Revision)
	if err != nil {
		return nil, err
	}
	content, err := p.renderer.renderAsRecorded(ctx, input, record, s, sameInput)
	if content == nil {
		return nil, err
	}
	s = s.Clone()
	s.Adopt(input.Digest, input.Engine, content.APIs)
	return s, nil
}

// planInput renders and plans a new revision, which also prunes the unprotected objects.
func (p *planner) planInput(ctx context.Context, s *state.State, release Release, input bundle.Input, unprotected []bundle.Key) (intent, error) {
	action := safety.Upgrade
	if s.Good == 0 {
		action = safety.Install
	}
	env := p.renderer.environment(p.history.revisions.Latest().Number+1, action, s)
	content, err := render(ctx, release.ID(), input, env)
	if err == nil && s.Settings.Policy.KeepGenerated {
		content, err = keepGenerated(ctx, p.view, content)
	}
	if err != nil {
		return intent{}, err
	}
	content.Input, content.APIs = input.Digest, watchedAPIs(input, content)
	dr := draft{op: state.NewOperation(action, nil, p.now()), content: content, approval: release.Approval, tokens: s.Tokens, receipt: receiptOf(input)}
	dr.op.Input, dr.tracer, dr.env = input.Digest, input.Tracer, env
	if dr.holds, err = p.engineHolds(ctx, s, input, content); err != nil {
		return intent{}, err
	}
	dr.tokens.Render, dr.tokens.Retry = cmp.Or(release.RenderToken, s.Tokens.Render), cmp.Or(release.RetryToken, s.Tokens.Retry)
	if len(unprotected) > 0 {
		s = s.Clone()
		s.Unretain(unprotected)
	}
	prop, err := p.planRevision(ctx, s, dr)
	if err != nil {
		return intent{}, err
	}
	return intent{proposal: prop, plan: prop.plan, receipt: dr.receipt}, nil
}

// nowDeletable returns the retained objects that the policy has stopped protecting.
func nowDeletable(ctx context.Context, v *view, release desired.Release, s *state.State) ([]bundle.Key, error) {
	named := s.RetainedAmong(s.Settings.Policy.Delete)
	if len(named) == 0 {
		return nil, nil
	}
	if err := v.read(ctx, state.Refs(named)); err != nil {
		return nil, err
	}
	snap := preflight.Snapshot{Release: release, State: s, Live: v.live, Gate: deletion.PlanGate(release, s.Settings.Policy)}
	return snap.NowDeletable(named), nil
}
