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
	// farAhead is the furthest expiry that is believed. A later one comes from a
	// wrong clock or an extreme TTL.
	farAhead = 10 * time.Minute
	// leastSilence is twice the longest that a writer goes without renewing its lock.
	leastSilence = time.Minute
)

// RenewAfter returns how long a writer may go on writing under a lock that it has just stored.
func RenewAfter(ttl time.Duration) time.Duration { return min(ttl, leastSilence) / 2 }

// Held reports whether the lock has yet to expire.
func (l Lock) Held(now time.Time) bool { return l.Expires.After(now) }

// Abandoned reports whether a lock that is dated far ahead has gone without
// renewal for so long that its holder writes no more. The caller, whose own
// locks last for ttl, has seen it unchanged since the given time.
func (l Lock) Abandoned(since, now time.Time, ttl time.Duration) bool {
	return l.Expires.Sub(since) > farAhead && now.Sub(since) >= min(max(ttl, leastSilence), farAhead)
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
	if left > farAhead {
		wayOut = "keep trying: a lock dated so far ahead is taken over once it is seen unchanged for the LockTTL, and at least a minute"
	}
	return errkind.Busy(min(left, time.Second), "%s holds its lock, which expires in %s; %s", who, left.Round(time.Second), wayOut)
}
