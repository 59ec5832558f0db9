// Package helmmeta reads and writes the marks that Helm puts on objects.
package helmmeta

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Helm's label and annotations.
const (
	ManagedByLabel      = "app.kubernetes.io/managed-by"
	ManagedBy           = "Helm"
	NameAnnotation      = "meta.helm.sh/release-name"
	NamespaceAnnotation = "meta.helm.sh/release-namespace"
	HookAnnotation      = "helm.sh/hook"
	policyAnnotation    = "helm.sh/resource-policy"
)

// Annotation returns one annotation, without copying them all.
func Annotation(obj *unstructured.Unstructured, key string) string {
	value, _, _ := unstructured.NestedString(obj.Object, "metadata", "annotations", key)
	return value
}

// Owner returns the release that obj belongs to, as "namespace/name", or "".
func Owner(obj *unstructured.Unstructured) string {
	name := Annotation(obj, NameAnnotation)
	if name == "" {
		return ""
	}
	return Annotation(obj, NamespaceAnnotation) + "/" + name
}

// Own marks obj as part of a release. It fails if obj's labels or annotations are not maps.
func Own(obj *unstructured.Unstructured, name, namespace string) error {
	for _, mark := range [][3]string{
		{"labels", ManagedByLabel, ManagedBy},
		{"annotations", NameAnnotation, name},
		{"annotations", NamespaceAnnotation, namespace},
	} {
		if err := unstructured.SetNestedField(obj.Object, mark[2], "metadata", mark[0], mark[1]); err != nil {
			return err
		}
	}
	return nil
}

// Keep reports whether obj asks never to be deleted.
func Keep(obj *unstructured.Unstructured) bool {
	return strings.EqualFold(strings.TrimSpace(Annotation(obj, policyAnnotation)), "keep")
}
