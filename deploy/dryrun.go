package deploy

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/fieldowners"
)

// A dryRunner asks the server what a write would do. It never writes, and workers share it.
type dryRunner struct {
	cluster  objectWriter
	view     *view
	managers fieldowners.Managers
	renders  renderFunc
}

func (d *dryRunner) options() WriteOptions {
	return WriteOptions{Manager: d.managers.Ours, DryRun: true}
}

// apply asks what a plain apply would do.
func (d *dryRunner) apply(ctx context.Context, req *apply.Request) error {
	return send(ctx, d.view, req, func(ctx context.Context, _ *apply.Request, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		return d.cluster.Apply(ctx, obj, d.options())
	})
}

// write dry-runs [writer.apply]. Until an earlier tool's fields have been folded
// into ours, which is a real write, an apply would keep them all. Helm 3's
// three-way patch is dry-run instead in that case.
func (d *dryRunner) write(ctx context.Context, req *apply.Request) error {
	return send(ctx, d.view, req, func(ctx context.Context, req *apply.Request, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		if req.CanMerge() && (len(d.managers.ToFold(req.Live)) > 0 || fieldowners.WithServedVersions(req.Live, d.view.apis().Serves) != nil) {
			return d.merge(ctx, req, obj)
		}
		answer, err := d.cluster.Apply(ctx, obj, d.options())
		if req.MergeMayHelp(err) {
			if merged, mergeErr := d.merge(ctx, req, obj); mergeErr == nil || apierrors.IsConflict(mergeErr) {
				return merged, mergeErr
			}
		}
		return answer, err
	})
}

func (d *dryRunner) merge(ctx context.Context, req *apply.Request, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	renders, err := d.renders(ctx, req.Key)
	if err != nil {
		return nil, err
	}
	return d.cluster.Merge(ctx, d.managers.Previous(req.Live, renders), req.ForMerge(obj), req.Live, d.options())
}

func (d *dryRunner) create(ctx context.Context, obj *unstructured.Unstructured) error {
	_, err := d.cluster.Create(ctx, obj, d.options())
	return err
}

// delete returns the server's refusal to delete an object, or nil. Other errors
// are ignored, since the real deletion will report them.
func (d *dryRunner) delete(ctx context.Context, live *unstructured.Unstructured) error {
	if err := d.cluster.Delete(ctx, RefOf(live), DeleteOptions{DryRun: true}); apierror.Refused(err) && !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// immutableFields returns the fields that cannot change, if they are why a request was refused.
func (d *dryRunner) immutableFields(ctx context.Context, req *apply.Request, refusal error) ([]string, error) {
	if !req.MayBeImmutable(refusal) {
		return nil, nil
	}
	return req.ImmutableFields(refusal, d.create(ctx, req.Body))
}
