package deploy

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/render/bundle"
)

// A sighting is what a run last saw of an object: the object, its absence, or
// why it could not tell.
type sighting struct {
	object *unstructured.Unstructured
	err    error
}

func (s sighting) absent() bool { return s.object == nil && s.err == nil }

const (
	// listFrom is the number of objects from which one list beats reading each.
	listFrom = 4
	// listEverywhereFrom is the same for namespaces.
	listEverywhereFrom = 4
)

// read fills r.live for the objects that it lacks, with a number of requests
// that grows with the kinds and not with the objects.
func (r *run) read(ctx context.Context, refs []Ref) error {
	if err := r.discoverAll(ctx, refs); err != nil {
		return err
	}
	wanted := make([]Ref, 0, len(refs))
	for _, ref := range refs {
		if _, seen := r.live[ref.Key]; seen {
			continue
		}
		switch served, err := r.discovery.address(ref); {
		case err == nil:
			wanted = append(wanted, served)
		case meta.IsNoMatchError(err):
			r.live[ref.Key] = sighting{}
		default:
			r.live[ref.Key] = sighting{err: err}
		}
	}
	if !r.peeking { // a cache finds one object faster than it filters a kind
		wanted = r.readLists(ctx, wanted)
	}
	found := make([]*unstructured.Unstructured, len(wanted))
	errs := each(ctx, r, wanted, func(i int, ref Ref) (err error) {
		found[i], err = r.get(ctx, ref)
		return err
	})
	for i, ref := range wanted {
		r.live[ref.Key] = sighting{found[i], errs[i]}
	}
	if r.peeking {
		return cmp.Or(errs...)
	}
	return ctx.Err()
}

// get returns nil for an object that does not exist.
func (r *run) get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	obj, err := r.reader.Get(ctx, ref)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return obj, err
}

// readOne is read for a single object, whose sighting it returns.
func (r *run) readOne(ctx context.Context, ref Ref) (*unstructured.Unstructured, error) {
	if err := r.read(ctx, []Ref{ref}); err != nil {
		return nil, err
	}
	if seen := r.live[ref.Key]; seen.err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref.Key, seen.err)
	}
	return r.live[ref.Key].object, nil
}

// A listing is the objects that one list can answer for.
type listing struct {
	query Query
	refs  []Ref
}

// readLists reads what it can by lists, and returns the objects that are left.
func (r *run) readLists(ctx context.Context, refs []Ref) []Ref {
	listings, left := listingsOf(refs)
	answers := make([]map[bundle.Key]sighting, len(listings))
	// A list that fails, perhaps for want of the right, leaves its objects to be read singly.
	each(ctx, r, listings, func(i int, l listing) (err error) {
		answers[i], err = r.list(ctx, l)
		return err
	})
	for i, l := range listings {
		for _, ref := range l.refs {
			if seen, ok := answers[i][ref.Key]; ok {
				r.live[ref.Key] = seen
			} else {
				left = append(left, ref)
			}
		}
	}
	return left
}

func listingsOf(refs []Ref) (listings []listing, left []Ref) {
	var kinds []schema.GroupVersionKind
	byNamespace := map[schema.GroupVersionKind]map[string][]Ref{}
	for _, ref := range refs {
		kind := ref.GroupVersionKind()
		if byNamespace[kind] == nil {
			kinds, byNamespace[kind] = append(kinds, kind), map[string][]Ref{}
		}
		byNamespace[kind][ref.Namespace] = append(byNamespace[kind][ref.Namespace], ref)
	}
	for _, kind := range kinds {
		namespaces := slices.Sorted(maps.Keys(byNamespace[kind]))
		everywhere := listing{query: Query{Kind: kind}}
		for _, namespace := range namespaces {
			switch refs := byNamespace[kind][namespace]; {
			case len(namespaces) >= listEverywhereFrom:
				everywhere.refs = append(everywhere.refs, refs...)
			case len(refs) >= listFrom:
				listings = append(listings, listing{Query{Kind: kind, Namespace: namespace}, refs})
			default:
				left = append(left, refs...)
			}
		}
		if len(everywhere.refs) > 0 {
			listings = append(listings, everywhere)
		}
	}
	return listings, left
}

