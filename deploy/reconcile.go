package deploy

import (
	"context"
	"errors"
	"slices"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// Reconcile takes the next steps towards the desired release, and returns without
// waiting. Call it again after [Result.RequeueAfter].
//
// New input is rendered, checked and planned. If that fails or the plan is held,
// nothing is written; otherwise the new revision supersedes any action in
// progress. With the same input, Reconcile goes on with the rollout, or checks for
// drift.
//
// An attempt that fails and will be retried is not an error: the result's phase is
// [safety.Backoff]. A release that has run out of attempts gives [ErrFailed].
func (d *Deployer) Reconcile(ctx context.Context, release Release) (Result, error) {
	d = d.WithReadiness(release.Readiness).WithGuards(release.Guards...)
	result, ok := d.answerFromCache(ctx, release.ID(), &release)
	var err error
	if !ok {
		result, err = d.do(ctx, release.ID(), func(c *call) error { return c.reconcile(ctx, release) })
	}
	result.readiness, result.guards = release.Readiness, release.Guards
	return result, err
}

// Plan returns what [Deployer.Reconcile] would do, and writes nothing. A plan
// with problems or holds comes with [ErrPreflight] or [ErrHeld]. The plan of a
// release that already has this input has no action.
func (d *Deployer) Plan(ctx context.Context, release Release) (*safety.Plan, error) {
	result, err := d.WithGuards(release.Guards...).do(ctx, release.ID(), func(c *call) error {
		_, in, err := c.evaluate(ctx, release)
		if err != nil {
			return err
		}
		return c.report.planned(in.shownPlan(c.id.release(), c.journal.state))
	})
	return result.Plan, err
}

// Maintain continues the action in progress, or checks a deployed release for
// drift, using the stored exclusions and policy. It needs no chart or values, so
// call it when the input is missing or was refused.
func (d *Deployer) Maintain(ctx context.Context, id ID) (Result, error) {
	return d.maintain(ctx, id, false)
}

// maintain is Maintain. If the caller still wants the release, it returns
// ErrNotFound instead of continuing an uninstall.
func (d *Deployer) maintain(ctx context.Context, id ID, wanted bool) (Result, error) {
	if result, ok := d.answerFromCache(ctx, id, nil); ok {
		return result, nil
	}
	return d.do(ctx, id, func(c *call) error {
		switch matcher, err := c.openStored(ctx, nil); {
		case errors.Is(err, ErrNotFound) && c.class == decide.HalfUninstalled && !wanted:
			return c.uninstall(ctx, UninstallOptions{KeepHistory: len(c.history.revisions) > 0}, nil)
		case err != nil:
			return err
		case wanted && c.journal.state.Op.Action == safety.Uninstall:
			return ErrNotFound
		default:
			return c.advance(ctx, matcher)
		}
	})
}

func (c *call) reconcile(ctx context.Context, release Release) error {
	matcher, planner, err := c.openFor(ctx, release)
	if err != nil {
		return err
	}
	in, err := (&refusalKeeper{planner: planner, journal: c.journal, memo: c.memo, report: c.report}).evaluate(ctx, release)
	if err != nil {
		return err
	}
	return c.applyIntent(ctx, matcher, in)
}

// applyIntent stores an intent if its plan has passed, and then advances the release.
func (c *call) applyIntent(ctx context.Context, matcher *drift.Matcher, in intent) error {
	if in.plan != nil {
		if err := c.report.planned(in.plan); err != nil {
			return err
		}
	}
	// Write the records before the state, so that an interrupted adoption is repeated.
	if in.adopted {
		if err := c.records().adopt(ctx); err != nil {
			return err
		}
	}
	if in.proposal != nil {
		if err := c.driver(matcher).begin(ctx, in.proposal); err != nil {
			return err
		}
	} else if in.resumed != nil {
		c.journal.update(func(s *state.State) {
			in.resumed.Lock = s.Lock
			*s = *in.resumed
		})
	}
	c.journal.acknowledge(in.receipt)
	c.report.result.taken = true
	if in.adopted {
		c.report.emit(ctx, EventAdopted, bundle.Key{}, "the deployed revision is as desired")
	}
	return c.advance(ctx, matcher)
}

// evaluate opens a release and evaluates its input, ignoring any remembered refusal.
func (c *call) evaluate(ctx context.Context, release Release) (*drift.Matcher, intent, error) {
	matcher, planner, err := c.openFor(ctx, release)
	if err != nil {
		return nil, intent{}, err
	}
	c.memo.refusal = nil // the next Reconcile must not contradict this plan
	in, err := planner.evaluate(ctx, c.journal.state, release)
	return matcher, in, err
}

// openFor opens a release under the caller's settings.
func (c *call) openFor(ctx context.Context, release Release) (*drift.Matcher, *planner, error) {
	matcher, err := release.settings().Compile()
	if err != nil {
		return nil, nil, err
	}
	if err := c.open(ctx, withInput); err != nil {
		return nil, nil, err
	}
	planner := c.planner(matcher)
	c.journal.configure(release.settings())
	return matcher, planner, nil
}

// advance continues the current operation. For a deployed release, it prunes and
// checks for drift.
func (c *call) advance(ctx context.Context, matcher *drift.Matcher) error {
	if s := c.journal.state; c.memo.chartOf(s).Name == "" {
		// The chart's name only adds detail to the result, so a failed read is ignored.
		if record, err := c.history.record(ctx, s.Op.Revision); err == nil {
			c.memo.chart, c.memo.chartRecord = state.InfoOf(record.Chart), s.Op.UID
		}
	}
	err, result := c.driveOrCheck(ctx, matcher), &c.report.result
	// After a correction, the view still has the object as it was before.
	if (err == nil || errors.Is(err, ErrFailed)) && !slices.ContainsFunc(result.Drift, func(d Drift) bool { return d.Corrected }) {
		result.Health = c.healthChecker().ifAlreadyRead(ctx, c.diagnoser)
	}
	return err
}

func (c *call) driveOrCheck(ctx context.Context, matcher *drift.Matcher) error {
	s, driver := c.journal.state, c.driver(matcher)
	if !s.Op.Deployed() {
		return driver.drive(ctx)
	}
	if err := driver.records.sync(ctx); err != nil {
		return err
	}
	if err := driver.pruner.pruneOverdue(ctx); err != nil {
		return err
	}
	if check, on := policyDriftCheck(s.Settings); on {
		if err := c.driftChecker(matcher).check(ctx, check); err != nil {
			return err
		}
	}
	return driver.finishAtRest(ctx)
}
