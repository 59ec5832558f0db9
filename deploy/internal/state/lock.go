package state

import (
	"time"

	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/printable"
)

// A Lock is part of the state, so that one conditional write both takes it and
// proves that nothing has changed since the state was read. It is held only
// within a call.
type Lock struct {
	// Holder is random, and new for each call. By is its writer's name, if it has one.
	Holder  string    `json:"holder"`
	By      string    `json:"by,omitempty"`
	Expires time.Time `json:"expires"`
}

const (
	// maxTrustedExpiry is the furthest expiry that is trusted. A later one comes from
	// a wrong clock or an extreme TTL.
	maxTrustedExpiry = 10 * time.Minute
	// minIdleTime is twice the longest time that a live writer goes without renewing its lock.
	minIdleTime = time.Minute
)

// RenewAfter returns how long a writer may go on writing under a lock that it has just stored.
func RenewAfter(ttl time.Duration) time.Duration { return min(ttl, minIdleTime) / 2 }

// Held reports whether the lock has yet to expire.
func (l Lock) Held(now time.Time) bool { return l.Expires.After(now) }

// Abandoned reports whether a lock with an untrusted expiry has gone unrenewed for
// so long that its holder must have stopped. The caller has seen it unchanged
// since the given time, and ttl is the caller's own LockTTL.
func (l Lock) Abandoned(since, now time.Time, ttl time.Duration) bool {
	return l.Expires.Sub(since) > maxTrustedExpiry && now.Sub(since) >= min(max(ttl, minIdleTime), maxTrustedExpiry)
}

// Check fails if anyone but holder has the lock.
func (l Lock) Check(holder string, now time.Time) error {
	left := l.Expires.Sub(now)
	if left <= 0 || l.Holder == holder {
		return nil
	}
	who, wayOut := "another writer", "wait and try again: the lock is released when that writer finishes, or expires if it has stopped"
	if l.By != "" {
		who = printable.Line(l.By)
	}
	if left > maxTrustedExpiry {
		wayOut = "keep trying: a lock dated so far ahead is taken over once it is seen unchanged for the LockTTL, and at least a minute"
	}
	return errkind.Busy(min(left, time.Second), "%s holds its lock, which expires in %s; %s", who, left.Round(time.Second), wayOut)
}
