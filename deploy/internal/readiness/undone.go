package readiness

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
)

// A workload can be ready with pods other than the revision's, as after
// "kubectl rollout undo". Those pods may need what is about to be pruned.

// CanBeUndone reports whether a live object rolls out a pod template.
func CanBeUndone(live *unstructured.Unstructured) bool {
	return live != nil && object.Field(live.Object, "spec", "template", "spec", "containers") != nil && !object.IsJob(bundle.KeyOf(live))
}

// ChangedImage returns the change that makes a workload run another image. Other
// fields count as drift, since controllers tune them on purpose. Unless the
// revision is about to prune, the change counts only if another field manager made
// it. Otherwise it comes from a webhook, or from a late write of our own.
func ChangedImage(diff drift.Diff, manager string, pruning bool) (_ drift.Change, found bool) {
	for _, c := range diff {
		suspect := pruning || c.Manager != "" && c.Manager != manager
		if suspect && strings.HasPrefix(c.Path, "/spec/template/") && strings.HasSuffix(c.Path, "/image") {
			return c, true
		}
	}
	return drift.Change{}, false
}

// UsesAgain returns one of leaving that the live workload names and the desired
// one does not. Claims do not count, since pruning retains them.
func UsesAgain(desired, live *unstructured.Unstructured, leaving []bundle.Key) (_ bundle.Key, found bool) {
	for _, ref := range workload.References(live) {
		if ref.Kind != "PersistentVolumeClaim" && slices.Contains(leaving, ref.Key) && !workload.Names(desired, ref.Key) {
			return ref.Key, true
		}
	}
	return bundle.Key{}, false
}
