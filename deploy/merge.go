package deploy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/normalize"
	"github.com/safehelm/safehelm/render/bundle"
)

// merge sends Helm 3's three-way patch. It runs on a worker.
func (r *run) merge(ctx context.Context, s *shipment, obj *unstructured.Unstructured, opts WriteOptions) (*unstructured.Unstructured, error) {
	renders, err := r.rendersOf(ctx, s.Key)
	if err != nil {
		return nil, err
	}
	var previous *unstructured.Unstructured
	if len(renders) > 0 {
		previous = renders[0]
	}
	if opts.DryRun {
		previous = r.withListedParts(previous, s.live)
	} else if err := r.hold(ctx); err != nil {
		return nil, err
	}
	return r.cluster.Merge(ctx, previous, obj, s.live, opts)
}

// withListedParts adds to a render, which may be nil, what the caller's earlier
// managers wrote, so that a plan shows the fields that folding them lets go.
func (r *run) withListedParts(previous, live *unstructured.Unstructured) *unstructured.Unstructured {
	for _, entry := range items(live.Object, "metadata", "managedFields") {
		set, _ := entry["fieldsV1"].(fieldSet)
		if len(set) > 0 && textIn(entry, "subresource") == "" && slices.Contains(r.opts.EarlierManagers, textIn(entry, "manager")) {
			part := extract(live.Object, set)
			if previous != nil {
				part = overlay(previous.Object, part)
			}
			fields, _ := part.(map[string]any)
			previous = &unstructured.Unstructured{Object: fields}
		}
	}
	return previous
}

// overlay merges maps, and otherwise prefers top. It modifies neither.
func overlay(base, top any) any {
	below, isMap := base.(map[string]any)
	above, bothMaps := top.(map[string]any)
	if !isMap || !bothMaps {
		return top
	}
	merged := maps.Clone(below)
	for name, value := range above {
		merged[name] = overlay(below[name], value)
	}
	return merged
}

// pastRenders are the objects of the revisions from the last good one on. Few
// writes need them, so the first worker that does reads them.
type pastRenders struct {
	sync.Mutex
	// from and to are the revisions that were read.
	from, to int
	objects  map[bundle.Key][]*unstructured.Unstructured
}

// rendersOf returns an object as each of those revisions rendered it, the oldest first.
func (r *run) rendersOf(ctx context.Context, key bundle.Key) ([]*unstructured.Unstructured, error) {
	p := &r.past
	p.Lock()
	defer p.Unlock()
	if p.from == r.state.Good && p.to == r.latest().Number {
		return p.objects[key], nil
	}
	objects := map[bundle.Key][]*unstructured.Unstructured{}
	for _, revision := range r.revisions {
		if revision.Number < r.state.Good {
			continue
		}
		rendered, err := r.renderedBy(ctx, revision.Number)
		if err != nil && !errors.Is(err, ErrUnreadable) { // which must not stand in the way of a new one
			return nil, fmt.Errorf("reading revision %d: %w", revision.Number, err)
		}
		for _, o := range rendered {
			normalize.Object(o.body, r.discovery.Kinds[o.GroupKind()].Namespaced, r.id.Namespace)
			objects[bundle.KeyOf(o.body)] = append(objects[bundle.KeyOf(o.body)], o.body)
		}
	}
	p.from, p.to, p.objects = r.state.Good, r.latest().Number, objects
	return objects[key], nil
}

func (r *run) renderedBy(ctx context.Context, revision int) (_ []*object, err error) {
	record, ok := r.records[revision]
	if !ok {
		if record, err = r.store.Record(ctx, r.id.location(), revision); err != nil {
			return nil, err
		}
	}
	docs := bundle.ParseManifest(record.Manifest)
	for _, hook := range record.Hooks {
		docs = append(docs, hook.Document)
	}
	return parse(docs)
}
