package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/safety"
)

func (op operation) verb() string { return strings.ToLower(string(op.Action)) }

// status is what Helm is to see of an operation. Between attempts it is
// "failed", because a pending one would lock Helm out.
func (op operation) status() RecordStatus {
	switch {
	case op.Phase == safety.Uninstalled:
		return StatusUninstalled
	case op.Action == safety.Uninstall:
		return StatusUninstalling
	case op.Action == safety.Test, op.Phase == safety.Committing, op.deployed():
		return StatusDeployed
	case op.Phase == safety.Backoff, op.Phase == safety.Stalled, op.Phase == safety.RollingBack, op.Phase == safety.CleaningUp:
		return StatusFailed
	case op.Action == safety.Install:
		return StatusPendingInstall
	case op.Action == safety.Rollback:
		return StatusPendingRollback
	}
	return StatusPendingUpgrade
}

// description is the line that `helm history` shows.
func (op operation) description(steps safety.Steps) string {
	switch status := op.status(); {
	case status == StatusFailed:
		return printable.Clip(printable.Line(fmt.Sprintf("%s failed: %s", op.Action, op.Failure)), 1024)
	case pending(status), status == StatusUninstalling:
		return fmt.Sprintf("%s in progress", op.Action)
	case op.Action == safety.Rollback:
		return cmp.Or(steps.Description, fmt.Sprintf("Rollback to %d", op.Target))
	}
	return cmp.Or(steps.Description, fmt.Sprintf("%s complete", op.Action))
}

// syncRecords brings Helm's records into line with the state, which always
// goes first: whoever finds them at odds can then tell which is right.
func (r *run) syncRecords(ctx context.Context) error {
	op, latest := r.state.Op, r.latest()
	if latest.Number == 0 || latest.Number != op.Revision {
		return nil
	}
	if latest.Status != op.status() {
		if err := r.save(ctx); err != nil {
			return err
		}
		if err := r.updateCurrent(ctx); err != nil {
			return err
		}
	}
	if op.Phase.AtRest() && op.Phase != safety.Stalled {
		return nil
	}
	// Helm would take a revision that was overtaken for one still at work.
	return r.restate(ctx, func(status RecordStatus) RecordStatus {
		switch {
		case pending(status):
			return StatusFailed
		case status == StatusUninstalling:
			return StatusUninstalled
		}
		return status
	})
}

// updateCurrent stores the operation's status and hook results in its record.
func (r *run) updateCurrent(ctx context.Context) error {
	op := r.state.Op
	return r.updateRecord(ctx, op.Revision, func(record *Record) {
		if status := op.status(); status != record.Status {
			record.Status, record.Description = status, op.description(r.steps())
		}
		if removed(record.Status) && record.Deleted.IsZero() {
			record.Deleted = r.now()
		}
		record.Hooks = slices.Clone(record.Hooks)
		for id, run := range op.Hooks {
			if i := hookIndex(id); i < len(record.Hooks) && (run.Phase == HookFailed || !run.Started.Before(record.Hooks[i].LastRun.Started)) {
				record.Hooks[i].LastRun = run
			}
		}
	})
}

// restate changes the status of the revisions before the latest.
func (r *run) restate(ctx context.Context, to func(RecordStatus) RecordStatus) error {
	for _, revision := range r.revisions[:len(r.revisions)-1] {
		status := to(revision.Status)
		if status == revision.Status {
			continue
		}
		err := r.updateRecord(ctx, revision.Number, func(record *Record) {
			if record.Status = status; status == StatusFailed {
				record.Description = "Overtaken by a later revision"
			}
		})
		// An old record that cannot be read must not stand in the way of a new one.
		if errors.Is(err, ErrUnreadable) {
			r.warnf("%v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) updateRecord(ctx context.Context, number int, change func(*Record)) error {
	stored, err := r.record(ctx, number)
	if err != nil {
		return err
	}
	if err := r.hold(ctx); err != nil {
		return err
	}
	i := slices.IndexFunc(r.revisions, func(rev Revision) bool { return rev.Number == number })
	record := *stored
	record.Revision = r.revisions[i] // the condition is what was checked under the lock
	change(&record)
	record.Revision, err = r.store.PutRecord(ctx, &record, PutOptions{})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return r.busy(0, "another tool has changed revision %d", number)
	} else if err != nil {
		return fmt.Errorf("updating revision %d: %w", number, err)
	}
	r.records[number], r.revisions[i] = &record, record.Revision
	if number == r.state.Op.Revision {
		r.rebind(record.Revision)
		r.dirty = true
	}
	return nil
}

// commit finishes a revision whose record already says that it is deployed, so
// that there is no moment without one.
func (r *run) commit(ctx context.Context) (observation, error) {
	s := r.state
	if err := r.restoreTTLs(ctx, everyJob); err != nil {
		return observation{}, err
	}
	if s.Op.Action == safety.Test {
		return done, r.updateCurrent(ctx)
	}
	if err := r.supersede(ctx); err != nil {
		return observation{}, err
	}
	s.Good, s.GoodInput = s.Op.Revision, s.Op.Input
	s.Op.Unchecked, s.Op.Recreate, s.Op.Immutable = nil, nil, nil
	s.confirm()
	return done, r.trimHistory(ctx)
}

// supersede leaves no revision deployed but the latest.
func (r *run) supersede(ctx context.Context) error {
	return r.restate(ctx, func(status RecordStatus) RecordStatus {
		if status == StatusDeployed {
			return StatusSuperseded
		}
		return status
	})
}

// trimHistory deletes the oldest records beyond the limit, never the last good one.
func (r *run) trimHistory(ctx context.Context) error {
	limit := cmp.Or(r.steps().MaxHistory, 10)
	for i := 0; limit > 0 && len(r.revisions) > limit && i < len(r.revisions)-1; {
		if r.revisions[i].Number == r.state.Good {
			i++
		} else if err := r.deleteRecord(ctx, i); refused(err) {
			r.warnf("%v", err)
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) deleteRecord(ctx context.Context, i int) error {
	if err := r.hold(ctx); err != nil {
		return err
	}
	revision := r.revisions[i]
	if err := r.store.DeleteRecord(ctx, revision); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting revision %d: %w", revision.Number, err)
	}
	r.revisions = slices.Delete(r.revisions, i, i+1)
	return nil
}
