package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A driver runs the current operation. The state machine of package safety names
// each phase, the phase's code returns an outcome, and only the driver passes that
// back to the machine.
type driver struct {
	journal   *journal
	history   *history
	manifests *manifests
	writer    *writer
	report    *reporter
	now       func() time.Time

	planner *planner
	applier *applier
	hooks   *hookRunner
	waiter  *waiter
	pruner  *pruner
	records *recordWriter
	ttls    *ttlKeeper
}

// An outcome is the result of a phase's work.
type outcome struct {
	safety.Observation
	// failedHook is the event at which a hook has failed, if one has.
	failedHook bundle.HookEvent
	// rollback is set if the next step is to begin this revision.
	rollback *proposal
}

var (
	done     = outcome{Observation: safety.Observation{Outcome: safety.Done}}
	advanced = outcome{Observation: safety.Observation{Outcome: safety.Advanced}}
)

func waitingFor(format string, args ...any) outcome {
	return outcome{Observation: safety.Observation{Outcome: safety.Pending, Message: fmt.Sprintf(format, args...)}}
}

func failed(format string, args ...any) outcome {
	return outcome{Observation: safety.Observation{Outcome: safety.Failed, Message: fmt.Sprintf(format, args...)}}
}

func backingOff(op *state.Operation) outcome {
	return waitingFor("attempt %d failed: %s", op.Attempt, op.Failure)
}

// drive does the work of phase after phase, until the release is at rest or has to wait.
func (d *driver) drive(ctx context.Context) error {
	if err := d.resumeIfReady(ctx); err != nil {
		return d.interrupted(err)
	}
	op := &d.journal.state.Op
	for {
		if err := d.records.sync(ctx); err != nil {
			return d.interrupted(err)
		}
		if err := d.hooks.cleanUpFailure(ctx); err != nil {
			return d.interrupted(err)
		}
		if op.Phase.AtRest() {
			return d.finishAtRest(ctx)
		}

		phase := op.Phase
		out, err := d.work(ctx)
		if out.rollback != nil {
			if err = d.begin(ctx, out.rollback); err == nil {
				continue
			}
			out, err = rollbackRefused(err)
		}
		if err != nil {
			if ctx.Err() != nil || errors.Is(err, ErrBusy) || !classOf(err).retryable {
				return d.interrupted(err)
			}
			// An error counts against the timeout, so that a persistent one ends the attempt.
			out = waitingFor("%v", err)
		}
		if err := d.step(ctx, out); err != nil {
			return d.interrupted(err)
		}
		if op.Phase == phase && out.Outcome != safety.Advanced {
			return d.pause(ctx, out.Message, err)
		}
	}
}

// work does what the current phase calls for. Doing it again is harmless.
func (d *driver) work(ctx context.Context) (outcome, error) {
	s := d.journal.state
	pre, post := desired.EventsOf(s.Op.Action)
	switch s.Op.Phase {
	case safety.Preparing:
		// History is trimmed at commit, which a release whose revisions keep failing never reaches.
		if s.Op.Attempt == 1 {
			if err := d.records.trim(ctx, 1); err != nil {
				return outcome{}, err
			}
		}
		return d.applier.prepare(ctx)
	case safety.PreHooks:
		return d.hooks.run(ctx, pre)
	case safety.Applying:
		return d.applier.apply(ctx)
	case safety.Waiting:
		return d.waiter.wait(ctx)
	case safety.Pruning:
		if s.Steps().NoWait {
			if out, err := d.pruner.deleteStuckPodsOnce(ctx, d.now().Sub(s.Op.Since) < pollLatest); err != nil || out.Outcome != safety.Done {
				return out, err
			}
		}
		return done, d.pruner.prune(ctx, s.With(state.Dropped, state.Overdue))
	case safety.PostHooks:
		return d.hooks.run(ctx, post)
	case safety.Testing:
		return d.hooks.run(ctx, bundle.Test)
	case safety.Committing:
		if err := d.ttls.restore(ctx, everyJob); err != nil {
			return outcome{}, err
		}
		return done, d.records.commit(ctx)
	case safety.Deleting:
		return d.pruner.deleteAll(ctx)
	case safety.Forgetting:
		// The caller may have named more retained objects since the phase Deleting.
		if err := d.pruner.prune(ctx, s.RetainedAmong(s.Op.Delete)); err != nil {
			return outcome{}, err
		}
		if err := d.deleteHooks(ctx); err != nil {
			return outcome{}, err
		}
		return done, d.records.forget(ctx)
	case safety.RollingBack:
		return d.planAutomaticRollback(ctx)
	case safety.CleaningUp:
		return d.pruner.cleanUp(ctx)
	case safety.Backoff:
		return backingOff(&s.Op), nil
	default:
		return outcome{}, fmt.Errorf("%w: its state has the phase %q", ErrUnreadable, s.Op.Phase)
	}
}

