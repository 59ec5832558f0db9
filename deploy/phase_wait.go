package deploy

import (
	"context"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/deploy/internal/readiness"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/printable"
)

// A waiter does the work of the phase Waiting. It uses the inventory, so a call
// that only waits reads no record.
type waiter struct {
	journal   *journal
	manifests *manifests
	inspector *inspector
	pruner    *pruner
	ttls      *ttlKeeper
	checks    readyChecks
	diagnoser *diagnoser
}

func (w *waiter) wait(ctx context.Context) (outcome, error) {
	s, v := w.journal.state, w.inspector.view
	found, err := w.checks.assess(ctx, v, s)
	if err != nil {
		return outcome{}, err
	}
	for _, e := range found.completed {
		w.journal.update(func(s *state.State) { e.Finished = s.Op.Revision })
	}
	if err := w.ttls.restore(ctx, found.hasEnded); err != nil {
		return outcome{}, err
	}
	switch {
	case len(found.failures) > 0:
		return w.diagnoser.fail(ctx, found.failures), nil
	case len(found.waiting) == 0:
		return w.checkUndone(ctx)
	}
	if err := w.pruner.deleteStuckPods(ctx, found.waiting.objects()); err != nil {
		return outcome{}, err
	}
	obstacles, err := found.obstacles(ctx, v, s)
	if err != nil {
		return outcome{}, err
	}
	return w.diagnoser.wait(ctx, found.waiting, found.objects), w.pruner.pruneEarly(ctx, obstacles)
}

// checkUndone fails if a workload is ready with pods other than the revision's.
func (w *waiter) checkUndone(ctx context.Context) (outcome, error) {
	s, in := w.journal.state, w.inspector
	changed := slices.DeleteFunc(s.With(state.Current), func(e *state.Entry) bool {
		live := in.view.live[e.Key].Object
		return !readiness.CanBeUndone(live) || state.OtherOwner(in.release, live, e) != "" || e.Verdict.Live == drift.Fingerprint(live)
	})
	if len(changed) == 0 {
		return done, nil
	}
	rev, err := w.manifests.current(ctx, s)
	if err != nil {
		return outcome{}, err
	}
	comparisons, err := in.compareAll(ctx, rev, changed)
	if err != nil {
		return outcome{}, err
	}
	leaving := state.Keys(s.With(state.Dropped, state.Overdue))
	var reasons []string
	for _, c := range comparisons {
		if c.err != nil && !apierror.Refused(c.err) {
			return outcome{}, fmt.Errorf("comparing %s: %w", c.Key, c.err)
		} else if c.err != nil || c.Live == nil {
			continue
		}
		if change, found := readiness.ChangedImage(c.Diff, c.Options.Manager, len(leaving) > 0); found {
			reasons = append(reasons, fmt.Sprintf("%s after it was applied", Drift{Object: c.Key, Diff: drift.Diff{change}}))
		} else if key, found := readiness.UsesAgain(c.Body, c.Live, leaving); found {
			reasons = append(reasons, fmt.Sprintf("%s: someone has it use %s again, which this revision drops", c.Key, key))
		}
	}
	if len(reasons) > 0 {
		return failed("%s", printable.List(reasons)), nil
	}
	return done, nil
}
