package deletion

import (
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// KeepsPods reports whether a request recreates a StatefulSet whose pods its
// successor can adopt. A pod's volumes and subdomain never change, so it must
// need no new claim and keep its Service.
func KeepsPods(req *apply.Request) bool {
	if req.Live == nil || !object.IsApps(req.Key, "StatefulSet") {
		return false
	}
	old, next := req.Live.Object, req.Body.Object
	pods, _ := object.Field(old, "status", "replicas").(int64)
	podLabels, _, _ := unstructured.NestedStringMap(old, "spec", "template", "metadata", "labels")
	had := claimTemplates(req.Live)
	return pods > 0 && selectorOf(req.Body).Matches(labels.Set(podLabels)) &&
		object.Text(old, "spec", "serviceName") == object.Text(next, "spec", "serviceName") &&
		!slices.ContainsFunc(claimTemplates(req.Body), func(name string) bool { return !slices.Contains(had, name) })
}

// OfPod describes the deletion of a pod that one of the release's workloads controls.
func OfPod(pod *unstructured.Unstructured) safety.Deletion {
	return safety.Deletion{Object: bundle.KeyOf(pod), Live: pod, UID: pod.GetUID()}
}

// HasClaims reports whether a live object, which may be nil, is a StatefulSet with claim templates.
func HasClaims(live *unstructured.Unstructured) bool {
	return live != nil && object.IsApps(bundle.KeyOf(live), "StatefulSet") && len(claimTemplates(live)) > 0
}

// WithClaims returns a gate for deleting a StatefulSet together with its claims,
// and whether that gate allows the deletion. A retention policy that deletes the
// claims is then no reason to retain the StatefulSet.
func WithClaims(gate safety.Gate, e *state.Entry, set *unstructured.Unstructured) (_ safety.Gate, goes bool) {
	harmless := set.DeepCopy()
	unstructured.RemoveNestedField(harmless.Object, "spec", "persistentVolumeClaimRetentionPolicy")
	if op, _ := gate.Judge(Of(e.Key, harmless, e)); op != safety.OpDelete {
		return gate, false
	}
	gate.Policy.Delete = append(slices.Clip(gate.Policy.Delete), e.Key)
	return gate, true
}

// IsClaimOf reports whether a StatefulSet's controller made a claim, for a pod
// that it has or once had. It gives each the labels of its selector, and the
// name template-set-ordinal.
func IsClaimOf(set, claim *unstructured.Unstructured) bool {
	wanted, _, _ := unstructured.NestedStringMap(set.Object, "spec", "selector", "matchLabels")
	if claim.GetNamespace() != set.GetNamespace() || !labels.SelectorFromValidatedSet(wanted).Matches(labels.Set(claim.GetLabels())) {
		return false
	}
	return slices.ContainsFunc(claimTemplates(set), func(template string) bool {
		ordinal, found := strings.CutPrefix(claim.GetName(), template+"-"+set.GetName()+"-")
		_, err := strconv.ParseUint(ordinal, 10, 31)
		return found && err == nil
	})
}

func claimTemplates(set *unstructured.Unstructured) (names []string) {
	for _, template := range object.Items(set.Object, "spec", "volumeClaimTemplates") {
		names = append(names, object.Text(template, "metadata", "name"))
	}
	return names
}

// selectorOf matches nothing if the workload's selector is missing or invalid.
func selectorOf(workload *unstructured.Unstructured) labels.Selector {
	var selector metav1.LabelSelector
	fields, ok := object.Field(workload.Object, "spec", "selector").(map[string]any)
	if !ok || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector) != nil {
		return labels.Nothing()
	}
	compiled, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return labels.Nothing()
	}
	return compiled
}
