package simulation

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A process is one Deployer, with its own faults and memory.
type process struct {
	name     string
	world    *world
	cluster  *deploytest.Cluster
	deployer *deploy.Deployer
	// lagging is its cache, if that may be behind.
	lagging *laggingCache
	// wroteAt is the world's count of writes when a call of this process last wrote and completed.
	wroteAt int
	// call is in progress, and previous came before it.
	call, previous *call
}

// A call is one request in progress, as the model sees it.
type call struct {
	request
	cancel context.CancelFunc
	// requests counts all but discovery, and sent are the writes among them.
	requests int
	sent     []deploytest.Call
	events   []event
	// locked is set once it has written the state.
	locked bool
	// began is set once it has created a revision from its input.
	began bool
	// markedFailed are the revisions whose records it has marked so.
	markedFailed []int
	// changedSettings is set if Tend has stored other settings than the release had.
	changedSettings bool
	// overtaken is set once someone else has acted during the call.
	overtaken bool
	// behindHelm is set if Helm has begun a revision since the call took the lock,
	// and movedOn if the call has created or applied an object since then.
	behindHelm, movedOn bool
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

	// found is the cluster as the call found it.
	found map[bundle.Key]*unstructured.Unstructured

	// These are set when it returns. Live is the cluster as it left it.
	result deploy.Result
	err    error
	live   map[bundle.Key]*unstructured.Unstructured
}

// completed reports whether the call did all that it could, and stored the outcome.
func (c *call) completed() bool { return c.err == nil || errors.Is(c.err, deploy.ErrFailed) }

func (c *call) refused() bool {
	refusals := []error{deploy.ErrInvalid, deploy.ErrPreflight, deploy.ErrHeld, deploy.ErrNotFound, deploy.ErrNotOwner, deploy.ErrStale}
	return slices.ContainsFunc(refusals, func(kind error) bool { return errors.Is(c.err, kind) })
}

// start returns a new process. The cache may be nil.
func (w *world) start(name string, cache deploy.Reader) *process {
	p := &process{name: name, world: w, cluster: w.cluster.Process(), previous: new(call)}
	p.lagging, _ = cache.(*laggingCache)
	// As the first fault, it sees each request end before any other fault strikes.
	p.cluster.Inject(deploytest.Fault{After: true, Do: func(made deploytest.Call) {
		if p.call != nil && made.Verb != deploytest.Discover {
			p.call.requests++
		}
		if made.IsWrite() {
			w.observe(p.call, made)
		}
	}})
	opts := deploy.Options{
		Cache: cache, Clock: p.cluster, LockTTL: lockTTL, Concurrency: 1,
		Observer: func(_ context.Context, e deploy.Event) { w.observeEvent(p, e) },
	}
	var cluster, storage deploy.Cluster = p.cluster, p.cluster
	if w.scheduler != nil {
		cluster, storage = w.scheduler.connect(p.cluster)
		opts.Concurrency = maxWorkers
	}
	if wrap := w.sabotage.cluster; wrap != nil {
		cluster, storage = wrap(cluster), wrap(storage)
	}
	if w.sabotage.options != nil {
		w.sabotage.options(&opts)
	}
	p.deployer = deploy.New(cluster, helmstore.New(storage), opts)
	return p
}

// do makes one call, and checks what it says against what it did.
func (p *process) do(r request) (deploy.Result, error) {
	w := p.world
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	w.logf("%s %s: %s", w.cluster.Now().Format("15:04:05"), p.name, r)
	c := &call{request: r, cancel: cancel, found: w.live}
	for _, other := range w.active {
		other.overtaken = true
	}
	p.call, w.active = c, append(w.active, c)
	w.noteOrphan()
	if w.sabotage.send != nil {
		c.result, c.err = w.sabotage.send(ctx, p, r)
	} else {
		c.result, c.err = p.send(ctx, r)
	}
	w.logf("= %s %s %d: %s", c.result.Action, c.result.Phase, c.result.Revision, c.result.Message)
	p.call, p.previous, c.live, w.active = nil, c, w.live, w.active[:len(w.active)-1]
	w.noteOrphan()
	w.noteWarnings(c.result.Warnings)
	w.checkSecrecy(c, c.result, c.err)
	if !p.cluster.Crashed() {
		p.check(c)
	}
	return c.result, c.err
}

func (p *process) check(c *call) {
	w := p.world
	w.checkWrites(c)
	w.checkOutcome(c, p.view(c))
	w.checkEvents(c)
	w.checkHold(c)
	if c.tend {
		w.checkTend(c)
	}
	if c.review != nil {
		w.checkReview(c)
	}
	if c.delivery != nil {
		w.checkDelivery(c)
	}
	if c.locked && c.completed() {
		p.wroteAt = w.writes
	}
}

func (p *process) send(ctx context.Context, r request) (result deploy.Result, err error) {
	d := p.deployer
	switch {
	case r.delivery != nil:
		return d.Receive(ctx, id, r.delivery.open())
	case r.review != nil:
		return d.ApplyPlan(ctx, must(deploy.UnmarshalPlan(r.review.file)), deploy.ApplyPlanOptions{})
	case r.tend:
		return d.Tend(ctx, p.world.release(r))
	}
	switch r.verb {
	case reconcile:
		return d.Reconcile(ctx, p.world.release(r))
	case plan:
		result.Plan, err = d.Plan(ctx, p.world.release(r))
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

// maxCalls leaves room for every attempt to time out, which takes 50 polls each.
// While its input is held, Tend goes on with an earlier revision under its own policy.
const maxCalls = 300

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

func (w *world) checkWrites(c *call) {
	typed, ok := errors.AsType[*deploy.Error](c.err)
	readOnly := c.verb == plan || c.verb == compare
	switch {
	case c.err != nil && (!ok || strings.Contains(c.err.Error(), "panic") || errors.Is(c.err, deploy.ErrUnreadable)):
		w.fail(resultsAreTrue, "%T: %v", c.err, c.err)
	case len(c.sent) > 0 && !c.tend && (readOnly || c.refused() || c.mistake() != ""):
		w.fail(refusalWritesNothing, "it sent %d writes, and gave %v", len(c.sent), c.err)
	case ok && typed.Written != (len(c.sent) > 0):
		w.fail(resultsAreTrue, "it sent %d writes, and Written is %t", len(c.sent), typed.Written)
	}
}

// checkOutcome compares a result with the release as the call could see it.
func (w *world) checkOutcome(c *call, seen view) {
	switch result := c.result; {
	case c.err != nil:
	case c.mistake() != "":
		w.fail(refusalWritesNothing, "a mistake (%s) passed", c.mistake())
	case c.overtaken:
	case result.Phase == safety.Uninstalled && seen.good != 0:
		w.fail(resultsAreTrue, "it says uninstalled, and revision %d is deployed", seen.good)
	case result.Phase != safety.Deployed:
	case result.Revision != seen.good || result.Revision != seen.latest.number:
		w.fail(resultsAreTrue, "it says that revision %d is deployed; the good one is %d, and the latest %d", result.Revision, seen.good, seen.latest.number)
	case c.verb == reconcile && c.input.String() != seen.latest.String():
		w.fail(resultsAreTrue, "it says deployed, and revision %d has %s", seen.latest.number, seen.latest.input)
	}
}
