package deploy

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/deploy/internal/readiness"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// answerFromCache answers a Reconcile, or a Maintain if release is nil, from
// [Options.Cache]. It emits nothing unless it answers.
func (d *Deployer) answerFromCache(ctx context.Context, id ID, release *Release) (_ Result, ok bool) {
	c := newCachedCall(ctx, d, id, release != nil)
	if c == nil {
		return Result{}, false
	}
	memo := &c.memo
	var answer cachedAnswer
	// After a panic or any other failure, the uncached call repeats the work and reports it.
	err := try(func() error {
		if answer, ok = c.answer(ctx, release); ok && !c.reader.failed.Load() {
			answer.health = c.healthChecker().ifAlreadyRead(ctx, c.diagnoser)
		}
		return nil
	})
	if err != nil || !ok || c.reader.failed.Load() {
		return Result{}, false
	}

	report := reporter{id: id, opts: &d.opts, secrets: c.view.secrets, state: memo.state, driftChecked: answer.found.byObject != nil}
	report.result = Result{
		Chart: memo.chartOf(memo.state), Message: memo.state.Op.Summary(), Drift: answer.drifted, Health: answer.health, RequeueAfter: answer.nextCorrection,
		taken: release != nil, awaited: newAwaitedAction(d, id, memo.state.Op.Identity()),
	}
	if answer.waiting != "" {
		report.pending(answer.waiting, c.now)
		report.emit(ctx, EventWaiting, bundle.Key{}, report.result.Message)
	} else if report.driftChecked {
		memo.drift = answer.found
	}
	d.memos.put(id.location(), *memo)
	result, _ := report.finish(nil)
	return result, true
}

// newCachedCall returns nil if there is no cache, or this process has not read the release yet.
func newCachedCall(ctx context.Context, d *Deployer, id ID, hasInput bool) *cachedCall {
	if d.opts.Cache == nil {
		return nil
	}
	memo := d.memos.get(id.location())
	if memo.state == nil {
		return nil
	}
	reader := &watchedReader{Reader: d.opts.Cache}
	c := &cachedCall{
		id: id, memo: memo, store: d.store, reader: reader, view: newView(newCatalog(d), reader, oneByOne(reader), new(secrets)),
		caller: d.opts.caller(hasInput, awaitedIn(ctx, d, id)), checks: d.opts.Readiness, now: d.now(),
	}
	c.view.live = make(observed.Objects, len(memo.state.Entries)) // growing it would be a sixth of the call
	c.diagnoser = newDiagnoser(d, id, memo.state, &c.memo, c.view.secrets)
	if store, ok := d.store.(CachingStore); ok {
		c.store = store.WithReader(reader)
	}
	return c
}

// A cachedCall answers from [Options.Cache] in the three cases that need no write:
// the release is deployed and unchanged, its objects are still not ready, or its
// next attempt is not yet due. The cache may be stale, so every other case, and
// any failure, falls back to an ordinary call. It cannot write, and only its
// diagnoser reads the cluster.
type cachedCall struct {
	id     ID
	memo   memo
	store  Store
	reader *watchedReader
	view   *view
	caller decide.Caller
	checks readyChecks
	now    time.Time

	diagnoser *diagnoser
}

type cachedAnswer struct {
	// waiting is what the release waits for, or "" if it is deployed.
	waiting        string
	found          driftFindings
	drifted        []Drift
	health         *Health
	nextCorrection time.Duration
}

func (c *cachedCall) answer(ctx context.Context, release *Release) (_ cachedAnswer, ok bool) {
	s := c.memo.state
	answer := map[safety.Phase]func(*cachedCall, context.Context) (cachedAnswer, bool){
		safety.Deployed: (*cachedCall).deployed, safety.Waiting: (*cachedCall).waiting, safety.Backoff: (*cachedCall).backoff,
	}[s.Op.Phase]
	if answer == nil || s.Op.Action == safety.Uninstall || !c.stateIsCurrent(ctx) || release != nil && !c.hasInput(ctx, *release) {
		return cachedAnswer{}, false
	}
	return answer(c, ctx)
}

