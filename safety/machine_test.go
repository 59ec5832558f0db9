package safety_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/safety"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// Each script is the phases that an action goes through. The work of each is
// done, unless a colon gives its outcome.
func TestMachine(t *testing.T) {
	const (
		applied = "Preparing PreHooks Applying "
		rest    = "Waiting Pruning PostHooks Testing Committing "
		broken  = applied + "Waiting:failed "
	)
	for name, c := range map[string]struct {
		action        safety.Action
		steps, script string
		obs           safety.Observation
		// failure is the phase whose message is left at the end.
		failure string
	}{
		"install":   {action: safety.Install, script: applied + rest + "Deployed"},
		"upgrade":   {action: safety.Upgrade, script: applied + "Waiting:pending " + rest + "Deployed:retry Deployed"},
		"rollback":  {action: safety.Rollback, script: applied + rest + "Deployed"},
		"uninstall": {action: safety.Uninstall, script: "PreHooks Deleting PostHooks Forgetting Uninstalled"},
		"no wait": {action: safety.Upgrade, steps: "noWait: true, earlyPostHooks: true",
			script: applied + "Pruning PostHooks Testing Committing Deployed"},
		"early post hooks": {action: safety.Upgrade, steps: "earlyPostHooks: true",
			script: applied + "PostHooks Waiting Pruning Testing Committing Deployed"},

		"a failure is retried forward": {action: safety.Upgrade, script: broken + "Backoff:pending Backoff " + applied + rest + "Deployed"},
		"up to a limit, which a retry resets": {action: safety.Upgrade, steps: "maxAttempts: 2", failure: "Waiting",
			script: "Preparing:failed Backoff Preparing:failed Stalled Stalled:retry Preparing:failed Backoff " + broken + "Stalled"},
		"a retry cuts the backoff short": {action: safety.Uninstall,
			script: "PreHooks Deleting:failed Backoff:retry PreHooks Deleting PostHooks Forgetting Uninstalled"},
		"a commit cannot fail": {action: safety.Install,
			script: applied + "Waiting Pruning PostHooks Testing Committing:failed Committing Deployed"},

		"automatic rollback": {action: safety.Upgrade, steps: "onFailure: Rollback", obs: safety.Observation{Fallback: true, Pruned: true},
			script: broken + "RollingBack " + applied + rest + "RolledBack:retry RolledBack:accept Deployed"},
		"a rollback is not rolled back": {action: safety.Upgrade, steps: "onFailure: Rollback, maxAttempts: 1", obs: safety.Observation{Fallback: true},
			script: broken + "RollingBack Preparing:failed Stalled", failure: "Preparing"},
		"a refused rollback": {action: safety.Upgrade, steps: "onFailure: Rollback", obs: safety.Observation{Fallback: true},
			script: broken + "RollingBack:failed Stalled", failure: "Waiting; it could not be undone: RollingBack"},
		"nothing to roll back to": {action: safety.Upgrade, steps: "onFailure: Rollback", script: broken + "Stalled", failure: "Waiting"},
		"a first install":         {action: safety.Install, steps: "onFailure: Rollback", script: broken + "CleaningUp Stalled", failure: "Waiting"},
		"clean-up":                {action: safety.Upgrade, steps: "onFailure: CleanUp", script: broken + "CleaningUp Stalled", failure: "Waiting"},
		"no clean-up after pruning": {action: safety.Upgrade, steps: "onFailure: CleanUp", obs: safety.Observation{Pruned: true},
			script: broken + "Stalled", failure: "Waiting"},

		"a test alone": {action: safety.Test, steps: "tests: Require", script: "Testing:failed Committing Deployed", failure: "Testing"},
		"a reported test": {action: safety.Upgrade, steps: "tests: Report, noWait: true", failure: "Testing",
			script: applied + "Pruning PostHooks Testing:failed Committing Deployed"},
		"a required test": {action: safety.Upgrade, steps: "tests: Require, noWait: true", failure: "Testing",
			script: applied + "Pruning PostHooks Testing:failed Backoff"},
	} {
		t.Run(name, func(t *testing.T) {
			steps := policyOf(t, "default: {"+c.steps+"}").Default
			p, words := safety.Start(c.action, noon), strings.Fields(c.script)
			for i, word := range words {
				phase, outcome, _ := strings.Cut(word, ":")
				require.Equal(t, safety.Phase(phase), p.Phase, "after %v", words[:i])
				obs := c.obs
				if obs.Outcome, obs.Message = safety.Outcome(outcome), phase; outcome == "" {
					obs.Outcome = safety.Done
				}
				if i < len(words)-1 {
					p = safety.Step(p, obs, steps, noon)
				}
			}
			assert.Equal(t, c.failure, p.Failure)
		})
	}
}

