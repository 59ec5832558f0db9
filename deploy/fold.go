package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/normalize"
	"github.com/safehelm/safehelm/render/bundle"
)

// fold puts a live object's managed fields in order for our apply.
func (r *run) fold(ctx context.Context, s *shipment) error {
	if entries := r.restamped(s.live); entries != nil {
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"managedFields": entries, "resourceVersion": s.live.GetResourceVersion()}})
		if err != nil {
			return err
		}
		if err := r.hold(ctx); err != nil {
			return err
		}
		patched, err := r.cluster.Patch(ctx, RefOf(s.live), patch, WriteOptions{Manager: editor})
		if err != nil {
			return err
		}
		s.live = patched
	}
	if managers := r.earlierManagers(s.live); len(managers) > 0 {
		if err := r.hold(ctx); err != nil {
			return err
		}
		folded, err := r.cluster.Fold(ctx, s.live, managers, WriteOptions{Manager: r.opts.FieldManager})
		if err != nil {
			return err
		}
		s.live = folded
	}
	return nil
}

// earlierManagers returns the managers whose fields have to be folded into ours.
func (r *run) earlierManagers(live *unstructured.Unstructured) []string {
	if live == nil {
		return nil
	}
	var managers []string
	for _, entry := range items(live.Object, "metadata", "managedFields") {
		manager := textIn(entry, "manager")
		switch {
		case textIn(entry, "subresource") != "":
		case manager == r.opts.FieldManager && entry["operation"] == string(metav1.ManagedFieldsOperationApply):
		case manager == r.opts.FieldManager, slices.Contains(r.opts.EarlierManagers, manager),
			field(entry, "fieldsV1", "f:metadata", "f:annotations", "f:"+helmmeta.NameAnnotation) != nil:
			managers = append(managers, manager)
		}
	}
	return managers
}

// restamped returns the managed fields with the live version in place of each
// that is no longer served, or nil if there is none. The server fails every
// apply to a custom resource whose managed fields name a version that its CRD has dropped.
func (r *run) restamped(live *unstructured.Unstructured) []map[string]any {
	if live == nil {
		return nil
	}
	ref, entries, found := RefOf(live), items(live.Object, "metadata", "managedFields"), false
	for i, entry := range entries {
		written, err := schema.ParseGroupVersion(textIn(entry, "apiVersion"))
		if err == nil && written.Group == ref.Group && written.Version != ref.Version && !r.discovery.serves(Ref{ref.Key, written.Version}) {
			entries[i], found = maps.Clone(entry), true
			entries[i]["apiVersion"] = live.GetAPIVersion()
		}
	}
	if !found {
		return nil
	}
	return entries
}

// merge sends Helm 3's three-way patch. It runs on a worker.
func (r *run) merge(ctx context.Context, s *shipment, obj *unstructured.Unstructured, opts WriteOptions) (*unstructured.Unstructured, error) {
	previous, err := r.previousOf(ctx, s.Key)
	if err != nil {
		return nil, err
	}
	if !opts.DryRun {
		if err := r.hold(ctx); err != nil {
			return nil, err
		}
	}
	return r.cluster.Merge(ctx, previous, obj, s.live, opts)
}

// previousRender is the last good revision's manifest. Few writes need it, so
// the first worker that does reads it.
type previousRender struct {
	sync.Mutex
	revision int
	objects  map[bundle.Key]*unstructured.Unstructured
}

// previousOf returns an object as the last good revision rendered it, or nil.
func (r *run) previousOf(ctx context.Context, key bundle.Key) (*unstructured.Unstructured, error) {
	p, good := &r.previous, r.state.Good
	p.Lock()
	defer p.Unlock()
	if !r.hasRevision(good) {
		return nil, nil
	}
	if p.revision == good {
		return p.objects[key], nil
	}
	record, ok := r.records[good]
	if !ok {
		var err error
		if record, err = r.store.Record(ctx, r.id.location(), good); err != nil {
			return nil, fmt.Errorf("reading revision %d: %w", good, err)
		}
	}
	objects, err := parse(bundle.ParseManifest(record.Manifest))
	if err != nil {
		return nil, fmt.Errorf("revision %d: %w", good, err)
	}
	p.revision, p.objects = good, make(map[bundle.Key]*unstructured.Unstructured, len(objects))
	for _, o := range objects {
		normalize.Object(o.body, r.discovery.Kinds[o.GroupKind()].Namespaced, r.id.Namespace)
		p.objects[bundle.KeyOf(o.body)] = o.body
	}
	return p.objects[key], nil
}
