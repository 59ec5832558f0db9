package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A witness notes what a planner asks of the cluster, the store and the guards,
// so that it can be asked again without the planner. Workers share it.
type witness struct {
	// reader is the one that the planner had.
	reader Reader
	// rendered is the input, if it has been rendered.
	rendered   *bundle.Input
	objections []objection

	mu sync.Mutex
	// questions bear on any plan, and failedDryRuns only on one with problems.
	questions, failedDryRuns []question
}

func (w *witness) note(list *[]question, q question) {
	w.mu.Lock()
	defer w.mu.Unlock()
	*list = append(*list, q)
}

// attach has p ask through the witness, until detach is called.
func (w *witness) attach(p *planner, j *journal) (detach func()) {
	dryRun := p.checker.dryRun
	reader, cluster := p.view.reader, dryRun.cluster
	w.reader = reader
	p.view.reader, dryRun.cluster = witnessedReader{reader, w}, witnessedDryRuns{cluster, w}
	p.guards = slices.Clone(p.guards)
	for i, guard := range p.guards {
		p.guards[i] = w.guard(i, guard)
	}
	p.dryRunStore = w.dryRunStore(j)
	return func() { p.view.reader, dryRun.cluster = reader, cluster }
}

// questionsBehind returns those whose answers could cure a refusal. The plan may be nil.
func (w *witness) questionsBehind(plan *safety.Plan, v *view) []question {
	questions := slices.Concat(w.questions, questionsOfView(v, w.reader, plan))
	if plan != nil && len(plan.Problems) > 0 {
		questions = append(questions, w.failedDryRuns...)
	}
	return questions
}

func (w *witness) source(source bundle.Source) bundle.Source {
	if source == nil {
		return nil
	}
	return bundle.SourceFunc(func(ctx context.Context, req bundle.Request) (bundle.Input, error) {
		input, err := source.Prepare(ctx, req)
		watched := input
		if input.Render != nil {
			watched.Render = func(ctx context.Context, env bundle.Environment) (*bundle.Bundle, error) {
				w.rendered = &input
				return input.Render(ctx, env)
			}
		}
		return watched, err
	})
}

// guard notes an objection. A guard that had none can cure nothing.
func (w *witness) guard(index int, guard Guard) Guard {
	return func(ctx context.Context, plan *safety.Plan) (string, error) {
		reason, err := guard(ctx, plan)
		if reason != "" || err != nil {
			w.objections = append(w.objections, objection{guard: index, plan: clonePlan(plan), answer: guardAnswer(reason, err)})
		}
		return reason, err
	}
}

func (w *witness) dryRunStore(j *journal) func(context.Context, *Record, *state.State) []error {
	return func(ctx context.Context, record *Record, next *state.State) []error {
		errs := j.dryRun(ctx, record, next)
		// Only other input can cure a size.
		if err := errors.Join(errs...); err != nil && !errors.Is(err, ErrTooLarge) {
			alone := &journal{store: j.store, history: newHistory(j.store, j.history.at), state: j.state.Clone(), version: j.version}
			w.note(&w.failedDryRuns, question{answer: fmt.Sprint(errs), ask: func(ctx context.Context) string {
				return fmt.Sprint(alone.dryRun(ctx, record, next))
			}})
		}
		return errs
	}
}

// A witnessedReader sees the reads that leave nothing in the view, such as a chart's lookups.
type witnessedReader struct {
	reader  Reader
	witness *witness
}

func (r witnessedReader) Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	obj, err := r.reader.Get(ctx, ref)
	r.witness.note(&r.witness.questions, getQuestion(r.reader, ref, obj, err))
	return obj, err
}

func (r witnessedReader) List(ctx context.Context, query Query) ([]*unstructured.Unstructured, error) {
	objects, err := r.reader.List(ctx, query)
	r.witness.note(&r.witness.questions, listQuestion(r.reader, query, objects, err))
	return objects, err
}

// witnessedDryRuns sees the dry runs that fail. Their causes, such as a quota
// or a missing right, show in no object that the plan reads.
type witnessedDryRuns struct {
	objectWriter
	witness *witness
}

func (d witnessedDryRuns) send(ctx context.Context, dryRun bool, request func(context.Context, objectWriter) (*unstructured.Unstructured, error)) (*unstructured.Unstructured, error) {
	cluster := d.objectWriter
	answer, err := request(ctx, cluster)
	if err != nil && dryRun {
		d.witness.note(&d.witness.failedDryRuns, question{answer: err.Error(), ask: func(ctx context.Context) string {
			_, err := request(ctx, cluster)
			return fmt.Sprint(err)
		}})
	}
	return answer, err
}

func (d witnessedDryRuns) Create(ctx context.Context, obj *unstructured.Unstructured, opts WriteOptions) (*unstructured.Unstructured, error) {
	return d.send(ctx, opts.DryRun, func(ctx context.Context, to objectWriter) (*unstructured.Unstructured, error) {
		return to.Create(ctx, obj, opts)
	})
}

func (d witnessedDryRuns) Apply(ctx context.Context, obj *unstructured.Unstructured, opts WriteOptions) (*unstructured.Unstructured, error) {
	return d.send(ctx, opts.DryRun, func(ctx context.Context, to objectWriter) (*unstructured.Unstructured, error) {
		return to.Apply(ctx, obj, opts)
	})
}

func (d witnessedDryRuns) Merge(ctx context.Context, previous, desired, live *unstructured.Unstructured, opts WriteOptions) (*unstructured.Unstructured, error) {
	return d.send(ctx, opts.DryRun, func(ctx context.Context, to objectWriter) (*unstructured.Unstructured, error) {
		return to.Merge(ctx, previous, desired, live, opts)
	})
}

func (d witnessedDryRuns) Delete(ctx context.Context, ref Ref, opts DeleteOptions) error {
	_, err := d.send(ctx, opts.DryRun, func(ctx context.Context, to objectWriter) (*unstructured.Unstructured, error) {
		return nil, to.Delete(ctx, ref, opts)
	})
	return err
}
