package readiness

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// Unfinished reports whether a live Job or Pod, which may be nil, is a hook that has not ended.
func Unfinished(live *unstructured.Unstructured) bool {
	if live == nil || object.Terminating(live) || helmmeta.Annotation(live, helmmeta.HookAnnotation) == "" {
		return false
	}
	waiting, _ := Hook(live)
	return waiting != ""
}

// HookRunning reports whether an [Unfinished] hook has a running container, so that
// deleting it would interrupt its work. A hook whose image cannot be pulled has
// none. pods are the pods that a Job selects. If there are none, an active Job
// counts as running.
func HookRunning(hook *unstructured.Unstructured, pods []*unstructured.Unstructured) bool {
	if !object.IsJob(bundle.KeyOf(hook)) {
		return running(hook)
	}
	own := slices.DeleteFunc(slices.Clone(pods), func(pod *unstructured.Unstructured) bool { return !metav1.IsControlledBy(pod, hook) })
	return count(hook, "active") > 0 && (len(own) == 0 || slices.ContainsFunc(own, running))
}

// running is also true of a pod whose init containers run.
func running(pod *unstructured.Unstructured) bool {
	return object.Text(pod.Object, "status", "phase") == "Running" ||
		slices.ContainsFunc(containerStatuses(pod), func(c map[string]any) bool { return object.Field(c, "state", "running") != nil })
}
