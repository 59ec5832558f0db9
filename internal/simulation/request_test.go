package simulation

import (
	"fmt"
	"strings"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// A verb names a method of the Deployer.
type verb string

const (
	reconcile verb = "Reconcile"
	plan      verb = "Plan"
	maintain  verb = "Maintain"
	rollback  verb = "Rollback"
	test      verb = "Test"
	compare   verb = "Drift"
	correct   verb = "Drift -correct"
	abandon   verb = "Abandon"
	uninstall verb = "Uninstall"
)

// A request is what a user asks of a Deployer.
type request struct {
	verb verb
	// input and settings are for Reconcile and Plan.
	input    input
	settings settings
	// tend has Tend called in the place of Reconcile.
	tend bool
	// delivery, if set, brings the Reconcile or Uninstall from a hub, to Receive.
	delivery *delivery
	// review, if set, has ApplyPlan called with a plan that was saved for the request.
	review *review
	// token is the verb's own: for a retry, a rollback or a test.
	token       string
	renderToken string
	// approval is sent whether or not approved, which says that the user has
	// read the hold of this very request.
	approval string
	approved bool

	revision int // of a rollback
	// history is kept by an uninstall, and left by an abandon.
	history bool
	delete  []bundle.Key
}

func (r request) String() string {
	var parts []string
	add := func(set bool, format string, args ...any) {
		if set {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(true, "%s", r.verb)
	add(r.tend, "by Tend")
	add(r.review != nil, "by a saved plan")
	add(r.delivery != nil, "by %s", r.delivery)
	add(r.verb == reconcile || r.verb == plan, "%s under %s", r.input, r.settings)
	add(r.revision != 0, "to %d", r.revision)
	add(r.token != "", "token=%s", r.token)
	add(r.renderToken != "", "render=%s", r.renderToken)
	add(r.approval != "", "approval=%s approved=%t", r.approval, r.approved)
	add(r.history, "keeping history")
	add(len(r.delete) > 0, "deleting %v", r.delete)
	return strings.Join(parts, " ")
}

// same reports whether two requests ask for the same, however they are made.
func (r request) same(other request) bool {
	r.tend, r.delivery, r.review = other.tend, other.delivery, other.review
	return r.String() == other.String()
}

// mistake returns why the request must be refused, or "".
func (r request) mistake() string {
	if r.delivery != nil && r.delivery.damaged {
		return "a damaged bundle"
	}
	return r.input.Mistake
}

func (w *world) release(r request) deploy.Release {
	return deploy.Release{
		Name: id.Name, Namespace: namespace, Source: w.source(r.input), Policy: r.settings.Policy,
		Exclusions: r.settings.exclusions(), Approval: r.approval, RetryToken: r.token, RenderToken: r.renderToken,
	}
}
