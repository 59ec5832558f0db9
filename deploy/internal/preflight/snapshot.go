// Package preflight turns desired objects, live objects and the answers to dry
// runs into a plan. It has the rules for what cannot be checked yet. The caller
// makes the requests: nothing here does I/O or changes the stored state.
package preflight

import (
	"slices"

	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/safety"
)

// A Snapshot is a release's state and live objects at the time of planning.
type Snapshot struct {
	Release desired.Release
	State   *state.State
	Live    observed.Objects
	// Gate has the policy, and rules on every deletion.
	Gate safety.Gate
	// Usage says what depends on the objects that the plan would delete.
	Usage deletion.Usage
	// Earlier is the work of the releases that go first, in a stack.
	Earlier Earlier
}

// Leaving returns the entries that a revision would prune.
func (s Snapshot) Leaving(rev *desired.Revision) []*state.Entry {
	wanted := desired.Keys(rev.Objects)
	return slices.DeleteFunc(s.State.With(state.Current, state.Dropped, state.Overdue), func(e *state.Entry) bool { return wanted[e.Key] })
}

// NewPlan returns the plan of an action, with no changes yet.
func (s Snapshot) NewPlan(action safety.Action, revision int) *safety.Plan {
	return &safety.Plan{Name: s.Release.Name, Namespace: s.Release.Namespace, Action: action, Revision: revision, Risks: []safety.Risk{}}
}
