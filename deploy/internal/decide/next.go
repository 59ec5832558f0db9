package decide

import (
	"slices"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apilist"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/safety"
)

// A Step is what a call does next.
type Step string

// The steps.
const (
	// Plan a new operation, and begin it if the plan passes.
	Plan Step = "Plan"
	// TryAdopt renders the input. If the deployed revision has the same
	// objects it is adopted, and otherwise the step is Plan.
	TryAdopt Step = "TryAdopt"
	// Compare is TryAdopt for a revision that has this input, but was rendered before
	// the cluster changed. It is upgraded only if the output differs.
	Compare Step = "Compare"
	// Resume goes on with the current operation, or checks a deployed release for drift.
	Resume Step = "Resume"
	// Retry is Resume with a fresh set of attempts.
	Retry Step = "Retry"
	// Accept is Resume after the caller has gone back to the input that an automatic
	// rollback restored.
	Accept Step = "Accept"
	// Nothing is left to do.
	Nothing Step = "Nothing"
)

// A Request is the input that a caller wants deployed.
type Request struct {
	// Input is its digest.
	Input                   string
	RenderToken, RetryToken string
	// Engine and EngineChosen are those of the input.
	Engine       string
	EngineChosen bool
	// Aliases, if not nil, returns its digests on other minor versions of Kubernetes.
	Aliases func() []string
	// Sequence is that of a hub's bundle, or 0.
	Sequence int64
	// Served are the cluster's APIs, sorted, and Unavailable the groups that did not answer.
	Served, Unavailable []string
}

// is reports whether a stored digest matches the requested input, on this or a
// nearby version of Kubernetes.
func (r Request) is(digest string) bool {
	return digest == r.Input || digest != "" && r.Aliases != nil && slices.Contains(r.Aliases(), digest)
}

// apisMayHaveChanged reports whether an API that the chart asks about may have
// appeared or gone. An agent cannot render, so it checks only when a new bundle
// arrives.
func (r Request) apisMayHaveChanged(s *state.State) bool {
	if len(s.Op.APIs) == 0 || s.Op.Phase != safety.Deployed && s.Op.Phase != safety.Stalled {
		return false
	} else if r.Sequence > 0 {
		return r.Sequence > s.Sequence
	}
	return apilist.Changed(s.Op.APIs, r.Served, r.Unavailable)
}

// Reconcile returns the step that brings a release to the requested input.
func Reconcile(s *state.State, req Request) Step {
	op, retry := &s.Op, state.Fresh(req.RetryToken, s.Tokens.Retry)
	deployed := op.Deployed() || op.Action == safety.Test // tests run only on a deployed revision
	switch {
	case !s.Exists(), op.Action == safety.Uninstall, state.Fresh(req.RenderToken, s.Tokens.Render):
		return Plan
	case req.is(op.FailedInput) && retry:
		return Plan
	case req.is(op.FailedInput): // it was rolled back, and would only fail again
		return Resume
	case retry && slices.ContainsFunc(op.Immutable, s.Settings.Policy.Recreates):
		return Plan // only a new plan can take the recreation through the gate
	case op.Input == "" && deployed:
		return TryAdopt
	case req.Input != op.Input && deployed && IsFallbackEngine(s, req.Engine, req.EngineChosen):
		return TryAdopt // the engine alone may have changed the digest
	case !req.is(op.Input):
		return Plan
	case req.Input != op.Input, req.apisMayHaveChanged(s):
		return Compare
	case retry:
		return Retry
	case op.FailedInput != "":
		return Accept
	}
	return Resume
}

// IsFallbackEngine reports whether an engine is used only because the release's own engine
// was not supplied.
func IsFallbackEngine(s *state.State, engine string, chosen bool) bool {
	return s.LastEngine() != "" && engine != s.Op.Engine && !chosen
}

// Rollback returns the step for a request to restore a revision, or the last good
// one if target is 0. The token distinguishes a new request from a repeated call.
func Rollback(s *state.State, target int, token string) Step {
	op, isNew := &s.Op, state.Fresh(token, s.Tokens.Rollback)
	same := op.Action == safety.Rollback && !op.Automatic && (target == 0 || target == op.Target)
	switch {
	case same && !isNew:
		return Resume
	case same && !op.Deployed():
		return Retry
	case token != "" && !isNew: // it was made, and a later action has followed it
		return Nothing
	}
	return Plan
}

// Uninstall returns the step for a request to remove a release. After
// [Nothing], records and the state may still be left to delete.
func Uninstall(s *state.State) Step {
	switch {
	case !s.Exists():
		return Nothing
	case s.Op.Action == safety.Uninstall && s.Op.ID != "": // another tool's uninstall has no ID
		return Resume
	}
	return Plan
}

// Test returns the step for a request to run a release's tests.
func Test(s *state.State, token string) (Step, error) {
	switch op := &s.Op; {
	case op.Action == safety.Test && (!state.Fresh(token, s.Tokens.Test) || !op.Deployed()):
		return Resume, nil
	case op.Phase == safety.Stalled:
		return Nothing, errkind.Errorf(errkind.ErrFailed, "%s", op.Summary())
	case !op.Deployed():
		return Nothing, underWay(op)
	}
	return Plan, nil
}

// Correctable returns why a release's drift cannot be corrected now, or nil.
func Correctable(s *state.State) error {
	switch op := &s.Op; {
	case op.Deployed():
		return nil
	case op.Phase.AtRest():
		return errkind.Errorf(errkind.ErrFailed, "%s; it has to be deployed before it can be corrected", op.Summary())
	default:
		return underWay(op)
	}
}

func underWay(op *state.Operation) error {
	return errkind.Busy(0, "%s of revision %d is under way; try again when it has ended", op.Verb(), op.Revision)
}
