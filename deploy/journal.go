package deploy

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/errkind"
)

// A journal owns a release's state during a call: every change is made through the
// journal, and only the journal stores it. Nothing is stored until the lock is
// taken, so a refused call writes nothing.
type journal struct {
	store   Store
	history *history
	memo    *memo
	now     func() time.Time
	lockTTL time.Duration
	// identity is the name under which the lock is held.
	identity string

	// state must be changed only through update or hint. The pointer stays the same
	// throughout the call.
	state *state.State
	// version is the resource version of the stored state, or empty if there is none.
	version string
	// unsaved is set from an update until it is stored.
	unsaved bool
	lease   lease
	written atomic.Bool
	// begun is set once the call has tried to store a new operation. It has the old
	// operation and the new one, since a write that failed may still have taken
	// effect.
	begun []state.Identity
}

func (j *journal) load(ctx context.Context) error {
	blob, err := j.store.State(ctx, j.history.at)
	switch {
	case err != nil:
		return fmt.Errorf("reading its state: %w", err)
	case j.memo.has(blob):
	case blob.ResourceVersion == "" && j.memo.state == nil:
		return nil // the last call found no state either, so its drift findings are still valid
	case blob.ResourceVersion == "":
		*j.memo = memo{pending: j.memo.pending, refusal: j.memo.refusal} // with the state gone, drift has to be checked and stored afresh
		return nil
	default:
		decoded, err := state.Decode(blob.Data)
		if err != nil {
			return err
		}
		j.memo.stored, j.memo.state = blob.Data, decoded
	}
	*j.state, j.version = *j.memo.state.Clone(), blob.ResourceVersion
	j.dropDeadLock()
	return nil
}

// update makes a change that must be stored before the call reports success.
func (j *journal) update(change func(*state.State)) {
	change(j.state)
	j.unsaved = true
}

// hint makes a change that may be lost, because a later call can derive it again.
// It is stored with the next write, but does not cause one.
func (j *journal) hint(change func(*state.State)) { change(j.state) }

func (j *journal) configure(settings state.Settings) {
	if !j.state.Settings.Equal(settings) {
		j.update(func(s *state.State) { s.Configure(settings) })
	}
}

func (j *journal) acknowledge(offered state.Receipt) {
	if offered.Sequence > j.state.Sequence {
		j.update(func(s *state.State) { s.Receipt = offered })
	}
}

// flush makes sure that the updates so far are stored by the end of the call.
func (j *journal) flush(ctx context.Context) error {
	if !j.unsaved {
		return nil
	}
	return j.renewLock(ctx)
}

// beginRevision stores a new revision. The new state is stored first, in Next, and
// takes effect once the record exists. From then on any process can continue the
// rollout.
func (j *journal) beginRevision(ctx context.Context, record *Record, next *state.State) error {
	j.state.Next = next
	if err := j.save(ctx); err != nil {
		j.state.Next = nil
		return err
	}
	j.begun = []state.Identity{j.state.Op.Identity(), next.Op.Identity()}
	revision, err := j.store.PutRecord(ctx, record, PutOptions{})
	if apierrors.IsAlreadyExists(err) {
		j.state.Next, j.begun = nil, nil
		return errkind.Busy(0, "another tool has just made revision %d; try again", record.Number)
	} else if err != nil {
		return fmt.Errorf("storing revision %d: %w", record.Number, err)
	}
	record.Revision = revision
	j.history.noteWritten(record)
	j.update(func(s *state.State) { s.Activate(next, revisionOf(revision)) })
	return nil
}

// beginUninstall stores an uninstall, which needs no new record.
func (j *journal) beginUninstall(ctx context.Context, op state.Operation, retryToken string) error {
	both := []state.Identity{j.state.Op.Identity(), op.Identity()}
	j.update(func(s *state.State) { s.BeginUninstall(op, retryToken) })
	err := j.save(ctx)
	if err == nil || j.lease.unsure || j.lease.taken() {
		j.begun = both
	}
	return err
}

// dryRun returns the store's answers to the two writes of beginRevision.
func (j *journal) dryRun(ctx context.Context, record *Record, next *state.State) []error {
	_, recordErr := j.store.PutRecord(ctx, record, PutOptions{DryRun: true})
	both := *j.state
	both.Next = next
	data, stateErr := both.Encode()
	if stateErr == nil {
		_, stateErr = j.store.PutState(ctx, j.history.at, Blob{Data: data, ResourceVersion: j.version}, PutOptions{DryRun: true})
	}
	return []error{recordErr, stateErr}
}

// keepOnlyReceipt clears the state of an uninstalled release, apart from its
// receipt. The agent needs that to go on refusing bundles that are older than the
// removal.
func (j *journal) keepOnlyReceipt(ctx context.Context) error {
	j.hint(func(s *state.State) {
		s.Inventory, s.Settings, s.Tokens = state.Inventory{}, state.Settings{}, state.Tokens{}
	})
	if j.version == "" {
		if _, err := j.store.PutState(ctx, j.history.at, Blob{}, PutOptions{DryRun: true}); apierror.NamespaceMissing(err) {
			return nil // there is nowhere to store it
		}
	}
	return j.flush(ctx)
}

// deleteState deletes the stored state, and with it the lock.
func (j *journal) deleteState(ctx context.Context) error {
	if j.version == "" {
		return nil
	}
	if err := j.renewLock(ctx); err != nil {
		return err
	}
	if err := j.store.DeleteState(ctx, j.history.at, j.version); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting its state: %w", err)
	}
	j.lease.holder, j.unsaved, *j.memo = "", false, memo{}
	return nil
}

func newOperationID() string { return rand.Text()[:10] }
