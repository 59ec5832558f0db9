package migrate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// Fold returns the RFC 7386 merge patch that moves every field that managers
// own into the apply entry of manager, or nil if there is nothing to move.
// The patch is conditional on live's resourceVersion.
//
// It goes further than client-go's csaupgrade, which leaves other managers'
// apply entries and discards entries in another API version: either way, a
// field that the chart has dropped would stay for good.
func Fold(live *unstructured.Unstructured, managers []string, manager string) ([]byte, error) {
	var kept, folded []metav1.ManagedFieldsEntry
	moves := false
	for _, entry := range live.GetManagedFields() {
		switch {
		case entry.Subresource != "":
			kept = append(kept, entry)
		case entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply:
			folded = append(folded, entry)
		case slices.Contains(managers, entry.Manager):
			folded, moves = append(folded, entry), true
		default:
			kept = append(kept, entry)
		}
	}
	if !moves {
		return nil, nil
	}
	ours, err := union(folded, live.GetAPIVersion())
	if err != nil {
		return nil, err
	}
	ours.Manager, ours.Operation = manager, metav1.ManagedFieldsOperationApply
	return json.Marshal(map[string]any{"metadata": map[string]any{
		"managedFields":   append(kept, ours),
		"resourceVersion": live.GetResourceVersion(),
	}})
}

// union returns one entry with the fields of all. It can have only one API
// version: the one in use if any entry has it, or else the latest entry's. A path
// that does not exist in that version is harmless.
func union(entries []metav1.ManagedFieldsEntry, inUse string) (metav1.ManagedFieldsEntry, error) {
	all, result := &fieldpath.Set{}, entries[0]
	for _, entry := range entries {
		if result.Time == nil || result.Time.Before(entry.Time) {
			result = entry
		}
		if entry.FieldsV1 == nil {
			continue
		}
		var fields fieldpath.Set
		if err := fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())); err != nil {
			return result, fmt.Errorf("reading the fields of manager %q: %w", entry.Manager, err)
		}
		all = all.Union(&fields)
	}
	if slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.APIVersion == inUse }) {
		result.APIVersion = inUse
	}
	raw, err := all.ToJSON()
	result.FieldsType, result.FieldsV1 = "FieldsV1", &metav1.FieldsV1{}
	result.FieldsV1.SetRawBytes(raw)
	return result, err
}
