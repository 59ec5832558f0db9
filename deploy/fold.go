package deploy

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/internal/helmmeta"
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
		live, err := r.chartsPart(ctx, s, managers)
		if err != nil {
			return err
		}
		if err := r.hold(ctx); err != nil {
			return err
		}
		folded, err := r.cluster.Fold(ctx, live, managers, WriteOptions{Manager: r.opts.FieldManager})
		if err != nil {
			return err
		}
		s.live = folded
	}
	return nil
}

// chartsPart returns the live object with managers owning only what the chart
// has rendered. One that created or restored the object owns all of it, such as
// a claim's volumeName, and the next apply would remove whatever we took over.
// Those that the caller has listed are taken at their word.
func (r *run) chartsPart(ctx context.Context, s *shipment, managers []string) (*unstructured.Unstructured, error) {
	renders, err := r.rendersOf(ctx, s.Key)
	if err != nil {
		return nil, err
	}
	rendered := []any{s.body.Object}
	for _, obj := range renders {
		rendered = append(rendered, obj.Object)
	}
	live := s.live.DeepCopy()
	for _, entry := range items(live.Object, "metadata", "managedFields") {
		manager := textIn(entry, "manager")
		if set, ok := entry["fieldsV1"].(fieldSet); ok && !r.ours(entry) &&
			textIn(entry, "subresource") == "" && slices.Contains(managers, manager) && !slices.Contains(r.opts.EarlierManagers, manager) {
			entry["fieldsV1"] = within(set, rendered)
		}
	}
	return live, nil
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
		case r.ours(entry):
		case manager == r.opts.FieldManager, slices.Contains(r.opts.EarlierManagers, manager),
			field(entry, "fieldsV1", "f:metadata", "f:annotations", "f:"+helmmeta.NameAnnotation) != nil:
			managers = append(managers, manager)
		}
	}
	return managers
}

// ours reports whether a managed fields entry is that of our applies.
func (r *run) ours(entry map[string]any) bool {
	return entry["manager"] == r.opts.FieldManager && entry["operation"] == string(metav1.ManagedFieldsOperationApply)
}

// writtenByOthers reports whether an object that we meant to create was made by
// someone else after we had looked. An apply cannot be told to create only.
func (r *run) writtenByOthers(created *unstructured.Unstructured) bool {
	return slices.ContainsFunc(items(created.Object, "metadata", "managedFields"), func(entry map[string]any) bool {
		return entry["manager"] != r.opts.FieldManager && textIn(entry, "subresource") == ""
	})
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
