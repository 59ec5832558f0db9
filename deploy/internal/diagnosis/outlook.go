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

// Incurable returns the members that will not become ready however long one
// waits. Members are in install order. A rollout that is failed in error may be
// rolled back, so any doubt is a reason to wait.
func Incurable(members []Member) (keys []bundle.Key) {
	underWay := slices.ContainsFunc(members, func(m Member) bool { return m.Unready && m.Cause.Outlook == MayPass })
	// An operator may be about to make a Secret for one, whatever its status says.
	operated := slices.ContainsFunc(members, func(m Member) bool { return isCustom(m.Live) })
	// A pod shows the same fault for minutes after its cure, because the kubelet
	// backs off. So a fault counts only if it was seen after all that could cure it.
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
		case c.Outlook == MayPass, c.At.Before(configured):
		case c.Outlook != Lasts && (underWay || operated):
		case c.Outlook == NeedsDependency && c.At.Before(started):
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

func isCustom(live *unstructured.Unstructured) bool {
	group := live.GroupVersionKind().Group
	return strings.Contains(group, ".") && !strings.HasSuffix(group, ".k8s.io")
}
