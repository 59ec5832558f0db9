package deploy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// Work that is pending is looked at again after a quarter of the time that it
// has taken so far, within these bounds.
const (
	pollSoonest = 250 * time.Millisecond
	pollLatest  = 10 * time.Second
)

type observation = safety.Observation

var done = observation{Outcome: safety.Done}

func waitingFor(format string, args ...any) observation {
	return observation{Outcome: safety.Pending, Message: fmt.Sprintf(format, args...)}
}

func failed(format string, args ...any) observation {
	return observation{Outcome: safety.Failed, Message: fmt.Sprintf(format, args...)}
}

// drive does the work of phase after phase, as the state machine names them,
// until the release is at rest or has to wait.
func (r *run) drive(ctx context.Context) error {
	for {
		if err := r.syncRecords(ctx); err != nil {
			return r.interrupted(err)
		}
		if err := r.tidyFailure(ctx); err != nil {
			return r.interrupted(err)
		}
		op := &r.state.Op
		if op.Phase.AtRest() {
			return r.rest(ctx)
		}
		before := op.Progress
		obs, err := r.work(ctx)
		if err != nil {
			if ctx.Err() != nil || errors.Is(err, ErrBusy) || !faultOf(err).retryable || r.state.Op.Phase != before.Phase {
				return r.interrupted(err)
			}
			// The clock runs on an error too, so that one which lasts ends the attempt.
			obs = waitingFor("%v", err)
		}
		if obs.Outcome != "" {
			r.step(ctx, obs)
		}
		if now := r.state.Op.Progress; now.Phase == before.Phase && now.Action == before.Action && obs.Outcome != safety.Advanced {
			return r.pause(ctx, obs, err)
		}
	}
}

// work does what the current phase calls for. An observation with no outcome
// means that the work has itself moved the release on.
func (r *run) work(ctx context.Context) (observation, error) {
	pre, post := eventsOf(r.state.Op.Action)
	switch phase := r.state.Op.Phase; phase {
	case safety.Preparing:
		return r.prepareCluster(ctx)
	case safety.PreHooks:
		return r.runHooks(ctx, pre)
	case safety.Applying:
		return r.applyObjects(ctx)
	case safety.Waiting:
		return r.awaitReadiness(ctx)
	case safety.Pruning:
		return r.prune(ctx)
	case safety.PostHooks:
		return r.runHooks(ctx, post)
	case safety.Testing:
		return r.runHooks(ctx, bundle.Test)
	case safety.Committing:
		return r.commit(ctx)
	case safety.Deleting:
		return r.deleteObjects(ctx)
	case safety.Forgetting:
		// These were named after the objects had been deleted.
		if err := r.pruneEntries(ctx, r.state.retainedAmong(r.state.Op.Delete)); err != nil {
			return observation{}, err
		}
		return r.forgetRecords(ctx)
	case safety.RollingBack:
		return r.rollBackFailure(ctx)
	case safety.CleaningUp:
		return r.cleanUp(ctx)
	case safety.Backoff:
		return waitingFor("attempt %d failed: %s", r.state.Op.Attempt, r.state.Op.Failure), nil
	default:
		return observation{}, fmt.Errorf("%w: its state has the phase %q", ErrUnreadable, phase)
	}
}

// step feeds an observation to the state machine.
func (r *run) step(ctx context.Context, obs observation) {
	op := &r.state.Op
	obs.Message = r.clean(obs.Message)
	obs.Fallback, obs.Pruned = r.state.Good > 0 && r.hasRevision(r.state.Good), op.Pruned
	before := op.Progress
	op.Progress = safety.Step(before, obs, r.steps(), r.now())
	if op.Progress == before {
		return
	}
	r.dirty = true
	if op.Failures > before.Failures {
		if op.Phase != safety.Backoff {
			r.giveUpOnHooks()
		}
		r.emit(ctx, EventAttemptFailed, bundle.Key{}, op.Failure)
	}
	if op.Phase != before.Phase {
		r.emit(ctx, EventPhaseChanged, bundle.Key{}, "")
	}
}

// clean makes a message fit to store and show.
func (r *run) clean(message string) string {
	if message == "" {
		return ""
	}
	return printable.Clip(r.redact(message), maxMessage)
}

// pause ends a call that has work pending.
func (r *run) pause(ctx context.Context, obs observation, err error) error {
	op, now := r.state.Op, r.now()
	r.result.Message = r.clean(obs.Message)
	r.result.RequeueAfter = min(max(now.Sub(op.Since)/4, pollSoonest), pollLatest)
	if timeout := r.steps().Timeout.Duration; timeout > 0 {
		r.result.RequeueAfter = max(min(r.result.RequeueAfter, op.Since.Add(timeout).Sub(now)), pollSoonest)
	}
	if op.Phase == safety.Backoff {
		r.result.RequeueAfter = max(op.RetryAt().Sub(now), pollSoonest)
	}
	if err != nil {
		return err
	}
	r.emit(ctx, EventWaiting, bundle.Key{}, r.result.Message)
	return r.flush(ctx)
}

// interrupted ends a call that could not go on, and leaves the operation to the next.
func (r *run) interrupted(err error) error {
	if r.result.RequeueAfter == 0 {
		r.result.RequeueAfter = time.Second
	}
	return err
}

// flush makes sure that changes to the state are stored when the call ends.
func (r *run) flush(ctx context.Context) error {
	if !r.dirty {
		return nil
	}
	return r.hold(ctx)
}

// rest ends a call that has brought the release to rest, or found it so.
func (r *run) rest(ctx context.Context) error {
	op := r.state.Op
	if op.Phase != safety.Uninstalled {
		if err := r.flush(ctx); err != nil {
			return r.interrupted(err)
		}
	}
	r.result.Message = op.summary()
	if op.Phase == safety.Stalled || op.Phase == safety.RolledBack {
		return markf(ErrFailed, "%s", r.result.Message)
	}
	return nil
}

// summary says how an operation that is at rest has ended.
func (op operation) summary() string {
	switch {
	case op.Phase == safety.Uninstalled:
		return "it is uninstalled"
	case op.Phase == safety.RolledBack:
		return fmt.Sprintf("the upgrade failed and was rolled back to revision %d: %s", op.Target, op.Cause)
	case op.Phase == safety.Stalled && op.Automatic:
		return fmt.Sprintf("the upgrade failed (%s), and so did the rollback: %s", op.Cause, op.Failure)
	case op.Phase == safety.Stalled:
		return fmt.Sprintf("%s of revision %d failed: %s", op.verb(), op.Revision, op.Failure)
	case op.Failure != "":
		return fmt.Sprintf("revision %d is deployed, and a test failed: %s", op.Revision, op.Failure)
	}
	return fmt.Sprintf("revision %d is deployed", op.Revision)
}
