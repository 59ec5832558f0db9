package helmmeta

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	fluxDriftKey    = "helm.toolkit.fluxcd.io/driftDetection"
	sveltosDriftKey = "projectsveltos.io/driftDetectionIgnore"
)

// DriftDisabled reports whether an object opts out of drift detection in the way
// of Flux, which reads the desired and the live object, or of Sveltos, which
// reads only the desired one. Live may be nil.
func DriftDisabled(desired, live *unstructured.Unstructured) bool {
	_, sveltos, _ := unstructured.NestedFieldNoCopy(desired.Object, "metadata", "annotations", sveltosDriftKey)
	return sveltos || fluxDriftDisabled(desired) || live != nil && fluxDriftDisabled(live)
}

func fluxDriftDisabled(obj *unstructured.Unstructured) bool {
	label, _, _ := unstructured.NestedString(obj.Object, "metadata", "labels", fluxDriftKey)
	return strings.EqualFold(label, "disabled") || strings.EqualFold(Annotation(obj, fluxDriftKey), "disabled")
}