func TestTimeout(t *testing.T) {
	pending := safety.Observation{Outcome: safety.Pending, Message: "hook Job shop/migrate"}
	for text, timeout := range map[string]time.Duration{"": 5 * time.Minute, "default: {timeout: 20s}": 20 * time.Second} {
		steps, p := policyOf(t, text).Default, safety.Start(safety.Uninstall, noon)
		assert.Equal(t, p, safety.Step(p, pending, steps, noon.Add(timeout-1)))
		assert.Equal(t, p, safety.Step(p, pending, steps, noon.Add(-time.Hour)), "a clock that is behind")

		late := noon.Add(timeout)
		assert.Equal(t, "timed out after "+timeout.String()+": hook Job shop/migrate", safety.Step(p, pending, steps, late).Failure)
		assert.Equal(t, safety.Deleting, safety.Step(p, safety.Observation{Outcome: safety.Done}, steps, late).Phase, "late work counts")

		p = safety.Step(p, safety.Observation{Outcome: safety.Advanced}, steps, late)
		assert.Equal(t, p, safety.Step(p, pending, steps, late.Add(timeout-1)), "each hook has a timeout of its own")
	}
}

func TestARetryIntervalReplacesTheBackoff(t *testing.T) {
	p, now := safety.Start(safety.Uninstall, noon), noon
	var steps safety.Steps
	steps.RetryInterval.Duration = time.Hour
	for i := range 3 {
		p = safety.Step(p, safety.Observation{Outcome: safety.Failed}, steps, now)
		now = now.Add(time.Hour)
		require.Equal(t, p, safety.Step(p, safety.Observation{Outcome: safety.Pending}, steps, now.Add(-1)))
		p = safety.Step(p, safety.Observation{Outcome: safety.Pending}, steps, now)
		require.Equal(t, i+2, p.Attempt)
	}
}

func TestBackoff(t *testing.T) {
	p, now := safety.Start(safety.Uninstall, noon), noon
	step := func(outcome safety.Outcome, at time.Time) safety.Progress {
		return safety.Step(p, safety.Observation{Outcome: outcome}, safety.Steps{}, at)
	}
	for i := range 100 {
		want := 10 * time.Minute
		if first := []time.Duration{10, 20, 40, 80, 160, 320}; i < len(first) {
			want = first[i] * time.Second
		}
		p = step(safety.Failed, now)
		require.Equal(t, now.Add(want), p.RetryAt())
		now = p.RetryAt()
		require.Equal(t, p, step(safety.Pending, now.Add(-1)))
		require.Equal(t, p, step(safety.Advanced, now))
		p = step(safety.Pending, now)
		require.Equal(t, i+2, p.Attempt)
	}
}

func TestAttempts(t *testing.T) {
	const unlimited = 50
	for _, c := range []struct {
		action safety.Action
		steps  safety.Steps
		want   int
	}{
		{safety.Install, safety.Steps{}, 5},
		{safety.Upgrade, safety.Steps{MaxAttempts: -1}, unlimited},
		{safety.Upgrade, safety.Steps{OnFailure: safety.FailureCleanUp}, 1},
		{safety.Upgrade, safety.Steps{OnFailure: safety.FailureCleanUp, MaxAttempts: 3}, 3},
		{safety.Rollback, safety.Steps{OnFailure: safety.FailureRollback}, 5},
		{safety.Uninstall, safety.Steps{OnFailure: safety.FailureRollback}, unlimited},
		{safety.Uninstall, safety.Steps{MaxAttempts: 2}, 2},
	} {
		p := safety.Start(c.action, noon)
		for !p.Phase.AtRest() && p.Attempt < unlimited {
			p = safety.Step(p, safety.Observation{Outcome: safety.Pending}, c.steps, p.Since.Add(time.Hour))
		}
		assert.Equal(t, c.want, p.Attempt, "%s with %+v", c.action, c.steps)
	}
}
