package deletion

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A Use is what depends on an object.
type Use struct {
	// By is a workload that stays and names the object, or nil.
	By *unstructured.Unstructured
	// Owns is a protected object that garbage collection would take with it, or zero.
	Owns bundle.Key
}

// Describe adds the use to a deletion.
func (u Use) Describe(d safety.Deletion) safety.Deletion {
	if d.Owns = u.Owns; u.By != nil {
		d.UsedBy = bundle.KeyOf(u.By)
	}
	return d
}

// Ref returns the address of the workload, or zero if there is none.
func (u Use) Ref() object.Ref {
	if u.By == nil {
		return object.Ref{}
	}
	return object.RefOf(u.By)
}

// Usage has the [Use] of each object that is about to be deleted.
type Usage map[bundle.Key]Use

// Describe adds an object's use to its deletion.
func (u Usage) Describe(d safety.Deletion) safety.Deletion { return u[d.Object].Describe(d) }

// Usable reports whether pods can name an object of this kind.
func Usable(key bundle.Key) bool {
	return key == priorityClass(key.Name) ||
		key.Group == "" && slices.Contains([]string{"Secret", "ConfigMap", "ServiceAccount", "PersistentVolumeClaim"}, key.Kind)
}

func priorityClass(name string) bundle.Key {
	return bundle.Key{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: name}
}

// WorkloadKinds returns the kinds to list for [Users]. The pods of any other
// controller are found as pods.
func WorkloadKinds() []schema.GroupKind {
	return []schema.GroupKind{
		{Group: "apps", Kind: "Deployment"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "DaemonSet"},
		{Group: "batch", Kind: "CronJob"}, {Group: "batch", Kind: "Job"}, {Kind: "Pod"},
	}
}

// Users returns, for each object in a namespace, the workloads that name it. With
// no namespace, it does so for cluster-scoped objects. A pod counts for itself
// unless a workload among the objects keeps it up to date.
func Users(namespace string, objects []*unstructured.Unstructured) map[bundle.Key][]*unstructured.Unstructured {
	updating := map[bundle.Key]bool{}
	for _, obj := range objects {
		updating[bundle.KeyOf(obj)] = updatesPods(obj)
	}
	users := map[bundle.Key][]*unstructured.Unstructured{}
	for _, obj := range objects {
		if namespace != "" && obj.GetNamespace() != namespace || !Runs(obj) || updating[workloadOf(obj)] {
			continue
		}
		for _, key := range Uses(obj) {
			if (key.Namespace == "") == (namespace == "") {
				users[key] = append(users[key], obj)
			}
		}
	}
	return users
}

// Uses returns what the pods of a workload name, the pull secrets of a service
// account, and the certificates that an Ingress or a Gateway serves.
func Uses(obj *unstructured.Unstructured) (keys []bundle.Key) {
	for _, ref := range workload.References(obj) {
		keys = append(keys, ref.Key)
	}
	if name := object.Text(workload.PodSpec(obj), "priorityClassName"); name != "" {
		keys = append(keys, priorityClass(name))
	}
	switch key := bundle.KeyOf(obj); key.GroupKind().String() {
	case "ServiceAccount":
		for _, ref := range object.Items(obj.Object, "imagePullSecrets") {
			keys = append(keys, bundle.Key{Kind: "Secret", Namespace: key.Namespace, Name: object.Text(ref, "name")})
		}
	case "Ingress.networking.k8s.io":
		for _, tls := range object.Items(obj.Object, "spec", "tls") {
			keys = append(keys, bundle.Key{Kind: "Secret", Namespace: key.Namespace, Name: object.Text(tls, "secretName")})
		}
	case "Gateway.gateway.networking.k8s.io":
		for _, listener := range object.Items(obj.Object, "spec", "listeners") {
			for _, ref := range object.Items(listener, "tls", "certificateRefs") {
				keys = append(keys, bundle.Key{
					Group: object.Text(ref, "group"), Kind: cmp.Or(object.Text(ref, "kind"), "Secret"),
					Namespace: cmp.Or(object.Text(ref, "namespace"), key.Namespace), Name: object.Text(ref, "name"),
				})
			}
		}
	}
	return keys
}

// Runs reports whether a pod or a workload runs, or will.
func Runs(obj *unstructured.Unstructured) bool {
	switch key := bundle.KeyOf(obj); {
	case object.Terminating(obj):
		return false
	case object.IsJob(key):
		return object.TrueCondition(obj, "Complete") == nil && object.TrueCondition(obj, "Failed") == nil
	case object.IsCore(key, "Pod"):
		phase := object.Text(obj.Object, "status", "phase")
		return phase != "Succeeded" && phase != "Failed"
	}
	return true
}

