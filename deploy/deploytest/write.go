package deploytest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/safehelm/safehelm/deploy"
)

// A write is one request on its way through the server. Its verb's method
// computes the new object and who owns its fields, and commit does the rest.
type write struct {
	*server
	deploy.WriteOptions
	kind         *kind
	ref          deploy.Ref
	subresource  string
	verb         Verb      // empty for the test's own write, which skips admission
	seededStatus bool      // the object brings its own status, and so its generation
	byController bool      // one of Options.Controllers makes it
	started      time.Time // by the wall clock

	old  *stored // nil for a creation
	live object  // old, decoded in the version of the request
}

func (s *server) newWrite(ref deploy.Ref, opts deploy.WriteOptions) (*write, error) {
	k, ref, err := s.address(ref)
	if err != nil {
		return nil, err
	}
	if errs := metavalidation.ValidateFieldManager(opts.Manager, field.NewPath("fieldManager")); len(errs) > 0 {
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "PatchOptions"}, "", errs)
	}
	return &write{server: s, WriteOptions: opts, kind: k, ref: ref, started: time.Now()}, nil
}

// load reads the object that the write replaces, if there is one.
func (w *write) load() (err error) {
	if err := checkSegment(w.ref, "name", w.ref.Name); err != nil {
		return err
	}
	if w.old = w.find(w.ref.Key); w.old == nil {
		return nil
	}
	bare := w.old.edit()
	delete(bare.metadata(), "managedFields")
	if w.live, err = w.kind.decode(inVersion(bare.Unstructured, w.ref.GroupVersionKind()).Object, w.ref.Version); err != nil {
		return serverError(err)
	}
	w.live.SetManagedFields(slices.Clone(w.old.entries))
	return nil
}

func (w *write) base() object {
	if w.old == nil {
		return w.kind.empty(w.ref.Version)
	}
	return w.live
}

// read decodes and defaults the body of a request.
func (w *write) read(body *unstructured.Unstructured) (object, error) {
	obj, err := w.kind.decode(body.Object, w.ref.Version)
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s in version %q cannot be handled as a %[1]s: %[3]v", w.ref.Kind, w.ref.Version, err))
	}
	w.kind.setDefaults(obj)
	if u, ok := obj.(*unstructured.Unstructured); ok && w.kind.custom != nil {
		conform(u.Object, w.kind.custom.versions[w.ref.Version].schema, true, false)
	}
	return obj, nil
}

func (w *write) create(body *unstructured.Unstructured) (*stored, error) {
	obj, err := w.read(body)
	if err != nil {
		return nil, err
	}
	if obj.GetResourceVersion() != "" && !w.DryRun {
		return nil, serverError(errors.New("resourceVersion should not be set on objects to be created"))
	}
	obj.SetUID("")
	return w.commit(w.track(obj))
}

func (w *write) update(body *unstructured.Unstructured) (*stored, error) {
	obj, err := w.read(body)
	if err != nil {
		return nil, err
	}
	if err := w.load(); err != nil {
		return nil, err
	}
	var uid types.UID
	if w.old != nil {
		uid = w.old.GetUID()
	}
	switch {
	case obj.GetUID() != "" && obj.GetUID() != uid:
		return nil, w.conflict("StorageError: invalid object, Code: 4, Key: %s, ResourceVersion: 0, AdditionalErrorMsg: "+
			"Precondition failed: UID in precondition: %s, UID in object meta: %s", w.ref.Name, obj.GetUID(), uid)
	case w.old == nil && !w.kind.is(createOnUpdate):
		return nil, apierrors.NewNotFound(w.kind.resource(), w.ref.Name)
	case w.old != nil && obj.GetResourceVersion() == "" && w.kind.is(needsVersion):
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: w.kind.Group, Kind: w.kind.plural}, w.ref.Name, field.ErrorList{
			field.Invalid(field.NewPath("metadata", "resourceVersion"), 0, "must be specified for an update"),
		})
	}
	return w.commit(w.track(obj))
}

// quotedValue matches a mistyped value in the merge's error. It may be a
// Secret's, so it is cut out, as package kube cuts it out.
var quotedValue = regexp.MustCompile(`(?s), got &.*?(\n  \.|$)`)

