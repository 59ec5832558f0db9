package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A question is a read or a dry run that a plan rested on, with the
// answer that it had. Asking changes nothing, and needs no part of the call.
type question struct {
	ask    func(context.Context) string
	answer string
}

var errOtherAnswer = errors.New("the answer has changed")

func sameAnswers(ctx context.Context, workers int, questions []question) bool {
	return cmp.Or(each(ctx, workers, questions, func(_ int, q question) error {
		if q.ask(ctx) != q.answer {
			return errOtherAnswer
		}
		return nil
	})...) == nil
}

// An objection is a guard's answer to a plan. It names the guard by its place,
// because the next call may bring other guards.
type objection struct {
	guard  int
	plan   *safety.Plan
	answer string
}

func guardAnswer(reason string, err error) string { return fmt.Sprintf("%q %v", reason, err) }

func sameObjections(ctx context.Context, guards []Guard, objections []objection) bool {
	return !slices.ContainsFunc(objections, func(o objection) bool {
		return o.guard >= len(guards) || guardAnswer(guards[o.guard](ctx, o.plan)) != o.answer
	})
}

// versionsOf sums up the answer to a read. Objects that are nil count for nothing.
func versionsOf(err error, objects ...*unstructured.Unstructured) string {
	if err != nil && !apierrors.IsNotFound(err) {
		return err.Error()
	}
	var versions []string
	for _, obj := range objects {
		if obj == nil {
			continue
		}
		version := obj.GetResourceVersion()
		if version == "" || changesConstantly(obj.GetKind()) {
			version = drift.Fingerprint(obj)
		}
		versions = append(versions, fmt.Sprint(obj.GetNamespace(), "/", obj.GetName(), " ", obj.GetUID(), " ", version))
	}
	slices.Sort(versions)
	return envelope.Digest([]byte(strings.Join(versions, "\n")))
}

// changesConstantly reports whether a kind's status holds measurements, which no plan reads.
func changesConstantly(kind string) bool { return kind == "HorizontalPodAutoscaler" }

func getQuestion(reader Reader, ref Ref, obj *unstructured.Unstructured, err error) question {
	return question{answer: versionsOf(err, obj), ask: func(ctx context.Context) string {
		obj, err := reader.Get(ctx, ref)
		return versionsOf(err, obj)
	}}
}

func listQuestion(reader Reader, query Query, objects []*unstructured.Unstructured, err error) question {
	query.MetadataOnly = query.MetadataOnly || !changesConstantly(query.Kind.Kind)
	return question{answer: versionsOf(err, objects...), ask: func(ctx context.Context) string {
		objects, err := reader.List(ctx, query)
		return versionsOf(err, objects...)
	}}
}

// questionsOfView returns those that show whether the objects of a view are as
// they were. It leaves out what the plan creates, whose appearing cures nothing.
func questionsOfView(v *view, reader Reader, plan *safety.Plan) (questions []question) {
	created := map[bundle.Key]bool{}
	for _, change := range cmp.Or(plan, new(safety.Plan)).Changes {
		created[change.Object] = change.Op == safety.OpCreate
	}
	var existing []object.Ref
	for _, key := range slices.SortedFunc(maps.Keys(v.live), bundle.Key.Compare) {
		read := v.live[key]
		if read.Object != nil {
			existing = append(existing, object.Ref{Key: key, Version: read.Object.GroupVersionKind().Version})
		} else if ref, err := v.apis().Address(object.Ref{Key: key}); err == nil && (!created[key] || read.Err != nil) {
			questions = append(questions, getQuestion(reader, Ref(ref), nil, read.Err))
		}
	}
	for _, group := range byScope(existing) {
		questions = append(questions, groupQuestion(reader, group, present(v.live, group.refs)))
	}
	return questions
}

// groupQuestion asks after objects of one kind with a list of metadata, or else one by one.
func groupQuestion(reader Reader, group listing, objects []*unstructured.Unstructured) question {
	query := group.query
	query.Labels, query.MetadataOnly = sharedLabels(objects), !changesConstantly(query.Kind.Kind)
	if len(group.refs) == 1 {
		query.Fields = map[string]string{nameField: group.refs[0].Name}
	}
	return question{answer: versionsOf(nil, objects...), ask: func(ctx context.Context) string {
		listed, err := listByKey(ctx, reader, query)
		now := make([]*unstructured.Unstructured, len(group.refs))
		for i, ref := range group.refs {
			if now[i] = listed[ref.Key]; err != nil {
				now[i] = readObject(ctx, reader, ref).Object
			}
		}
		return versionsOf(nil, now...)
	}}
}
