package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A run is one call on one release. Its goroutine owns it: the workers that
// [each] starts only read it, apart from the fields that say otherwise.
type run struct {
	*Deployer
	id ID
	// reader and store are the cache's while peeking, which writes nothing.
	reader  Reader
	store   Store
	peeking bool
	memo    memo

	state *state
	// version is the stored state's, and empty if there is none.
	version string
	// dirty says that state has changes that must be stored.
	dirty     bool
	matcher   *drift.Matcher
	revisions []Revision
	records   map[int]*Record
	// foreign is set if the latest revision is new to the stored state.
	foreign bool
	// halfForgotten is set if an uninstall was cut short with only its records or state left to see to.
	halfForgotten bool
	// adopted is set if that revision has been found to be as desired.
	adopted bool
	// claiming is set if the call brings input, and so may become the release's owner.
	claiming bool

	// proposed is set while a plan is being made.
	proposed *protection
	// offered is the hub's bundle that the call brings, until it is taken.
	offered receipt
	// begun are the actions that the release may have, once the call has tried to store a new one.
	begun []action

	discovery   *Discovery
	refreshed   bool
	live        map[bundle.Key]sighting
	autoscalers map[string]map[bundle.Key]bool // by namespace
	target      *target
	past        pastRenders
	// decoded are the objects whose secrets must not show.
	decoded []*unstructured.Unstructured

	lease lease
	wrote atomic.Bool

	result       Result
	driftChecked bool
}

// do runs work on a release, stores what it changed, and describes the outcome.
func (d *Deployer) do(ctx context.Context, id ID, work func(*run) error) (Result, error) {
	r := d.newRun(id)
	err := r.try(work)
	if stored := r.try(func(r *run) error { return r.unlock(ctx) }); stored != nil && !errors.Is(err, ErrBusy) {
		// What work reports is not so until it is stored.
		if err == nil || errors.Is(err, ErrFailed) {
			err = stored
			r.result.RequeueAfter = cmp.Or(r.result.RequeueAfter, pollSoonest)
		}
	}
	return r.finish(err)
}

// peek runs work on the cache, and reports whether that was enough.
func (d *Deployer) peek(id ID, work func(*run) error) (Result, bool) {
	if d.opts.Cache == nil {
		return Result{}, false
	}
	r := d.newRun(id)
	r.reader, r.peeking = d.opts.Cache, true
	if store, ok := d.store.(CachingStore); ok {
		r.store = store.WithReader(r.reader)
	}
	if r.try(work) != nil || r.dirty {
		return Result{}, false
	}
	result, _ := r.finish(nil)
	return result, true
}

// errNotQuiet ends a peek that has found work to do.
var errNotQuiet = errors.New("the cache cannot answer")

func (d *Deployer) newRun(id ID) *run {
	return &run{
		Deployer: d, id: id, reader: d.cluster, store: d.store, memo: d.memos.get(id.location()),
		state: new(state), records: map[int]*Record{}, live: map[bundle.Key]sighting{},
	}
}

func (r *run) try(work func(*run) error) (err error) {
	defer recoverTo(&err)
	return work(r)
}

func (r *run) finish(err error) (Result, error) {
	r.memos.put(r.memo)
	op, result := r.state.Op, r.result
	result.Action, result.Phase, result.Revision = op.Action, op.Phase, op.Revision
	result.Kinds = r.state.kinds()
	result.id, result.written, result.pursuit = r.id, r.wrote.Load(), r.pursuit(err)
	if err != nil {
		err = r.redactError(err)
		result.Message = printable.Clip(err.Error(), maxMessage)
		if !faultOf(err).retryable {
			result.RequeueAfter = 0
		}
	}
	result.Conditions = result.conditions(err, r.driftChecked)
	if err != nil {
		return result, &Error{Release: r.id, Retryable: faultOf(err).retryable, Written: result.written, Err: err}
	}
	return result, nil
}

func (r *run) policy() safety.Policy { return r.state.Settings.Policy }

// steps returns those of the current operation.
func (r *run) steps() safety.Steps { return r.stepsOf(r.state.Op) }

func (r *run) warnf(format string, args ...any) {
	if text := printable.Line(r.redact(fmt.Sprintf(format, args...))); !slices.Contains(r.result.Warnings, text) {
		r.result.Warnings = append(r.result.Warnings, text)
	}
}

// each calls work for every item, concurrently, and returns an error for each.
func each[T any](ctx context.Context, r *run, items []T, work func(i int, item T) error) []error {
	errs := make([]error, len(items))
	call := func(i int) (err error) {
		defer recoverTo(&err)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		return work(i, items[i])
	}
	var next atomic.Int64
	drain := func() {
		for i := int(next.Add(1)) - 1; i < len(items); i = int(next.Add(1)) - 1 {
			errs[i] = call(i)
		}
	}
	var workers sync.WaitGroup
	if !r.peeking { // a cache answers faster than a goroutine starts
		for range min(r.opts.Concurrency, len(items)) - 1 {
			workers.Go(drain)
		}
	}
	drain()
	workers.Wait()
	return errs
}
