package deploy

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// A rereader reads the objects of a release that this process has read before. It
// lists them by the labels that they share, which leaves out other releases'
// objects. For large objects that it has copies of, it lists only metadata. An
// object that such a list misses is read in the usual way, so a stale hint costs
// only a request.
type rereader struct {
	view    *view
	memo    *memo
	copies  *copies
	workers int
}

// listHints say how to list the objects of one manifest, as learnt from the last read.
type listHints struct {
	manifest string
	byScope  map[listScope]listHint
}

type listScope struct {
	kind            schema.GroupVersionKind
	namespace, name string
}

const nameField = "metadata.name"

func (l listing) scope() listScope {
	return listScope{l.query.Kind, l.query.Namespace, l.query.Fields[nameField]}
}

// A listHint says how to list a group of objects. The zero value says not to list them.
type listHint struct {
	list   bool
	labels map[string]string
	// large says that copies of them are worth keeping.
	large bool
}

// read adds the release's current objects to the view.
func (r *rereader) read(ctx context.Context, s *state.State) error {
	refs := state.Refs(s.With(state.Current))
	groups, last := r.groupsOf(refs), r.memo.lists
	if last.manifest != s.Op.Manifest {
		last.byScope = nil
	}
	answers := make([]observed.Objects, len(groups))
	errs := each(ctx, r.workers, groups, func(i int, g listing) (err error) {
		if hint := last.byScope[g.scope()]; hint.list {
			answers[i], err = r.list(ctx, g, hint)
		}
		return err
	})
	for _, found := range answers {
		for key, read := range found {
			r.view.set(key, read)
		}
	}
	if err := r.view.read(ctx, refs); err != nil {
		return err
	}

	next := listHints{manifest: s.Op.Manifest, byScope: make(map[listScope]listHint, len(groups))}
	for i, g := range groups {
		objects := present(r.view.live, g.refs)
		hint, known := last.byScope[g.scope()]
		if apierrors.IsForbidden(errs[i]) {
			hint = listHint{}
		} else if !known || hint.list && len(answers[i]) < len(objects) {
			hint = hintFor(objects)
		}
		if next.byScope[g.scope()] = hint; hint.large {
			r.copies.keep(objects)
		}
	}
	r.memo.lists = next
	return nil
}

// groupsOf groups the unread refs by the list request that would return them.
func (r *rereader) groupsOf(refs []object.Ref) []listing {
	apis, unread := r.view.apis(), make([]object.Ref, 0, len(refs))
	for _, ref := range refs {
		if _, seen := r.view.live[ref.Key]; !seen && apis.Serves(ref) {
			unread = append(unread, ref)
		}
	}
	listings, left := listingsOf(unread)
	return append(listings, byScope(left)...)
}

// list returns the objects of g that it finds.
func (r *rereader) list(ctx context.Context, g listing, hint listHint) (observed.Objects, error) {
	var kept map[bundle.Key]*unstructured.Unstructured
	if hint.large {
		kept = r.copies.of(g.refs)
	}
	query := g.query
	query.Labels, query.MetadataOnly = hint.labels, 2*len(kept) > len(g.refs)
	if !query.MetadataOnly && len(g.refs) < listFrom {
		return nil, nil // the copies have been evicted, so single reads are cheaper
	}
	listed, err := listByKey(ctx, r.view.reader, query)
	found := make(observed.Objects, len(g.refs))
	for _, ref := range g.refs {
		switch obj := listed[ref.Key]; {
		case obj == nil:
		case !query.MetadataOnly:
			found[ref.Key] = observed.ReadResult{Object: obj}
		case sameVersion(kept[ref.Key], obj):
			found[ref.Key] = observed.ReadResult{Object: kept[ref.Key]}
		}
	}
	return found, err
}

func listByKey(ctx context.Context, reader Reader, query Query) (map[bundle.Key]*unstructured.Unstructured, error) {
	objects, err := reader.List(ctx, query)
	if err != nil {
		return nil, err
	}
	byKey := make(map[bundle.Key]*unstructured.Unstructured, len(objects))
	for _, obj := range objects {
		byKey[bundle.Key{Group: query.Kind.Group, Kind: query.Kind.Kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}] = obj
	}
	return byKey, nil
}

// byScope groups refs by kind and namespace. Each CRD is a group of its own: to
// answer any list but one by name, a server may have to decode every CRD that it has.
func byScope(refs []object.Ref) (groups []listing) {
	index := map[listScope]int{}
	for _, ref := range refs {
		group := listing{query: Query{Kind: ref.GroupVersionKind(), Namespace: ref.Namespace}}
		if object.IsCRD(ref.Key) {
			group.query.Fields = map[string]string{nameField: ref.Name}
		}
		scope := group.scope()
		if _, ok := index[scope]; !ok {
			index[scope], groups = len(groups), append(groups, group)
		}
		groups[index[scope]].refs = append(groups[index[scope]].refs, ref)
	}
	return groups
}

func present(live observed.Objects, refs []object.Ref) []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, 0, len(refs))
	for _, ref := range refs {
		if obj := live[ref.Key].Object; obj != nil {
			objects = append(objects, obj)
		}
	}
	return objects
}

func hintFor(objects []*unstructured.Unstructured) listHint {
	labels, large := sharedLabels(objects), worthCopying(objects)
	if len(labels) == 0 || !large && len(objects) < listFrom {
		return listHint{}
	}
	return listHint{list: true, labels: labels, large: large}
}

// sharedLabels returns the labels that all of the objects have.
func sharedLabels(objects []*unstructured.Unstructured) map[string]string {
	if len(objects) == 0 {
		return nil
	}
	shared := objects[0].GetLabels()
	maps.DeleteFunc(shared, func(name, value string) bool {
		return slices.ContainsFunc(objects, func(obj *unstructured.Unstructured) bool {
			return object.Field(obj.Object, "metadata", "labels", name) != value
		})
	})
	return shared
}
