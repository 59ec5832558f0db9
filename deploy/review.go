package deploy

import (
	"context"
	"fmt"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// reviewRevision gathers the facts by which the gate tells a planned revision
// from a mistake, and reviews its plan.
func (p *planner) reviewRevision(ctx context.Context, snap preflight.Snapshot, dr draft, prop *proposal, results []*preflight.Result) error {
	stakes, plan := snap.Stakes(&dr.op, prop.revision), prop.plan
	var orphans []string
	if len(p.history.revisions) == 0 {
		orphans = snap.Orphans(results)
	}
	if len(orphans) > 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("namespace %s has no record of it, and yet it has objects: %s; if its records are elsewhere, set StorageNamespace",
			p.release.StorageNamespace, printable.List(orphans)))
	}
	// Such a render could not look up the values that it generated before.
	if dr.content.Offline || len(orphans) > 0 {
		stakes.Regenerated = preflight.Regenerated(p.lastingWrites(snap, &dr.op, prop.revision, results), desired.UnstableIn(dr.content))
	}
	if len(dr.content.UnknownKeys) > 0 && len(snap.Leaving(prop.revision)) > 0 {
		deployed, err := p.deployedRecord(ctx, snap.State)
		if err != nil {
			return err
		}
		stakes.NewUnknownKeys = preflight.NewKeys(dr.content.UnknownKeys, deployed.Values)
	}
	if preflight.HasDiff(plan) {
		if err := p.manifests.recallSecrets(ctx, snap.State); err != nil {
			return err
		}
	}
	return p.review(ctx, snap.Gate, plan, stakes, dr.approval)
}

// deployedRecord returns that of the last good revision, or else of the latest.
func (p *planner) deployedRecord(ctx context.Context, s *state.State) (*Record, error) {
	if p.history.revisions.Has(s.Good) {
		return p.history.record(ctx, s.Good)
	}
	return p.history.record(ctx, p.history.revisions.Latest().Number)
}

// lastingWrites returns the requests for the objects that change, and for the hooks that stay.
func (p *planner) lastingWrites(snap preflight.Snapshot, op *state.Operation, rev *desired.Revision, results []*preflight.Result) (requests []*apply.Request) {
	for _, r := range results {
		if r.Op != "" {
			requests = append(requests, r.Request)
		}
	}
	for _, h := range rev.HooksOf(op.Action, op.StepsUnder(snap.Gate.Policy)) {
		if !h.DeletedOn(bundle.HookSucceeded) {
			requests = append(requests, p.checker.hookRequest(snap.State, rev, op, h.Object))
		}
	}
	return requests
}

// review takes the secrets out of a plan, and passes it through the guards and the gate.
func (p *planner) review(ctx context.Context, gate safety.Gate, plan *safety.Plan, stakes safety.Stakes, approval string) error {
	preflight.Redact(plan, p.secrets.all(), maxMessage)
	for _, guard := range p.guards {
		if reason, err := guard(ctx, plan); err != nil {
			return fmt.Errorf("a guard could not judge its plan: %w", err)
		} else if reason != "" {
			stakes.Objections = append(stakes.Objections, reason)
		}
	}
	gate.Review(plan, stakes, approval)
	return nil
}
