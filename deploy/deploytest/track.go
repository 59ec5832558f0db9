package deploytest

import (
	"cmp"
	"crypto/sha256"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
)

// secretOwners remembers who owns a Secret's fields after a write. Most writes
// of a deployment are its records and state, which all have the same outline.
var secretOwners = memo[[sha256.Size]byte, []metav1.ManagedFieldsEntry]{limit: 1 << 10}

// track gives the writer the fields that it changed.
func (w *write) track(obj object) object {
	obj.SetNamespace(w.ref.Namespace)
	base := w.base()
	before, isSecret := base.(*corev1.Secret)
	// Entries that the request brings take the place of the live ones.
	if !isSecret || len(obj.GetManagedFields()) > 0 && !slices.EqualFunc(obj.GetManagedFields(), base.GetManagedFields(), sameEntry) {
		obj.SetManagedFields(w.owners(base, obj))
		return obj
	}
	old, next := outlines(before, obj.(*corev1.Secret))
	inputs, _ := json.Marshal([]any{w.Manager, w.subresource, old, next}) // they are API types
	entries := secretOwners.get(sha256.Sum256(inputs), func() []metav1.ManagedFieldsEntry { return w.owners(old, next) })
	obj.SetManagedFields(w.retimed(slices.Clone(entries)))
	return obj
}

// owners returns the entries of obj, as the server's field manager makes them.
func (w *write) owners(base, obj object) []metav1.ManagedFieldsEntry {
	tracked, err := w.kind.fieldManager(w.ref.Version, w.subresource).Update(base, obj, cmp.Or(w.Manager, "deploytest"))
	if err != nil {
		// As in the server: validation will say what is wrong with the object.
		return base.GetManagedFields()
	}
	return tracked.(object).GetManagedFields()
}

func sameEntry(a, b metav1.ManagedFieldsEntry) bool {
	return sameManager(a, b) && a.Time.Equal(b.Time) && a.FieldsType == b.FieldsType && a.FieldsV1.GetRawString() == b.FieldsV1.GetRawString()
}

// outlines reduces two versions of a Secret to what ownership depends on: which
// fields they have, and which of those differ.
func outlines(before, after *corev1.Secret) (old, next *corev1.Secret) {
	old, next = new(*before), new(*after)
	old.Data, next.Data = differences(before.Data, after.Data)
	old.Labels, next.Labels = differences(before.Labels, after.Labels)
	old.ManagedFields, next.ManagedFields = untimed(before.ManagedFields), nil
	for _, s := range []*corev1.Secret{old, next} {
		// No one owns these. Having a UID tells an update from a creation.
		s.Name, s.Namespace, s.ResourceVersion, s.CreationTimestamp = "", "", "", metav1.Time{}
		if s.UID != "" {
			s.UID = "set"
		}
	}
	return old, next
}

// differences returns two maps with the same keys, whose values say only whether they differ.
func differences[V string | []byte](before, after map[string]V) (old, next map[string]V) {
	old, next = make(map[string]V, len(before)), make(map[string]V, len(after))
	for key := range before {
		old[key] = V("same")
	}
	for key, value := range after {
		if next[key] = V("same"); string(value) != string(before[key]) {
			next[key] = V("other")
		}
	}
	return old, next
}
