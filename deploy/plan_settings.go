package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/reviewed"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// planSettings handles input that makes no revision. It adds a plan if the new
// settings would delete retained objects, or write fields that the old settings
// left alone. That plan passes the guards and the gate like any other.
func (p *planner) planSettings(ctx context.Context, s *state.State, in intent, unprotected []bundle.Key, approval string) (_ intent, err error) {
	var writes []*preflight.Result
	if decide.WritesMore(p.stored, s) {
		if writes, err = p.newWrites(ctx, s); err != nil {
			return in, err
		}
	}
	if len(writes)+len(unprotected) == 0 {
		return in, nil
	}
	in.resumed = cmp.Or(in.resumed, s).Clone()
	snap := p.snapshotUnderPolicy(in.resumed)
	in.plan = snap.IdlePlan()
	if err := p.planDeletions(ctx, snap, in.plan, deletions{entries: in.resumed.Unretain(unprotected), propagation: s.Propagation()}); err != nil {
		return in, err
	}
	var stakes safety.Stakes
	if len(writes) > 0 {
		if err := p.addSettingsWrites(ctx, snap, in.plan, writes, &stakes); err != nil {
			return in, err
		}
	}
	return in, p.review(ctx, snap.Gate, in.plan, reviewed.Render{}, stakes, approval)
}

// newWrites returns the objects that differ from the revision under the new
// settings, and that the stored settings would not have written in that way.
func (p *planner) newWrites(ctx context.Context, s *state.State) (writes []*preflight.Result, _ error) {
	entries := s.With(state.Current)
	rev, err := p.manifests.current(ctx, s)
	if err == nil {
		err = p.view.read(ctx, state.Refs(entries))
	}
	if err != nil {
		return nil, err
	}
	after, err := p.checker.compareAll(ctx, rev, entries)
	if err != nil {
		return nil, err
	}
	for i, now := range after {
		// Fail if an object cannot be compared now, or it could be corrected later without review.
		if err := cmp.Or(p.view.live[now.Key].Err, now.err); err != nil && !apierror.Refused(err) && p.checker.comparable(now.Request, entries[i]) == nil {
			return nil, fmt.Errorf("comparing %s: %w", now.Key, err)
		}
		diff := now.corrections(s.Settings.Policy)
		if len(diff) == 0 || now.Live == nil && (entries[i].HasTTL || p.view.live[now.Key].Err != nil) {
			continue
		}
		if p.stored.Policy.Drift == safety.DriftCorrect || !s.Op.Deployed() {
			before, err := p.correctionsBefore(ctx, now.Request)
			if err != nil {
				return nil, err
			} else if covers(before, diff) {
				continue
			}
		}
		write := &preflight.Result{Request: now.Request, Op: safety.OpCreate, Reason: "the new settings correct it"}
		if now.Live != nil {
			if write.Op = safety.OpUpdate; p.checker.dryRun.apply(ctx, write.Request) != nil {
				write.Answer = nil // the plan shows the local comparison instead
			} else if s.Settings.Policy.RemoveAdditions {
				write.Answer = cmp.Or(drift.WithoutAdditions(write.Body, write.Answer, write.Options), write.Answer)
			}
		}
		writes = append(writes, write)
	}
	return writes, nil
}

// covers reports whether outer changes every field that inner does.
func covers(outer, inner drift.Diff) bool {
	return !slices.ContainsFunc(inner, func(c drift.Change) bool {
		return !slices.ContainsFunc(outer, func(other drift.Change) bool { return other.Path == c.Path })
	})
}

// correctionsBefore returns what the stored settings would have changed of an object.
func (p *planner) correctionsBefore(ctx context.Context, req *apply.Request) (drift.Diff, error) {
	before := *req
	before.Options.Exclusions, _ = p.stored.Compile() // they were valid when they were stored
	result, err := p.checker.compare(ctx, &before)
	return comparison{Result: result}.corrections(p.stored.Policy), err
}

// addSettingsWrites adds writes to a plan, with their risks. A risk counts
// as asked for if the caller turned correction on, and not if an exclusion was dropped.
func (p *planner) addSettingsWrites(ctx context.Context, snap preflight.Snapshot, plan *safety.Plan, writes []*preflight.Result, stakes *safety.Stakes) error {
	s := snap.State
	record, err := p.history.record(ctx, s.Op.Revision)
	if err != nil {
		return err
	}
	rev, err := p.manifests.current(ctx, s)
	if err != nil {
		return err
	}
	snap.AddObjects(plan, writes, desired.Unstable{})
	plan.Unchanged -= len(writes)
	if err := p.risks.assess(ctx, s, draft{op: s.Op, content: contentOf(p.release, record)}, snap.Change(plan, rev, writes, nil), plan, stakes); err != nil {
		return err
	}
	for i := range plan.Risks {
		plan.Risks[i].Asked = !decide.DropsExclusion(p.stored, s.Settings)
	}
	if err := p.manifests.recallSecrets(ctx, s); err != nil {
		return err
	}
	if len(p.guards) > 0 {
		plan.Objects = preflight.PlannedObjects(writes, nil, p.secrets.all())
	}
	return nil
}
