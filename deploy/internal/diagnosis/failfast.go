package diagnosis

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
)

// A Member is an object of a release that is being rolled out.
type Member struct {
	Live    *unstructured.Unstructured
	Unready bool
	// Cause is why it is not ready, if that is known.
	Cause Cause
}

// Incurable returns the members that will not become ready however long the
// rollout waits. Members are in install order. Failing a rollout by mistake may
// roll it back, so any doubt is a reason to wait.
func Incurable(members []Member) (keys []bundle.Key) {
	// A Job may supply what is missing even if the rollout does not wait for it.
	underWay := slices.ContainsFunc(members, func(m Member) bool { return (m.Unready || isUnfinishedJob(m.Live)) && m.Cause.Class == Transient })
	// The operator of a custom resource may be about to create the missing Secret,
	// whatever the resource's status says.
	operated := slices.ContainsFunc(members, func(m Member) bool { return isCustom(m.Live) })
	// The kubelet backs off, so a pod shows a fault for minutes after it is fixed. A
	// fault therefore counts only if it was seen after every write that could have
	// fixed it.
	var configured, started time.Time
	for _, m := range members {
		if !m.Unready && workload.PodSpec(m.Live) != nil {
			started = later(started, lastWrite(m.Live, true))
		}
	}
	for _, m := range members {
		if workload.PodSpec(m.Live) == nil {
			configured = later(configured, lastWrite(m.Live, false))
		}
		switch c := m.Cause; {
		case c.Class == Transient, c.At.Before(configured):
		case c.Class != Permanent && (underWay || operated):
		case c.Class == NeedsDependency && c.At.Before(started):
		default:
			keys = append(keys, bundle.KeyOf(m.Live))
		}
	}
	return keys
}

// lastWrite returns when an object was last changed, by the cluster's clock.
func lastWrite(live *unstructured.Unstructured, withStatus bool) time.Time {
	last := timeAt(live.Object, "metadata", "creationTimestamp")
	for _, entry := range object.Items(live.Object, "metadata", "managedFields") {
		if withStatus || entry["subresource"] != "status" {
			last = later(last, timeAt(entry, "time"))
		}
	}
	return last
}

func isUnfinishedJob(live *unstructured.Unstructured) bool {
	return object.IsJob(bundle.KeyOf(live)) && object.TrueCondition(live, "Complete") == nil && object.TrueCondition(live, "Failed") == nil
}

func isCustom(live *unstructured.Unstructured) bool {
	group := live.GroupVersionKind().Group
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}