// updatesPods reports whether a workload replaces all the pods of an old template by itself.
func updatesPods(obj *unstructured.Unstructured) bool {
	partition := object.Field(obj.Object, "spec", "updateStrategy", "rollingUpdate", "partition")
	return slices.Contains(WorkloadKinds(), bundle.KeyOf(obj).GroupKind()) && object.Field(obj.Object, "spec", "paused") != true &&
		object.Text(obj.Object, "spec", "updateStrategy", "type") != "OnDelete" && (partition == nil || valuetree.Number(partition) == 0)
}

// workloadOf returns the workload that a pod was made for, or zero.
func workloadOf(pod *unstructured.Unstructured) bundle.Key {
	controller := metav1.GetControllerOf(pod)
	if controller == nil || !object.IsCore(bundle.KeyOf(pod), "Pod") {
		return bundle.Key{}
	}
	kind := schema.FromAPIVersionAndKind(controller.APIVersion, controller.Kind)
	key := bundle.Key{Group: kind.Group, Kind: kind.Kind, Namespace: pod.GetNamespace(), Name: controller.Name}
	// A Deployment names its ReplicaSets after itself and this label.
	if name, ok := strings.CutSuffix(key.Name, "-"+pod.GetLabels()["pod-template-hash"]); ok && object.IsApps(key, "ReplicaSet") {
		key.Kind, key.Name = "Deployment", name
	}
	return key
}

// Protected reports whether the gate retains every object of a kind.
func Protected(kind schema.GroupKind, policy safety.Policy) bool {
	always := []string{"CustomResourceDefinition.apiextensions.k8s.io", "Namespace", "PersistentVolumeClaim", "PersistentVolume"}
	return slices.Contains(always, kind.String()) || slices.Contains(policy.Retain, kind.Kind) || slices.Contains(policy.Retain, kind.String())
}

// Ownership follows owner references as the garbage collector does: it deletes
// an object once all of its owners are gone.
type Ownership struct {
	// Going has the objects that are about to be deleted.
	Going map[types.UID]bool
	// Owner returns the object that a reference in a namespace means, or nil if it is gone.
	// It returns an empty object for one that cannot be read.
	Owner func(namespace string, ref metav1.OwnerReference) (*unstructured.Unstructured, error)
}

// maxOwnerDepth ends the search in owner references that form a cycle.
const maxOwnerDepth = 8

// Stays reports whether an object will still exist once the objects in Going are deleted.
func (o Ownership) Stays(obj *unstructured.Unstructured) (bool, error) {
	if o.Going[obj.GetUID()] {
		return false, nil
	}
	// Without the right to read its ReplicaSet, a pod cannot be told from one whose Deployment has just gone.
	if object.IsApps(workloadOf(obj), "Deployment") {
		if set, err := o.Owner(obj.GetNamespace(), *metav1.GetControllerOf(obj)); err != nil || set == nil || set.GetUID() == "" {
			return false, err
		}
	}
	collected, _, err := o.collected(obj, "", maxOwnerDepth)
	return !collected, err
}

// CollectedWith reports whether deleting owner would cause obj to be garbage
// collected. The claim of an ephemeral volume is meant to be deleted with its pod,
// and does not count.
func (o Ownership) CollectedWith(obj *unstructured.Unstructured, owner types.UID) (bool, error) {
	if o.Going[obj.GetUID()] || object.Terminating(obj) ||
		slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.APIVersion == "v1" && ref.Kind == "Pod" }) {
		return false, nil
	}
	collected, through, err := o.collected(obj, owner, maxOwnerDepth)
	return collected && through, err
}

// collected reports whether obj would be garbage collected if the object with UID
// deleted were gone too, and whether that object is among its direct or indirect
// owners.
func (o Ownership) collected(obj *unstructured.Unstructured, deleted types.UID, depth int) (collected, through bool, _ error) {
	refs := obj.GetOwnerReferences()
	for _, ref := range refs {
		if through = through || ref.UID == deleted; ref.UID == deleted || o.Going[ref.UID] {
			continue
		}
		owner, err := o.Owner(obj.GetNamespace(), ref)
		if err != nil || depth == 0 {
			return false, false, err
		} else if owner == nil || object.Terminating(owner) {
			continue
		}
		gone, via, err := o.collected(owner, deleted, depth-1)
		if through = through || via; !gone {
			return false, false, err
		}
	}
	return len(refs) > 0, through, nil
}
