package deploy

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/errkind"
)

// A lease is one call's hold on the [state.Lock]. Workers renew it too, so its
// mutex guards everything that storing the state touches.
type lease struct {
	sync.Mutex
	holder  string
	renewAt time.Time
	// unsure is set while it is unknown whether the last write of the state succeeded.
	unsure bool
	// lost, if not nil, is why the call must stop writing.
	lost error
}

func (l *lease) taken() bool { return !l.renewAt.IsZero() }

// unlockTimeout bounds the one write that may follow a cancellation. Without
// that write, the next writer would wait for the lock to expire.
const unlockTimeout = 5 * time.Second

// renewLock takes the lock, or renews it if that is due. Call it before every write.
func (j *journal) renewLock(ctx context.Context) error {
	j.lease.Lock()
	defer j.lease.Unlock()
	if j.lease.lost == nil && j.now().Before(j.lease.renewAt) {
		return nil
	}
	return j.storeLocked(ctx)
}

// save stores the state now. Use it for a change that must be durable before the
// call acts on it.
func (j *journal) save(ctx context.Context) error {
	j.lease.Lock()
	defer j.lease.Unlock()
	return j.storeLocked(ctx)
}

// saveUpdates is save if there are updates to store, and otherwise only renews the lock.
func (j *journal) saveUpdates(ctx context.Context) error {
	if j.unsaved {
		return j.save(ctx)
	}
	return j.renewLock(ctx)
}

func (j *journal) storeLocked(ctx context.Context) error {
	first, now := !j.lease.taken(), j.now()
	if err := j.state.Lock.Check(j.lease.holder, now); err != nil {
		return err
	}
	if j.lease.holder == "" {
		j.lease.holder = rand.Text()
	}
	if err := j.putState(ctx, state.Lock{Holder: j.lease.holder, By: j.identity, Expires: now.Add(j.lockTTL)}); err != nil {
		return err
	}
	j.lease.renewAt = now.Add(state.RenewAfter(j.lockTTL))
	if first {
		if err := j.checkForHelm(ctx); err != nil {
			return err
		}
	}
	if !j.now().Before(j.state.Lock.Expires) {
		return errkind.Busy(0, "its lock expired before the cluster had answered; try again, with a longer LockTTL if this recurs")
	}
	return nil
}

// checkForHelm stops the call from writing if Helm, which ignores the lock, has
// written since the revisions were read. It runs when the lock is taken, and
// before deletions: "helm rollback" does not wait for a pending revision, and may
// need the objects that are about to be deleted.
func (j *journal) checkForHelm(ctx context.Context) error {
	if j.lease.lost == nil && j.lease.taken() {
		j.lease.lost = j.history.recheck(ctx, slices.Equal)
	}
	return j.lease.lost
}

// close stores what is still to be stored, and gives up the lock.
func (j *journal) close(ctx context.Context) error {
	if j.lease.holder == "" {
		return nil
	}
	j.memo.lastHolder = j.lease.holder
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unlockTimeout)
	defer cancel()
	if j.lease.taken() && j.state.Lock.Holder == j.lease.holder {
		j.lease.lost = nil // the write is conditional, and so safe to try
	}
	err := j.putState(ctx, state.Lock{})
	if j.lease.unsure {
		err = j.putState(ctx, state.Lock{})
	}
	if !j.lease.taken() && errors.Is(err, ErrBusy) {
		return nil // it was never ours
	}
	return err
}

func (j *journal) putState(ctx context.Context, lock state.Lock) error {
	if j.lease.unsure {
		if err := j.recoverVersion(ctx); err != nil {
			return err
		}
	}
	if j.lease.lost != nil {
		return j.lease.lost
	}
	stored := j.state.Clone()
	stored.Lock = lock
	data, err := stored.Encode()
	if err != nil {
		return err
	}
	j.written.Store(true)
	version, err := j.store.PutState(ctx, j.history.at, Blob{Data: data, ResourceVersion: j.version}, PutOptions{})
	switch {
	case err == nil:
		j.version, j.state.Lock, j.unsaved = version, lock, false
		j.memo.stored, j.memo.state = data, stored
		return nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err) && j.version != "":
		return j.loseLock()
	}
	j.lease.unsure = !apierror.Refused(err) && !errors.Is(err, ErrTooLarge)
	return fmt.Errorf("storing its state: %w", err)
}

// recoverVersion finds out whether a write of the state succeeded, after its reply was lost.
func (j *journal) recoverVersion(ctx context.Context) error {
	blob, err := j.store.State(ctx, j.history.at)
	if err != nil {
		return fmt.Errorf("reading its state: %w", err)
	}
	j.lease.unsure = false
	if blob.ResourceVersion == j.version && (j.version == "" || j.memo.has(blob)) {
		return nil
	}
	if stored, err := state.Decode(blob.Data); err != nil || stored.Lock.Holder != j.lease.holder {
		return j.loseLock()
	}
	j.version = blob.ResourceVersion
	return nil
}

func (j *journal) loseLock() error {
	j.state.Lock = state.Lock{}
	j.lease.lost = errkind.Busy(0, "another writer has changed it; try again")
	return j.lease.lost
}
