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

// A recordedRequest is a read or a dry run that a plan depended on, with a summary
// of its result. Repeating it changes nothing, and works after the call has
// returned.
type recordedRequest struct {
	repeat func(context.Context) string
	result string
	// size estimates the memory of the objects that repeat holds.
	size int
}

var errResultChanged = errors.New("the result has changed")

func sameResults(ctx context.Context, workers int, requests []recordedRequest) bool {
	return cmp.Or(each(ctx, workers, requests, func(_ int, r recordedRequest) error {
		if r.repeat(ctx) != r.result {
			return errResultChanged
		}
		return nil
	})...) == nil
}

// An objection is a guard's answer to a plan that it held or denied. It identifies
// the guard by index, because the next call brings its own guards.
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

// versionsOf summarises the result of a read. It ignores nil objects.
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

// changesConstantly reports whether a kind's status holds measurements, which only a lookup reads.
func changesConstantly(kind string) bool { return kind == "HorizontalPodAutoscaler" }

func getRequest(reader Reader, ref Ref, obj *unstructured.Unstructured, err error) recordedRequest {
	return recordedRequest{result: versionsOf(err, obj), repeat: func(ctx context.Context) string {
		obj, err := reader.Get(ctx, ref)
		return versionsOf(err, obj)
	}}
}

func listRequest(reader Reader, query Query, objects []*unstructured.Unstructured, err error) recordedRequest {
	query.MetadataOnly = query.MetadataOnly || !changesConstantly(query.Kind.Kind)
	return recordedRequest{result: versionsOf(err, objects...), repeat: func(ctx context.Context) string {
		objects, err := reader.List(ctx, query)
		return versionsOf(err, objects...)
	}}
}

// requestsOfView returns requests that show whether the objects of a view have
// changed. It skips objects that the plan would create, since their appearing
// cannot lift a refusal. It also skips the CRDs that the plan does not name, which
// a server is slow to read: their effects show in discovery and in dry runs.
func requestsOfView(v *view, reader Reader, plan *safety.Plan) (requests []recordedRequest) {
	plan = cmp.Or(plan, new(safety.Plan))
	created, named := map[bundle.Key]bool{}, map[bundle.Key]bool{}
	for _, change := range plan.Changes {
		created[change.Object], named[change.Object] = change.Op == safety.OpCreate, true
	}
	for _, problem := range plan.Problems {
		named[problem.Object] = true
	}
	var existing []object.Ref
	for _, key := range slices.SortedFunc(maps.Keys(v.live), bundle.Key.Compare) {
		read := v.live[key]
		if read.Object != nil && object.IsCRD(key) && !named[key] {
			continue
		}
		if read.Object != nil {
			existing = append(existing, object.Ref{Key: key, Version: read.Object.GroupVersionKind().Version})
		} else if ref, err := v.apis().Address(object.Ref{Key: key}); err == nil && (!created[key] || read.Err != nil) {
			requests = append(requests, getRequest(reader, Ref(ref), nil, read.Err))
		}
	}
	for _, group := range byScope(existing) {
		requests = append(requests, groupRequest(reader, group, present(v.live, group.refs)))
	}
	return requests
}

// groupRequest reads objects of one kind with a list of metadata, or one by one if that fails.
func groupRequest(reader Reader, group listing, objects []*unstructured.Unstructured) recordedRequest {
	query := group.query
	query.Labels, query.MetadataOnly = sharedLabels(objects), !changesConstantly(query.Kind.Kind)
	if len(group.refs) == 1 {
		query.Fields = map[string]string{nameField: group.refs[0].Name}
	}
	return recordedRequest{result: versionsOf(nil, objects...), size: entrySize * len(group.refs), repeat: func(ctx context.Context) string {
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