func (w *write) apply(body *unstructured.Unstructured) (*stored, error) {
	if w.Manager == "" {
		return nil, apierrors.NewInvalid(schema.GroupKind{Group: metav1.GroupName, Kind: "PatchOptions"}, "", field.ErrorList{
			field.Required(field.NewPath("fieldManager"), "is required for apply patch"),
		})
	}
	if err := w.load(); err != nil {
		return nil, err
	}
	obj, err := w.merge(body)
	if err != nil {
		if quotedValue.MatchString(err.Error()) {
			err = errors.New(quotedValue.ReplaceAllString(err.Error(), "$1"))
		}
		return nil, serverError(err)
	}
	if w.old == nil && obj.GetUID() != "" {
		return nil, w.conflict("uid mismatch: the provided object specified UID %s, and no existing object was found", obj.GetUID())
	}
	return w.commit(obj)
}

func (w *write) patch(patchType types.PatchType, patch []byte) (*stored, error) {
	if err := w.load(); err != nil {
		return nil, err
	}
	if w.old == nil {
		return nil, apierrors.NewNotFound(w.kind.resource(), w.ref.Name)
	}
	data, err := w.patched(patchType, patch)
	if err != nil {
		return nil, err
	}
	body := &unstructured.Unstructured{}
	var obj object
	if err = json.Unmarshal(data, &body.Object); err == nil {
		obj, err = w.read(body)
	}
	if err != nil {
		return nil, apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Invalid(field.NewPath("patch"), field.OmitValueType{}, err.Error())})
	}
	if obj.GetName() != w.ref.Name {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", obj.GetName(), w.ref.Name))
	}
	return w.commit(w.track(obj))
}

func (w *write) patched(patchType types.PatchType, patch []byte) ([]byte, error) {
	data, err := json.Marshal(inVersion(w.old.Unstructured, w.ref.GroupVersionKind()).Object)
	if err != nil {
		return nil, serverError(err)
	}
	if patchType == types.StrategicMergePatchType {
		data, err = strategicpatch.StrategicMergePatch(data, patch, w.live)
	} else {
		data, err = jsonpatch.MergePatch(data, patch)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest("error decoding patch: " + err.Error())
	}
	return data, nil
}

// commit admits, completes, validates and stores obj.
func (w *write) commit(obj object) (*stored, error) {
	entries := slices.Clone(obj.GetManagedFields())
	restamp(entries, w.started, w.now)
	obj.SetManagedFields(nil)
	obj.SetNamespace(w.ref.Namespace)
	if err := w.checkConditions(obj); err != nil {
		return nil, err
	}
	obj, err := w.admit(obj)
	if err != nil {
		return nil, err
	}
	next, err := w.finish(obj)
	if err != nil {
		return nil, err
	}
	if err := w.admitBuiltin(next); err != nil {
		return nil, err
	}
	if w.old == nil && w.find(next.key) != nil {
		exists := apierrors.NewAlreadyExists(w.kind.resource(), next.key.Name)
		if w.find(next.key).terminating() {
			exists.ErrStatus.Message = "object is being deleted: " + exists.ErrStatus.Message
		}
		return nil, exists
	}
	if w.old != nil && sameOwners(entries, w.old.entries) && w.unchanged(next) {
		return w.old, nil
	}
	next.setEntries(entries)
	if !w.DryRun {
		w.put(next)
		w.react(next)
	}
	return next, nil
}

func (w *write) checkConditions(obj object) error {
	if w.old != nil {
		if version := obj.GetResourceVersion(); version != "" && version != w.old.GetResourceVersion() {
			return w.conflict("the object has been modified; please apply your changes to the latest version and try again")
		}
		return nil
	}
	if crd := w.definitionOf(w.kind); crd != nil && crd.terminating() {
		return apierrors.NewForbidden(w.kind.resource(), w.ref.Name, errors.New("create not allowed while custom resource definition is terminating"))
	}
	if !w.kind.is(namespaced) {
		return nil
	}
	switch namespace := w.find(namespaceKey(w.ref.Namespace)); {
	case namespace == nil:
		return apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, w.ref.Namespace)
	case namespace.terminating():
		err := apierrors.NewForbidden(w.kind.resource(), w.ref.Name,
			fmt.Errorf("unable to create new content in namespace %s because it is being terminated", w.ref.Namespace))
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{
			Type: "NamespaceTerminating", Field: "metadata.namespace", Message: fmt.Sprintf("namespace %s is being terminated", w.ref.Namespace),
		}}
		return err
	}
	return nil
}

