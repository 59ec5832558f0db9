package deploy

import (
	"context"
	"slices"
	"weak"

	"github.com/safehelm/safehelm/safety"
)

// A pursuit is what [Deployer.Await] is seeing through. It travels in the
// context, so that it is checked against the very state that is then locked.
type pursuit struct {
	// by tells a release from its namesake in another cluster. It is weak so
	// that no dump of a Result can reach the cluster's credentials.
	by weak.Pointer[Deployer]
	at Location
	// actions are two if a call has failed while it replaced one with the other.
	actions []action
}

type pursuitKey struct{}

// An action is what tells an operation from one that supersedes it.
type action struct {
	revision  int
	input     string
	uninstall bool
}

func (op operation) action() action {
	return action{op.Revision, op.Input, op.Action == safety.Uninstall}
}

// intend notes that an operation is about to be stored in place of the current one.
func (r *run) intend(next operation) { r.begun = []action{r.state.Op.action(), next.action()} }

// pursuit has no action after a call that failed before it began any.
func (r *run) pursuit(err error) pursuit {
	p := pursuit{by: weak.Make(r.Deployer), at: r.id.location(), actions: r.begun}
	if err == nil {
		p.actions = []action{r.state.Op.action()}
	}
	return p
}

// checkPursuit fails if the action that is awaited is no longer the release's.
func (r *run) checkPursuit(ctx context.Context) error {
	p, _ := ctx.Value(pursuitKey{}).(pursuit)
	if p.by.Value() != r.Deployer || p.at != r.id.location() || slices.ContainsFunc(p.actions, r.carriesOn) {
		return nil
	}
	awaited, verb := p.actions[len(p.actions)-1], "uninstall"
	if r.exists() {
		verb = r.state.Op.verb()
	}
	if awaited.uninstall {
		return markf(ErrStale, "the uninstall was overtaken by another writer's %s", verb)
	}
	return markf(ErrStale, "revision %d was overtaken by another writer's %s", awaited.revision, verb)
}

// carriesOn reports whether the current operation is an action, or its sequel.
func (r *run) carriesOn(a action) bool {
	op := r.state.Op
	if a.uninstall {
		return op.Action == safety.Uninstall || !r.exists()
	}
	rollsItBack := op.Automatic && op.Revision == a.revision+1 && op.FailedInput == a.input
	return op.action() == a || rollsItBack
}