// step feeds an outcome to the state machine.
func (d *driver) step(ctx context.Context, out outcome) error {
	s, now := d.journal.state, d.now()
	out.Message = d.report.secrets.message(out.Message)
	out.Fallback = d.history.revisions.Has(s.Good)
	if before, after := s.Op.Progress, s.After(out.Observation, now); after != before {
		d.journal.update(func(s *state.State) { s.Enter(after, now) })
		d.report.progressed(ctx, before)
	}
	if out.failedHook == "" {
		return nil
	}
	// The failure is stored before the hook is cleaned up, or a crash would find no hook and run it again.
	d.journal.update(func(s *state.State) { s.Op.HookCleanupDue = out.failedHook })
	return d.journal.save(ctx)
}

// begin stores a proposal whose plan has passed, and makes it the current operation.
func (d *driver) begin(ctx context.Context, p *proposal) error {
	if err := d.createNamespaces(ctx, p); err != nil {
		return err
	}
	if err := d.planner.history.inherit(ctx, p.record, &p.next.Op); err != nil {
		return err
	}
	if err := d.journal.beginRevision(ctx, p.record, p.next); err != nil {
		return err
	}
	d.manifests.remember(p.revision)
	d.report.result.Notes = d.report.secrets.redact(p.record.Notes)
	d.report.began(ctx, p.plan)
	return nil
}

// createNamespaces creates the missing namespaces, and then dry-runs the objects in them.
func (d *driver) createNamespaces(ctx context.Context, p *proposal) error {
	if len(p.namespaces) == 0 {
		return nil
	}
	for _, namespace := range p.namespaces {
		if err := d.writer.createNamespace(ctx, namespace, slices.Contains(p.revision.Objects, namespace)); err != nil {
			return err
		}
	}
	op, snap := &p.next.Op, d.planner.snapshotUnderPolicy(d.journal.state)
	rechecked, err := d.planner.checker.recheck(ctx, snap, p.revision, op, p.revision.PreHooks(op.Action, p.next.Steps()))
	if err != nil {
		return err
	}
	rechecked.NoteIn(op)
	for _, problem := range rechecked.Problems {
		problem.Message = d.report.secrets.redact(problem.Message)
		p.plan.Problems = append(p.plan.Problems, problem)
	}
	return preflight.Refusal(p.plan)
}

func (d *driver) planAutomaticRollback(ctx context.Context) (outcome, error) {
	s := d.journal.state
	if !d.history.revisions.Has(s.Good) {
		return failed("revision %d is gone", s.Good), nil
	}
	d.planner.view.invalidate()
	p, err := d.planner.planRollback(ctx, s, draft{op: s.AutomaticRollback(d.now()), tokens: s.Tokens})
	if err == nil {
		err = preflight.Refusal(p.plan)
	}
	if err != nil {
		return rollbackRefused(err)
	}
	return outcome{rollback: p}, nil
}

// rollbackRefused stalls the release if its automatic rollback does not pass preflight or the gate.
func rollbackRefused(err error) (outcome, error) {
	if errors.Is(err, ErrPreflight) || errors.Is(err, ErrHeld) {
		return failed("%v", err), nil
	}
	return outcome{}, fmt.Errorf("rolling back: %w", err)
}

// pause ends a call that leaves work pending. If the work failed, err is why.
func (d *driver) pause(ctx context.Context, message string, err error) error {
	d.report.pending(message, d.now())
	if err != nil {
		return err
	}
	d.report.emit(ctx, EventWaiting, bundle.Key{}, d.report.result.Message)
	return d.journal.flush(ctx)
}

// interrupted ends a call that could not go on, and leaves the operation to the next.
func (d *driver) interrupted(err error) error {
	d.report.requeueByDefault(time.Second)
	return err
}

// finishAtRest ends a call when the release is at rest.
func (d *driver) finishAtRest(ctx context.Context) error {
	op := &d.journal.state.Op
	if op.Phase != safety.Uninstalled {
		if err := d.journal.flush(ctx); err != nil {
			return d.interrupted(err)
		}
	}
	d.report.result.Message = op.Summary()
	if op.Phase == safety.Stalled || op.Phase == safety.RolledBack {
		return errkind.Errorf(ErrFailed, "%s", op.Summary())
	}
	return nil
}
