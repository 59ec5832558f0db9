package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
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
	add(r.verb == reconcile || r.verb == plan, "%s under %s", r.input, r.settings)
	add(r.revision != 0, "to %d", r.revision)
	add(r.token != "", "token=%s", r.token)
	add(r.renderToken != "", "render=%s", r.renderToken)
	add(r.approval != "", "approval=%s approved=%t", r.approval, r.approved)
	add(r.history, "keeping history")
	add(len(r.delete) > 0, "deleting %v", r.delete)
	return strings.Join(parts, " ")
}

// A process is one Deployer, with its own faults and memory.
type process struct {
	name     string
	world    *world
	cluster  *deploytest.Cluster
	deployer *deploy.Deployer
	// stale is set if its cache may be behind.
	stale bool
	call  *call
}

// A call is one request in progress, as the model sees it.
type call struct {
	request
	cancel context.CancelFunc
	// writes counts those that were sent, and locked says that the state took one.
	writes int
	locked bool
	// overtaken is set once someone else has acted during the call.
	overtaken bool
	// stalled is set once it has slept through its lock's expiry, and inFlight
	// until the write that it was then making has landed.
	stalled, inFlight bool
	// updating is the record that it stalled on reading. The store's conditional
	// update is a read and a write, with no look at the lock between them.
	updating bundle.Key
	// succeeded are the hooks whose outcome it has seen and not yet stored.
	succeeded []string
	// orphans are what it may show: see [world.orphanedLogin].
	orphans []string
}

// start returns a new process. The cache may be nil.
func (w *world) start(name string, cache deploy.Reader) *process {
	p := &process{name: name, world: w, cluster: w.cluster.Process()}
	// As the first fault, it sees each write land before any other fault strikes.
	p.cluster.Inject(deploytest.Fault{Match: deploytest.Call.IsWrite, After: true, Do: func(made deploytest.Call) { w.observe(p.call, made) }})
	var cluster deploy.Cluster = p.cluster
	if w.sabotage != nil {
		cluster = w.sabotage(cluster)
	}
	p.deployer = deploy.New(cluster, helmstore.New(cluster), deploy.Options{
		Cache: cache, Clock: p.cluster, LockTTL: lockTTL, Concurrency: 1,
		Observer: func(_ context.Context, e deploy.Event) { w.hear(p.call, e) },
	})
	return p
}

// do makes one call, and checks what it says against what it did.
func (p *process) do(r request) (deploy.Result, error) {
	w := p.world
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	w.logf("%s %s: %s", w.cluster.Now().Format("15:04:05"), p.name, r)
	c := &call{request: r, cancel: cancel}
	for _, other := range w.active {
		other.overtaken = true
	}
	p.call, w.active = c, append(w.active, c)
	w.noteOrphan()
	result, err := p.send(ctx, r)
	w.logf("= %s %s %d: %s", result.Action, result.Phase, result.Revision, result.Message)
	p.call, w.active = nil, w.active[:len(w.active)-1]
	w.noteOrphan()
	w.heed(result.Warnings)
	w.checkSecrecy(c, result, err)
	if !p.cluster.Crashed() {
		w.checkWrites(c, err)
		w.checkOutcome(c, result, err, p.stale)
	}
	return result, err
}

func (p *process) send(ctx context.Context, r request) (result deploy.Result, err error) {
	d := p.deployer
	release := func() deploy.Release {
		return deploy.Release{
			Name: id.Name, Namespace: namespace, Source: p.world.source(r.input), Policy: r.settings.Policy,
			Exclusions: r.settings.exclusions(), Approval: r.approval, RetryToken: r.token, RenderToken: r.renderToken,
		}
	}
	switch r.verb {
	case reconcile:
		return d.Reconcile(ctx, release())
	case plan:
		result.Plan, err = d.Plan(ctx, release())
	case maintain:
		return d.Maintain(ctx, id)
	case rollback:
		return d.Rollback(ctx, id, deploy.RollbackOptions{Revision: r.revision, Token: r.token, Approval: r.approval})
	case test:
		return d.Test(ctx, id, deploy.TestOptions{Token: r.token})
	case compare, correct:
		return d.Drift(ctx, id, deploy.DriftOptions{Correct: r.verb == correct})
	case abandon:
		err = d.Abandon(ctx, id, deploy.AbandonOptions{DeleteRecords: !r.history})
	case uninstall:
		return d.Uninstall(ctx, id, deploy.UninstallOptions{KeepHistory: r.history, Delete: r.delete, RetryToken: r.token})
	}
	return result, err
}

// maxCalls leaves room for an attempt that times out, which takes 50 polls, and its retry.
const maxCalls = 120

// finish repeats a request as a controller would, until nothing is pending or
// the process has crashed.
func (p *process) finish(r request) (result deploy.Result, err error) {
	for range maxCalls {
		result, err = p.do(r)
		if p.cluster.Crashed() || p.world.broken != nil || result.RequeueAfter == 0 && !deploy.Retryable(err) {
			return result, err
		}
		p.world.sleep(result.RequeueAfter)
	}
	p.world.fail(converges, "it still asks to be called again: %s", result.Message)
	return result, err
}

var refusals = []error{deploy.ErrInvalid, deploy.ErrPreflight, deploy.ErrHeld, deploy.ErrNotFound, deploy.ErrNotOwner}

func (w *world) checkWrites(c *call, err error) {
	typed, ok := errors.AsType[*deploy.Error](err)
	switch refused := slices.ContainsFunc(refusals, func(kind error) bool { return errors.Is(err, kind) }); {
	case err != nil && (!ok || strings.Contains(err.Error(), "panic") || errors.Is(err, deploy.ErrUnreadable)):
		w.fail(resultsAreTrue, "%T: %v", err, err)
	case c.writes > 0 && (refused || c.verb == plan || c.verb == compare || c.input.Mistake != ""):
		w.fail(refusalWritesNothing, "it sent %d writes, and gave %v", c.writes, err)
	case ok && typed.Written != (c.writes > 0):
		w.fail(resultsAreTrue, "it sent %d writes, and Written is %t", c.writes, typed.Written)
	}
}

func (w *world) checkOutcome(c *call, result deploy.Result, err error, stale bool) {
	switch latest := w.latest(); {
	case err != nil:
	case c.input.Mistake != "":
		w.fail(refusalWritesNothing, "a mistake (%s) passed", c.input.Mistake)
	case c.overtaken || stale:
	case result.Phase == safety.Uninstalled && w.good != 0:
		w.fail(resultsAreTrue, "it says uninstalled, and revision %d is deployed", w.good)
	case result.Phase != safety.Deployed:
	case result.Revision != w.good || result.Revision != latest.number:
		w.fail(resultsAreTrue, "it says that revision %d is deployed; the good one is %d, and the latest %d", result.Revision, w.good, latest.number)
	case c.verb == reconcile && c.input.String() != latest.String():
		w.fail(resultsAreTrue, "it says deployed, and revision %d has %s", latest.number, latest.input)
	}
}