// finish fills in what the server decides, and validates the result.
func (w *write) finish(obj object) (*stored, error) {
	w.setSystemFields(obj)
	errs := w.complete(obj)
	if errs = append(errs, w.validate(obj)...); len(errs) > 0 {
		return nil, apierrors.NewInvalid(w.kind.GroupKind, obj.GetName(), errs)
	}
	fields, err := encode(obj)
	if err != nil {
		return nil, serverError(err)
	}
	next := &stored{Unstructured: &unstructured.Unstructured{Object: fields}, key: w.ref.Key}
	if w.kind.GroupKind == crdKind {
		if _, err := customKind(fields["spec"]); err != nil {
			return nil, apierrors.NewInvalid(crdKind, obj.GetName(), field.ErrorList{
				field.Invalid(field.NewPath("spec", "versions"), field.OmitValueType{}, err.Error()),
			})
		}
	}
	if w.old != nil && w.kind.is(hasGeneration) && w.specChanged(next) {
		next.SetGeneration(w.old.GetGeneration() + 1)
	}
	return next, nil
}

func (w *write) setSystemFields(obj object) {
	if w.kind.separatesStatus(w.ref.Version) && !w.seededStatus {
		copyStatus(obj, w.base())
	}
	if w.old != nil {
		obj.SetUID(cmp.Or(obj.GetUID(), w.live.GetUID()))
		obj.SetResourceVersion(w.live.GetResourceVersion())
		obj.SetGeneration(w.live.GetGeneration())
		obj.SetCreationTimestamp(w.live.GetCreationTimestamp())
		if w.old.terminating() {
			obj.SetDeletionTimestamp(w.live.GetDeletionTimestamp())
			obj.SetDeletionGracePeriodSeconds(w.live.GetDeletionGracePeriodSeconds())
		}
		return
	}
	if obj.GetName() == "" && obj.GetGenerateName() != "" {
		w.ref.Name = obj.GetGenerateName()
		w.ref.Name = w.newName(w.ref.Key, w.DryRun)
		obj.SetName(w.ref.Name)
	}
	obj.SetUID(cmp.Or(obj.GetUID(), w.newUID(w.ref.Key, w.DryRun)))
	obj.SetResourceVersion("")
	obj.SetCreationTimestamp(metav1.NewTime(w.now))
	obj.SetDeletionTimestamp(nil)
	obj.SetDeletionGracePeriodSeconds(nil)
	if w.kind.is(hasGeneration) && (!w.seededStatus || obj.GetGeneration() == 0) {
		obj.SetGeneration(1)
	}
}

func copyStatus(to, from object) {
	if u, ok := to.(*unstructured.Unstructured); ok {
		delete(u.Object, "status")
		if status, ok := from.(*unstructured.Unstructured).Object["status"]; ok {
			u.Object["status"] = status
		}
		return
	}
	reflect.ValueOf(to).Elem().FieldByName("Status").Set(reflect.ValueOf(from).Elem().FieldByName("Status"))
}

func (w *write) specChanged(next *stored) bool {
	old := inVersion(w.old.Unstructured, w.ref.GroupVersionKind())
	if w.kind.Group == "apps" && w.kind.Kind == "Deployment" && !reflect.DeepEqual(next.metadata()["annotations"], w.old.metadata()["annotations"]) {
		return true
	}
	if w.kind.separatesStatus(w.ref.Version) {
		return !equalExcept(next.Object, old.Object, "metadata", "status")
	}
	return !equalExcept(next.Object, old.Object, "metadata")
}

func (w *write) unchanged(next *stored) bool {
	return equalExcept(next.metadata(), w.old.metadata(), "managedFields") &&
		equalExcept(next.Object, inVersion(w.old.Unstructured, w.ref.GroupVersionKind()).Object, "metadata")
}

func equalExcept(a, b map[string]any, ignored ...string) bool {
	for key := range b {
		if _, ok := a[key]; !ok && !slices.Contains(ignored, key) {
			return false
		}
	}
	for key, value := range a {
		if other, ok := b[key]; !slices.Contains(ignored, key) && (!ok || !reflect.DeepEqual(value, other)) {
			return false
		}
	}
	return true
}

func (w *write) conflict(format string, args ...any) error {
	return apierrors.NewConflict(w.kind.resource(), w.ref.Name, fmt.Errorf(format, args...))
}

// serverError is how the server reports an error that has no status of its
// own: code 500 and no reason.
func serverError(err error) error {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		return err
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: err.Error()}}
}
