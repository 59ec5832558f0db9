package deploytest

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/migrate"
)

// Create implements [deploy.Writer].
func (c *Cluster) Create(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	return c.send(ctx, Create, obj, opts, (*write).create)
}

// Update implements [deploy.Writer].
func (c *Cluster) Update(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	return c.send(ctx, Update, obj, opts, (*write).update)
}

// Apply implements [deploy.Writer].
func (c *Cluster) Apply(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	return c.send(ctx, Apply, obj, opts, (*write).apply)
}

// Patch implements [deploy.Writer].
func (c *Cluster) Patch(ctx context.Context, ref deploy.Ref, patch []byte, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	return c.write(ctx, Patch, ref, opts, func(w *write) (*stored, error) { return w.patch(types.MergePatchType, patch) })
}

// Delete implements [deploy.Writer].
func (c *Cluster) Delete(ctx context.Context, ref deploy.Ref, opts deploy.DeleteOptions) error {
	_, err := c.write(ctx, Delete, ref, deploy.WriteOptions{DryRun: opts.DryRun}, func(w *write) (*stored, error) { return nil, w.delete(opts) })
	return err
}

// Merge implements [deploy.Migrator].
func (c *Cluster) Merge(ctx context.Context, previous, desired, live *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	patch, patchType, err := migrate.ThreeWay(previous, desired, live)
	if err != nil {
		return nil, badObject(desired, err)
	}
	return c.write(ctx, Merge, deploy.RefOf(desired), opts, func(w *write) (*stored, error) { return w.patch(patchType, patch) })
}

// Fold implements [deploy.Migrator].
func (c *Cluster) Fold(ctx context.Context, live *unstructured.Unstructured, managers []string, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	patch, err := migrate.Fold(live, managers, opts.Manager)
	if err != nil {
		return nil, badObject(live, err)
	}
	if patch == nil {
		return live, nil
	}
	return c.write(ctx, Fold, deploy.RefOf(live), opts, func(w *write) (*stored, error) { return w.patch(types.MergePatchType, patch) })
}

func badObject(obj *unstructured.Unstructured, err error) error {
	return apierrors.NewBadRequest(fmt.Sprintf("%s: %v", deploy.RefOf(obj).Key, err))
}

func (c *Cluster) send(ctx context.Context, verb Verb, obj *unstructured.Unstructured, opts deploy.WriteOptions,
	serve func(*write, *unstructured.Unstructured) (*stored, error),
) (*unstructured.Unstructured, error) {
	body, err := received(obj.Object)
	if err != nil {
		return nil, badObject(obj, err)
	}
	return c.write(ctx, verb, deploy.RefOf(body), opts, func(w *write) (*stored, error) { return serve(w, body) })
}

func (c *Cluster) write(ctx context.Context, verb Verb, ref deploy.Ref, opts deploy.WriteOptions,
	serve func(*write) (*stored, error),
) (*unstructured.Unstructured, error) {
	made := Call{Verb: verb, Ref: ref, DryRun: opts.DryRun, Manager: opts.Manager}
	return call(ctx, c, made, func() (*unstructured.Unstructured, error) {
		c.server.lock()
		defer c.server.unlock()
		w, err := c.server.newWrite(ref, opts)
		if err != nil {
			return nil, err
		}
		w.verb = verb
		obj, err := serve(w)
		if obj == nil {
			return nil, err
		}
		return inVersion(obj.Unstructured, ref.GroupVersionKind()).DeepCopy(), nil
	})
}
