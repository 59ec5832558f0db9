package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A requestRecorder records the requests that a planner makes to the cluster and
// the store, and the guards' objections. A [refusalKeeper] repeats them later,
// without planning. Workers share it.
type requestRecorder struct {
	// reader is the planner's original reader, which records nothing.
	reader Reader
	// rendered is the input, if it has been rendered.
	rendered   *bundle.Input
	objections []objection
	// unrepeatable says that the chart has looked up an object whose changes the requests would miss.
	unrepeatable atomic.Bool

	mu sync.Mutex
	// reads matter to any refusal, and failedDryRuns only to a plan with problems.
	reads, failedDryRuns []recordedRequest
}

func (rec *requestRecorder) note(list *[]recordedRequest, r recordedRequest) {
	rec.mu.Lock()
	defer rec.mu.Unlock()
	*list = append(*list, r)
}

// attach routes p's requests through the recorder, until detach is called.
func (rec *requestRecorder) attach(p *planner, j *journal) (detach func()) {
	dryRun := p.checker.dryRun
	reader, cluster := p.view.reader, dryRun.cluster
	rec.reader = reader
	p.view.reader, dryRun.cluster = recordingReader{reader, rec}, recordingWriter{cluster, rec}
	p.guards = slices.Clone(p.guards)
	for i, guard := range p.guards {
		p.guards[i] = rec.guard(i, guard)
	}
	p.dryRunStore = rec.dryRunStore(j)
	return func() { p.view.reader, dryRun.cluster = reader, cluster }
}

// requestsFor returns the requests whose result could lift the refusal of a plan,
// which may be nil.
func (rec *requestRecorder) requestsFor(plan *safety.Plan, v *view) []recordedRequest {
	requests := slices.Concat(rec.reads, requestsOfView(v, rec.reader, plan))
	if plan != nil && len(plan.Problems) > 0 {
		requests = append(requests, rec.failedDryRuns...)
	}
	return requests
}

func (rec *requestRecorder) source(source bundle.Source) bundle.Source {
	if source == nil {
		return nil
	}
	return bundle.SourceFunc(func(ctx context.Context, req bundle.Request) (bundle.Input, error) {
		input, err := source.Prepare(ctx, req)
		watched := input
		if input.Render != nil {
			watched.Render = func(ctx context.Context, env bundle.Environment) (*bundle.Bundle, error) {
				rec.rendered = &input
				env.Lookup = rec.lookup(env.Lookup)
				return input.Render(ctx, env)
			}
		}
		return watched, err
	})
}

func (rec *requestRecorder) lookup(lookup bundle.Lookup) bundle.Lookup {
	if lookup == nil {
		return nil
	}
	return func(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) ([]*unstructured.Unstructured, error) {
		if changesConstantly(kind.Kind) {
			rec.unrepeatable.Store(true)
		}
		return lookup(ctx, kind, namespace, name)
	}
}

// guard wraps a guard to record its objection. A guard that let the plan pass
// cannot lift a refusal.
func (rec *requestRecorder) guard(index int, guard Guard) Guard {
	return func(ctx context.Context, plan *safety.Plan) (string, error) {
		reason, err := guard(ctx, plan)
		if reason != "" || err != nil {
			rec.objections = append(rec.objections, objection{guard: index, plan: clonePlan(plan), answer: guardAnswer(reason, err)})
		}
		return reason, err
	}
}

func (rec *requestRecorder) dryRunStore(j *journal) func(context.Context, *Record, *state.State) []error {
	return func(ctx context.Context, record *Record, next *state.State) []error {
		errs := j.dryRun(ctx, record, next)
		// A record that is too large stays so until the input changes.
		if err := errors.Join(errs...); err != nil && !errors.Is(err, ErrTooLarge) {
			alone := &journal{store: j.store, history: newHistory(j.store, j.history.at), state: j.state.Clone(), version: j.version}
			rec.note(&rec.failedDryRuns, recordedRequest{result: fmt.Sprint(errs), size: revisionSize(record, next), repeat: func(ctx context.Context) string {
				return fmt.Sprint(alone.dryRun(ctx, record, next))
			}})
		}
		return errs
	}
}

