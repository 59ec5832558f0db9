package readiness

import (
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// The controller of an ordered StatefulSet replaces no pod while one is not ready,
// not even that pod. A template that fixes the pod therefore takes effect only
// once someone deletes it.

// MayBeStuck reports whether a live object is such a StatefulSet, and has both an
// outdated pod and an unready one. Only its pods show whether those are the same
// pod.
func MayBeStuck(live *unstructured.Unstructured) bool {
	return lacksReadyPod(live) && observedByController(live) && count(live, "updatedReplicas") < count(live, "replicas")
}

// MayGetStuck reports whether a live object is such a StatefulSet with an unready
// pod, and has a change that its controller has yet to see.
func MayGetStuck(live *unstructured.Unstructured) bool {
	return lacksReadyPod(live) && !observedByController(live)
}

func lacksReadyPod(live *unstructured.Unstructured) bool {
	return object.IsApps(bundle.KeyOf(live), "StatefulSet") && !object.Terminating(live) && !onDelete(live) &&
		object.Text(live.Object, "spec", "podManagementPolicy") != "Parallel" && object.Text(live.Object, "status", "updateRevision") != "" &&
		count(live, "readyReplicas") < count(live, "replicas")
}

// StuckPod returns the pod that keeps a StatefulSet from its update, or nil. A pod
// of the last finished rollout that may only be restarting does not count.
// neverDeployed says that the set has finished no rollout. Its status does not
// show that, since the controller calls its first revision current from the start.
func StuckPod(set *unstructured.Unstructured, pods []*unstructured.Unstructured, neverDeployed bool) *unstructured.Unstructured {
	pod, position := firstUnready(set, pods)
	if pod == nil || object.Terminating(pod) {
		return nil
	}
	rolling := object.Field(set.Object, "spec", "updateStrategy", "rollingUpdate")
	partition, _ := object.Field(set.Object, "spec", "updateStrategy", "rollingUpdate", "partition").(int64)
	switch revision := pod.GetLabels()["controller-revision-hash"]; {
	case revision == object.Text(set.Object, "status", "updateRevision"), position < int(partition):
		return nil
	case revision != object.Text(set.Object, "status", "currentRevision"):
		return pod // it is of a rollout that never finished
	case rolling == nil && position < count(set, "currentReplicas")-1:
		return nil // the controller would make it again from the old template
	case neverDeployed, count(set, "readyReplicas") == 0, cannotStart(pod):
		return pod
	}
	return nil
}

// firstUnready returns the pod that the controller waits for, and its position among the ordinals.
func firstUnready(set *unstructured.Unstructured, pods []*unstructured.Unstructured) (first *unstructured.Unstructured, position int) {
	start, _ := object.Field(set.Object, "spec", "ordinals", "start").(int64)
	for _, pod := range pods {
		ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.GetName(), set.GetName()+"-"))
		if err != nil || !metav1.IsControlledBy(pod, set) || object.TrueCondition(pod, "Ready") != nil && !object.Terminating(pod) {
			continue
		}
		if n := ordinal - int(start); first == nil || n < position {
			first, position = pod, n
		}
	}
	return first, position
}

func cannotStart(pod *unstructured.Unstructured) bool {
	for _, c := range object.Items(pod.Object, "status", "conditions") {
		if c["type"] == "PodScheduled" && c["reason"] == "Unschedulable" {
			return true
		}
	}
	return slices.ContainsFunc(containerStatuses(pod), func(c map[string]any) bool {
		reason := object.Text(c, "state", "waiting", "reason")
		return reason != "" && reason != "ContainerCreating" && reason != "PodInitializing"
	})
}

func containerStatuses(pod *unstructured.Unstructured) []map[string]any {
	return slices.Concat(object.Items(pod.Object, "status", "initContainerStatuses"), object.Items(pod.Object, "status", "containerStatuses"))
}
