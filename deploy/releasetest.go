package deploy

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	return d.do(ctx, id, func(r *run) error {
		if err := r.openStored(ctx, nil); err != nil {
			return err
		}
		s, op := r.state, &r.state.Op
		switch {
		case op.Action == safety.Test && (!fresh(opts.Token, s.Tokens.Test) || !op.deployed()):
		case op.Phase == safety.Stalled:
			return markf(ErrFailed, "%s", op.summary())
		case !op.deployed():
			return r.busy(0, "%s of revision %d is under way", op.verb(), op.Revision)
		default:
			progress := safety.Start(safety.Test, r.now())
			progress.Automatic = op.Automatic
			timeout := metav1.Duration{Duration: cmp.Or(max(opts.Timeout, 0), r.policy().For(safety.Test).Timeout.Duration)}
			op.Progress, op.ID, op.Hooks = progress, newOperationID(), nil
			op.Steps = &safety.Steps{Timeout: timeout, Tests: safety.TestsReport}
			r.dirty = true
		}
		if fresh(opts.Token, s.Tokens.Test) {
			s.Tokens.Test, r.dirty = opts.Token, true
		}
		if err := r.flush(ctx); err != nil {
			return err
		}
		err := r.drive(ctx)
		if op := r.state.Op; op.deployed() && op.Failure != "" {
			return markf(ErrFailed, "a test of revision %d failed: %s", op.Revision, op.Failure)
		} else if op.Phase == safety.RolledBack && !faultOf(err).retryable {
			return nil // the upgrade's failure is not the test's
		}
		return err
	})
}
