package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/fieldowners"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/safety"
)

// editManager is the field manager for writes that do not come from the chart.
const editManager = "safehelm"

type objectWriter interface {
	Writer
	Migrator
}

// A writer makes every real write to an object. Workers share it.
type writer struct {
	cluster   objectWriter
	view      *view
	managers  fieldowners.Managers
	renders   renderFunc
	renewLock func(context.Context) error
	written   atomic.Bool
}

// locked makes one write under the release's lock.
func (w *writer) locked(ctx context.Context, write func() (*unstructured.Unstructured, error)) (*unstructured.Unstructured, error) {
	if err := w.renewLock(ctx); err != nil {
		return nil, err
	}
	w.written.Store(true)
	return write()
}

func (w *writer) options() WriteOptions { return WriteOptions{Manager: w.managers.Ours} }

// createNamespace is the one write that needs no lock, since the lock has to be
// stored in a namespace. A namespace that the chart renders is applied like its
// other objects.
func (w *writer) createNamespace(ctx context.Context, namespace *desired.Object, ofChart bool) error {
	create := w.cluster.Create
	if ofChart {
		create = w.cluster.Apply
	}
	w.written.Store(true)
	if _, err := create(ctx, namespace.Body, w.options()); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating %s: %w", namespace.Key, err)
	}
	w.view.forget(namespace.Key)
	return nil
}

func (w *writer) create(ctx context.Context, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return w.locked(ctx, func() (*unstructured.Unstructured, error) { return w.cluster.Create(ctx, obj, w.options()) })
}

func (w *writer) patch(ctx context.Context, ref object.Ref, patch []byte, manager string) (*unstructured.Unstructured, error) {
	return w.locked(ctx, func() (*unstructured.Unstructured, error) {
		return w.cluster.Patch(ctx, Ref(ref), patch, WriteOptions{Manager: manager})
	})
}

// patchMetadata replaces one field of metadata, on condition that live is current.
func (w *writer) patchMetadata(ctx context.Context, live *unstructured.Unstructured, field string, value any) (*unstructured.Unstructured, error) {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{field: value, "resourceVersion": live.GetResourceVersion()}})
	if err != nil {
		return nil, err
	}
	return w.patch(ctx, object.RefOf(live), patch, editManager)
}

// apply writes a desired object, and sets the request's answer.
func (w *writer) apply(ctx context.Context, req *apply.Request) error {
	return send(ctx, w.view, req, w.applyOnce)
}

func (w *writer) applyOnce(ctx context.Context, req *apply.Request, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	answer, err := w.foldAndApply(ctx, req, obj)
	if !req.MergeMayHelp(err) {
		return answer, err
	}
	previous, mergeErr := w.renders.lastGood(ctx, req.Key)
	if mergeErr == nil {
		answer, mergeErr = w.locked(ctx, func() (*unstructured.Unstructured, error) {
			return w.cluster.Merge(ctx, previous, req.ForMerge(obj), req.Live, w.options())
		})
	}
	if apierror.Refused(mergeErr) {
		return nil, err
	} else if mergeErr != nil {
		return nil, mergeErr
	}
	req.Live = answer
	return w.foldAndApply(ctx, req, obj)
}

func (w *writer) foldAndApply(ctx context.Context, req *apply.Request, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if err := w.fold(ctx, req); err != nil {
		return nil, err
	}
	if obj.GetResourceVersion() != "" && req.Live != nil {
		obj.SetResourceVersion(req.Live.GetResourceVersion()) // only our own writes came between
	}
	return w.locked(ctx, func() (*unstructured.Unstructured, error) { return w.cluster.Apply(ctx, obj, w.options()) })
}

// fold prepares the live object's managedFields for our apply: it repairs entries
// of unserved versions, and moves an earlier tool's fields to our manager.
func (w *writer) fold(ctx context.Context, req *apply.Request) error {
	if entries := fieldowners.WithServedVersions(req.Live, w.view.apis().Serves); entries != nil {
		patched, err := w.patchMetadata(ctx, req.Live, "managedFields", entries)
		if err != nil {
			return err
		}
		req.Live = patched
	}
	managers := w.managers.ToFold(req.Live)
	if len(managers) == 0 {
		return nil
	}
	renders, err := w.renders(ctx, req.Key)
	if err != nil {
		return err
	}
	narrowed := w.managers.Narrow(req.Live, append(slices.Clip(renders), req.Body))
	folded, err := w.locked(ctx, func() (*unstructured.Unstructured, error) {
		return w.cluster.Fold(ctx, narrowed, managers, w.options())
	})
	if err == nil {
		req.Live = folded
	}
	return err
}

// removeAdditions removes from the live object what others have added by hand.
func (w *writer) removeAdditions(ctx context.Context, req *apply.Request) error {
	for conflicts := 0; req.Live != nil; conflicts++ {
		trimmed := drift.WithoutAdditions(req.Body, req.Live, req.Options)
		if trimmed == nil {
			return nil
		}
		updated, err := w.locked(ctx, func() (*unstructured.Unstructured, error) {
			return w.cluster.Update(ctx, trimmed, WriteOptions{Manager: editManager})
		})
		switch {
		case err == nil:
			req.Live = updated
			return nil
		case apierrors.IsInvalid(err): // it may be valid again once the desired fields are back
			return nil
		case !apierrors.IsConflict(err) || conflicts == maxConflicts:
			return err
		}
		if err := reread(ctx, w.view, req); err != nil {
			return err
		}
	}
	return nil
}

// delete is the only place where an object is deleted. It asks the gate, and
// deletes exactly the version that the gate saw. If the object changes meanwhile,
// perhaps gaining the keep policy or another owner, it asks the gate again.
func (w *writer) delete(ctx context.Context, gate safety.Gate, d safety.Deletion, propagation metav1.DeletionPropagation) (op safety.Op, reason string, err error) {
	for conflicts := 0; ; conflicts++ {
		if op, reason = gate.Judge(d); op != safety.OpDelete || object.Terminating(d.Live) {
			return op, reason, nil
		}
		ref, uid := object.RefOf(d.Live), d.Live.GetUID()
		_, err = w.locked(ctx, func() (*unstructured.Unstructured, error) {
			err := w.cluster.Delete(ctx, Ref(ref), DeleteOptions{UID: uid, ResourceVersion: d.Live.GetResourceVersion(), Propagation: propagation})
			if apierrors.IsNotFound(err) {
				err = nil
			}
			return nil, err
		})
		if !apierrors.IsConflict(err) || conflicts == maxConflicts {
			return op, "", err
		}
		if d.Live, err = w.view.get(ctx, ref); err != nil || d.Live == nil {
			return op, "", err
		} else if d.Live.GetUID() != uid {
			return safety.OpLeave, "someone has just replaced it", nil
		}
	}
}

// removeOwners removes the given owner references from a live object. Otherwise the
// garbage collector could delete an object that the gate has retained.
func (w *writer) removeOwners(ctx context.Context, live *unstructured.Unstructured, owners []types.UID) error {
	for conflicts := 0; live != nil; conflicts++ {
		all := live.GetOwnerReferences()
		kept := slices.DeleteFunc(slices.Clone(all), func(ref metav1.OwnerReference) bool { return slices.Contains(owners, ref.UID) })
		if len(kept) == len(all) {
			return nil
		}
		_, err := w.patchMetadata(ctx, live, "ownerReferences", kept)
		if !apierrors.IsConflict(err) || conflicts == maxConflicts {
			return err
		}
		if live, err = w.view.get(ctx, object.RefOf(live)); err != nil {
			return err
		}
	}
	return nil
}
