package deploy

import (
	"time"

	"github.com/safehelm/safehelm/deploy/internal/state"
)

// A Lock keeps other writers out while a call is writing a release.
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

// firstSeen records when this process first saw a value, such as another writer's
// lock. That gives an age that does not depend on the other writer's clock.
type firstSeen struct {
	key string
	at  time.Time
}

// since returns when key was first seen. A different key restarts the clock.
func (s *firstSeen) since(key string, now time.Time) time.Time {
	if s.key != key {
		*s = firstSeen{key, now}
	}
	return s.at
}

// dropDeadLock ignores a stored lock that nobody uses any more: one that an
// earlier call of this Deployer failed to release, or an abandoned one.
func (j *journal) dropDeadLock() {
	lock, now := j.state.Lock, j.now()
	if !lock.Held(now) {
		return
	}
	since := j.memo.lock.since(lock.Holder+lock.Expires.String(), now)
	if lock.Holder == j.memo.lastHolder || lock.Abandoned(since, now, j.lockTTL) {
		j.state.Lock = state.Lock{}
	}
}

// limitPendingSince dates a pending revision no later than when this process first
// saw it. A revision with a future date would otherwise block writers until then.
func (j *journal) limitPendingSince(latest state.Revision) {
	if seen := j.memo.pending.since(string(latest.UID)+latest.ResourceVersion, j.now()); seen.Before(j.state.Op.Since) {
		j.state.Op.Since = seen
	}
}
