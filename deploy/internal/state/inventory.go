package state

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// An Inventory lists a release's objects across attempts and revisions. An object
// joins it before it is first written, and leaves when it is gone or someone
// else's. Pointers to entries are valid until one is added or removed.
type Inventory struct {
	// Entries has those that are no longer current, and then the rest in install order.
	Entries []Entry `json:"inventory,omitempty"`
	// positions is replaced and never changed, so that clones can share it.
	positions map[bundle.Key]int
}

func (inv *Inventory) reindex() {
	inv.positions = make(map[bundle.Key]int, len(inv.Entries))
	for i := range inv.Entries {
		inv.positions[inv.Entries[i].Key] = i
	}
}

// Entry returns an object's entry, or nil.
func (inv *Inventory) Entry(key bundle.Key) *Entry {
	if i, ok := inv.positions[key]; ok {
		return &inv.Entries[i]
	}
	return nil
}

// CurrentEntry returns an object's entry if the latest revision has the object, or nil.
func (inv *Inventory) CurrentEntry(key bundle.Key) *Entry {
	if e := inv.Entry(key); e != nil && e.Standing == Current {
		return e
	}
	return nil
}

// With returns the entries that have one of the given standings.
func (inv *Inventory) With(standings ...Standing) (found []*Entry) {
	for i := range inv.Entries {
		if slices.Contains(standings, inv.Entries[i].Standing) {
			found = append(found, &inv.Entries[i])
		}
	}
	return found
}

// All returns every entry.
func (inv *Inventory) All() []*Entry { return inv.With(Current, Dropped, Overdue, Retained) }

// RetainedAmong returns the retained entries that match one of keys by kind and
// name. The gate then does the exact match.
func (inv *Inventory) RetainedAmong(keys []bundle.Key) []*Entry {
	if len(keys) == 0 {
		return nil
	}
	return slices.DeleteFunc(inv.With(Retained), func(e *Entry) bool { return !slices.ContainsFunc(keys, e.namedBy) })
}

// Kinds returns the kinds of the objects that the release has, or has yet to prune.
func (inv *Inventory) Kinds() (kinds []schema.GroupVersionKind) {
	for i := range inv.Entries {
		e := &inv.Entries[i]
		if kind := e.GroupVersionKind(); e.Standing != Retained && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// SetCurrent marks objects as current, and the other current entries as dropped. An
// overdue entry stays overdue, because a revision that another tool wrote has no
// Pruning phase.
func (inv *Inventory) SetCurrent(objects []*desired.Object) {
	wanted := desired.Keys(objects)
	entries := make([]Entry, 0, len(objects))
	for _, e := range inv.Entries {
		if !wanted[e.Key] {
			if e.Standing == Current {
				e.Standing = Dropped
			}
			e.Verdict = Verdict{}
			entries = append(entries, e)
		}
	}
	for _, o := range objects {
		e := Entry{Provisional: true}
		if old := inv.Entry(o.Key); old != nil {
			e = *old
		}
		e.Ref, e.Standing, e.Keep, e.UsedBy = o.Ref, Current, helmmeta.Keep(o.Body), object.Ref{}
		_, e.HasTTL = ttlOf(o.Body)
		for _, owner := range o.Body.GetOwnerReferences() {
			if !slices.Contains(e.Owners, owner.UID) {
				e.Owners = append(slices.Clip(e.Owners), owner.UID)
			}
		}
		entries = append(entries, e)
	}
	inv.Entries = entries
	inv.reindex()
}

// AddClaims adds the claims of StatefulSets as dropped objects. One that is
// already listed, perhaps because the manifest has it, stays as it is.
func (inv *Inventory) AddClaims(claims []Entry) {
	for _, e := range claims {
		if inv.Entry(e.Key) == nil {
			e.Standing, e.OfStatefulSet = Dropped, true
			inv.Entries = slices.Insert(inv.Entries, 0, e)
			inv.reindex()
		}
	}
}

// Confirm notes that the current objects have been part of a deployed revision.
func (inv *Inventory) Confirm() {
	for _, e := range inv.With(Current) {
		e.Provisional, e.PreExisting, e.PriorFailure = false, false, ""
	}
}

// Forget removes entries.
func (inv *Inventory) Forget(entries []*Entry) {
	gone := make(map[bundle.Key]bool, len(entries))
	for _, e := range entries {
		gone[e.Key] = true
	}
	inv.Entries = slices.DeleteFunc(inv.Entries, func(e Entry) bool { return gone[e.Key] })
	inv.reindex()
}

// Refs returns the address of each entry.
func Refs(entries []*Entry) []object.Ref {
	refs := make([]object.Ref, len(entries))
	for i, e := range entries {
		refs[i] = e.Ref
	}
	return refs
}

// Keys returns the key of each entry.
func Keys(entries []*Entry) []bundle.Key {
	keys := make([]bundle.Key, len(entries))
	for i, e := range entries {
		keys[i] = e.Key
	}
	return keys
}
