package safety

import "slices"

// start is the phase of an action that has not begun.
const start Phase = ""

// A transition leads from one of several phases to another. The first matching one
// in the table is taken.
type transition struct {
	from []Phase
	on   Outcome
	when condition
	to   Phase
}

// A condition restricts a transition. The zero condition always holds.
type condition struct {
	name  string
	holds func(situation) bool
}

type situation struct {
	Progress
	obs   Observation
	steps Steps
}

var (
	always       = condition{}
	uninstalling = condition{"uninstall", func(s situation) bool { return s.Action == Uninstall }}
	testingOnly  = condition{"test", func(s situation) bool { return s.Action == Test }}
	automatic    = condition{"after a failure", func(s situation) bool { return s.Automatic }}
	notWaiting   = condition{"NoWait", func(s situation) bool { return s.steps.NoWait }}
	earlyHooks   = condition{"EarlyPostHooks", func(s situation) bool { return s.steps.EarlyPostHooks && !s.steps.NoWait }}
	hookedEarly  = condition{"early", func(s situation) bool { return s.EarlyPostHooks }}
	unready      = condition{"from Waiting", func(s situation) bool { return s.Unready }}
	optionalTest = condition{"not required", func(s situation) bool { return s.Action == Test || s.steps.Tests != TestsRequire }}
	attemptsLeft = condition{"attempts left", func(s situation) bool {
		limit := s.steps.maxAttempts(s.Action)
		return limit < 0 || s.Failures+1 < limit
	}}
	canRollBack = condition{"OnFailure Rollback", func(s situation) bool {
		return s.Action == Upgrade && s.steps.OnFailure == FailureRollback && s.obs.Fallback
	}}
	// Once the old objects are pruned, the new ones are all that is running.
	canCleanUp = condition{"OnFailure CleanUp, or a first install", func(s situation) bool {
		return !s.obs.Pruned && (s.Action == Install && s.steps.OnFailure != "" ||
			s.Action == Upgrade && s.steps.OnFailure == FailureCleanUp)
	}}
)

// fallible are the phases whose failure ends an attempt. Committing and
// Forgetting are not among them: they are repeated until they succeed.
var fallible = []Phase{Preparing, PreHooks, Applying, Waiting, Pruning, PostHooks, Testing, Deleting}

var transitions = []transition{
	{[]Phase{start, Backoff}, Done, uninstalling, PreHooks},
	{[]Phase{start}, Done, testingOnly, Testing},
	{[]Phase{start, Backoff, RollingBack}, Done, always, Preparing},

	{[]Phase{Preparing}, Done, always, PreHooks},
	{[]Phase{PreHooks}, Done, uninstalling, Deleting},
	{[]Phase{PreHooks}, Done, always, Applying},
	{[]Phase{Applying}, Done, earlyHooks, PostHooks},
	{[]Phase{Applying}, Done, notWaiting, Pruning},
	{[]Phase{Applying}, Done, always, Waiting},
	{[]Phase{Waiting}, Done, always, Pruning},
	{[]Phase{Pruning}, Done, hookedEarly, Testing},
	{[]Phase{Pruning, Deleting}, Done, always, PostHooks},
	{[]Phase{PostHooks}, Done, uninstalling, Forgetting},
	{[]Phase{PostHooks}, Done, hookedEarly, Waiting},
	{[]Phase{PostHooks}, Done, always, Testing},
	{[]Phase{Testing}, Done, always, Committing},
	{[]Phase{Committing}, Done, automatic, RolledBack},
	{[]Phase{Committing}, Done, always, Deployed},
	{[]Phase{Forgetting}, Done, always, Uninstalled},

	{[]Phase{Testing}, Failed, optionalTest, Committing},
	{fallible, Failed, attemptsLeft, Backoff},
	{fallible, Failed, canRollBack, RollingBack},
	{fallible, Failed, canCleanUp, CleaningUp},
	{fallible, Failed, always, Stalled},
	{[]Phase{CleaningUp}, Done, always, Stalled},
	{[]Phase{RollingBack, CleaningUp}, Failed, always, Stalled},

	{[]Phase{Backoff, Stalled}, Retry, uninstalling, PreHooks},
	{[]Phase{Backoff, Stalled}, Retry, always, Preparing},
	{[]Phase{Stalled}, Recovered, unready, Waiting},
	{[]Phase{RolledBack}, Accept, always, Deployed},
}

func (t transition) fits(from Phase, on Outcome, s situation) bool {
	return t.on == on && slices.Contains(t.from, from) && (t.when.holds == nil || t.when.holds(s))
}

func next(from Phase, on Outcome, s situation) (Phase, bool) {
	for _, t := range transitions {
		if t.fits(from, on, s) {
			return t.to, true
		}
	}
	return from, false
}
