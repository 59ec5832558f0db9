package deploy

import (
	"time"

	"github.com/safehelm/safehelm/deploy/internal/state"
)

// A Lock shows that a call is writing a release, and keeps other writers out.
type Lock struct {
	// Holder is the writer's [Options.Identity], and may be empty.
	Holder string `json:"holder,omitempty"`
	// Expires is when others may write, unless it is renewed or given up first.
	Expires time.Time `json:"expires"`
}

// lockOf returns nil if nobody holds the lock.
func lockOf(s *state.State, now time.Time) *Lock {
	if !s.Lock.Held(now) {
		return nil
	}
	return &Lock{Holder: s.Lock.By, Expires: s.Lock.Expires}
}

// A sighting is when this process first saw something that another writer has
// dated. It gives an age that does not depend on that writer's clock.
type sighting struct {
	what string
	at   time.Time
}

// see returns when what was first seen, with nothing else in between.
func (s *sighting) see(what string, now time.Time) time.Time {
	if s.what != what {
		*s = sighting{what, now}
	}
	return s.at
}

// dropDeadLock forgets a stored lock under which nobody writes any more: one
// that an earlier call of this Deployer failed to give up, or an abandoned one.
func (j *journal) dropDeadLock() {
	lock, now := j.state.Lock, j.now()
	if !lock.Held(now) {
		return
	}
	since := j.memo.lock.see(lock.Holder+lock.Expires.String(), now)
	if lock.Holder == j.memo.lastHolder || lock.Abandoned(since, now, j.lockTTL) {
		j.state.Lock = state.Lock{}
	}
}

// limitPendingSince keeps a pending revision that is dated ahead from blocking until that date.
func (j *journal) limitPendingSince(latest state.Revision) {
	if seen := j.memo.pending.see(string(latest.UID)+latest.ResourceVersion, j.now()); seen.Before(j.state.Op.Since) {
		j.state.Op.Since = seen
	}
}
