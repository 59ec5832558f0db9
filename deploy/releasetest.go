package deploy

import (
	"context"
	"slices"
	"time"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/safety"
)

// TestOptions are the options of [Deployer.Test].
type TestOptions struct {
	// Token distinguishes a new request from a repeated call: each new value runs
	// the tests once. Without it, they run once for each revision.
	Token string
	// Timeout bounds each test. The default is that of the release's policy.
	Timeout time.Duration
	// Filters choose among the tests. The default is the TestFilters of the
	// policy's default steps.
	Filters []safety.TestFilter
}

// Test runs the test hooks of a deployed release, and stores their results in
// its record. Like [Deployer.Reconcile] it does not wait: call it again, with
// the same options, until it is at rest. A failed test is [ErrFailed], and
// changes nothing else of the release.
func (d *Deployer) Test(ctx context.Context, id ID, opts TestOptions) (Result, error) {
	return d.do(ctx, id, func(c *call) error { return c.test(ctx, opts) })
}

func (c *call) test(ctx context.Context, opts TestOptions) error {
	if err := validateSteps(&safety.Steps{TestFilters: opts.Filters}); err != nil {
		return err
	}
	matcher, err := c.openStored(ctx, nil)
	if err != nil {
		return err
	}
	s := c.journal.state
	step, err := decide.Test(s, opts.Token)
	if err != nil {
		return err
	} else if step == decide.Plan {
		if len(opts.Filters) == 0 {
			opts.Filters = s.Settings.Policy.For(safety.Test).TestFilters
		}
		c.journal.update(func(s *state.State) {
			s.BeginTest(newOperationID(), opts.Timeout, c.now())
			s.Op.Steps.TestFilters = slices.Clone(opts.Filters)
		})
	}
	if state.Fresh(opts.Token, s.Tokens.Test) {
		c.journal.update(func(s *state.State) { s.Tokens.Test = opts.Token })
	}
	if err := c.journal.flush(ctx); err != nil {
		return err
	}
	switch err := c.driver(matcher).drive(ctx); {
	case s.Op.Deployed() && s.Op.Failure != "":
		return errkind.Errorf(ErrFailed, "a test of revision %d failed: %s", s.Op.Revision, s.Op.Failure)
	case s.Op.Phase == safety.RolledBack && !classOf(err).retryable:
		return nil // the error is about the rolled-back upgrade, not the test
	default:
		return err
	}
}