// revisionSize estimates the memory of a revision's record and state.
func revisionSize(record *Record, s *state.State) int {
	size := len(record.Manifest) + len(record.Notes) + heapSize(record.Values) + heapSize(record.Chart.Defaults) + entrySize*len(s.Entries)
	for _, hook := range record.Hooks {
		size += len(hook.YAML)
	}
	for _, crd := range s.Op.CRDs {
		size += len(crd.YAML)
	}
	return size
}

// A recordingReader records the reads that bypass the view's objects, such as a
// chart's lookups.
type recordingReader struct {
	reader   Reader
	recorder *requestRecorder
}

func (r recordingReader) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	obj, err := r.reader.Get(ctx, ref)
	r.recorder.note(&r.recorder.reads, getRequest(r.reader, ref, obj, err))
	return obj, err
}

func (r recordingReader) List(ctx context.Context, query Query) ([]*unstructured.Unstructured, error) {
	objects, err := r.reader.List(ctx, query)
	// Only the deletion gate lists the metadata of all CRDs, to see what owns them. That
	// lifts no hold, and the server may have to decode every CRD for it.
	if err != nil || !query.MetadataOnly || !object.IsCRD(bundle.Key{Group: query.Kind.Group, Kind: query.Kind.Kind}) {
		r.recorder.note(&r.recorder.reads, listRequest(r.reader, query, objects, err))
	}
	return objects, err
}

// A recordingWriter records the dry runs that fail. Their causes, such as a quota
// or a missing right, are not visible in any object that the plan reads.
type recordingWriter struct {
	objectWriter
	recorder *requestRecorder
}

// send makes a request, which holds the given objects.
func (d recordingWriter) send(ctx context.Context, dryRun bool, request func(context.Context, objectWriter) (*unstructured.Unstructured, error), objects ...*unstructured.Unstructured) (*unstructured.Unstructured, error) {
	cluster := d.objectWriter
	answer, err := request(ctx, cluster)
	if err != nil && dryRun {
		d.recorder.note(&d.recorder.failedDryRuns, recordedRequest{result: err.Error(), size: objectsSize(objects...), repeat: func(ctx context.Context) string {
			_, err := request(ctx, cluster)
			return fmt.Sprint(err)
		}})
	}
	return answer, err
}

func (d recordingWriter) Create(ctx context.Context, obj *unstructured.Unstructured, opts WriteOptions) (*unstructured.Unstructured, error) {
	return d.send(ctx, opts.DryRun, func(ctx context.Context, to objectWriter) (*unstructured.Unstructured, error) {
		return to.Create(ctx, obj, opts)
	}, obj)
}

func (d recordingWriter) Apply(ctx context.Context, obj *unstructured.Unstructured, opts WriteOptions) (*unstructured.Unstructured, error) {
	return d.send(ctx, opts.DryRun, func(ctx context.Context, to objectWriter) (*unstructured.Unstructured, error) {
		return to.Apply(ctx, obj, opts)
	}, obj)
}

func (d recordingWriter) Merge(ctx context.Context, previous, desired, live *unstructured.Unstructured, opts WriteOptions) (*unstructured.Unstructured, error) {
	return d.send(ctx, opts.DryRun, func(ctx context.Context, to objectWriter) (*unstructured.Unstructured, error) {
		return to.Merge(ctx, previous, desired, live, opts)
	}, previous, desired, live)
}

func (d recordingWriter) Delete(ctx context.Context, ref Ref, opts DeleteOptions) error {
	_, err := d.send(ctx, opts.DryRun, func(ctx context.Context, to objectWriter) (*unstructured.Unstructured, error) {
		return nil, to.Delete(ctx, ref, opts)
	})
	return err
}
