// Package workload reads what the pods of a workload run and need. A workload
// is a Pod, or any object with a pod template where Kubernetes' own kinds have it.
package workload

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// PodSpec returns the spec of a Pod or of a workload's template, or nil.
func PodSpec(obj *unstructured.Unstructured) map[string]any {
	spec, _ := FindPodSpec(obj)
	return spec
}

// FindPodSpec is [PodSpec], with the path to it.
func FindPodSpec(obj *unstructured.Unstructured) (spec map[string]any, path []string) {
	for _, path := range [][]string{{"spec", "template", "spec"}, {"spec", "jobTemplate", "spec", "template", "spec"}, {"spec"}} {
		if spec, ok := object.Field(obj.Object, path...).(map[string]any); ok && spec["containers"] != nil {
			return spec, path
		}
	}
	return nil, nil
}

// Containers returns those of a pod spec, the init containers first.
func Containers(spec map[string]any) []map[string]any {
	return slices.Concat(object.Items(spec, "initContainers"), object.Items(spec, "containers"))
}

// A Use is how a pod uses an object.
type Use string

// The uses.
const (
	Env       Use = "env"
	Volume    Use = "volume"
	ImagePull Use = "imagePull"
	Account   Use = "account"
)

// A Reference is a Secret, ConfigMap, service account or claim that a pod names.
type Reference struct {
	bundle.Key
	Use Use
	// Optional says that the pod starts without the object.
	Optional bool
}

// References returns what the pods of a workload name, with repeats. The claims
// that a StatefulSet makes from its templates are not among them.
func References(obj *unstructured.Unstructured) []Reference {
	spec, namespace := PodSpec(obj), obj.GetNamespace()
	var refs []Reference
	add := func(use Use, kind string, source any, nameField string) {
		fields, _ := source.(map[string]any)
		if name := object.Text(fields, nameField); name != "" {
			key := bundle.Key{Kind: kind, Namespace: namespace, Name: name}
			refs = append(refs, Reference{Key: key, Use: use, Optional: fields["optional"] == true || use == ImagePull})
		}
	}
	for _, container := range Containers(spec) {
		for _, env := range object.Items(container, "env") {
			add(Env, "Secret", object.Field(env, "valueFrom", "secretKeyRef"), "name")
			add(Env, "ConfigMap", object.Field(env, "valueFrom", "configMapKeyRef"), "name")
		}
		for _, from := range object.Items(container, "envFrom") {
			add(Env, "Secret", from["secretRef"], "name")
			add(Env, "ConfigMap", from["configMapRef"], "name")
		}
	}
	for _, volume := range object.Items(spec, "volumes") {
		add(Volume, "Secret", volume["secret"], "secretName")
		add(Volume, "Secret", volume["azureFile"], "secretName")
		add(Volume, "Secret", object.Field(volume, "csi", "nodePublishSecretRef"), "name")
		for _, driver := range []string{"cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos"} {
			add(Volume, "Secret", object.Field(volume, driver, "secretRef"), "name")
		}
		add(Volume, "ConfigMap", volume["configMap"], "name")
		add(Volume, "PersistentVolumeClaim", volume["persistentVolumeClaim"], "claimName")
		for _, source := range object.Items(volume, "projected", "sources") {
			add(Volume, "Secret", source["secret"], "name")
			add(Volume, "ConfigMap", source["configMap"], "name")
		}
	}
	for _, secret := range object.Items(spec, "imagePullSecrets") {
		add(ImagePull, "Secret", secret, "name")
	}
	// The server fills in serviceAccountName from its deprecated alias.
	account := cmp.Or(object.Text(spec, "serviceAccountName"), object.Text(spec, "serviceAccount"))
	add(Account, "ServiceAccount", map[string]any{"name": account}, "name")
	return refs
}

// Names reports whether the pods of a workload name an object.
func Names(obj *unstructured.Unstructured, key bundle.Key) bool {
	return slices.ContainsFunc(References(obj), func(ref Reference) bool { return ref.Key == key })
}
