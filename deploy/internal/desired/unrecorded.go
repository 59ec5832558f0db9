package desired

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
)

// OnlyUnrecorded reports whether the differences are only what Sveltos leaves out
// of its manifests: excluded fields, and extra labels and annotations that it adds
// to the live objects afterwards. An upgrade would write none of them. The
// function live returns the cluster's copy of a rendered object, or nil.
func OnlyUnrecorded(differences []Difference, exclusions *drift.Matcher, live func(object.Ref) (*unstructured.Unstructured, error)) (bool, error) {
	extras := make([][]metadataEntry, len(differences))
	for i, d := range differences {
		if d.Rendered == nil || d.Stored == nil {
			return false, nil
		}
		if onlyExcluded(d.Rendered, d.Stored, exclusions) {
			continue
		}
		var rest *unstructured.Unstructured
		if rest, extras[i] = withoutExtraMetadata(d); !onlyExcluded(rest, d.Stored, exclusions) {
			return false, nil
		}
	}
	// A hook's object may be gone, so accept for it the extras that were found on other objects.
	var ofHooks []metadataEntry
	applied := map[metadataEntry]bool{}
	for i, d := range differences {
		if helmmeta.Annotation(d.Stored, "helm.sh/hook") != "" {
			ofHooks = append(ofHooks, extras[i]...)
			continue
		}
		for _, entry := range extras[i] {
			obj, err := live(object.RefOf(d.Rendered))
			if obj == nil || object.Field(obj.Object, "metadata", entry.field, entry.key) != entry.value {
				return false, err
			}
			applied[entry] = true
		}
	}
	return !slices.ContainsFunc(ofHooks, func(entry metadataEntry) bool { return !applied[entry] }), nil
}

// A metadataEntry is a label or an annotation.
type metadataEntry struct{ field, key, value string }

// withoutExtraMetadata splits from the rendered object the labels and annotations that the stored one lacks.
func withoutExtraMetadata(d Difference) (rest *unstructured.Unstructured, extra []metadataEntry) {
	rest = d.Rendered.DeepCopy()
	for _, field := range []string{"labels", "annotations"} {
		entries, _ := object.Field(rest.Object, "metadata", field).(map[string]any)
		for key, value := range entries {
			if text, ok := value.(string); ok && object.Field(d.Stored.Object, "metadata", field, key) == nil {
				extra = append(extra, metadataEntry{field, key, text})
				delete(entries, key)
			}
		}
	}
	dropEmpty(rest.Object)
	return rest, extra
}

// onlyExcluded reports whether stored equals rendered, apart from lacking some
// excluded fields.
func onlyExcluded(rendered, stored *unstructured.Unstructured, exclusions *drift.Matcher) bool {
	if slices.ContainsFunc(drift.Between(stored, rendered), func(c drift.Change) bool { return c.Type != drift.Missing }) {
		return false
	}
	// Pass both through Preserve, which also converts a Secret's stringData to data.
	opts := drift.Options{Exclusions: exclusions, Upgrade: true}
	return sameJSON(drift.Preserve(rendered, stored, opts).Object, drift.Preserve(stored, stored, opts).Object)
}
