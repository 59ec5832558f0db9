// Package deletion prepares deletions for the gate of package safety. It builds
// the gate for a plan or a running action, and gathers the facts about each
// object.
package deletion

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/kindorder"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// PlanGate returns the gate for a new plan. It has the present policy, with more
// added to Policy.Delete.
func PlanGate(release desired.Release, policy safety.Policy, more ...bundle.Key) safety.Gate {
	policy.Delete = slices.Concat(policy.Delete, more)
	return gateOf(release, policy)
}

// RunGate returns the gate for the current operation. It protects all that the
// policy does now, and all that it did when the plan was reviewed.
func RunGate(release desired.Release, s *state.State) safety.Gate {
	policy, op := s.Settings.Policy, &s.Op
	policy.Retain = slices.Concat(policy.Retain, op.Retain)
	if op.Action == safety.Uninstall { // its keys may have come with the call
		policy.Delete = op.Delete
	} else {
		policy.Delete = slices.DeleteFunc(slices.Clone(policy.Delete), func(key bundle.Key) bool { return !slices.Contains(op.Delete, key) })
	}
	return gateOf(release, policy)
}

func gateOf(release desired.Release, policy safety.Policy) safety.Gate {
	return safety.Gate{Name: release.Name, Namespace: release.Namespace, StorageNamespace: release.StorageNamespace, Policy: policy}
}

// ProtectionOf returns the part of a gate's policy that an operation stores.
func ProtectionOf(gate safety.Gate) state.Protection {
	return state.Protection{Retain: gate.Policy.Retain, Delete: gate.Policy.Delete}
}

// Of describes the deletion of a live object. The entry may be nil.
func Of(key bundle.Key, live *unstructured.Unstructured, e *state.Entry) safety.Deletion {
	d := safety.Deletion{Object: key, Live: live}
	if e != nil {
		d.UID, d.Keep, d.Borrowed = e.UID, e.Keep, e.PreExisting
	}
	return d
}

// OfEntry describes the deletion of an entry that has been read. staying has the
// UIDs of the objects that the revision has, perhaps under another API group.
func OfEntry(e *state.Entry, live observed.Objects, staying map[types.UID]bool) safety.Deletion {
	d := Of(e.Key, live[e.Key].Object, e)
	d.Applied = d.Live != nil && staying[d.Live.GetUID()]
	return d
}

// OfRecreated describes an object that is deleted only to be created again at
// once. It may therefore be in use, or have been adopted. The objects that it owns
// would still be lost.
func OfRecreated(req *apply.Request, e *state.Entry, owns bundle.Key) safety.Deletion {
	d := Of(req.Key, req.Live, e)
	d.Borrowed, d.Owns = false, owns
	return d
}

// OfHook describes the deletion of an object that has a hook's name.
func OfHook(live *unstructured.Unstructured, e *state.Entry) safety.Deletion {
	d := Of(bundle.KeyOf(live), live, e)
	d.Hook = true
	return d
}

// SameNamed returns the current entries that may be the same stored object as
// one of leaving, under another API group.
func SameNamed(s *state.State, leaving []*state.Entry) []*state.Entry {
	names, groups := map[[2]string]bool{}, map[string]bool{}
	for _, e := range leaving {
		names[[2]string{e.Namespace, e.Name}], groups[e.Group] = true, true
	}
	return slices.DeleteFunc(s.With(state.Current), func(e *state.Entry) bool {
		return !names[[2]string{e.Namespace, e.Name}] || len(groups) == 1 && groups[e.Group]
	})
}

// Staying returns the UIDs of leaving objects that the revision in fact still has,
// either as one of the [SameNamed] or as a hook that was updated in place. Both
// lists must have been read.
func Staying(s *state.State, leaving, sameNamed []*state.Entry, live observed.Objects) map[types.UID]bool {
	staying := map[types.UID]bool{}
	for _, e := range leaving {
		if obj := live[e.Key].Object; obj != nil && s.Op.Started(obj, "") {
			staying[obj.GetUID()] = true
		}
	}
	for _, e := range sameNamed {
		if staying[e.UID] = true; live[e.Key].Object != nil {
			staying[live[e.Key].Object.GetUID()] = true
		}
	}
	return staying
}

// GoesFirst reports whether an uninstall deletes an object in its first wave,
// while the operator that finalizes it still runs. Those are the kinds that Helm
// installs last, and the CRDs that take their custom resources with them.
func GoesFirst(key bundle.Key) bool { return object.IsCRD(key) || !kindorder.Listed(key.Kind) }

// InOrder returns entries in the order in which they are deleted, which depends on the release's engine.
func InOrder(entries []*state.Entry, engine string) []*state.Entry {
	compare := kindorder.Reverse
	if engine == bundle.Helm4 {
		compare = kindorder.ReverseHelm4
	}
	return slices.SortedStableFunc(slices.Values(entries), func(a, b *state.Entry) int { return compare(a.Kind, b.Kind) })
}
