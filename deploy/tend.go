package deploy

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/internal/helmmeta"
)

// Selector is the label selector that matches the objects of every release.
const Selector = helmmeta.ManagedByLabel + "=" + helmmeta.ManagedBy

// ReleaseOf returns the release named in an object's Helm annotations, for a
// controller that watches [Result.Kinds]. The ID has no StorageNamespace.
func ReleaseOf(obj metav1.Object) (id ID, ok bool) {
	annotations := obj.GetAnnotations()
	id = ID{Name: annotations[helmmeta.NameAnnotation], Namespace: annotations[helmmeta.NamespaceAnnotation]}
	return id, id.Name != "" && id.Namespace != ""
}

// Tend is the method for a controller's reconcile loop. It calls
// [Deployer.Reconcile]. If the input cannot be read, is refused or is held, it
// then calls [Deployer.Maintain], so that the running revision still finishes its
// rollout and is checked for drift. Tend never continues an uninstall.
//
// The error, the plan, the message and the Ready, Reconciling and Stalled
// conditions describe the Reconcile call. The other fields, Health among them,
// describe the running revision. A failure of Maintain is reported as a warning.
//
// If the result has a RequeueAfter, call again then, even after an error. If it
// has none, retry with backoff only if the error is [Retryable].
func (d *Deployer) Tend(ctx context.Context, release Release) (Result, error) {
	d = d.WithReadiness(release.Readiness)
	result, err := d.reconcileOrMaintain(ctx, release)
	return d.withHealth(ctx, release, result), err
}

func (d *Deployer) reconcileOrMaintain(ctx context.Context, release Release) (Result, error) {
	result, err := d.Reconcile(ctx, release)
	if result.taken || errors.Is(err, ErrBusy) || errors.Is(err, ErrNotOwner) {
		return result, err
	}
	kept, keptErr := d.WithGuards(release.Guards...).maintain(ctx, release.ID(), true)
	if errors.Is(keptErr, ErrNotFound) || errors.Is(keptErr, ErrNotOwner) {
		return result, err
	}
	if kept.Phase != "" {
		result.Action, result.Phase, result.Revision, result.Kinds = kept.Action, kept.Phase, kept.Revision, kept.Kinds
	}
	result.Drift, result.Warnings = kept.Drift, append(result.Warnings, kept.Warnings...)
	result.Health, result.Chart = kept.Health, cmp.Or(kept.Chart, result.Chart)
	for _, running := range []string{ConditionDrifted, ConditionHealthy} {
		if c := meta.FindStatusCondition(kept.Conditions, running); c != nil {
			result.Conditions = append(result.Conditions, *c)
		}
	}
	if keptErr != nil {
		result.Warnings = append(result.Warnings, kept.Message)
	}
	result.RequeueAfter = kept.RequeueAfter
	if Retryable(keptErr) || Retryable(err) && kept.RequeueAfter > 0 {
		result.RequeueAfter = min(cmp.Or(kept.RequeueAfter, pollLatest), pollLatest)
	}
	result.Written = result.Written || kept.Written
	if e, ok := errors.AsType[*Error](err); ok {
		e.Written = result.Written
	}
	return result, err
}
