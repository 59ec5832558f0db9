package render

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// clusterScoped lists Kubernetes' own cluster-scoped kinds. A test holds it to
// client-go's clients.
var clusterScoped = strings.Fields(`
	APIService CSIDriver CSINode CertificateSigningRequest ClusterRole ClusterRoleBinding
	ClusterTrustBundle ComponentStatus CustomResourceDefinition DeviceClass DeviceTaintRule
	FlowSchema IPAddress IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding
	MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass
	PriorityLevelConfiguration ResourcePoolStatusRequest ResourceSlice RuntimeClass
	SelfSubjectAccessReview SelfSubjectReview SelfSubjectRulesReview ServiceCIDR StorageClass
	StorageVersion StorageVersionMigration SubjectAccessReview TokenReview
	ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration
	VolumeAttachment VolumeAttributesClass`)

// scopes tells namespaced kinds from cluster-scoped ones.
type scopes struct {
	cluster func(schema.GroupKind) (namespaced, known bool)
	// defined returns the kinds that the chart itself defines. It is a function
	// because most renders never ask, and CRDs are slow to decode.
	defined func() []definition
}

func (s scopes) of(kind schema.GroupKind) (namespaced, known bool) {
	if s.cluster != nil {
		if namespaced, known := s.cluster(kind); known {
			return namespaced, true
		}
	}
	if isBuiltin(kind) {
		return !slices.Contains(clusterScoped, kind.Kind), true
	}
	if s.defined != nil {
		for _, d := range s.defined() {
			if d.kind == kind {
				return d.namespaced, true
			}
		}
	}
	return false, false
}

func isBuiltin(kind schema.GroupKind) bool {
	if kind == (schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}) {
		return true // the one that client-go lacks
	}
	// The scheme is global, and a program may have added custom kinds to it.
	for _, version := range scheme.Scheme.PrioritizedVersionsForGroup(kind.Group) {
		if t, ok := scheme.Scheme.AllKnownTypes()[version.WithKind(kind.Kind)]; ok {
			return strings.HasPrefix(t.PkgPath(), "k8s.io/")
		}
	}
	return false
}

// A definition is what a CustomResourceDefinition adds to a cluster.
type definition struct {
	kind       schema.GroupKind
	versions   []string // the served ones
	namespaced bool
}

func definitions(objects []*unstructured.Unstructured) []definition {
	var found []definition
	for _, obj := range objects {
		if obj.GroupVersionKind().GroupKind() != (schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}) {
			continue
		}
		text := func(path ...string) string {
			s, _, _ := unstructured.NestedString(obj.Object, path...)
			return s
		}
		d := definition{
			kind:       schema.GroupKind{Group: text("spec", "group"), Kind: text("spec", "names", "kind")},
			namespaced: text("spec", "scope") != "Cluster",
		}
		field, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "versions")
		versions, _ := field.([]any)
		for _, version := range versions {
			v, _ := version.(map[string]any)
			if name, ok := v["name"].(string); ok && v["served"] == true {
				d.versions = append(d.versions, name)
			}
		}
		found = append(found, d)
	}
	return found
}
