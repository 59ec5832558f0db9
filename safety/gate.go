package safety

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

// A Gate decides what one release may delete. [Gate.Judge] decides on a single
// object, and [Gate.Review] on a plan as a whole.
type Gate struct {
	// Name and Namespace identify the release.
	Name, Namespace string
	// StorageNamespace holds the release's records, and so is never deleted.
	StorageNamespace string
	Policy           Policy
}

// A Deletion describes an object that is about to be deleted.
type Deletion struct {
	Object bundle.Key
	// Live is the object as the cluster has it, or nil if that cannot be known.
	Live *unstructured.Unstructured
	// UID identifies the object that the release last wrote, if known.
	UID types.UID
	// Keep is set if the recorded object has Helm's keep policy.
	Keep bool
	// Borrowed is set if the object existed before the release adopted it, and no
	// revision that includes it has been deployed.
	Borrowed bool
	// Hook is set if the deletion replaces or cleans up a hook.
	Hook bool
	// Applied is set if the current revision holds this same stored object,
	// perhaps under another API group.
	Applied bool
	// UsedBy, if not zero, is a workload that stays and whose pods name the object.
	UsedBy bundle.Key
	// Owns, if not zero, is a protected object that garbage collection would take with it.
	Owns bundle.Key
}

// Judge decides on one deletion. It returns [OpDelete], or else [OpRetain],
// [OpLeave] or [OpUnknown] with a reason. The caller must make the deletion
// conditional on the live object's UID.
func (g Gate) Judge(d Deletion) (op Op, reason string) {
	if d.Live == nil {
		return OpUnknown, "it cannot be read"
	}
	owner := helmmeta.Owner(d.Live)
	isHook := d.Hook && helmmeta.Annotation(d.Live, helmmeta.HookAnnotation) != ""
	switch {
	case d.Applied:
		return OpLeave, "the current revision holds it"
	case owner != "" && owner != g.Namespace+"/"+g.Name:
		return OpLeave, "it belongs to release " + printable.Line(owner)
	case owner == "" && !isHook && (d.UID == "" || d.UID != d.Live.GetUID()):
		return OpLeave, "this release did not create it"
	case !isHook && (d.Keep || helmmeta.Keep(d.Live)):
		return OpRetain, "it has helm.sh/resource-policy: keep"
	case d.Object == bundle.Key{Kind: "Namespace", Name: g.StorageNamespace}:
		return OpRetain, "it holds the release's records"
	}
	if why := g.protection(d); why != "" && !g.named(d.Object) {
		return OpRetain, why
	}
	if d.UsedBy != (bundle.Key{}) {
		return OpRetain, d.UsedBy.String() + " still uses it"
	}
	return OpDelete, ""
}

// named reports whether Policy.Delete lists an object.
func (g Gate) named(key bundle.Key) bool {
	return slices.ContainsFunc(g.Policy.Delete, func(listed bundle.Key) bool { return matches(listed, key, g.Namespace) })
}

// matches reports whether a key from a policy matches an object. A key with no
// group matches any group. One with no namespace matches a cluster-scoped object,
// or one in namespace home.
func matches(listed, key bundle.Key, home string) bool {
	if listed.Namespace == "" && key.Namespace != "" {
		listed.Namespace = home
	}
	listed.Group = cmp.Or(listed.Group, key.Group)
	return listed == key
}

// protection returns why an object is protected from deletion, or "".
func (g Gate) protection(d Deletion) string {
	switch d.Object.GroupKind().String() {
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return "deleting it would delete its custom resources"
	case "Namespace":
		return "deleting it would delete all that it holds"
	case "PersistentVolumeClaim", "PersistentVolume":
		return "it holds data"
	case "StatefulSet.apps":
		if when, _, _ := unstructured.NestedString(d.Live.Object, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted"); when == "Delete" {
			return "deleting it would delete its volume claims"
		}
	}
	if d.Owns != (bundle.Key{}) {
		return "it owns " + d.Owns.String() + ", which would be deleted with it"
	}
	if d.Borrowed {
		return "it existed before a failed revision adopted it"
	}
	if listsKind(g.Policy.Retain, d.Object) {
		return "the policy retains its kind"
	}
	return ""
}

// Recreates reports whether the policy lets objects of key's kind be recreated.
func (p Policy) Recreates(key bundle.Key) bool { return listsKind(p.Recreate, key) }

func listsKind(kinds []string, key bundle.Key) bool {
	return slices.Contains(kinds, key.Kind) || slices.Contains(kinds, key.GroupKind().String())
}
