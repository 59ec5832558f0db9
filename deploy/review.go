package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/reviewed"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/cause"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// reviewRevision gathers the facts that the gate needs to recognise a mistake, and
// reviews the plan.
func (p *planner) reviewRevision(ctx context.Context, snap preflight.Snapshot, dr draft, prop *proposal, results []*preflight.Result) error {
	plan, rev := prop.plan, prop.revision
	stakes := snap.Stakes(&dr.op, rev)
	stakes.Mistakes = append(stakes.Mistakes, dr.holds...)
	if d := dr.content.Delivery; d != nil && d.NoReport && dr.op.Action == safety.Upgrade {
		stakes.ChartMistakes = append(stakes.ChartMistakes, "it was rendered as a first install, with no report from this cluster, and the release is installed")
	}
	var orphans []string
	if len(p.history.revisions) == 0 {
		orphans = snap.Orphans(results)
	}
	if len(orphans) > 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("namespace %s has no record of it, and yet it has objects: %s; if its records are elsewhere, set StorageNamespace",
			p.release.StorageNamespace, printable.List(orphans)))
	}
	hooks := rev.HooksOf(dr.op.Action, dr.op.StepsUnder(snap.Gate.Policy))
	lasting := p.lastingHooks(snap.State, rev, &dr.op, hooks)
	// Offline, or as a first install, the chart could not look up the values that it generated before.
	if dr.content.Offline || len(orphans) > 0 {
		stakes.Regenerated = preflight.Regenerated(slices.Concat(preflight.Writes(results), lasting), desired.UnstableIn(dr.content))
	}
	if len(dr.content.UnknownKeys) > 0 && len(snap.Leaving(rev)) > 0 {
		deployed, err := p.deployedRecord(ctx, snap.State)
		if err != nil {
			return err
		}
		stakes.NewUnknownKeys = cause.NewUnknownKeys(dr.content.UnknownKeys, deployed.Values)
	}
	if err := p.risks.assess(ctx, snap.State, dr, snap.Change(plan, rev, results, lasting), plan, &stakes); err != nil {
		return err
	}
	if preflight.HasDiff(plan) || len(plan.Risks)+len(p.guards) > 0 {
		if err := p.manifests.recallSecrets(ctx, snap.State); err != nil {
			return err
		}
	}
	if len(p.guards) > 0 {
		plan.Objects = preflight.PlannedObjects(results, hooks, p.secrets.all())
	}
	return p.review(ctx, snap.Gate, plan, prop.render(), stakes, dr.approval)
}

// deployedRecord returns the record of the last good revision, or else the latest record.
func (p *planner) deployedRecord(ctx context.Context, s *state.State) (*Record, error) {
	if p.history.revisions.Has(s.Good) {
		return p.history.record(ctx, s.Good)
	}
	return p.history.record(ctx, p.history.revisions.Latest().Number)
}

// lastingHooks returns the requests for the hooks whose objects remain after the action.
func (p *planner) lastingHooks(s *state.State, rev *desired.Revision, op *state.Operation, hooks []*desired.Hook) (requests []*apply.Request) {
	for _, h := range hooks {
		if !h.DeletedOn(bundle.HookSucceeded) {
			requests = append(requests, p.checker.hookRequest(s, rev, op, h.Object))
		}
	}
	return requests
}

// review takes the secrets out of a plan, compares it with what was reviewed,
// and passes it through the guards and the gate.
func (p *planner) review(ctx context.Context, gate safety.Gate, plan *safety.Plan, render reviewed.Render, stakes safety.Stakes, approval string) error {
	preflight.Redact(plan, p.secrets.all(), maxMessage)
	changes := reviewed.ChangesOf(plan, p.release, p.view.live, render)
	stakes = reviewed.Compare(plan, changes, p.history.revisions.Latest().UID, p.saved, stakes, approval)
	if err := reviewed.Unverifiable(plan, p.view.live); err != nil {
		return err
	}
	for _, guard := range p.guards {
		switch reason, err := guard(ctx, plan); {
		case errors.Is(err, ErrDenied):
			plan.Problems = append(plan.Problems, safety.Problem{Message: printable.Line(p.secrets.message(err.Error())), Reason: safety.ProblemDenied})
		case err != nil:
			return fmt.Errorf("a guard could not judge its plan: %w", err)
		case reason != "":
			stakes.Objections = append(stakes.Objections, reason)
		}
	}
	plan.Objects = nil
	reviewed.Review(gate, plan, stakes, approval)
	return nil
}