// stateIsCurrent reports whether the cache shows the state that this process
// last saw, and the records that go with it.
func (c *cachedCall) stateIsCurrent(ctx context.Context) bool {
	s := c.memo.state
	if s.Namespace != c.id.Namespace || s.Owner != c.caller.Owner || s.Next != nil || s.Op.HookCleanupDue != "" || c.view.discover(ctx) != nil {
		return false
	}
	if blob, err := c.store.State(ctx, c.id.location()); err != nil || !c.memo.has(blob) {
		return false
	}
	revisions, err := listRevisions(ctx, c.store, c.id.location())
	latestBehind, earlierBehind := recordsBehind(s, revisions)
	return err == nil && !latestBehind && !earlierBehind && decide.Classify(s, revisions.Latest(), nil) == decide.Ours &&
		decide.Admit(s, decide.Ours, revisions.Latest(), c.caller, c.now) == nil
}

// hasInput reports whether the state already has the release's input, settings and tokens.
func (c *cachedCall) hasInput(ctx context.Context, release Release) bool {
	s := c.memo.state
	if !s.Settings.Equal(release.settings()) {
		return false
	}
	input, err := (&renderer{id: c.id, view: c.view}).prepare(ctx, s, release.Source)
	if err != nil || input.Sequence > s.Sequence || decide.InOrder(s, receiptOf(input)) != nil || decide.Reconcile(s, release.request(input, c.view.served)) != decide.Resume {
		return false
	}
	unprotected, err := nowDeletable(ctx, c.view, c.id.release(), s)
	return err == nil && len(unprotected) == 0
}

func (c *cachedCall) deployed(ctx context.Context) (answer cachedAnswer, ok bool) {
	s := c.memo.state
	if due, err := dueForPruning(ctx, c.view, s); err != nil || len(due) > 0 {
		return answer, false
	}
	check, on := policyDriftCheck(s.Settings)
	if !on {
		return answer, true
	}
	found, toCompare, err := c.memo.drift.carryOver(ctx, c.view, s, check)
	if err != nil || len(toCompare) > 0 {
		return answer, false
	}
	answer.found, answer.drifted = found, found.drifted(s)
	var due []*Drift
	if check.correct {
		due, answer.nextCorrection = dueCorrections(s, answer.drifted, check, c.now)
	}
	return answer, len(due) == 0
}

func (c *cachedCall) waiting(ctx context.Context) (_ cachedAnswer, ok bool) {
	s := c.memo.state
	found, err := c.checks.assess(ctx, c.view, s)
	ttlDue := slices.ContainsFunc(s.Withheld, func(w state.WithheldTTL) bool { return found.hasEnded(w.Key) })
	if err != nil || len(found.waiting) == 0 || len(found.failures) > 0 || len(found.completed) > 0 || ttlDue ||
		slices.ContainsFunc(found.waiting.objects(), readiness.MayBeStuck) {
		return cachedAnswer{}, false
	}
	if obstacles, err := found.obstacles(ctx, c.view, s); err != nil || len(obstacles) > 0 {
		return cachedAnswer{}, false
	}
	if _, ok := c.unlessDue(waitingFor("")); !ok {
		return cachedAnswer{}, false // the uncached call would repeat the diagnosis
	}
	return c.unlessDue(c.diagnoser.wait(ctx, found.waiting, found.objects))
}

func (c *cachedCall) backoff(context.Context) (_ cachedAnswer, ok bool) {
	return c.unlessDue(backingOff(&c.memo.state.Op))
}

// unlessDue answers that the release is waiting, unless a timeout or a retry is due.
func (c *cachedCall) unlessDue(pending outcome) (_ cachedAnswer, ok bool) {
	s := c.memo.state
	return cachedAnswer{waiting: pending.Message}, s.After(pending.Observation, c.now) == s.Op.Progress
}

// A watchedReader records whether a read has failed. Calls tolerate some errors
// from the cluster, such as Forbidden, but the same error from a cache says
// nothing about the cluster.
type watchedReader struct {
	Reader
	failed atomic.Bool
}

func (r *watchedReader) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	obj, err := r.Reader.Get(ctx, ref)
	if err != nil && !apierrors.IsNotFound(err) {
		r.failed.Store(true)
	}
	return obj, err
}

func (r *watchedReader) List(ctx context.Context, query Query) ([]*unstructured.Unstructured, error) {
	objects, err := r.Reader.List(ctx, query)
	if err != nil {
		r.failed.Store(true)
	}
	return objects, err
}
