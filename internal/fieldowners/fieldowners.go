// Package fieldowners reads and narrows an object's managedFields.
//
// Server-side apply removes a field that the chart drops only if our own apply
// owns it. So before the first apply to an object that another Helm client
// wrote, that client's fields are folded into our entry.
package fieldowners

import (
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
)

// Managers are the field managers that matter to a release.
type Managers struct {
	// Ours is the name under which the release is applied.
	Ours string
	// Listed are earlier managers all of whose fields become ours.
	Listed []string
}

// sveltos is the manager under which Sveltos applies each object of a release a
// second time, whole, to add its extra labels and annotations.
const sveltos = "application/apply-patch"

// ToFold returns the managers whose fields have to be folded into ours: the
// listed ones, the previous Helm client, Sveltos, and our own name on an Update
// entry. The object may be nil.
func (m Managers) ToFold(live *unstructured.Unstructured) (names []string) {
	for _, e := range entriesOf(live) {
		wroteAsHelm := object.Field(e, "fieldsV1", "f:metadata", "f:annotations", "f:"+helmmeta.NameAnnotation) != nil
		if name := e.manager(); !e.ofSubresource() && !m.applied(e) && (name == m.Ours || name == sveltos || slices.Contains(m.Listed, name) || wroteAsHelm) {
			names = append(names, name)
		}
	}
	return names
}

// Narrow returns a copy of live in which the managers to fold own only what one
// of the renders has. A client that created or restored the object owns all of
// it, such as a claim's volumeName, and our next apply would remove whatever we
// took over. Listed managers are not narrowed.
func (m Managers) Narrow(live *unstructured.Unstructured, renders []*unstructured.Unstructured) *unstructured.Unstructured {
	folded, narrowed := m.ToFold(live), live.DeepCopy()
	for _, e := range entriesOf(narrowed) {
		if name := e.manager(); !e.ofSubresource() && !m.applied(e) && slices.Contains(folded, name) && !slices.Contains(m.Listed, name) {
			e["fieldsV1"] = encode(within(decode(e["fieldsV1"]), renders))
		}
	}
	return narrowed
}

// Previous returns the object from which a three-way patch must start to show
// which fields the next apply will remove after folding. It combines the oldest
// render, the fields of later renders that live still has, and what the listed
// managers wrote. It is nil if there is none of these.
func (m Managers) Previous(live *unstructured.Unstructured, renders []*unstructured.Unstructured) *unstructured.Unstructured {
	folded, owned := m.ToFold(live), new(fieldpath.Set)
	for _, e := range entriesOf(live) {
		switch {
		case e.ofSubresource():
		case slices.Contains(m.Listed, e.manager()):
			owned = owned.Union(decode(e["fieldsV1"]))
		case len(renders) > 1 && (m.applied(e) || slices.Contains(folded, e.manager())):
			owned = owned.Union(within(decode(e["fieldsV1"]), renders))
		}
	}
	var oldest *unstructured.Unstructured
	if len(renders) > 0 {
		oldest = renders[0]
	}
	if owned.Empty() {
		return oldest
	}
	part := extract(live.Object, owned)
	if oldest != nil {
		part = overlay(oldest.Object, part)
	}
	fields, _ := part.(map[string]any)
	return &unstructured.Unstructured{Object: fields}
}

// SameApplied reports whether our apply owns the same fields of both objects.
func (m Managers) SameApplied(a, b *unstructured.Unstructured) bool {
	owned := func(obj *unstructured.Unstructured) any {
		entries := entriesOf(obj)
		if i := slices.IndexFunc(entries, m.applied); i >= 0 {
			return entries[i]["fieldsV1"]
		}
		return nil
	}
	return reflect.DeepEqual(owned(a), owned(b))
}

// Wrote reports whether we, or a manager that is folded into ours, own the field at a path of names.
func (m Managers) Wrote(live *unstructured.Unstructured, path ...string) bool {
	steps := []string{"fieldsV1"}
	for _, name := range path {
		steps = append(steps, "f:"+name)
	}
	folded := m.ToFold(live)
	return slices.ContainsFunc(entriesOf(live), func(e entry) bool {
		return (m.applied(e) || slices.Contains(folded, e.manager())) && object.Field(e, steps...) != nil
	})
}

// WrittenByOthers reports whether another manager has written the object itself,
// and not only a subresource such as its status.
func (m Managers) WrittenByOthers(obj *unstructured.Unstructured) bool {
	return slices.ContainsFunc(entriesOf(obj), func(e entry) bool { return e.manager() != m.Ours && !e.ofSubresource() })
}

func (m Managers) applied(e entry) bool {
	return e.manager() == m.Ours && e["operation"] == string(metav1.ManagedFieldsOperationApply)
}

// WithServedVersions returns the managedFields of live with its own version in
// place of each that is no longer served, or nil if all are. The server fails
// every apply to a custom resource whose managedFields name a dropped version.
func WithServedVersions(live *unstructured.Unstructured, served func(object.Ref) bool) []map[string]any {
	var repaired []map[string]any
	changed := false
	for _, e := range entriesOf(live) {
		if version := object.Text(e, "apiVersion"); version != live.GetAPIVersion() {
			ref := object.RefOf(live)
			written, err := schema.ParseGroupVersion(version)
			if ref.Version = written.Version; err == nil && written.Group == ref.Group && !served(ref) {
				e, changed = maps.Clone(e), true
				e["apiVersion"] = live.GetAPIVersion()
			}
		}
		repaired = append(repaired, e)
	}
	if !changed {
		return nil
	}
	return repaired
}

// An entry is one item of managedFields.
type entry map[string]any

func (e entry) manager() string     { return object.Text(e, "manager") }
func (e entry) ofSubresource() bool { return object.Text(e, "subresource") != "" }

func entriesOf(obj *unstructured.Unstructured) (entries []entry) {
	if obj != nil {
		for _, item := range object.Items(obj.Object, "metadata", "managedFields") {
			entries = append(entries, item)
		}
	}
	return entries
}
