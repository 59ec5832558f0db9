package safety

import (
	"fmt"
	"slices"
	"time"
)

// An Action is an operation on a release.
type Action string

// The actions.
const (
	Install   Action = "Install"
	Upgrade   Action = "Upgrade"
	Rollback  Action = "Rollback"
	Uninstall Action = "Uninstall"
	Test      Action = "Test"
)

// A Phase is the stage that an action has reached, and names the work to do next.
// The work of every phase can be repeated without harm.
type Phase string

// The phases in which there is work to do.
const (
	Preparing   Phase = "Preparing" // CRDs are applied and awaited
	PreHooks    Phase = "PreHooks"
	Applying    Phase = "Applying"
	Waiting     Phase = "Waiting" // for the applied objects to be ready
	Pruning     Phase = "Pruning"
	PostHooks   Phase = "PostHooks"
	Testing     Phase = "Testing"
	Committing  Phase = "Committing" // the revision is marked deployed
	Deleting    Phase = "Deleting"   // an uninstall deletes the objects
	Forgetting  Phase = "Forgetting" // an uninstall deletes the records
	Backoff     Phase = "Backoff"    // an attempt failed, and the next is not yet due
	RollingBack Phase = "RollingBack"
	CleaningUp  Phase = "CleaningUp" // what a failed revision created is deleted
)

// The phases in which a release stays until there is new input or a new request.
const (
	Deployed    Phase = "Deployed"
	Stalled     Phase = "Stalled"    // the last attempt failed
	RolledBack  Phase = "RolledBack" // the input failed, and the last good revision is back
	Uninstalled Phase = "Uninstalled"
)

// AtRest reports whether there is no more work to do.
func (p Phase) AtRest() bool {
	return p == Deployed || p == Stalled || p == RolledBack || p == Uninstalled
}

// Progress is the state of the machine. It is stored between steps.
type Progress struct {
	Action Action `json:"action"`
	Phase  Phase  `json:"phase"`
	// Attempt counts from 1, and is never reset.
	Attempt int `json:"attempt"`
	// Failures counts the failed attempts since the start or the last [Retry].
	Failures int `json:"failures,omitempty"`
	// Since is when the phase began, or when its last outcome was [Advanced].
	Since time.Time `json:"since"`
	// Failure is why the last attempt failed. In a deployed release it is why
	// a test failed that was not required to pass.
	Failure string `json:"failure,omitempty"`
	// RetryInterval is [Steps.RetryInterval] as it was when the last attempt failed.
	RetryInterval time.Duration `json:"retryInterval,omitempty"`
	// Automatic marks a rollback that a failure started.
	Automatic bool `json:"automatic,omitempty"`
	// EarlyPostHooks marks an attempt that went from applying to its post hooks. The
	// attempt keeps that order even if the steps change, so that no phase is skipped.
	EarlyPostHooks bool `json:"earlyPostHooks,omitempty"`
	// Unready marks an action that went from [Waiting] straight to [Stalled]. Its
	// objects are all applied, so the action continues once they have [Recovered].
	Unready bool `json:"unready,omitempty"`
}

// Start returns the progress of an action that is about to begin.
func Start(action Action, now time.Time) Progress {
	p := Progress{Action: action, Attempt: 1, Since: now}
	p.Phase, _ = next(start, Done, situation{Progress: p})
	return p
}

// RetryAt returns when the next attempt is due, in [Backoff].
func (p Progress) RetryAt() time.Time {
	if p.RetryInterval > 0 {
		return p.Since.Add(p.RetryInterval)
	}
	const first, longest = 10 * time.Second, 10 * time.Minute
	return p.Since.Add(min(first<<min(max(p.Failures-1, 0), 6), longest))
}

// An Outcome is the result of a phase's work, or a request from the caller.
type Outcome string

// The outcomes.
const (
	// Pending work is not finished, and fails once the timeout has passed.
	Pending Outcome = "pending"
	// Advanced work is not finished, but has moved on to a part with its own timeout,
	// such as the next hook.
	Advanced Outcome = "advanced"
	Done     Outcome = "done"
	Failed   Outcome = "failed"
	// Retry asks for a fresh set of attempts. An attempt in progress gets its full
	// timeout again.
	Retry Outcome = "retry"
	// Accept says that the caller now wants the revision that the rollback restored.
	Accept Outcome = "accept"
	// Recovered says that the objects of a stalled action have become ready.
	Recovered Outcome = "recovered"
)

// An Observation is the input of one [Step].
type Observation struct {
	Outcome Outcome
	// Message says what is pending or what failed.
	Message string
	// Fallback is set if there is a good revision to roll back to.
	Fallback bool
	// Pruned is set once the action has deleted an object of the previous revision.
	Pruned bool
}

// Step returns the progress that follows from an observation. An observation that
// does not apply to the current phase changes nothing.
func Step(p Progress, obs Observation, steps Steps, now time.Time) Progress {
	switch timeout := steps.timeout(); {
	case obs.Outcome == Advanced && slices.Contains(fallible, p.Phase):
		p.Since = now
		return p
	case obs.Outcome == Retry && slices.Contains(fallible, p.Phase):
		p.Since, p.Failures = now, 0
		return p
	case obs.Outcome != Pending:
	case p.Phase == Backoff:
		if !now.Before(p.RetryAt()) {
			obs.Outcome = Done
		}
	case now.Sub(p.Since) >= timeout:
		obs.Outcome, obs.Message = Failed, fmt.Sprintf("timed out after %s: %s", timeout, obs.Message)
	}

	to, ok := next(p.Phase, obs.Outcome, situation{p, obs, steps})
	if !ok {
		return p
	}
	switch {
	case obs.Outcome == Retry, obs.Outcome == Recovered:
		p.Attempt, p.Failures = p.Attempt+1, 0
	case obs.Outcome == Accept:
		p.Automatic = false
	case p.Phase == Backoff:
		p.Attempt++
	case obs.Outcome == Failed && (p.Phase == RollingBack || p.Phase == CleaningUp):
		p.Failure += "; it could not be undone: " + obs.Message
	case obs.Outcome == Failed:
		p.Failures, p.Failure, p.RetryInterval = p.Failures+1, obs.Message, steps.RetryInterval.Duration
	case p.Phase == RollingBack:
		return Progress{Action: Rollback, Phase: to, Attempt: 1, Since: now, Automatic: true}
	case to == Committing, to == Forgetting:
		p.Failure = ""
	}
	if p.Phase == Applying {
		p.EarlyPostHooks = to == PostHooks
	}
	p.Unready = p.Phase == Waiting && to == Stalled
	p.Phase, p.Since = to, now
	return p
}
