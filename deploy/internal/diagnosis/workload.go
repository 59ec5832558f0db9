package diagnosis

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
)

const templateHash = "pod-template-hash"

// Possible reports whether a cause can be looked for. It cannot until a
// workload's controller has seen its latest spec.
func Possible(live *unstructured.Unstructured) bool {
	if live == nil {
		return false
	}
	switch key := bundle.KeyOf(live); {
	case object.IsCore(key, "Pod"), object.IsCore(key, "PersistentVolumeClaim"), object.IsJob(key):
		return true
	case key.Group == "apps" && workload.PodSpec(live) != nil, object.IsCore(key, "ReplicationController"):
		return number(live.Object, "status", "observedGeneration") == live.GetGeneration()
	}
	return false
}

// PodLabels returns labels that all pods of a workload have, and false for an
// object that makes none.
func PodLabels(live *unstructured.Unstructured) (_ map[string]string, ok bool) {
	path := []string{"spec", "selector", "matchLabels"}
	if live.GetKind() == "ReplicationController" {
		path = []string{"spec", "selector"}
	}
	labels, _, _ := unstructured.NestedStringMap(live.Object, path...)
	return labels, object.Field(live.Object, "spec", "template") != nil
}

// Of returns why an object is not ready. Pods, and for a Deployment
// replicaSets, are those with its [PodLabels].
func Of(live *unstructured.Unstructured, pods, replicaSets []*unstructured.Unstructured) Cause {
	switch key := bundle.KeyOf(live); {
	case object.IsCore(key, "Pod"):
		return ofPod(live)
	case object.IsCore(key, "PersistentVolumeClaim"):
		return Cause{Events: live}
	}
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod *unstructured.Unstructured) bool { return !owns(live, pod) })
	c := worstOf(live, pods, replicaSets)
	if failure := object.TrueCondition(live, "ReplicaFailure"); failure != nil && (c.Reason == "" || c.Old) {
		c = refusal(object.Text(failure, "reason"), object.Text(failure, "message"))
		c.At = timeAt(failure, "lastTransitionTime")
		// A terminating pod may free quota. And unless the current ReplicaSet is the one
		// that is refused, the condition comes from an old one.
		if slices.ContainsFunc(pods, object.Terminating) || !isRefused(live, replicaSets) {
			c.Class = Transient
		}
	} else if c.Message == "" && live.GetKind() != "Deployment" && (len(pods) == 0 || !object.IsJob(bundle.KeyOf(live))) {
		c.Events = live // other controllers report a refused pod only in an event
	}
	return c
}

// worstOf returns the cause of the most relevant pod. It prefers a fault to a
// delay, then a current pod to an old one, and then a Job's newest pod. Ties go by
// name, so that messages stay the same between calls.
func worstOf(live *unstructured.Unstructured, pods, replicaSets []*unstructured.Unstructured) (worst Cause) {
	job, rank := object.IsJob(bundle.KeyOf(live)), 0
	slices.SortFunc(pods, func(a, b *unstructured.Unstructured) int {
		if job {
			return cmp.Or(b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
		}
		return cmp.Compare(a.GetName(), b.GetName())
	})
	for _, pod := range pods {
		c, r := ofPod(pod), 1
		switch {
		case c.Message == "", !job && object.Text(pod.Object, "status", "phase") == "Failed": // it has been replaced
			continue
		case c.Reason != "":
			r += 2
		}
		if !object.Terminating(pod) && isCurrent(live, pod, replicaSets) {
			r++
		} else {
			c.Class, c.Old = Transient, true
		}
		if r > rank {
			worst, rank = c, r
		}
	}
	return worst
}

func refusal(reason, message string) Cause {
	c := Cause{Reason: reason, Message: join(reason, message)}
	switch {
	case containsAny(message, "failed calling webhook"):
	case containsAny(message, "denied the request", "denied request", "violates podsecurity", "is invalid", "must specify",
		" usage per ", " ratio per "): // a LimitRange says the last two
		c.Class = Permanent
	case containsAny(message, "exceeded quota", "not found", "was found"):
		c.Class = NeedsObject
	}
	return c
}

// owns reports whether a workload has made a pod.
func owns(live, pod *unstructured.Unstructured) bool {
	switch owner := metav1.GetControllerOfNoCopy(pod); {
	case owner == nil:
		return false
	case live.GetKind() == "Deployment":
		return owner.Kind == "ReplicaSet" && owner.Name == live.GetName()+"-"+pod.GetLabels()[templateHash]
	default:
		return owner.UID == live.GetUID()
	}
}

// isCurrent reports whether a pod is known to come from its workload's present template.
func isCurrent(live, pod *unstructured.Unstructured, replicaSets []*unstructured.Unstructured) bool {
	switch labels := pod.GetLabels(); live.GetKind() {
	case "Deployment":
		set := currentSet(live, replicaSets)
		return set != nil && set.GetUID() == metav1.GetControllerOfNoCopy(pod).UID
	case "StatefulSet":
		return labels["controller-revision-hash"] == object.Text(live.Object, "status", "updateRevision")
	case "DaemonSet":
		return labels["pod-template-generation"] == live.GetAnnotations()["deprecated.daemonset.template.generation"]
	}
	return true
}

// currentSet compares templates, as the controller does. Its revision annotations can lag.
func currentSet(deployment *unstructured.Unstructured, replicaSets []*unstructured.Unstructured) *unstructured.Unstructured {
	template := func(obj *unstructured.Unstructured) []any {
		fields, _ := object.Field(obj.Object, "spec", "template").(map[string]any)
		labels, _ := object.Field(fields, "metadata", "labels").(map[string]any)
		labels = maps.Clone(labels)
		delete(labels, templateHash)
		return []any{labels, object.Field(fields, "metadata", "annotations"), fields["spec"]}
	}
	for _, set := range replicaSets {
		if metav1.IsControlledBy(set, deployment) && reflect.DeepEqual(template(set), template(deployment)) {
			return set
		}
	}
	return nil
}

func isRefused(live *unstructured.Unstructured, replicaSets []*unstructured.Unstructured) bool {
	if live.GetKind() == "Deployment" {
		live = currentSet(live, replicaSets)
	}
	return live != nil && object.TrueCondition(live, "ReplicaFailure") != nil
}
