// Package podstatus computes the status that a scheduler and a kubelet would
// give a pod. The cluster in memory and the test control plane share it, since
// neither runs containers.
package podstatus

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A Behavior is what the containers of an image do.
type Behavior int

// The behaviors.
const (
	// Works has a server become ready, and the pod of a Job succeed.
	Works Behavior = iota
	// Hangs runs for ever, and is never ready.
	Hangs
	// Crashes exits with status 1, and loops if its pod restarts containers.
	Crashes
	// Missing cannot be pulled.
	Missing
)

// restarts is how often a container in a crash loop has been restarted. It is
// a Job's default backoffLimit, so that such a Job fails at once.
const restarts = 6

// Of returns the status of pod. What has not changed keeps its times.
func Of(pod *corev1.Pod, facts Facts, now metav1.Time) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.Phase = corev1.PodPending
	if facts.Unschedulable != "" {
		setCondition(&status, corev1.PodScheduled, false, corev1.PodReasonUnschedulable, facts.Unschedulable, now)
		return status
	}
	status.ObservedGeneration, status.StartTime = pod.Generation, cmp.Or(status.StartTime, &now)
	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	initialized := true
	for _, c := range pod.Spec.InitContainers {
		sidecar := c.RestartPolicy != nil
		s := container{c, pod, initialized, !sidecar}.status(facts, *status.StartTime)
		s.Ready = s.Ready || succeeded(s)
		initialized = initialized && s.Ready
		status.InitContainerStatuses = append(status.InitContainerStatuses, s)
	}
	for _, c := range pod.Spec.Containers {
		ends := pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
		status.ContainerStatuses = append(status.ContainerStatuses, container{c, pod, initialized, ends}.status(facts, *status.StartTime))
	}
	status.Phase = phase(&status)
	ready := all(status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Ready })
	reason := cmp.Or(map[corev1.PodPhase]string{corev1.PodSucceeded: "PodCompleted", corev1.PodFailed: "PodFailed"}[status.Phase], "ContainersNotReady")
	setCondition(&status, corev1.PodScheduled, true, "", "", now)
	setCondition(&status, corev1.PodInitialized, initialized, "ContainersNotInitialized", "", now)
	setCondition(&status, corev1.ContainersReady, ready, reason, "", now)
	setCondition(&status, corev1.PodReady, ready, reason, "", now)
	return status
}

type container struct {
	corev1.Container
	pod      *corev1.Pod
	mayStart bool // the init containers before it are done
	ends     bool // it is meant to run to completion
}

func (c container) status(facts Facts, started metav1.Time) corev1.ContainerStatus {
	s := corev1.ContainerStatus{Name: c.Name, Image: c.Image}
	wait := func(reason, message string) {
		s.State.Waiting = &corev1.ContainerStateWaiting{Reason: reason, Message: message}
	}
	exit := func(code int32, reason string) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: reason, StartedAt: started, FinishedAt: started}}
	}
	switch behavior := facts.Behavior(c.Image); {
	case !c.mayStart, facts.MountError != "" && len(c.pod.Spec.InitContainers) > 0:
		wait("PodInitializing", "")
	case facts.MountError != "":
		wait("ContainerCreating", "")
	case behavior == Missing:
		wait("ImagePullBackOff", fmt.Sprintf("Back-off pulling image %q", c.Image))
	case facts.ConfigErrors[c.Name] != "":
		wait("CreateContainerConfigError", facts.ConfigErrors[c.Name])
	case behavior == Crashes && c.pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		s.State = exit(1, "Error")
	case behavior == Crashes:
		wait("CrashLoopBackOff", fmt.Sprintf("back-off 5m0s restarting failed container=%s pod=%s_%s(%s)", c.Name, c.pod.Name, c.pod.Namespace, c.pod.UID))
		s.LastTerminationState, s.RestartCount = exit(1, "Error"), restarts
	case behavior == Works && c.ends:
		s.State = exit(0, "Completed")
	default:
		s.State.Running, s.Ready = &corev1.ContainerStateRunning{StartedAt: started}, behavior == Works
	}
	return s
}

func phase(status *corev1.PodStatus) corev1.PodPhase {
	ended := func(c corev1.ContainerStatus) bool { return c.State.Terminated != nil }
	switch {
	case slices.ContainsFunc(status.InitContainerStatuses, func(c corev1.ContainerStatus) bool { return ended(c) && !succeeded(c) }):
		return corev1.PodFailed
	case !all(status.ContainerStatuses, HasRun):
		return corev1.PodPending
	case all(status.ContainerStatuses, succeeded):
		return corev1.PodSucceeded
	case all(status.ContainerStatuses, ended):
		return corev1.PodFailed
	}
	return corev1.PodRunning
}

// HasRun reports whether a container has ever started, and so has a log.
func HasRun(c corev1.ContainerStatus) bool { return c.State.Waiting == nil || c.RestartCount > 0 }

// Ready reports whether a pod counts as ready for the controller that made it.
func Ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// Finished reports whether a pod has ended, which is for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func succeeded(c corev1.ContainerStatus) bool {
	return c.State.Terminated != nil && c.State.Terminated.ExitCode == 0
}

func all(statuses []corev1.ContainerStatus, holds func(corev1.ContainerStatus) bool) bool {
	return !slices.ContainsFunc(statuses, func(c corev1.ContainerStatus) bool { return !holds(c) })
}

// setCondition gives the reason and message only to a condition that does not hold.
func setCondition(status *corev1.PodStatus, kind corev1.PodConditionType, holds bool, reason, message string, now metav1.Time) {
	next := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now}
	if !holds {
		next.Status, next.Reason, next.Message = corev1.ConditionFalse, reason, message
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		status.Conditions = append(status.Conditions, next)
		return
	}
	if status.Conditions[i].Status == next.Status {
		next.LastTransitionTime = status.Conditions[i].LastTransitionTime
	}
	status.Conditions[i] = next
}
