// Package health says whether an object works now. Package readiness says only
// whether a rollout should wait for it, and so passes a paused Deployment that
// has no pod.
package health

import (
	"cmp"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/readiness"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// A Status is an object's health. A greater one is worse.
type Status int

// The statuses.
const (
	Healthy Status = iota
	Progressing
	Unknown
	Unhealthy
)

// A Verdict is a status, and why. Reason is one word, and is empty if nothing is wrong.
type Verdict struct {
	Status          Status
	Reason, Message string
}

// OfMissing judges an object of the latest revision that does not exist.
func OfMissing(s *state.State, e *state.Entry) Verdict {
	switch {
	case object.IsJob(e.Key) && (s.Op.Deployed() || e.Finished > 0):
		return Verdict{} // its work is done
	case !s.Op.Phase.AtRest() && e.Provisional && e.Applied != s.Op.Revision:
		return Verdict{Status: Progressing, Message: "it is yet to be created"}
	}
	return Verdict{Unhealthy, "Missing", "it does not exist"}
}

// OfCheck turns the answer of a readiness check into a verdict.
func OfCheck(waiting string, failure error) Verdict {
	switch {
	case failure != nil:
		return Verdict{Unhealthy, "Failed", failure.Error()}
	case waiting != "":
		return Verdict{Status: Progressing, Message: waiting}
	}
	return Verdict{}
}

// Deleting is the verdict on an object that is being deleted.
func Deleting() Verdict { return Verdict{Unhealthy, "Terminating", "it is being deleted"} }

// Of is the built-in check. During a rollout, an object that does not work yet is
// Progressing instead of Unhealthy.
func Of(live *unstructured.Unstructured, rollingOut bool) Verdict {
	wanted, ready, counted := pods(live)
	key := bundle.KeyOf(live)
	switch {
	case readiness.PendingClass(live) != "":
		// Knowing whether the claim should be bound would take a request. If it should,
		// the pod that mounts it is reported instead.
		return Verdict{}
	case key.Group == "" && live.Object["status"] == nil && (key.Kind == "ConfigMap" || key.Kind == "Secret"):
		return Verdict{} // a shortcut for the most numerous kinds
	}
	v := OfCheck(readiness.Object(live))
	switch {
	case v.Status == Unhealthy:
	case counted && wanted > 0 && ready == 0 && !rollingOut:
		return Verdict{Unhealthy, "Unavailable", fmt.Sprintf("0 of %d pods are ready", wanted)}
	case counted && ready < wanted && v.Status == Healthy && (key.Kind != "DaemonSet" || ready == 0): // one dead node is no fault of the release
		return Verdict{Status: Progressing, Message: fmt.Sprintf("%d of %d pods are ready", ready, wanted)}
	case !counted && v.Status == Progressing && !rollingOut && !object.IsJob(key):
		if c := falseCondition(live); c != nil {
			return Verdict{Unhealthy, cmp.Or(object.Text(c, "reason"), "Unavailable"), cmp.Or(object.Text(c, "message"), v.Message)}
		}
	}
	return v
}

// pods counts the wanted and ready pods of a long-running workload, once its
// controller has observed it.
func pods(live *unstructured.Unstructured) (wanted, ready int64, counted bool) {
	count := func(path ...string) int64 {
		n, _ := object.Field(live.Object, path...).(int64)
		return n
	}
	switch key := bundle.KeyOf(live); {
	case key.Group != "apps" && !object.IsCore(key, "ReplicationController"), count("status", "observedGeneration") == 0:
		return 0, 0, false
	case key.Kind == "DaemonSet":
		return count("status", "desiredNumberScheduled"), count("status", "numberReady"), true
	}
	return count("spec", "replicas"), count("status", "readyReplicas"), true
}

// falseCondition returns an object's Ready or Available condition if it is false.
// It returns nil if the status is for an earlier spec, or the object is still
// being reconciled.
func falseCondition(live *unstructured.Unstructured) map[string]any {
	observed := object.Field(live.Object, "status", "observedGeneration")
	if observed != nil && fmt.Sprint(observed) != fmt.Sprint(live.GetGeneration()) || object.TrueCondition(live, "Reconciling") != nil {
		return nil
	}
	for _, c := range object.Items(live.Object, "status", "conditions") {
		if (c["type"] == "Ready" || c["type"] == "Available") && c["status"] == "False" {
			return c
		}
	}
	return nil
}

// Because adds a diagnosis, which may be empty. A reason makes the verdict Unhealthy.
func (v Verdict) Because(reason, message string) Verdict {
	if message != "" {
		v.Message += ": " + message
	}
	if reason != "" {
		v.Status, v.Reason = Unhealthy, reason
	}
	return v
}
