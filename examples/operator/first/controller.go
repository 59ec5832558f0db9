package main

import (
	"cmp"
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

const (
	label             = "example.com/notes"
	finalizer         = "example.com/uninstall"
	approveAnnotation = "example.com/approve"
	statusAnnotation  = "example.com/status"
)

// A reconciler keeps one release of the chart for each labelled ConfigMap.
type reconciler struct {
	client   client.Client
	deployer *deploy.Deployer
	chart    *chart.Chart
}

func (r *reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	cm := new(corev1.ConfigMap)
	if err := r.client.Get(ctx, req.NamespacedName, cm); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	release := deploy.Release{
		Name: cm.Name, Namespace: cm.Namespace,
		Source:   render.Source(r.chart, values.YAML("values.yaml", []byte(cm.Data["values.yaml"]))),
		Approval: cm.Annotations[approveAnnotation],
	}

	var result deploy.Result
	var failure error
	switch deleted := cm.DeletionTimestamp != nil; {
	case deleted && controllerutil.ContainsFinalizer(cm, finalizer):
		result, failure = r.deployer.Uninstall(ctx, release.ID(), deploy.UninstallOptions{})
		if failure == nil && result.Phase == safety.Uninstalled {
			controllerutil.RemoveFinalizer(cm, finalizer)
			return reconcile.Result{}, r.client.Update(ctx, cm)
		}
	case !deleted && metav1.HasLabel(cm.ObjectMeta, label):
		if controllerutil.AddFinalizer(cm, finalizer) {
			if err := r.client.Update(ctx, cm); err != nil {
				return reconcile.Result{}, err
			}
		}
		result, failure = r.deployer.Tend(ctx, release)
	default:
		return reconcile.Result{}, nil
	}

	// The result is filled in even after an error, and holds no secret.
	if cm.Annotations[statusAnnotation] != result.Message {
		metav1.SetMetaDataAnnotation(&cm.ObjectMeta, statusAnnotation, result.Message)
		if err := r.client.Update(ctx, cm); err != nil {
			return reconcile.Result{}, err
		}
	}
	if deploy.Retryable(failure) && result.RequeueAfter == 0 {
		return reconcile.Result{}, failure // controller-runtime retries with backoff
	}
	return reconcile.Result{RequeueAfter: cmp.Or(result.RequeueAfter, 5*time.Minute)}, nil
}
