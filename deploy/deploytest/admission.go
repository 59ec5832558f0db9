package deploytest

import (
	"errors"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// An Admission is a write as an admission webhook sees it.
type Admission struct {
	Call
	// Object is what would be stored, merged and defaulted, and may be
	// modified. It is nil for a deletion.
	Object *unstructured.Unstructured
	// Old is what is stored. It is nil for a creation.
	Old *unstructured.Unstructured
}

// Admit adds a webhook, which sees the writes and dry runs of every process
// until remove is called. No field manager owns what it changes. An error
// refuses the write: a status error of package
// k8s.io/apimachinery/pkg/api/errors as it is, and any other as a webhook's
// denial. The webhook may read the cluster, and must not change it.
func (c *Cluster) Admit(webhook func(Admission) error) (remove func()) {
	s := c.server
	s.lock()
	defer s.unlock()
	s.admission = append(slices.Clip(s.admission), &webhook)
	return func() {
		s.lock()
		defer s.unlock()
		s.admission = slices.DeleteFunc(slices.Clone(s.admission), func(f *func(Admission) error) bool { return f == &webhook })
	}
}

// admit returns obj, which is nil for a deletion, as the webhooks leave it.
func (w *write) admit(obj object) (_ object, err error) {
	if len(w.admission) == 0 || w.verb == "" {
		return obj, nil
	}
	request := Admission{Call: Call{Verb: w.verb, Ref: w.ref, DryRun: w.DryRun, Manager: w.Manager}}
	if w.old != nil {
		request.Old = inVersion(w.old.Unstructured, w.ref.GroupVersionKind()).DeepCopy()
	}
	if obj != nil {
		request.Object = &unstructured.Unstructured{}
		if request.Object.Object, err = encode(obj); err != nil {
			return nil, serverError(err)
		}
	}
	for _, webhook := range w.admission {
		if w.unlocked(func() { err = (*webhook)(request) }); err != nil {
			return nil, denial(err)
		}
	}
	if obj == nil {
		return nil, nil
	}
	mutated, err := received(request.Object.Object)
	if err == nil {
		if mutated.GetName() != obj.GetName() || mutated.GetNamespace() != obj.GetNamespace() {
			return nil, apierrors.NewBadRequest("an admission webhook changed the object's name or namespace")
		}
		obj, err = w.kind.decode(mutated.Object, w.ref.Version)
	}
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	w.kind.setDefaults(obj)
	return obj, nil
}

func denial(err error) error {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return err
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusBadRequest,
		Message: fmt.Sprintf("admission webhook %q denied the request: %v", "deploytest.example", err),
	}}
}
