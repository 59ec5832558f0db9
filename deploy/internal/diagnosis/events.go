package diagnosis

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
)

// WithEvents adds what the events of [Cause.Events] say. It ignores those of other objects.
func (c Cause) WithEvents(events []*unstructured.Unstructured) Cause {
	subject := c.Events
	c.Events = nil
	e := latest(events, subject, c.explains(subject))
	switch {
	case e.reason == "":
		return c
	case subject.GetKind() == "PersistentVolumeClaim":
		c.Message = join(c.Message, e.reason, e.message)
		if c.Reason == "" && (e.warning || e.reason == "FailedBinding") {
			c.Reason = e.reason
		}
		return c
	case subject.GetKind() != "Pod":
		if e.reason != "FailedCreate" {
			return c
		}
		c = refusal(e.reason, e.message)
	case c.Reason == reasonPullBackOff:
		c.Message, c.Class = join(c.Message, e.message), classifyPull(subject, e.message)
	case e.reason == "Unhealthy": // a probe also fails while a container starts
		c.Output = e.message
	case strings.HasSuffix(e.reason, "Hook"):
		c.Reason, c.Message, c.Output = e.reason, join(c.Message, e.reason), e.message
	default:
		c.Reason, c.Message = e.reason, join(c.Message, e.reason, e.message)
		if e.reason == "FailedMount" && containsAny(e.message, `secret "`, `configmap "`, "non-existent") && containsAny(e.message, "not found", "non-existent") {
			c.Class = NeedsObject
		}
	}
	if c.At = later(c.At, e.at); c.Old {
		c.Class = Transient
	}
	return c
}

// explains returns a filter for the events that are relevant to subject's present
// state. Events remain after their cause has gone.
func (c Cause) explains(subject *unstructured.Unstructured) func(event) bool {
	return func(e event) bool {
		switch {
		case subject.GetKind() == "PersistentVolumeClaim":
			return true
		case subject.GetKind() != "Pod":
			return e.reason == "FailedCreate" || e.reason == "SuccessfulCreate"
		case c.Reason == reasonPullBackOff:
			return strings.HasPrefix(e.message, "Failed to pull image")
		case object.Text(subject.Object, "status", "phase") == "Running":
			return slices.Contains([]string{"Unhealthy", "NodeNotReady", "FailedPostStartHook"}, e.reason)
		}
		// A kubelet that has begun to pull an image has mounted the volumes.
		return e.warning && e.reason != "FailedScheduling" || e.reason == "Pulling" || e.reason == "Pulled"
	}
}

type event struct {
	reason, message string
	warning         bool
	at              time.Time
}

// latest returns the zero event if none is wanted, or if the latest shows progress.
func latest(events []*unstructured.Unstructured, subject *unstructured.Unstructured, wanted func(event) bool) (found event) {
	for _, obj := range events {
		fields := obj.Object
		e := event{
			reason: object.Text(fields, "reason"), message: object.Text(fields, "message"), warning: fields["type"] == "Warning",
			// The two APIs for events fill in different times.
			at: later(timeAt(fields, "lastTimestamp"), later(timeAt(fields, "eventTime"), timeAt(fields, "series", "lastObservedTime"))),
		}
		if object.Text(fields, "involvedObject", "uid") != string(subject.GetUID()) || !wanted(e) {
			continue
		}
		if found.reason == "" || e.at.After(found.at) || e.at.Equal(found.at) && e.warning {
			found = e
		}
	}
	if subject.GetKind() == "Pod" && !found.warning {
		return event{}
	}
	return found
}

// Claims returns the claims that may keep the pod from being scheduled.
func (c Cause) Claims() (claims []object.Ref) {
	if c.Reason != reasonUnschedulable || !containsAny(c.Message, "persistentvolumeclaim") {
		return nil
	}
	for _, ref := range workload.References(c.Pod) {
		if ref.Kind == "PersistentVolumeClaim" {
			claims = append(claims, object.Ref{Key: ref.Key, Version: "v1"})
		}
	}
	return claims
}

// WithClaim adds claim to the message if it is the first unbound one of
// [Cause.Claims]. It may be nil.
func (c Cause) WithClaim(claim *unstructured.Unstructured) Cause {
	if c.Events == nil && claim != nil && object.Text(claim.Object, "status", "phase") != "Bound" {
		c.Message, c.Events = strings.TrimSuffix(c.Message, ".")+"; claim "+claim.GetName()+" is not bound", claim
	}
	return c
}
