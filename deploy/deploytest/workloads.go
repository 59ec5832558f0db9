package deploytest

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

var (
	deploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSetKind  = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	statefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	daemonSetKind   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	claimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	quotaKind       = schema.GroupKind{Kind: "ResourceQuota"}
)

// controllerOf returns one pass of the controller that [Options.Controllers]
// gives a kind, or nil.
func (s *server) controllerOf(gk schema.GroupKind) func(*stored) {
	if !s.controllers {
		return nil
	}
	switch gk {
	case namespaceKind:
		return s.syncNamespace
	case deploymentKind:
		return s.syncDeployment
	case replicaSetKind:
		return s.syncReplicaSet
	case statefulSetKind:
		return s.syncStatefulSet
	case daemonSetKind:
		return s.syncDaemonSet
	case jobKind:
		return s.syncJob
	case podKind:
		return s.syncPod
	case quotaKind:
		return s.syncQuota
	}
	return nil
}

// settle runs the controllers until none has anything left to do.
func (s *server) settle() {
	for s.controllers && s.settled != s.version {
		s.settled = s.version
		for _, gk := range []schema.GroupKind{namespaceKind, deploymentKind, replicaSetKind, statefulSetKind, daemonSetKind, jobKind, podKind, quotaKind} {
			s.each(gk, s.controllerOf(gk))
		}
		if s.settled == s.version {
			s.each(deploymentKind, s.checkDeadline)
		}
	}
}

// each calls sync with the latest version of every object of a kind that is not being deleted.
func (s *server) each(gk schema.GroupKind, sync func(*stored)) {
	for _, obj := range s.selected(gk, "", nil) {
		if obj = s.find(obj.key); obj != nil && !obj.terminating() {
			sync(obj)
		}
	}
}

// syncNamespace gives a namespace the two objects that every one has.
func (s *server) syncNamespace(namespace *stored) {
	for _, obj := range []object{
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.key.Name, Name: "default"}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.key.Name, Name: "kube-root-ca.crt"}, Data: map[string]string{"ca.crt": ""}},
	} {
		_ = s.ensure(obj) // a quota may refuse it
	}
}

// as returns a stored object as the Go type that it was validated as.
func as[T any](obj *stored) *T {
	bare, typed := obj.edit(), new(T)
	delete(bare.metadata(), "managedFields")
	_ = fromFields(bare.Object, typed)
	return typed
}

// refOf also sets the kind of obj, which is a built-in Go type.
func refOf(obj object) deploy.Ref {
	kinds, _, _ := scheme().ObjectKinds(obj)
	obj.GetObjectKind().SetGroupVersionKind(kinds[0])
	return Ref(kinds[0].GroupVersion().String(), kinds[0].Kind, obj.GetNamespace(), obj.GetName())
}

// ensure creates obj for a controller, unless it exists.
func (s *server) ensure(obj object) error {
	ref := refOf(obj)
	if s.find(ref.Key) != nil {
		return nil
	}
	w, err := s.newWrite(ref, deploy.WriteOptions{})
	if err != nil {
		return err
	}
	w.byController = true
	w.kind.setDefaults(obj)
	_, err = w.commit(obj)
	return err
}

// controlled returns the objects of a kind that owner controls, in the order of their names.
func controlled[T any](s *server, owner *stored, gk schema.GroupKind) (found []*T) {
	for _, key := range s.dependents[owner.GetUID()] {
		if obj := s.find(key); key.GroupKind() == gk && !obj.terminating() && metav1.IsControlledBy(obj, owner) {
			found = append(found, as[T](obj))
		}
	}
	return found
}

// adopt gives owner the objects of a kind that have no controller, that its
// selector matches, and whose names have a prefix.
func (s *server) adopt(owner *stored, gk schema.GroupKind, selector *metav1.LabelSelector, prefix string) {
	matcher, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return // the write was refused for this
	}
	for _, obj := range s.selected(gk, owner.key.Namespace, selector.MatchLabels) {
		if metav1.GetControllerOf(obj) == nil && strings.HasPrefix(obj.key.Name, prefix) && matcher.Matches(labels.Set(obj.GetLabels())) {
			s.amend(obj.key, func(next *stored, _ map[string]any) {
				next.SetOwnerReferences(append(next.GetOwnerReferences(), controlledBy(owner)...))
			})
		}
	}
}

// lineage returns a pod, the workload that made it, and the Deployment that made that.
func (s *server) lineage(pod *stored) []*stored {
	line := []*stored{pod}
	for len(line) < 3 {
		last := line[len(line)-1]
		ref := metav1.GetControllerOf(last)
		if ref == nil {
			break
		}
		owner := s.find(s.ownerKey(last, *ref))
		if owner == nil || owner.key.Group != "apps" && owner.key.GroupKind() != jobKind {
			break
		}
		line = append(line, owner)
	}
	return line
}

func controlledBy(owner *stored) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
}

// amend changes the metadata of an object, or the top level of its spec, in a
// way that no field manager owns.
func (s *server) amend(key bundle.Key, change func(next *stored, spec map[string]any)) {
	next := s.find(key).edit()
	spec := maps.Clone(next.Object["spec"].(map[string]any))
	next.Object["spec"] = spec
	change(next, spec)
	s.put(next)
}

// writeStatus takes a pointer to the Go type of an object's status.
func (s *server) writeStatus(key bundle.Key, status any) {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(status)
	s.setStatus(s.find(key), fields)
}

// warn records a warning event about obj, once.
func (s *server) warn(obj *stored, reason, message string) {
	now := metav1.NewTime(s.now)
	_ = s.ensure(&corev1.Event{ // a namespace that is being deleted takes none
		ObjectMeta: metav1.ObjectMeta{Namespace: obj.key.Namespace, Name: obj.key.Name + "." + hashOf([]any{obj.GetUID(), reason, message})},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: obj.GetAPIVersion(), Kind: obj.key.Kind, Namespace: obj.key.Namespace, Name: obj.key.Name, UID: obj.GetUID(),
		},
		Type: corev1.EventTypeWarning, Reason: reason, Message: message, Count: 1, FirstTimestamp: now, LastTimestamp: now,
	})
}

func hashOf(value any) string {
	data, _ := json.Marshal(value)
	return fmt.Sprintf("%.5x", sha256.Sum256(data))
}

func templateHash(workload *stored) string { return hashOf(at(workload.Object, "spec", "template")) }
