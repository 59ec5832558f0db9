package deploy

import (
	"context"
	"time"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/safety"
)

// TestOptions qualify [Deployer.Test].
type TestOptions struct {
	_ [0]func() // not comparable, so that it can gain a list

	// Token tells a new request from a repeated call: each new value runs the
	// tests once. Without it, they run once for each revision.
	Token string
	// Timeout bounds each test. The default is that of the release's policy.
	Timeout time.Duration
}

// Test runs the test hooks of a deployed release, and stores their results in
// its record. Like [Deployer.Reconcile] it does not wait: call it again, with
// the same options, until it is at rest. A failed test is [ErrFailed], and
// changes nothing else of the release.
func (d *Deployer) Test(ctx context.Context, id ID, opts TestOptions) (Result, error) {
	return d.do(ctx, id, func(c *call) error { return c.test(ctx, opts) })
}

func (c *call) test(ctx context.Context, opts TestOptions) error {
	matcher, err := c.openStored(ctx, nil)
	if err != nil {
		return err
	}
	s := c.journal.state
	step, err := decide.Test(s, opts.Token)
	if err != nil {
		return err
	} else if step == decide.Plan {
		c.journal.update(func(s *state.State) { s.BeginTest(newOperationID(), opts.Timeout, c.now()) })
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
		return nil // the upgrade's failure is not the test's
	default:
		return err
	}
}
