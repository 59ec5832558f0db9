// Package diagnosis finds out why a workload is not ready, from what a person
// would look at with kubectl: its pods, their claims, and events. It also says
// whether waiting can help. If the account may not read some of these, the cause
// has less detail.
package diagnosis

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
)

// A Cause is why an object is not ready. The zero Cause is an unknown one.
type Cause struct {
	// Reason is Kubernetes' own word for a fault, such as ImagePullBackOff. It
	// is empty if the pod may only need more time.
	Reason  string
	Message string
	// Output is text that may come from a container, such as a probe's output. It can
	// contain any Secret that Pod was given.
	Output string

	// Pod is the pod that Message is about, or nil.
	Pod *unstructured.Unstructured
	// Old says that Pod is not known to come from the workload's present template.
	Old bool
	// Log names the container whose log may explain the fault, if there is one.
	Log Log
	// Events is the object whose events may explain the fault, or nil.
	Events *unstructured.Unstructured

	Class FaultClass
	// At is when the fault was last known to hold, by the cluster's clock.
	At time.Time
}

// A Log identifies the log of one run of a container.
type Log struct {
	Container string
	// Previous selects the run before the one that is under way.
	Previous bool
}

// A FaultClass says what it would take for a fault to go away.
type FaultClass int

// The classes of fault.
const (
	// Transient faults often go away by themselves, as when the cluster adds a node.
	Transient FaultClass = iota
	// NeedsObject faults go away only if another object is created or changed.
	NeedsObject
	// NeedsDependency faults go away only if a service that the container needs starts to work.
	NeedsDependency
	// Permanent faults last until the workload or its credentials are changed.
	Permanent
)

// join joins the parts that are not empty. It must not alter them, or redaction
// could miss a secret.
func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

func containsAny(text string, parts ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// timeAt returns the time at a path, or the zero time.
func timeAt(fields map[string]any, path ...string) time.Time {
	at, _ := time.Parse(time.RFC3339, object.Text(fields, path...))
	return at
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func number(fields map[string]any, path ...string) int64 {
	n, _ := object.Field(fields, path...).(int64)
	return n
}

// condition returns obj's condition of a type, or nil.
func condition(obj *unstructured.Unstructured, conditionType string) map[string]any {
	for _, c := range object.Items(obj.Object, "status", "conditions") {
		if c["type"] == conditionType {
			return c
		}
	}
	return nil
}
