package deploy

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/printable"
)

// enlist makes objects the current ones, and the rest dropped. The inventory
// stays in install order, after what is no longer current.
func (s *state) enlist(objects []*object) {
	known, wanted := s.index(), keysOf(objects)
	inventory := make([]entry, 0, len(objects))
	for _, e := range s.Inventory {
		if !wanted[e.Key] {
			if e.Standing != retained {
				e.Standing = dropped
			}
			e.Verdict = verdict{}
			inventory = append(inventory, e)
		}
	}
	for _, o := range objects {
		e := entry{Provisional: true}
		if old := known[o.Key]; old != nil {
			e = *old
		}
		e.Ref, e.Standing, e.Keep = o.Ref, current, helmmeta.Keep(o.body)
		e.Fleeting = isJob(o.Key) && field(o.body.Object, "spec", ttlField) != nil
		for _, owner := range o.body.GetOwnerReferences() {
			if !slices.Contains(e.Owners, owner.UID) {
				e.Owners = append(slices.Clip(e.Owners), owner.UID)
			}
		}
		inventory = append(inventory, e)
	}
	s.Inventory = inventory
}

// confirm notes that the current objects have been part of a deployed revision.
func (s *state) confirm() {
	for _, e := range s.entries(current) {
		e.Provisional, e.Borrowed = false, false
	}
}

// forget removes entries, and so invalidates every index.
func (s *state) forget(entries []*entry) {
	gone := make(map[Ref]bool, len(entries))
	for _, e := range entries {
		gone[e.Ref] = true
	}
	s.Inventory = slices.DeleteFunc(s.Inventory, func(e entry) bool { return gone[e.Ref] })
}

// kinds returns those of the objects that the release has, or has yet to prune.
func (s *state) kinds() (kinds []schema.GroupVersionKind) {
	for i := range s.Inventory {
		e := &s.Inventory[i]
		if kind := e.GroupVersionKind(); e.Standing != retained && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func setStanding(entries []*entry, to standing) {
	for _, e := range entries {
		e.Standing = to
	}
}

func refsIn(entries []*entry) []Ref {
	refs := make([]Ref, len(entries))
	for i, e := range entries {
		refs[i] = e.Ref
	}
	return refs
}

// stranger says whose a live object is if it is not the release's, or else "".
// The entry may be nil.
func (r *run) stranger(live *unstructured.Unstructured, e *entry) string {
	owner := helmmeta.Owner(live)
	switch {
	case owner == r.id.Namespace+"/"+r.id.Name:
		return ""
	case owner != "":
		return "belongs to release " + printable.Line(owner)
	case e != nil && (e.UID == live.GetUID() || !e.Provisional && e.Standing != retained):
		return "" // someone has replaced it, or taken its annotations off
	}
	return "belongs to no release" + managedBy(live)
}

func managedBy(live *unstructured.Unstructured) string {
	if tool := text(live, "metadata", "labels", helmmeta.ManagedByLabel); tool != "" && tool != helmmeta.ManagedBy {
		return " (it is managed by " + printable.Line(tool) + ")"
	}
	return ""
}
