package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/healthexpr"
	"github.com/safehelm/safehelm/examples/operator/api"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// unhealthyInterval is how soon a new cause shows. Pods are not watched.
const unhealthyInterval = 15 * time.Second

// A reconciler makes each ChartRelease's release as it asks.
type reconciler struct {
	client   client.Client
	deployer *deploy.Deployer
	reporter *reporter
	// source returns a resource's chart and values.
	source func(*api.ChartRelease) bundle.Source
	// watch has changes to objects of these kinds reconcile a release.
	watch func(ctx context.Context, release client.ObjectKey, kinds []kind) error
	// interval is the longest that a release goes unchecked. No watch tells of a new chart.
	interval time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	cr := new(api.ChartRelease)
	if err := r.client.Get(ctx, req.NamespacedName, cr); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	} else if err != nil {
		// It may only have moved to another shard, so its absence uninstalls nothing.
		r.reporter.forget(req.NamespacedName)
		return reconcile.Result{}, r.watch(ctx, req.NamespacedName, nil)
	}
	ctx = withResource(ctx, cr)
	if cr.DeletionTimestamp != nil {
		return r.finalize(ctx, cr)
	}
	if err := r.editFinalizer(ctx, cr, controllerutil.AddFinalizer); err != nil {
		return reconcile.Result{}, err
	}
	source := afterDependencies(r.client, cr, r.source(cr))
	checks, err := healthexpr.Compile(cr.Spec.HealthCheckExprs)
	if err != nil {
		source = refused(err)
	}
	result, err := r.deployer.Tend(ctx, deploy.Release{
		Name: cr.Name, Namespace: cr.Namespace, Source: source,
		Exclusions: cr.Spec.Exclusions, Policy: cr.Spec.Policy, Readiness: checks,
		Approval:    cr.Annotations[api.ApproveAnnotation],
		RetryToken:  cr.Annotations[api.RetryAnnotation],
		RenderToken: cr.Annotations[api.RenderAnnotation],
	})
	return r.conclude(ctx, cr, result, err)
}

// finalize uninstalls the release. It needs neither the chart nor the values,
// which may have been deleted first.
func (r *reconciler) finalize(ctx context.Context, cr *api.ChartRelease) (reconcile.Result, error) {
	if !controllerutil.ContainsFinalizer(cr, api.Finalizer) {
		return reconcile.Result{}, nil
	}
	result, err := r.deployer.Uninstall(ctx, deploy.ID{Name: cr.Name, Namespace: cr.Namespace}, deploy.UninstallOptions{
		Steps: new(cr.Spec.Policy.For(safety.Uninstall)), Delete: cr.Spec.Policy.Delete,
		RetryToken: cr.Annotations[api.RetryAnnotation],
	})
	// A release of this name that the operator never took over is not its to remove.
	if err == nil && result.Phase == safety.Uninstalled || errors.Is(err, deploy.ErrNotOwner) {
		return reconcile.Result{}, client.IgnoreNotFound(r.editFinalizer(ctx, cr, controllerutil.RemoveFinalizer))
	}
	return r.conclude(ctx, cr, result, err)
}

// conclude publishes the outcome of a call, and says when to call again.
func (r *reconciler) conclude(ctx context.Context, cr *api.ChartRelease, result deploy.Result, failure error) (reconcile.Result, error) {
	err := r.reporter.publish(ctx, cr, result, failure)
	if result.Kinds != nil {
		err = errors.Join(err, r.watch(ctx, client.ObjectKeyFromObject(cr), result.Kinds))
	}
	if deploy.Retryable(failure) && result.RequeueAfter == 0 {
		err = errors.Join(err, failure) // the queue backs off
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	latest := r.interval
	if result.Health != nil && result.Health.Status != deploy.Healthy && failure == nil {
		latest = min(latest, unhealthyInterval)
	}
	return reconcile.Result{RequeueAfter: min(cmp.Or(result.RequeueAfter, latest), latest)}, nil
}

func (r *reconciler) editFinalizer(ctx context.Context, cr *api.ChartRelease, edit func(client.Object, string) bool) error {
	patch := client.MergeFromWithOptions(cr.DeepCopy(), client.MergeFromWithOptimisticLock{})
	if !edit(cr, api.Finalizer) {
		return nil
	}
	return r.client.Patch(ctx, cr, patch)
}
