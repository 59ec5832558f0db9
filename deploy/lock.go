package deploy

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A lock is part of the state, so that one conditional write both takes it and
// proves that nothing has changed since the state was read. It is held only
// within a call.
type lock struct {
	Holder  string    `json:"holder"`
	Expires time.Time `json:"expires"`
}

// A lease is a run's side of the lock. Workers renew it, so its mutex guards
// all that storing the state touches.
type lease struct {
	sync.Mutex
	holder  string
	renewAt time.Time
	// unsure is set while the last write of the state has had no answer.
	unsure bool
	lost   error
}

// unlockTimeout bounds the one write that may follow a cancellation. Without
// it, the next writer would wait for the lock to expire.
const unlockTimeout = 5 * time.Second

func (r *run) busy(retry time.Duration, format string, args ...any) error {
	r.result.RequeueAfter = min(max(retry, pollSoonest), pollLatest)
	return fmt.Errorf("%w: %s", ErrBusy, fmt.Sprintf(format, args...))
}

// checkLock fails if someone else holds the lock.
func (r *run) checkLock() error {
	held := r.state.Lock
	if left := held.Expires.Sub(r.now()); left > 0 && held.Holder != r.lease.holder {
		return r.busy(min(left, time.Second), "another writer holds its lock, which expires in %s", left.Round(time.Second))
	}
	return nil
}

// hold comes before every write. It takes the lock, or renews it if it is half spent.
func (r *run) hold(ctx context.Context) error {
	r.lease.Lock()
	defer r.lease.Unlock()
	if r.lease.lost == nil && r.now().Before(r.lease.renewAt) {
		return nil
	}
	return r.storeLocked(ctx)
}

// save stores the state now, for what must be recorded before it is acted on.
func (r *run) save(ctx context.Context) error {
	r.lease.Lock()
	defer r.lease.Unlock()
	return r.storeLocked(ctx)
}

func (r *run) storeLocked(ctx context.Context) error {
	if r.peeking {
		return errNotQuiet
	}
	first := r.lease.renewAt.IsZero()
	if err := r.checkLock(); err != nil {
		return err
	}
	if r.lease.holder == "" {
		r.lease.holder = rand.Text()
	}
	now := r.now()
	if err := r.putState(ctx, lock{Holder: r.lease.holder, Expires: now.Add(r.opts.LockTTL)}); err != nil {
		return err
	}
	r.lease.renewAt = now.Add(r.opts.LockTTL / 2)
	if first {
		if err := r.recheckRevisions(ctx); err != nil {
			return err
		}
	}
	if !r.now().Before(r.state.Lock.Expires) {
		return r.busy(0, "its lock expired before the cluster had answered")
	}
	return nil
}

// recheckRevisions is for Helm, which ignores the lock, and may have written since they were read.
func (r *run) recheckRevisions(ctx context.Context) error {
	revisions, err := r.store.Revisions(ctx, r.id.location())
	if err == nil && !slices.Equal(revisions, r.revisions) {
		err = r.busy(0, "its revisions changed while it was being checked")
	}
	r.lease.lost = err
	return err
}

// watchForHelm comes before deletions. "helm rollback" does not even wait for
// a pending revision, and its own may need what is about to go.
func (r *run) watchForHelm(ctx context.Context) error {
	if r.lease.lost != nil || r.lease.renewAt.IsZero() { // taking the lock will check
		return r.lease.lost
	}
	return r.recheckRevisions(ctx)
}

// unlock stores what is still to be stored, and gives up the lock.
func (r *run) unlock(ctx context.Context) error {
	if r.lease.holder == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), unlockTimeout)
	defer cancel()
	if !r.lease.renewAt.IsZero() && r.state.Lock.Holder == r.lease.holder {
		r.lease.lost = nil // the write is conditional, and so safe to try
	}
	err := r.putState(ctx, lock{})
	if r.lease.unsure {
		err = r.putState(ctx, lock{})
	}
	if r.lease.renewAt.IsZero() && errors.Is(err, ErrBusy) {
		return nil // it was never ours
	}
	return err
}

func (r *run) putState(ctx context.Context, held lock) error {
	if r.lease.unsure {
		if err := r.recoverVersion(ctx); err != nil {
			return err
		}
	}
	if r.lease.lost != nil {
		return r.lease.lost
	}
	stored := r.state.clone()
	stored.Lock = held
	data, err := stored.encode()
	if err != nil {
		return err
	}
	r.wrote.Store(true)
	version, err := r.store.PutState(ctx, r.id.location(), Blob{Data: data, ResourceVersion: r.version}, PutOptions{})
	switch {
	case err == nil:
		r.version, r.state.Lock, r.dirty = version, held, false
		r.memo.stored, r.memo.state = data, stored
		return nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err) && r.version != "":
		return r.loseLock()
	}
	r.lease.unsure = !refused(err) && !errors.Is(err, ErrTooLarge)
	return fmt.Errorf("storing its state: %w", err)
}

// recoverVersion finds out what came of a write whose answer was lost.
func (r *run) recoverVersion(ctx context.Context) error {
	blob, err := r.store.State(ctx, r.id.location())
	if err != nil {
		return fmt.Errorf("reading its state: %w", err)
	}
	r.lease.unsure = false
	if blob.ResourceVersion == r.version && (r.version == "" || bytes.Equal(blob.Data, r.memo.stored)) {
		return nil
	}
	if stored, err := decodeState(blob.Data); err != nil || stored.Lock.Holder != r.lease.holder {
		return r.loseLock()
	}
	r.version = blob.ResourceVersion
	return nil
}

func (r *run) loseLock() error {
	r.state.Lock = lock{}
	r.lease.lost = r.busy(0, "another writer has changed it")
	return r.lease.lost
}

// deleteState ends the release, and the lock with it.
func (r *run) deleteState(ctx context.Context) error {
	if err := r.hold(ctx); err != nil {
		return err
	}
	if err := r.store.DeleteState(ctx, r.id.location(), r.version); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting its state: %w", err)
	}
	r.lease.holder, r.dirty, r.memo = "", false, memo{at: r.memo.at}
	return nil
}
