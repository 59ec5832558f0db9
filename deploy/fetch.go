package deploy

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// A fetcher reads objects, and calls found for each on the caller's goroutine.
type fetcher func(ctx context.Context, refs []object.Ref, found func(bundle.Key, observed.ReadResult))

func readObject(ctx context.Context, reader Reader, ref object.Ref) observed.ReadResult {
	obj, err := reader.Get(ctx, Ref(ref))
	if err == nil {
		return observed.ReadResult{Object: obj}
	} else if apierrors.IsNotFound(err) {
		return observed.ReadResult{}
	}
	return observed.ReadResult{Err: err}
}

// oneByOne is the fetcher for a cache, which finds one object faster than it filters a kind.
func oneByOne(reader Reader) fetcher {
	return func(ctx context.Context, refs []object.Ref, found func(bundle.Key, observed.ReadResult)) {
		for _, ref := range refs {
			found(ref.Key, readObject(ctx, reader, ref))
		}
	}
}

// byLists is the fetcher for a server. Its requests grow with the number of kinds,
// not of objects.
func byLists(reader Reader, workers int) fetcher {
	return func(ctx context.Context, refs []object.Ref, found func(bundle.Key, observed.ReadResult)) {
		listings, left := listingsOf(refs)
		answers := make([]observed.Objects, len(listings))
		// If a list fails, as it does without the right to list, its objects are read one by one.
		each(ctx, workers, listings, func(i int, l listing) (err error) {
			answers[i], err = l.read(ctx, reader)
			return err
		})
		for i, l := range listings {
			for _, ref := range l.refs {
				if read, ok := answers[i][ref.Key]; ok {
					found(ref.Key, read)
				} else {
					left = append(left, ref)
				}
			}
		}
		objects := make([]*unstructured.Unstructured, len(left))
		errs := each(ctx, workers, left, func(i int, ref object.Ref) error {
			read := readObject(ctx, reader, ref)
			objects[i] = read.Object
			return read.Err
		})
		for i, ref := range left {
			found(ref.Key, observed.ReadResult{Object: objects[i], Err: errs[i]})
		}
	}
}

const (
	// listFrom is the number of objects from which one list is cheaper than a get of each.
	listFrom = 4
	// listEverywhereFrom is the number of namespaces from which all are listed at once.
	listEverywhereFrom = 4
)

// A listing is a list request, and the objects that it should return.
type listing struct {
	query Query
	refs  []object.Ref
}

func listingsOf(refs []object.Ref) (listings []listing, left []object.Ref) {
	var kinds []schema.GroupVersionKind
	byNamespace := map[schema.GroupVersionKind]map[string][]object.Ref{}
	for _, ref := range refs {
		kind := ref.GroupVersionKind()
		if byNamespace[kind] == nil {
			kinds, byNamespace[kind] = append(kinds, kind), map[string][]object.Ref{}
		}
		byNamespace[kind][ref.Namespace] = append(byNamespace[kind][ref.Namespace], ref)
	}
	for _, kind := range kinds {
		namespaces := slices.Sorted(maps.Keys(byNamespace[kind]))
		everywhere := listing{query: Query{Kind: kind}}
		for _, namespace := range namespaces {
			switch refs := byNamespace[kind][namespace]; {
			case object.IsCRD(refs[0].Key): // a list would download megabytes of other releases' CRDs
				left = append(left, refs...)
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

// read lists the objects that have Helm's label. If many of refs are missing from
// that list, a list of all metadata shows which of them do not exist.
func (l listing) read(ctx context.Context, reader Reader) (observed.Objects, error) {
	query := l.query
	query.Labels = map[string]string{helmmeta.ManagedByLabel: helmmeta.ManagedBy}
	objects, err := reader.List(ctx, query)
	if err != nil {
		return nil, err
	}
	key := l.refs[0].Key
	keyOf := func(obj *unstructured.Unstructured) bundle.Key {
		key.Namespace, key.Name = obj.GetNamespace(), obj.GetName()
		return key
	}
	answers := make(observed.Objects, len(objects))
	for _, obj := range objects {
		answers[keyOf(obj)] = observed.ReadResult{Object: obj}
	}
	missing := observed.Objects{}
	for _, ref := range l.refs {
		if _, ok := answers[ref.Key]; !ok {
			missing[ref.Key] = observed.ReadResult{}
		}
	}
	if len(missing) < listFrom {
		return answers, nil
	}
	query.Labels, query.MetadataOnly = nil, true
	if objects, err = reader.List(ctx, query); err != nil {
		return answers, err
	}
	for _, obj := range objects {
		delete(missing, keyOf(obj))
	}
	maps.Copy(answers, missing)
	return answers, nil
}
