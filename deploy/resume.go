package deploy

import (
	"context"

	"github.com/safehelm/safehelm/safety"
)

// resumeIfReady lets a release that stalled while it waited for its objects go
// on, if they have become ready since.
func (d *driver) resumeIfReady(ctx context.Context) error {
	op := &d.journal.state.Op
	if op.Phase != safety.Stalled || !op.Unready || !d.waiter.allReady(ctx) {
		return ctx.Err()
	}
	return d.step(ctx, outcome{Observation: safety.Observation{Outcome: safety.Recovered}})
}

// allReady reports whether wait would be done. It writes nothing, and what it cannot read is not ready.
func (w *waiter) allReady(ctx context.Context) bool {
	found, err := w.checks.assess(ctx, w.inspector.view, w.journal.state)
	if err != nil || len(found.failures)+len(found.waiting) > 0 {
		return false
	}
	out, err := w.checkUndone(ctx)
	return err == nil && out == done
}
