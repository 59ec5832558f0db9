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

	// loopingFrom is the number of restarts from which a crash is no accident.
	loopingFrom = 3
)

// ofPod returns the zero Cause for a pod that is ready or has succeeded.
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
	case phase == "Running":
		c.Message, c.Events = "it is running and not ready", pod
	default:
		c.Message, c.Events = "it has not started", pod
	}
	// Another container may be halfway through its work.
	if runsOnce(pod) && slices.ContainsFunc(object.Items(pod.Object, "status", "containerStatuses"), isRunning) {
		c.Outlook, c.Events = MayPass, nil
	}
	c.Message = join("pod "+pod.GetName(), c.Message)
	return c
}

func runsOnce(pod *unstructured.Unstructured) bool {
	return object.Text(pod.Object, "spec", "restartPolicy") != "Always"
}

func isRunning(status map[string]any) bool { return object.Field(status, "state", "running") != nil }

// noteContainers fills in the fault of the first container that has one.
func (c *Cause) noteContainers() (found bool) {
	for _, status := range slices.Concat(object.Items(c.Pod.Object, "status", "initContainerStatuses"), object.Items(c.Pod.Object, "status", "containerStatuses")) {
		if status["ready"] != true && (c.noteWaiting(status) || c.noteExit(status)) {
			c.Message = join("container "+object.Text(status, "name"), c.Message)
			return true
		}
	}
	return false
}

// noteWaiting is for a container that the kubelet cannot start.
func (c *Cause) noteWaiting(status map[string]any) (found bool) {
	reason, message := object.Text(status, "state", "waiting", "reason"), object.Text(status, "state", "waiting", "message")
	switch reason {
	case "", "ContainerCreating", "PodInitializing", reasonCrashLoop:
		return false
	case "InvalidImageName", "ErrImageNeverPull":
		c.Outlook = Lasts
	case "ErrImagePull":
		c.Outlook = pullOutlook(message)
	case reasonPullBackOff:
		// Before Kubernetes 1.32, only an event has the registry's answer.
		if c.Outlook = pullOutlook(message); !containsAny(message, "errimagepull") {
			c.Events = c.Pod
		}
	case "CreateContainerConfigError":
		if !containsAny(message, "failed to sync", "timed out") {
			c.Outlook = NeedsObject
		}
	default: // the runtime may quote the command, with its variables expanded
		c.Output, message = message, ""
	}
	c.Reason, c.Message = reason, join(reason, message)
	return true
}

// pullOutlook goes by the text of the runtime's error, since no field has its kind.
func pullOutlook(message string) Outlook {
	if containsAny(message, "too many requests", "toomanyrequests", "qps exceeded", "i/o timeout", "handshake timeout", "deadline exceeded", "context canceled",
		"connection re", "unexpected eof", "internal server error", "bad gateway", "service unavailable", "gateway time", "server misbehaving", "no space left") {
		return MayPass
	}
	return Lasts
}

// noteExit is for a container that has ended and should not have.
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
			c.Outlook = NeedsDependency
		}
	}
	return true
}
