package deploy

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/fieldowners"
	"github.com/safehelm/safehelm/render/bundle"
)

// A call is one method call on one release. It loads the release and builds the
// parts that do the work. Each part gets only what it needs, and none points back
// to the call. The call's goroutine owns them all: workers only read, unless a
// type says otherwise.
type call struct {
	id   ID
	opts *Options
	now  func() time.Time
	// awaited are the operations that [Deployer.Await] is waiting for, if any.
	awaited []state.Identity
	// class is how the stored state relates to the latest record, once loaded.
	class decide.Class

	memo      *memo
	history   *history   // reads Helm's records
	journal   *journal   // changes and stores the state
	view      *view      // reads objects
	rereader  *rereader  // reads objects that an earlier call has read, more cheaply
	manifests *manifests // decodes revisions
	dryRun    *dryRunner // makes dry runs
	writer    *writer    // writes objects
	report    *reporter  // builds the result, and emits events
	logs      *logReader
	diagnoser *diagnoser // says why objects are not ready
}

// do runs work on a release, stores what it changed, and describes the outcome.
func (d *Deployer) do(ctx context.Context, id ID, work func(*call) error) (Result, error) {
	c := newCall(ctx, d, id)
	err := try(func() error { return work(c) })
	// If the state could not be stored, the call reports that error instead of its result.
	if unstored := try(func() error { return c.journal.close(ctx) }); unstored != nil && (err == nil || errors.Is(err, ErrFailed)) {
		err = unstored
		c.report.requeueByDefault(pollSoonest)
	}
	d.memos.put(id.location(), *c.memo)

	result := &c.report.result
	result.Chart = c.memo.chartOf(c.journal.state)
	result.Written = c.journal.written.Load() || c.writer.written.Load()
	if result.awaited = newAwaitedAction(d, id, c.journal.begun...); err == nil {
		result.awaited = newAwaitedAction(d, id, c.journal.state.Op.Identity())
	}
	return c.report.finish(err)
}

func try(work func() error) (err error) {
	defer recoverTo(&err)
	return work()
}

func newCall(ctx context.Context, d *Deployer, id ID) *call {
	c := &call{id: id, opts: &d.opts, now: d.now, awaited: awaitedIn(ctx, d, id), memo: new(d.memos.get(id.location()))}
	secrets := new(secrets)
	managers := fieldowners.Managers{Ours: d.opts.FieldManager, Listed: d.opts.EarlierManagers}

	c.history = newHistory(d.store, id.location())
	c.journal = &journal{store: d.store, history: c.history, memo: c.memo, now: d.now, lockTTL: d.opts.LockTTL, identity: d.opts.Identity, state: new(state.State)}
	c.view = newView(newCatalog(d), d.cluster, byLists(d.cluster, d.opts.Concurrency), secrets)
	c.rereader = &rereader{view: c.view, memo: c.memo, copies: d.copies, workers: d.opts.Concurrency}
	c.manifests = &manifests{release: id.release(), history: c.history, view: c.view, secrets: secrets}
	renders := func(ctx context.Context, key bundle.Key) ([]*unstructured.Unstructured, error) {
		return c.manifests.rendersOf(ctx, c.journal.state.Good, key)
	}
	c.dryRun = &dryRunner{cluster: d.cluster, view: c.view, managers: managers, renders: renders}
	c.writer = &writer{cluster: d.cluster, view: c.view, managers: managers, renders: renders, renewLock: c.journal.renewLock}
	c.report = &reporter{id: id, opts: &d.opts, state: c.journal.state, secrets: secrets}
	logs, _ := d.cluster.(LogReader)
	c.logs = &logReader{cluster: logs, view: c.view, secrets: secrets}
	c.diagnoser = newDiagnoser(d, id, c.journal.state, c.memo, secrets)
	return c
}

func (c *call) inspector(matcher *drift.Matcher) *inspector {
	return &inspector{release: c.id.release(), view: c.view, dryRun: c.dryRun, matcher: matcher, workers: c.opts.Concurrency}
}

func (c *call) planner(matcher *drift.Matcher) *planner {
	return &planner{
		release: c.id.release(), history: c.history, view: c.view, manifests: c.manifests, secrets: c.report.secrets,
		renderer: &renderer{id: c.id, view: c.view, exclusions: matcher}, checker: &checker{c.inspector(matcher)},
		risks:  &riskFinder{history: c.history, view: c.view, rules: c.opts.RiskRules},
		stored: c.journal.state.Settings, dryRunStore: c.journal.dryRun, guards: c.opts.Guards, now: c.now,
	}
}

func (c *call) records() *recordWriter {
	return &recordWriter{store: c.journal.store, history: c.history, journal: c.journal, report: c.report, now: c.now}
}

func (c *call) ttls() *ttlKeeper { return &ttlKeeper{journal: c.journal, writer: c.writer} }

func (c *call) pruner() *pruner {
	return &pruner{release: c.id.release(), journal: c.journal, view: c.view, writer: c.writer, report: c.report, workers: c.opts.Concurrency}
}

func (c *call) driftChecker(matcher *drift.Matcher) *driftChecker {
	inspector := c.inspector(matcher)
	return &driftChecker{
		journal: c.journal, history: c.history, manifests: c.manifests, inspector: inspector, rereader: c.rereader, memo: c.memo, report: c.report,
		corrector: &corrector{journal: c.journal, manifests: c.manifests, inspector: inspector, writer: c.writer, report: c.report, now: c.now},
	}
}

func (c *call) driver(matcher *drift.Matcher) *driver {
	planner, pruner, ttls, inspector := c.planner(matcher), c.pruner(), c.ttls(), c.inspector(matcher)
	return &driver{
		journal: c.journal, history: c.history, manifests: c.manifests, writer: c.writer, report: c.report, now: c.now,
		planner: planner, records: c.records(), pruner: pruner, ttls: ttls,
		applier: &applier{
			journal: c.journal, manifests: c.manifests, checker: planner.checker, writer: c.writer,
			pruner: pruner, ttls: ttls, crds: &crdWaiter{view: c.view, memo: c.memo}, report: c.report,
		},
		hooks: &hookRunner{
			journal: c.journal, manifests: c.manifests, inspector: inspector, writer: c.writer,
			ttls: ttls, logs: c.logs, diagnoser: c.diagnoser, report: c.report, now: c.now,
		},
		waiter: &waiter{
			journal: c.journal, manifests: c.manifests, inspector: inspector, pruner: pruner, ttls: ttls,
			checks: c.opts.Readiness, diagnoser: c.diagnoser,
		},
	}
}
