package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/safety"
)

// defaultMaxHistory is the number of revisions that Helm keeps by default.
const defaultMaxHistory = 10

// A recordWriter keeps Helm's records in line with the state.
type recordWriter struct {
	store   RecordStore
	history *history
	journal *journal
	report  *reporter
	now     func() time.Time
}

// sync writes the operation's status and the hub's receipt to the latest record.
// The state is always stored first, so if the two disagree, the state is right.
func (w *recordWriter) sync(ctx context.Context) error {
	s := w.journal.state
	latest, earlier := recordsBehind(s, w.history.revisions)
	if latest {
		if err := w.journal.save(ctx); err != nil {
			return err
		}
		if err := w.updateLatest(ctx); err != nil {
			return err
		}
	}
	if !earlier {
		return nil
	}
	return w.updateEarlier(ctx, state.RecordStatus.Overtaken)
}

// recordsBehind reports whether the latest record, and any earlier one, has a
// status that the state has outdated.
func recordsBehind(s *state.State, revisions state.Revisions) (latest, earlier bool) {
	if len(revisions) == 0 || revisions.Latest().Number != s.Op.Revision {
		return false, false
	}
	unfinished := !s.Op.Phase.AtRest() || s.Op.Phase == safety.Stalled
	return revisions.Latest().Status != s.Op.RecordStatus() || s.ReceiptUnrecorded(),
		unfinished && slices.ContainsFunc(revisions.Earlier(), func(rev state.Revision) bool { return rev.Status.Overtaken() != rev.Status })
}

// commit supersedes the earlier revisions. The new record is already marked
// deployed, so the release always has a deployed revision.
func (w *recordWriter) commit(ctx context.Context) error {
	if w.journal.state.Op.Action == safety.Test {
		return w.updateLatest(ctx)
	}
	if err := w.updateEarlier(ctx, state.RecordStatus.Superseded); err != nil {
		return err
	}
	w.journal.hint((*state.State).Commit)
	return w.trim(ctx, 0)
}

// adopt gives the earlier records the statuses that our own upgrade would. A Helm
// rollback can leave an earlier revision pending.
func (w *recordWriter) adopt(ctx context.Context) error {
	return w.updateEarlier(ctx, func(status state.RecordStatus) state.RecordStatus { return status.Overtaken().Superseded() })
}

// trim deletes the oldest records beyond the limit, never the last good one. It
// does nothing while they exceed the limit by no more than slack.
func (w *recordWriter) trim(ctx context.Context, slack int) error {
	s := w.journal.state
	limit := cmp.Or(s.Steps().MaxHistory, defaultMaxHistory)
	if limit < 0 || len(w.history.revisions) <= limit+slack {
		return nil
	}
	for _, revision := range slices.Clone(w.history.revisions.Earlier()) {
		if len(w.history.revisions) <= limit || revision.Number == s.Good {
			continue
		}
		if err := w.delete(ctx, revision.Number); apierror.Refused(err) {
			w.report.warnf("%v", err)
			return nil
		} else if err != nil {
			return err
		}
	}
	return nil
}

// forget ends an uninstall: it deletes the records, and then the state.
func (w *recordWriter) forget(ctx context.Context) error {
	s := w.journal.state
	if s.Op.KeepHistory && len(w.history.revisions) > 0 {
		w.journal.hint(func(s *state.State) { s.Inventory = state.Inventory{} })
		if s.Sequence == 0 {
			return nil
		}
		return w.journal.flush(ctx)
	}
	if err := w.deleteAll(ctx); err != nil {
		return err
	}
	if s.Sequence > 0 {
		return w.journal.keepOnlyReceipt(ctx)
	}
	return w.journal.deleteState(ctx)
}

// returnToHelm updates the records so that Helm can take the release over.
func (w *recordWriter) returnToHelm(ctx context.Context) error {
	switch latest := w.history.revisions.Latest(); {
	case latest.Status.Pending():
		return w.update(ctx, latest.Number, func(record *Record) { record.Status, record.Description = StatusFailed, "Abandoned" })
	case latest.Status == state.StatusDeployed: // its commit may have been cut short
		return w.updateEarlier(ctx, state.RecordStatus.Superseded)
	}
	return nil
}

// deleteAll deletes the latest record last, so that an interruption leaves a release that can be read.
func (w *recordWriter) deleteAll(ctx context.Context) error {
	for len(w.history.revisions) > 0 {
		if err := w.delete(ctx, w.history.revisions[0].Number); err != nil {
			return err
		}
	}
	return nil
}

// updateLatest stores the operation's status and hook results in its record.
func (w *recordWriter) updateLatest(ctx context.Context) error {
	s := w.journal.state
	status := s.Op.RecordStatus()
	return w.update(ctx, s.Op.Revision, func(record *Record) {
		if record.Status != RecordStatus(status) {
			record.Status, record.Description = RecordStatus(status), s.Op.Description(s.Steps())
		}
		if status.Removed() && record.Deleted.IsZero() {
			record.Deleted = w.now()
		}
		record.Labels, record.Hooks = s.Label(record.Labels), slices.Clone(record.Hooks)
		for id, run := range s.Op.Hooks {
			if i := state.HookIndex(id); i < len(record.Hooks) && (run.Phase == state.HookFailed || !run.Started.Before(record.Hooks[i].LastRun.Started)) {
				record.Hooks[i].LastRun = HookRun{Phase: HookPhase(run.Phase), Started: run.Started, Completed: run.Completed}
			}
		}
	})
}

// updateEarlier changes the status of the revisions before the latest.
func (w *recordWriter) updateEarlier(ctx context.Context, to func(state.RecordStatus) state.RecordStatus) error {
	for _, revision := range w.history.revisions.Earlier() {
		status := to(revision.Status)
		if status == revision.Status {
			continue
		}
		err := w.update(ctx, revision.Number, func(record *Record) {
			if record.Status = RecordStatus(status); status == state.StatusFailed {
				record.Description = "Overtaken by a later revision"
			}
		})
		// A damaged record must not block a new revision.
		if errors.Is(err, ErrUnreadable) {
			w.report.warnf("%v", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (w *recordWriter) update(ctx context.Context, number int, change func(*Record)) error {
	stored, err := w.history.record(ctx, number)
	if err != nil {
		return err
	}
	if err := w.journal.renewLock(ctx); err != nil {
		return err
	}
	record := *stored
	record.Revision = w.history.listed(number) // the condition is what was checked under the lock
	change(&record)
	record.Revision, err = w.store.PutRecord(ctx, &record, PutOptions{})
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return errkind.Busy(0, "another tool has changed revision %d; try again", number)
	} else if err != nil {
		return fmt.Errorf("updating revision %d: %w", number, err)
	}
	w.history.noteWritten(&record)
	if number == w.journal.state.Op.Revision {
		w.journal.update(func(s *state.State) {
			s.Op.Bind(revisionOf(record.Revision))
			s.Op.Recorded = state.ReceiptIn(record.Labels).Sequence
		})
	}
	return nil
}

func (w *recordWriter) delete(ctx context.Context, number int) error {
	if err := w.journal.renewLock(ctx); err != nil {
		return err
	}
	if err := w.store.DeleteRecord(ctx, w.history.listed(number)); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting revision %d: %w", number, err)
	}
	w.history.noteDeleted(number)
	return nil
}
