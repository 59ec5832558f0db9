package diagnosis

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
)

const (
	reasonCrashLoop     = "CrashLoopBackOff"
	reasonPullBackOff   = "ImagePullBackOff"
	reasonUnschedulable = "Unschedulable"

	// loopingFrom is the number of restarts from which crashes count as a crash loop.
	loopingFrom = 3
)

// ofPod returns the zero Cause for a pod that is ready, has succeeded, or is
// running to completion with no fault.
func ofPod(pod *unstructured.Unstructured) Cause {
	phase := object.Text(pod.Object, "status", "phase")
	c := Cause{Pod: pod, At: timeAt(pod.Object, "metadata", "creationTimestamp")}
	switch scheduled := condition(pod, "PodScheduled"); {
	case object.Terminating(pod):
		c.Message = "it is terminating"
	case phase == "Succeeded", object.TrueCondition(pod, "Ready") != nil:
		return Cause{}
	case scheduled["status"] == "False":
		c.Reason = cmp.Or(object.Text(scheduled, "reason"), reasonUnschedulable)
		c.Message = join(c.Reason, object.Text(scheduled, "message"))
	case phase == "Failed" && object.Text(pod.Object, "status", "reason") != "": // evicted, say
		c.Reason = object.Text(pod.Object, "status", "reason")
		c.Message = join(c.Reason, object.Text(pod.Object, "status", "message"))
	case c.noteContainers():
	case phase == "Failed":
		c.Reason, c.Message = "Failed", "it has failed"
	case phase == "Running" && runsOnce(pod):
		return Cause{}
	case phase == "Running":
		c.Message, c.Events = "it is running and not ready", pod
	case initializing(pod) != "":
		c.Message = "init container " + initializing(pod) + " has not finished"
	default:
		c.Message, c.Events = "it has not started", pod
	}
	// Another container may be halfway through its work.
	if runsOnce(pod) && slices.ContainsFunc(object.Items(pod.Object, "status", "containerStatuses"), isRunning) {
		c.Class, c.Events = Transient, nil
	}
	c.Message = join("pod "+pod.GetName(), c.Message)
	return c
}

func runsOnce(pod *unstructured.Unstructured) bool {
	return object.Text(pod.Object, "spec", "restartPolicy") != "Always"
}

func isRunning(status map[string]any) bool { return object.Field(status, "state", "running") != nil }

// initializing returns the init container that a pod waits for, or "". It is the
// last that runs, since sidecars before it keep running.
func initializing(pod *unstructured.Unstructured) (name string) {
	for _, status := range object.Items(pod.Object, "status", "initContainerStatuses") {
		if isRunning(status) && status["ready"] != true {
			name = object.Text(status, "name")
		}
	}
	return name
}

// noteContainers fills in the fault of the first container that has one.
func (c *Cause) noteContainers() (found bool) {
	first, second := object.Items(c.Pod.Object, "status", "initContainerStatuses"), object.Items(c.Pod.Object, "status", "containerStatuses")
	if object.Text(c.Pod.Object, "status", "phase") == "Failed" {
		first, second = second, first // its sidecars have been killed, and are not the cause
	}
	for _, status := range slices.Concat(first, second) {
		if status["ready"] != true && (c.noteWaiting(status) || c.noteExit(status)) {
			c.Message = join("container "+object.Text(status, "name"), c.Message)
			return true
		}
	}
	return false
}

// noteWaiting fills in the cause for a container that the kubelet cannot start.
func (c *Cause) noteWaiting(status map[string]any) (found bool) {
	reason, message := object.Text(status, "state", "waiting", "reason"), object.Text(status, "state", "waiting", "message")
	switch reason {
	case "", "ContainerCreating", "PodInitializing", reasonCrashLoop:
		return false
	case "InvalidImageName", "ErrImageNeverPull":
		c.Class = Permanent
	case "ErrImagePull":
		c.Class = classifyPull(c.Pod, message)
	case reasonPullBackOff:
		// Before Kubernetes 1.32, only an event has the registry's answer.
		if c.Class = classifyPull(c.Pod, message); !containsAny(message, "errimagepull") {
			c.Events = c.Pod
		}
	case "CreateContainerConfigError":
		if !containsAny(message, "failed to sync", "timed out") {
			c.Class = NeedsObject
		}
	default: // the runtime may quote the command, with its variables expanded
		c.Output, message = message, ""
	}
	c.Reason, c.Message = reason, join(reason, message)
	return true
}

// classifyPull classifies a failed pull by the runtime's message, since no field
// has the kind of error.
func classifyPull(pod *unstructured.Unstructured, message string) FaultClass {
	switch {
	case containsAny(message, "too many requests", "toomanyrequests", "qps exceeded", "i/o timeout", "handshake timeout", "deadline exceeded", "context canceled",
		"connection re", "unexpected eof", "internal server error", "bad gateway", "service unavailable", "gateway time", "server misbehaving", "no space left"):
		return Transient
	case len(object.Items(pod.Object, "spec", "imagePullSecrets")) > 0 && containsAny(message, "authoriz", "authenticat", "denied", "forbidden", "credentials"):
		return NeedsObject // a missing pull secret shows only as a refused login
	}
	return Permanent
}

// noteExit fills in the cause for a container that has exited unexpectedly.
func (c *Cause) noteExit(status map[string]any) (found bool) {
	restarts, running := number(status, "restartCount"), isRunning(status)
	looping := object.Text(status, "state", "waiting", "reason") == reasonCrashLoop
	exit, _ := object.Field(status, "state", "terminated").(map[string]any)
	if exit == nil {
		exit, _ = object.Field(status, "lastState", "terminated").(map[string]any)
	}
	if !looping && number(exit, "exitCode") == 0 {
		return false
	}
	c.Log = Log{Container: object.Text(status, "name"), Previous: running}
	c.Output, c.At = object.Text(exit, "message"), later(c.At, timeAt(exit, "finishedAt"))
	c.Reason = cmp.Or(object.Text(exit, "reason"), "Error")
	if exit != nil {
		c.Message = fmt.Sprintf("it exited with status %d (%s)", number(exit, "exitCode"), c.Reason)
	}
	if looping || restarts > 0 && !running {
		c.Reason, c.Message = reasonCrashLoop, join(reasonCrashLoop, c.Message)
		// A Job decides for itself when to give up.
		if restarts >= loopingFrom && !runsOnce(c.Pod) {
			c.Class = NeedsDependency
		}
	}
	return true
}
