package deploytest

import (
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

const (
	crdFinalizer   = "customresourcecleanup.apiextensions.k8s.io"
	claimFinalizer = "kubernetes.io/pvc-protection"
)

func namespaceKey(name string) bundle.Key { return bundle.Key{Kind: namespaceKind.Kind, Name: name} }

func (w *write) delete(opts deploy.DeleteOptions) error {
	if err := checkSegment(w.ref, "name", w.ref.Name); err != nil {
		return err
	}
	if opts.Propagation != "" {
		if errs := metavalidation.ValidateDeleteOptions(&metav1.DeleteOptions{PropagationPolicy: &opts.Propagation}); len(errs) > 0 {
			return apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "DeleteOptions"}, "", errs)
		}
	}
	switch w.old = w.find(w.ref.Key); {
	case w.kind.GroupKind == namespaceKind && slices.Contains(systemNamespaces[:], w.ref.Name):
		return apierrors.NewForbidden(w.kind.resource(), w.ref.Name, errors.New("this namespace may not be deleted"))
	case w.old == nil:
		return apierrors.NewNotFound(w.kind.resource(), w.ref.Name)
	case opts.UID != "" && opts.UID != w.old.GetUID():
		return w.conflict("the UID in the precondition (%s) does not match the UID in record (%s). "+
			"The object might have been deleted and then recreated", opts.UID, w.old.GetUID())
	case opts.ResourceVersion != "" && opts.ResourceVersion != w.old.GetResourceVersion():
		return w.conflict("the ResourceVersion in the precondition (%s) does not match the ResourceVersion in record (%s). "+
			"The object might have been modified", opts.ResourceVersion, w.old.GetResourceVersion())
	}
	if _, err := w.admit(nil); err != nil || opts.DryRun {
		return err
	}
	w.remove(w.ref.Key, opts.Propagation)
	return nil
}

// remove starts a deletion and takes it as far as finalizers let it go.
func (s *server) remove(key bundle.Key, propagation metav1.DeletionPropagation) {
	obj := s.find(key)
	if obj == nil || obj.terminating() {
		return
	}
	s.log.deleted(key)
	next := obj.edit()
	next.metadata()["deletionTimestamp"], next.metadata()["deletionGracePeriodSeconds"] = timestamp(s.now), int64(0)
	if generation := next.GetGeneration(); generation > 0 {
		next.SetGeneration(generation + 1)
	}
	switch key.GroupKind() {
	case namespaceKind:
		next.Object["status"] = map[string]any{"phase": "Terminating"}
	case crdKind:
		next.SetFinalizers(append(next.GetFinalizers(), crdFinalizer))
	}
	if propagation == metav1.DeletePropagationForeground {
		next.SetFinalizers(append(next.GetFinalizers(), metav1.FinalizerDeleteDependents))
	}
	s.put(next)
	for _, dependent := range s.dependents[obj.GetUID()] {
		switch propagation {
		case metav1.DeletePropagationOrphan:
			s.disown(dependent, func(owner metav1.OwnerReference) bool { return owner.UID == obj.GetUID() })
		case metav1.DeletePropagationForeground:
			s.collect(dependent, propagation)
		default:
		}
	}
	for _, content := range s.contents(next) {
		s.remove(content.key, "")
	}
	s.finalize(key)
}

// contents returns what a namespace or a CRD takes with it.
func (s *server) contents(obj *stored) []*stored {
	switch obj.key.GroupKind() {
	case namespaceKind:
		return s.all(obj.key.Name)
	case crdKind:
		return s.selected(definedKind(obj), "", nil)
	}
	return nil
}

// finalize does the work of the server's own finalizers, and drops a
// terminating object that nothing holds any more.
func (s *server) finalize(key bundle.Key) {
	obj := s.find(key)
	if obj == nil || !obj.terminating() || len(s.contents(obj)) > 0 {
		return
	}
	finalizers := slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool {
		return name == crdFinalizer || name == claimFinalizer && !s.mounted(obj) || name == metav1.FinalizerDeleteDependents && !s.blocked(obj)
	})
	if len(finalizers) > 0 {
		if len(finalizers) < len(obj.GetFinalizers()) {
			next := obj.edit()
			next.SetFinalizers(finalizers)
			s.put(next)
		}
		return
	}
	s.drop(obj)
	if key.GroupKind() == crdKind && s.definitionOf(s.catalog.kinds[definedKind(obj)]) == nil {
		s.withdraw(definedKind(obj))
	}
	for _, dependent := range s.dependents[obj.GetUID()] {
		s.collect(dependent, "")
	}
	s.finalizeOwners(obj)
	for _, claim := range claimsOf(obj) {
		s.finalize(claim)
	}
	if crd := s.definitionOf(s.catalog.kinds[key.GroupKind()]); crd != nil {
		s.finalize(crd.key)
	}
	s.finalize(namespaceKey(key.Namespace))
}

func (s *server) finalizeOwners(obj *stored) {
	for _, owner := range obj.GetOwnerReferences() {
		s.finalize(s.ownerKey(obj, owner))
	}
}

// blocked reports whether a foreground deletion has a dependent to wait for.
func (s *server) blocked(obj *stored) bool {
	return slices.ContainsFunc(s.dependents[obj.GetUID()], func(key bundle.Key) bool {
		return slices.ContainsFunc(s.find(key).GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return owner.UID == obj.GetUID() && owner.BlockOwnerDeletion != nil && *owner.BlockOwnerDeletion
		})
	})
}

func (s *server) ownerKey(obj *stored, owner metav1.OwnerReference) bundle.Key {
	group := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group
	return s.scoped(bundle.Key{Group: group, Kind: owner.Kind, Namespace: obj.key.Namespace, Name: owner.Name})
}

// collect is the garbage collector: it deletes an object whose owners are all
// gone. An owner that it cannot look up counts as present.
func (s *server) collect(key bundle.Key, propagation metav1.DeletionPropagation) {
	obj := s.find(key)
	if obj == nil {
		return
	}
	gone := func(ref metav1.OwnerReference) bool {
		key := s.ownerKey(obj, ref)
		if k := s.catalog.kinds[key.GroupKind()]; k == nil || k.is(namespaced) && key.Namespace == "" {
			return false
		}
		owner := s.find(key)
		return owner == nil || owner.GetUID() != ref.UID ||
			owner.terminating() && slices.Contains(owner.GetFinalizers(), metav1.FinalizerDeleteDependents)
	}
	switch owners := obj.GetOwnerReferences(); {
	case !slices.ContainsFunc(owners, gone):
	case len(slices.DeleteFunc(owners, gone)) == 0:
		s.remove(key, propagation)
	default:
		s.disown(key, gone)
	}
}

func (s *server) disown(key bundle.Key, drop func(metav1.OwnerReference) bool) {
	next := s.find(key).edit()
	owners := slices.DeleteFunc(next.GetOwnerReferences(), drop)
	if len(owners) == 0 {
		owners = nil
	}
	next.SetOwnerReferences(owners)
	s.put(next)
}