// list asks for Helm's objects in full. If many are not among them, a list of
// names tells which of those do not exist at all.
func (r *run) list(ctx context.Context, l listing) (map[bundle.Key]sighting, error) {
	query := l.query
	query.Labels = map[string]string{helmmeta.ManagedByLabel: helmmeta.ManagedBy}
	objects, err := r.reader.List(ctx, query)
	if err != nil {
		return nil, err
	}
	key := l.refs[0].Key
	keyOf := func(obj *unstructured.Unstructured) bundle.Key {
		key.Namespace, key.Name = obj.GetNamespace(), obj.GetName()
		return key
	}
	answers := make(map[bundle.Key]sighting, len(objects))
	for _, obj := range objects {
		answers[keyOf(obj)] = sighting{object: obj}
	}
	missing := map[bundle.Key]sighting{}
	for _, ref := range l.refs {
		if _, ok := answers[ref.Key]; !ok {
			missing[ref.Key] = sighting{}
		}
	}
	if len(missing) < listFrom {
		return answers, nil
	}
	query.Labels, query.MetadataOnly = nil, true
	if objects, err = r.reader.List(ctx, query); err != nil {
		return answers, err
	}
	for _, obj := range objects {
		delete(missing, keyOf(obj))
	}
	maps.Copy(answers, missing)
	return answers, nil
}

var autoscalerKind = Ref{Key: bundle.Key{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}, Version: "v2"}

// scalable reports whether an autoscaler could be setting obj's replicas.
func scalable(obj *unstructured.Unstructured) bool {
	return obj != nil && field(obj.Object, "spec", "replicas") != nil
}

// readAutoscalers learns which workloads in a namespace are autoscaled. The
// release's own autoscalers count if they are desired, whether or not they exist.
func (r *run) readAutoscalers(ctx context.Context, namespace string, desired []*object) error {
	if _, ok := r.autoscalers[namespace]; ok {
		return nil
	}
	var found []*unstructured.Unstructured
	if ref, err := r.discovery.address(autoscalerKind); err == nil {
		found, err = r.reader.List(ctx, Query{Kind: ref.GroupVersionKind(), Namespace: namespace})
		if err != nil && (r.peeking || !apierrors.IsForbidden(err)) {
			return fmt.Errorf("listing autoscalers: %w", err)
		}
	}
	if desired != nil {
		ours := r.state.index()
		found = slices.DeleteFunc(slices.Clone(found), func(obj *unstructured.Unstructured) bool {
			e := ours[bundle.KeyOf(obj)]
			return e != nil && e.Standing != retained && !helmmeta.Keep(obj)
		})
		for _, o := range desired {
			found = append(found, o.body)
		}
	}
	scaled := map[bundle.Key]bool{}
	for _, obj := range found {
		if key, ok := drift.Autoscales(obj); ok {
			scaled[key] = true
		}
	}
	if r.autoscalers == nil {
		r.autoscalers = map[string]map[bundle.Key]bool{}
	}
	r.autoscalers[namespace] = scaled
	return nil
}

func (r *run) autoscaled(key bundle.Key) bool { return r.autoscalers[key.Namespace][key] }

// inspect reads all that is needed to compare or send objects.
func (r *run) inspect(ctx context.Context, t *target, objects []*object) error {
	if err := r.read(ctx, refsOf(objects)); err != nil {
		return err
	}
	for _, o := range objects {
		if scalable(r.live[o.Key].object) {
			if err := r.readAutoscalers(ctx, o.Namespace, t.objects); err != nil {
				return err
			}
		}
	}
	return nil
}
