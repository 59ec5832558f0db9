package drift

import (
	"cmp"
	"encoding/base64"
	"encoding/pem"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/render/bundle"
)

// Autoscales returns the workload that obj scales, if obj is a
// HorizontalPodAutoscaler or a KEDA ScaledObject.
func Autoscales(obj *unstructured.Unstructured) (bundle.Key, bool) {
	if obj == nil {
		return bundle.Key{}, false
	}
	ref := dig(obj.Object, "spec", "scaleTargetRef")
	apiVersion, kind, name := text(ref, "apiVersion"), text(ref, "kind"), text(ref, "name")
	switch obj.GroupVersionKind().GroupKind() {
	case schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}:
		if kind == "Deployment" || kind == "StatefulSet" || kind == "ReplicaSet" {
			apiVersion = cmp.Or(apiVersion, "apps/v1")
		}
	case schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}:
		apiVersion, kind = cmp.Or(apiVersion, "apps/v1"), cmp.Or(kind, "Deployment")
	default:
		return bundle.Key{}, false
	}
	version, err := schema.ParseGroupVersion(apiVersion)
	if err != nil || kind == "" || name == "" {
		return bundle.Key{}, false
	}
	return bundle.Key{Group: version.Group, Kind: kind, Namespace: obj.GetNamespace(), Name: name}, true
}

// builtinExclusions returns the fields of an object that a controller is expected to write.
func builtinExclusions(desired, live *unstructured.Unstructured, o owners, autoscaled bool) paths {
	var ps paths
	replicas, scalers := dig(live.Object, "spec", "replicas"), o.member("spec").member("replicas")
	// Dropping replicas from an apply would scale the workload to 1.
	dropped := dig(desired.Object, "spec", "replicas") == nil && replicas != nil && scalers.ours()
	// An autoscaler does nothing at zero, so a zero that an earlier revision set is not kept.
	stoppedByUs := replicas == int64(0) && scalers.ours() && scalers.otherManager() == ""
	if (autoscaled || dropped) && !stoppedByUs {
		ps = append(ps, literal("spec", "replicas"))
	}

	switch desired.GroupVersionKind().GroupKind().String() {
	case "Secret", "ConfigMap":
		ps = append(ps, filledIn(desired, live, o)...)
	case "PersistentVolumeClaim":
		ps = append(ps, enlargedClaim(desired, live, o)...)
	case "ServiceAccount":
		ps = append(ps, injectedPullSecrets(live)...)
	case "ClusterRole.rbac.authorization.k8s.io":
		if desired.Object["aggregationRule"] != nil {
			ps = append(ps, literal("rules"))
		}
	case "APIService.apiregistration.k8s.io":
		if dig(desired.Object, "spec", "service") != nil && dig(desired.Object, "spec", "insecureSkipTLSVerify") != true &&
			injected(desired, desired.Object, live.Object, o, "spec") {
			ps = append(ps, literal("spec", "caBundle"))
		}
	case "CustomResourceDefinition.apiextensions.k8s.io":
		config := []string{"spec", "conversion", "webhook", "clientConfig"}
		if injected(desired, desired.Object, live.Object, o, config...) {
			ps = append(ps, literal(append(config, "caBundle")...))
		}
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io",
		"ValidatingWebhookConfiguration.admissionregistration.k8s.io":
		want, _ := desired.Object["webhooks"].([]any)
		found, _ := live.Object["webhooks"].([]any)
		a := align(rootOf(o, nil, live).member("webhooks"), want, found)
		for _, pr := range a.pairs {
			if hook := at(found, pr.live); injected(desired, at(want, pr.want), hook, a.ownersOf(hook), "clientConfig") {
				p := literal("webhooks", "", "clientConfig", "caBundle")
				p[1].where = map[string]string{"name": text(hook, "name")}
				ps = append(ps, p)
			}
		}
	}
	return ps
}

// filledIn returns the keys that a Secret or ConfigMap ships empty, and that
// another manager has filled. A manual edit of a ConfigMap is still drift.
func filledIn(desired, live *unstructured.Unstructured, o owners) (ps paths) {
	for _, field := range []string{"data", "binaryData"} {
		want, _ := stored(desired)[field].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if want[key] != "" || text(live.Object, field, key) == "" {
				continue
			}
			if filler := o.member(field).member(key).otherManager(); filler != "" && (desired.GetKind() == "Secret" || !handTool(filler)) {
				ps = append(ps, literal(field, key))
			}
		}
	}
	return ps
}

// injected reports whether the caBundle in the map at names was written by a CA
// injector. A real certificate in the desired object is the chart's own, unless
// the object asks for injection: replacing it is drift, and upgrades rotate it.
func injected(desired *unstructured.Unstructured, want, live any, o owners, names ...string) bool {
	for _, name := range names {
		want, live, o = dig(want, name), dig(live, name), o.member(name)
	}
	given, found := text(want, "caBundle"), text(live, "caBundle")
	o = o.member("caBundle")
	if want == nil || found == "" || given == "" && o.ours() && o.otherManager() == "" && !asksForInjection(desired) {
		return false // nothing is there, or only what an earlier revision wrote
	}
	if given == "" {
		return true
	}
	certificate, _ := base64.StdEncoding.DecodeString(given) // what is not base64 is a placeholder
	if block, _ := pem.Decode(certificate); block != nil && !asksForInjection(desired) {
		return false
	}
	return o.otherManager() != "" || len(o) == 0 && given != found
}

func asksForInjection(obj *unstructured.Unstructured) bool {
	for _, annotation := range []string{
		"cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret", "cert-manager.io/inject-apiserver-ca",
		"service.beta.openshift.io/inject-cabundle",
	} {
		if text(obj.Object, "metadata", "annotations", annotation) != "" {
			return true
		}
	}
	return false
}
