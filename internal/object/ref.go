package object

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/render/bundle"
)

// A Ref is an object's identity and the version in which to address it. It
// converts to and from deploy.Ref.
type Ref struct {
	bundle.Key
	Version string `json:"version"`
}

// RefOf returns the address of obj.
func RefOf(obj *unstructured.Unstructured) Ref {
	return Ref{Key: bundle.KeyOf(obj), Version: obj.GroupVersionKind().Version}
}

// CoreRef returns the address of an object of the core API group.
func CoreRef(kind, namespace, name string) Ref {
	return Ref{Key: bundle.Key{Kind: kind, Namespace: namespace, Name: name}, Version: "v1"}
}

// GroupVersionKind returns the type that r addresses.
func (r Ref) GroupVersionKind() schema.GroupVersionKind {
	return r.GroupKind().WithVersion(r.Version)
}

// IsCore reports whether key is of a kind in the core API group.
func IsCore(key bundle.Key, kind string) bool { return key.Kind == kind && key.Group == "" }

// IsApps reports whether key is of a kind in the API group apps.
func IsApps(key bundle.Key, kind string) bool { return key.Kind == kind && key.Group == "apps" }

// IsCRD reports whether key is a CustomResourceDefinition's.
func IsCRD(key bundle.Key) bool {
	return key.Kind == "CustomResourceDefinition" && key.Group == "apiextensions.k8s.io"
}

// IsJob reports whether key is a Job's.
func IsJob(key bundle.Key) bool { return key.Kind == "Job" && key.Group == "batch" }
