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

// A controllerManager models the controllers that [Options.Controllers] turns on.
type controllerManager struct{ *server }

func (s *server) controllerManager() controllerManager { return controllerManager{s} }

// controllerOf returns one pass of the controller that [Options.Controllers]
// gives a kind, or nil.
func (m controllerManager) controllerOf(gk schema.GroupKind) func(*stored) {
	if !m.controllers {
		return nil
	}
	switch gk {
	case namespaceKind:
		return m.syncNamespace
	case deploymentKind:
		return m.syncDeployment
	case replicaSetKind:
		return m.syncReplicaSet
	case statefulSetKind:
		return m.syncStatefulSet
	case daemonSetKind:
		return m.syncDaemonSet
	case jobKind:
		return m.syncJob
	case podKind:
		return m.syncPod
	case quotaKind:
		return m.syncQuota
	}
	return nil
}

// settle runs the controllers until none has anything left to do.
func (m controllerManager) settle() {
	for m.controllers && m.settled != m.version {
		m.settled = m.version
		for _, gk := range []schema.GroupKind{namespaceKind, deploymentKind, replicaSetKind, statefulSetKind, daemonSetKind, jobKind, podKind, quotaKind} {
			m.each(gk, m.controllerOf(gk))
		}
		if m.settled == m.version {
			m.each(deploymentKind, m.checkDeadline)
		}
	}
}

// each calls sync with the latest version of every object of a kind that is not being deleted.
func (m controllerManager) each(gk schema.GroupKind, sync func(*stored)) {
	for _, obj := range m.selected(gk, "", nil) {
		if obj = m.find(obj.key); obj != nil && !obj.terminating() {
			sync(obj)
		}
	}
}

// syncNamespace gives a namespace the two objects that every one has.
func (m controllerManager) syncNamespace(namespace *stored) {
	for _, obj := range []object{
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.key.Name, Name: "default"}},
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace.key.Name, Name: "kube-root-ca.crt"}, Data: map[string]string{"ca.crt": ""}},
	} {
		_ = m.ensure(obj) // a quota may refuse it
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
func (m controllerManager) ensure(obj object) error {
	ref := refOf(obj)
	if m.find(ref.Key) != nil {
		return nil
	}
	w, err := m.newWrite(ref, deploy.WriteOptions{})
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
func (m controllerManager) adopt(owner *stored, gk schema.GroupKind, selector *metav1.LabelSelector, prefix string) {
	matcher, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return // the write was refused for this
	}
	for _, obj := range m.selected(gk, owner.key.Namespace, selector.MatchLabels) {
		if metav1.GetControllerOf(obj) == nil && strings.HasPrefix(obj.key.Name, prefix) && matcher.Matches(labels.Set(obj.GetLabels())) {
			m.amend(obj.key, func(next *stored, _ map[string]any) {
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
func (m controllerManager) amend(key bundle.Key, change func(next *stored, spec map[string]any)) {
	next := m.find(key).edit()
	spec := maps.Clone(next.Object["spec"].(map[string]any))
	next.Object["spec"] = spec
	change(next, spec)
	m.put(next)
}

// writeStatus takes a pointer to the Go type of an object's status.
func (m controllerManager) writeStatus(key bundle.Key, status any) {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(status)
	m.setStatus(m.find(key), fields)
}

// warn records a warning event about obj, once.
func (m controllerManager) warn(obj *stored, reason, message string) {
	now := metav1.NewTime(m.now)
	_ = m.ensure(&corev1.Event{ // a namespace that is being deleted takes none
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
