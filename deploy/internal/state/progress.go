package state

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// Begin returns the state with which a new revision starts, given its operation
// and objects. It does not change s.
func (s *State) Begin(op Operation, objects []*desired.Object) *State {
	next := s.Clone()
	// If a failed revision has pruned objects of the last good one, they are still gone.
	if s.Good > 0 && s.Op.Revision != s.Good {
		op.Pruned = s.Op.Pruned
	} else {
		next.GoodAPIs = s.Op.APIs
	}
	if op.Action == safety.Install || s.FirstDeployed.IsZero() {
		next.FirstDeployed = op.Since
	}
	next.Lock, next.Op = Lock{}, op
	next.SetCurrent(objects)
	return next
}

// Activate puts next into effect, now that its record exists.
func (s *State) Activate(next *State, record Revision) {
	lock := s.Lock
	*s = *next.Clone()
	s.Lock = lock
	s.Op.Bind(record)
}

// BeginUninstall makes op, an uninstall of the latest revision, the current operation.
func (s *State) BeginUninstall(op Operation, retryToken string) {
	s.Op, s.Good, s.GoodInput, s.GoodChart = op, 0, "", ""
	s.Tokens.Retry = cmp.Or(retryToken, s.Tokens.Retry)
}

// BeginTest runs the tests of the deployed revision under a new operation ID.
// A timeout that is not positive is the policy's.
func (s *State) BeginTest(id string, timeout time.Duration, now time.Time) {
	op := &s.Op
	if op.Action != safety.Test {
		op.Rollout = Rollout{op.Action, op.Steps}
	}
	progress := safety.Start(safety.Test, now)
	progress.Automatic = op.Automatic
	op.Progress, op.ID, op.Hooks = progress, id, nil
	timeout = cmp.Or(max(timeout, 0), s.Settings.Policy.For(safety.Test).Timeout.Duration)
	op.Steps = &safety.Steps{Timeout: metav1.Duration{Duration: timeout}, Tests: safety.TestsReport}
}

// After returns the progress that follows an observation. It changes nothing.
func (s *State) After(obs safety.Observation, now time.Time) safety.Progress {
	obs.Pruned = s.Op.Pruned
	return safety.Step(s.Op.Progress, obs, s.Steps(), now)
}

// Enter moves the operation to a progress that [State.After] has returned.
func (s *State) Enter(p safety.Progress, now time.Time) {
	// A hook that outlasts an attempt is awaited by the next, if there is one.
	if p.Failures > s.Op.Failures && p.Phase != safety.Backoff {
		s.Op.giveUpOnHooks(now)
	}
	s.Op.Progress = p
}

// Retry gives the operation a fresh set of attempts. A hook that the last
// attempt timed out on is run again, or one that hangs would be awaited for ever.
func (s *State) Retry(now time.Time) {
	if s.Op.Phase == safety.Backoff {
		s.Op.giveUpOnHooks(now)
	}
	s.Op.Progress = s.After(safety.Observation{Outcome: safety.Retry}, now)
}

// UseRetryToken is [State.Retry], once for each new token.
func (s *State) UseRetryToken(token string, now time.Time) {
	if Fresh(token, s.Tokens.Retry) {
		s.Tokens.Retry = token
		s.Retry(now)
	}
}

// Adopt notes that the latest revision is what an input renders, given these answers about APIs.
func (s *State) Adopt(input, engine string, apis map[string]bool) {
	s.Op.Input, s.Op.Engine, s.Op.APIs = input, engine, apis
	if s.Op.Revision == s.Good {
		s.GoodInput = input
	}
}

// Accept notes that the caller has gone back to the input that was rolled back to.
func (s *State) Accept(now time.Time) {
	if s.Op.FailedInput != "" {
		s.Op.Progress = s.After(safety.Observation{Outcome: safety.Accept}, now)
		s.Op.FailedInput, s.Op.Cause, s.Op.Automatic = "", "", false
	}
}

// AutomaticRollback returns the operation that undoes the failed one. It
// remembers the input that failed, so that it is not tried again.
func (s *State) AutomaticRollback(now time.Time) Operation {
	return Operation{
		Progress: s.After(safety.Observation{Outcome: safety.Done}, now),
		Target:   s.Good, FailedInput: s.Op.Input, Cause: s.Op.Failure,
	}
}

// Commit makes the operation's revision the good one.
func (s *State) Commit() {
	s.Good, s.GoodInput, s.GoodChart = s.Op.Revision, s.Op.Input, s.Op.Chart
	s.GoodAPIs, s.Op.Unchecked, s.Op.Recreate, s.Op.Immutable = nil, nil, nil, nil
	s.Confirm()
}

// Unretain marks retained objects as due for pruning, and allows the operation's
// gate to delete them. It returns their entries.
func (s *State) Unretain(keys []bundle.Key) (entries []*Entry) {
	for _, key := range keys {
		e := s.Entry(key)
		e.Standing, entries = Overdue, append(entries, e)
		for _, listed := range s.Settings.Policy.Delete {
			if e.namedBy(listed) {
				s.Op.Delete = append(slices.Clip(s.Op.Delete), listed)
			}
		}
	}
	return entries
}
