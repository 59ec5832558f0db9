package deploy

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// A view holds the objects that one call has read from the cluster. It reads each
// object once, until it is told to forget it.
type view struct {
	catalog
	reader  Reader
	fetch   fetcher
	secrets *secrets

	// earlier is what other releases will have done, if the call plans one of a stack.
	earlier preflight.Earlier
	// live must be changed only through the view's methods. The map stays the same
	// throughout the call.
	live observed.Objects
	// autoscaled has the workloads that an autoscaler controls, by namespace.
	autoscaled map[string]map[bundle.Key]bool
}

func newView(catalog catalog, reader Reader, fetch fetcher, secrets *secrets) *view {
	return &view{
		catalog: catalog, reader: reader, fetch: fetch, secrets: secrets,
		live: observed.Objects{}, autoscaled: map[string]map[bundle.Key]bool{},
	}
}

// read adds the objects that have not been read yet to live. The failure to read
// one is stored in its ReadResult, and is not returned.
func (v *view) read(ctx context.Context, refs []object.Ref) error {
	if err := v.refreshFor(ctx, refs); err != nil {
		return err
	}
	apis, wanted := v.apis(), make([]object.Ref, 0, len(refs))
	asked := make(map[object.Ref]bool, len(refs)) // an object is often both desired and in the inventory
	for _, ref := range refs {
		if _, seen := v.live[ref.Key]; seen || asked[ref] {
			continue
		}
		asked[ref] = true
		switch served, err := apis.Address(ref); {
		case err == nil:
			wanted = append(wanted, served)
		case meta.IsNoMatchError(err):
			v.set(ref.Key, observed.ReadResult{})
		default:
			v.set(ref.Key, observed.ReadResult{Err: err})
		}
	}
	v.fetch(ctx, wanted, v.set)
	return ctx.Err()
}

// readOne returns nil for an object that does not exist.
func (v *view) readOne(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	if err := v.read(ctx, []object.Ref{ref}); err != nil {
		return nil, err
	}
	read := v.live[ref.Key]
	if read.Err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref.Key, read.Err)
	}
	return read.Object, nil
}

// readAgain is readOne for an object that may have changed since it was read.
func (v *view) readAgain(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	v.forget(ref.Key)
	return v.readOne(ctx, ref)
}

// get reads an object and leaves live alone, so that workers can call it.
func (v *view) get(ctx context.Context, ref object.Ref) (*unstructured.Unstructured, error) {
	read := readObject(ctx, v.reader, ref)
	v.secrets.add(read.Object)
	return read.Object, read.Err
}

func (v *view) set(key bundle.Key, read observed.ReadResult) {
	v.live[key] = read
	v.secrets.add(read.Object)
}

func (v *view) forget(key bundle.Key) { delete(v.live, key) }

// invalidate forgets everything, after work that may have changed anything.
func (v *view) invalidate() {
	clear(v.live)
	clear(v.autoscaled)
	v.fresh = false
}

// An autoscalerPlan turns the live autoscalers into those that a revision would leave.
type autoscalerPlan func(live []*unstructured.Unstructured) []*unstructured.Unstructured

// readAutoscalersOf is readAutoscalers for an object that has been read, if it has replicas at all.
func (v *view) readAutoscalersOf(ctx context.Context, key bundle.Key, planned autoscalerPlan) error {
	if !hasReplicas(v.live[key].Object) {
		return nil
	}
	return v.readAutoscalers(ctx, key.Namespace, planned)
}

// readAutoscalers learns which workloads in a namespace are autoscaled. The plan may be nil.
func (v *view) readAutoscalers(ctx context.Context, namespace string, planned autoscalerPlan) error {
	if _, known := v.autoscaled[namespace]; known {
		return nil
	}
	var autoscalers []*unstructured.Unstructured
	if ref, err := v.apis().Address(object.Ref{Key: bundle.Key{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}, Version: "v2"}); err == nil {
		autoscalers, err = v.reader.List(ctx, Query{Kind: ref.GroupVersionKind(), Namespace: namespace})
		if err != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("listing autoscalers: %w", err)
		}
	}
	if planned != nil {
		autoscalers = planned(autoscalers)
	}
	scaled := map[bundle.Key]bool{}
	for _, autoscaler := range autoscalers {
		if target, ok := drift.Autoscales(autoscaler); ok {
			scaled[target] = true
		}
	}
	v.autoscaled[namespace] = scaled
	return nil
}

func (v *view) isAutoscaled(key bundle.Key) bool { return v.autoscaled[key.Namespace][key] }

func hasReplicas(obj *unstructured.Unstructured) bool {
	return obj != nil && object.Field(obj.Object, "spec", "replicas") != nil
}
