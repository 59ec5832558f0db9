// Package readiness says whether a live object is ready, still progressing, or has
// failed. Each check returns what the object is waiting for, or "" if it is ready,
// and an error if it has failed permanently.
package readiness

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// Object is the built-in check of an object of the manifest.
func Object(live *unstructured.Unstructured) (waiting string, err error) {
	switch key := bundle.KeyOf(live); {
	case object.IsJob(key) && object.Field(live.Object, "spec", "suspend") == true,
		object.IsApps(key, "Deployment") && object.Field(live.Object, "spec", "paused") == true:
		return "", nil // it makes no progress, on purpose
	case object.IsJob(key):
		return job(live)
	case object.IsApps(key, "DaemonSet") && daemonSetRolledOut(live):
		return "", nil
	case object.IsApps(key, "StatefulSet") && onDelete(live) && !object.Terminating(live),
		object.IsCore(key, "ReplicationController") && !object.Terminating(live):
		return podsReady(live), nil
	case object.IsCore(key, "Pod") && object.Text(live.Object, "status", "phase") == "Failed":
		return Hook(live)
	case key.Kind == "APIService" && key.Group == "apiregistration.k8s.io" && object.TrueCondition(live, "Available") == nil:
		return "it is not available", nil
	}
	return standard(live)
}

// Hook is Helm's check of a hook: Jobs and Pods have to finish, and the rest to
// exist. A CRD has to be established too.
func Hook(live *unstructured.Unstructured) (waiting string, err error) {
	switch key, phase := bundle.KeyOf(live), object.Text(live.Object, "status", "phase"); {
	case object.IsJob(key):
		return job(live)
	case object.IsCRD(key) && !Established(live):
		return "it is not established", nil
	case !object.IsCore(key, "Pod"), phase == "Succeeded":
		return "", nil
	case phase == "Failed":
		return "", errors.New(cmp.Or(object.Text(live.Object, "status", "message"), "it has failed"))
	}
	return "it has not finished", nil
}

// Established reports whether a CRD, which may be nil, is in effect.
func Established(crd *unstructured.Unstructured) bool {
	return crd != nil && object.TrueCondition(crd, "Established") != nil
}

// PendingClass returns the storage class of a claim that is not yet bound, or "".
func PendingClass(live *unstructured.Unstructured) string {
	if live.GetKind() != "PersistentVolumeClaim" || object.Text(live.Object, "status", "phase") != "Pending" {
		return ""
	}
	return object.Text(live.Object, "spec", "storageClassName")
}

// BindsLate reports whether the claims of a storage class, which may be nil, are
// bound only once a pod uses them.
func BindsLate(class *unstructured.Unstructured) bool {
	return class != nil && class.Object["volumeBindingMode"] == "WaitForFirstConsumer"
}

// standard uses kstatus, which knows the built-in workloads and the conventions of
// custom resources, and heeds observedGeneration.
func standard(live *unstructured.Unstructured) (waiting string, err error) {
	result, err := status.Compute(withNumericGeneration(live))
	switch {
	case err != nil:
		return "its status cannot be read: " + err.Error(), nil //nolint:nilerr // its controller may still fix it
	case result.Status == status.CurrentStatus:
		return "", nil
	case result.Status == status.FailedStatus:
		return "", errors.New(cmp.Or(result.Message, "it has failed"))
	}
	return cmp.Or(result.Message, "it is not ready"), nil
}

// withNumericGeneration converts an observedGeneration that is a string, as in
// Argo Rollouts. One that is not a number, such as a hash, is removed.
func withNumericGeneration(live *unstructured.Unstructured) *unstructured.Unstructured {
	text, isText := object.Field(live.Object, "status", "observedGeneration").(string)
	if !isText {
		return live
	}
	mended := live.DeepCopy()
	unstructured.RemoveNestedField(mended.Object, "status", "observedGeneration")
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		_ = unstructured.SetNestedField(mended.Object, n, "status", "observedGeneration") // status is a map
	}
	return mended
}

// podsReady checks a ReplicationController, or a StatefulSet under OnDelete. Their
// pods have to be ready but need not be updated. kstatus always calls them ready.
func podsReady(set *unstructured.Unstructured) (waiting string) {
	wanted, _ := object.Field(set.Object, "spec", "replicas").(int64)
	switch ready := count(set, "readyReplicas"); {
	case !observedByController(set):
		return "its controller has yet to see it"
	case ready < int(wanted):
		return fmt.Sprintf("Ready: %d/%d", ready, wanted)
	}
	return ""
}

// count returns a number of a workload's status.
func count(live *unstructured.Unstructured, name string) int {
	n, _ := object.Field(live.Object, "status", name).(int64)
	return int(n)
}

func observedByController(live *unstructured.Unstructured) bool {
	return count(live, "observedGeneration") == int(live.GetGeneration())
}

func onDelete(live *unstructured.Unstructured) bool {
	return object.Text(live.Object, "spec", "updateStrategy", "type") == "OnDelete"
}

// daemonSetRolledOut is Helm's rule, which is laxer than kstatus's: nothing
// replaces pods under OnDelete, and a dead node must not stall a release.
// Unlike Helm, it wants one pod to be ready.
func daemonSetRolledOut(live *unstructured.Unstructured) bool {
	wanted, ready := count(live, "desiredNumberScheduled"), count(live, "numberReady")
	if !observedByController(live) {
		return false
	} else if onDelete(live) {
		return ready >= min(wanted, 1)
	}
	limit := intstr.Parse(fmt.Sprint(object.Field(live.Object, "spec", "updateStrategy", "rollingUpdate", "maxUnavailable")))
	spare, err := intstr.GetScaledValueFromIntOrPercent(&limit, wanted, true)
	return err == nil && count(live, "updatedNumberScheduled") == wanted && ready >= max(wanted-spare, 1)
}

// job is stricter than kstatus, which calls a Job ready once it has started.
func job(live *unstructured.Unstructured) (waiting string, err error) {
	if c := object.TrueCondition(live, "Failed"); c != nil {
		return "", errors.New(cmp.Or(strings.Trim(object.Text(c, "reason")+": "+object.Text(c, "message"), ": "), "it has failed"))
	}
	if object.TrueCondition(live, "Complete") == nil {
		return "it has not finished", nil
	}
	return "", nil
}

// Unserved describes the CRDs among a revision's objects that discovery does not yet show in every version.
func Unserved(rev *desired.Revision, objects []*desired.Object, apis observed.APIs) (waiting []string) {
	keys := desired.Keys(objects)
	for kind, def := range rev.Defined {
		served := apis.Kind(kind).Versions
		if keys[def.CRD] && slices.ContainsFunc(def.Versions, func(v string) bool { return !slices.Contains(served, v) }) {
			waiting = append(waiting, fmt.Sprintf("%s is not yet served", def.CRD))
		}
	}
	slices.Sort(waiting)
	return waiting
}
