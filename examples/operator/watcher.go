package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/examples/operator/api"
)

type (
	kind  = schema.GroupVersionKind
	queue = workqueue.TypedRateLimitingInterface[reconcile.Request]
)

// wholeKinds are always watched, and not only where Helm's label is: they hold
// the inputs, the stored releases, and the autoscalers that excuse a replica count.
var wholeKinds = []kind{
	{Version: "v1", Kind: "ConfigMap"},
	{Version: "v1", Kind: "Secret"},
	{Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler"},
}

// referencesIndex indexes ChartReleases by their [references].
const referencesIndex = "references"

var errNotCached = errors.New("the kind is not cached yet")

// A watcher watches each kind for as long as some release has objects of it,
// and reads those objects from the manager's cache as a [deploy.Reader].
type watcher struct {
	cache cache.Cache

	mu sync.RWMutex
	// ctx and queue are the controller's, from when it starts.
	ctx     context.Context
	queue   queue
	watches map[kind]*watch
}

type watch struct {
	informer cache.Informer
	releases map[client.ObjectKey]bool
	stop     context.CancelFunc
}

func objectOf(k kind) *unstructured.Unstructured {
	obj := new(unstructured.Unstructured)
	obj.SetGroupVersionKind(k)
	return obj
}

// Start implements [source.Source]. The controller calls it once it leads.
func (w *watcher) Start(ctx context.Context, q queue) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ctx, w.queue, w.watches = ctx, q, map[kind]*watch{}
	for _, k := range wholeKinds {
		if err := w.begin(k); err != nil {
			return err
		}
	}
	return nil
}

// watch sets the kinds that a release has objects of.
func (w *watcher) watch(ctx context.Context, release client.ObjectKey, kinds []kind) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, k := range kinds {
		if w.watches[k] == nil {
			// A kind whose CRD is yet to be installed fails here, and is tried again next time.
			if err := w.begin(k); err != nil {
				logFrom(ctx).Warn("Cannot watch", "error", err)
				continue
			}
		}
		w.watches[k].releases[release] = true
	}
	var errs []error
	for k, watch := range w.watches {
		if !slices.Contains(kinds, k) {
			delete(watch.releases, release)
		}
		if len(watch.releases) == 0 && !slices.Contains(wholeKinds, k) {
			watch.stop()
			delete(w.watches, k)
			errs = append(errs, w.cache.RemoveInformer(ctx, objectOf(k)))
		}
	}
	return errors.Join(errs...)
}

// begin does not wait for the kind to be listed, which may be forbidden.
func (w *watcher) begin(k kind) error {
	informer, err := w.cache.GetInformer(w.ctx, objectOf(k), cache.BlockUntilSynced(false))
	if err == nil {
		events := source.Informer{Informer: informer, Handler: handler.EnqueueRequestsFromMapFunc(w.concerned)}
		err = events.Start(w.ctx, w.queue)
	}
	if err != nil {
		return fmt.Errorf("watching %s: %w", k.GroupKind(), err)
	}
	ctx, stop := context.WithCancel(w.ctx)
	begun := &watch{informer: informer, releases: map[client.ObjectKey]bool{}, stop: stop}
	w.watches[k] = begun
	go w.recheck(ctx, begun)
	return nil
}

// recheck reconciles a kind's releases once it is listed, because no event
// tells of an object that was deleted before that.
func (w *watcher) recheck(ctx context.Context, begun *watch) {
	if !toolscache.WaitForCacheSync(ctx.Done(), begun.informer.HasSynced) {
		return
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	for release := range begun.releases {
		w.queue.Add(reconcile.Request{NamespacedName: release})
	}
}

// concerned returns the release that has an object, and those that read it.
func (w *watcher) concerned(ctx context.Context, obj client.Object) (requests []reconcile.Request) {
	if id, ok := deploy.ReleaseOf(obj); ok {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Namespace: id.Namespace, Name: id.Name}})
	}
	return append(requests, w.readers(ctx, obj.GetObjectKind().GroupVersionKind().Kind, obj)...)
}

// dependents returns the releases that depend on a ChartRelease.
func (w *watcher) dependents(ctx context.Context, obj client.Object) []reconcile.Request {
	return w.readers(ctx, "ChartRelease", obj)
}

func (w *watcher) readers(ctx context.Context, kind string, obj client.Object) (requests []reconcile.Request) {
	var readers api.ChartReleaseList
	reference := kind + "/" + obj.GetName()
	if err := w.cache.List(ctx, &readers, client.InNamespace(obj.GetNamespace()), client.MatchingFields{referencesIndex: reference}); err != nil {
		logFrom(ctx).Error("Cannot find the releases that read an object", "object", reference, "error", err)
	}
	for i := range readers.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&readers.Items[i])})
	}
	return requests
}

// listed fails for a kind that the cache would wait for, or take for empty.
func (w *watcher) listed(k kind) error {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if watch := w.watches[k]; watch == nil || !watch.informer.HasSynced() {
		return errNotCached
	}
	return nil
}

// Get implements [deploy.Reader].
func (w *watcher) Get(ctx context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	if err := w.listed(ref.GroupVersionKind()); err != nil {
		return nil, err
	}
	obj := objectOf(ref.GroupVersionKind())
	if err := w.cache.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, obj, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	return obj, nil
}

// List implements [deploy.Reader].
func (w *watcher) List(ctx context.Context, query deploy.Query) ([]*unstructured.Unstructured, error) {
	if err := w.listed(query.Kind); err != nil {
		return nil, err
	}
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(query.Kind.GroupVersion().WithKind(query.Kind.Kind + "List"))
	err := w.cache.List(ctx, &list, client.InNamespace(query.Namespace), client.MatchingLabels(query.Labels), client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, err
	}
	objects := make([]*unstructured.Unstructured, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, nil
}

// dropRecord keeps the content of Helm's records, up to 1 MiB each, out of the
// cache. A release that has not changed needs only their metadata.
func dropRecord(item any) (any, error) {
	if obj, ok := item.(*unstructured.Unstructured); ok && obj.GetKind() == "Secret" && obj.Object["type"] == "helm.sh/release.v1" {
		delete(obj.Object, "data")
	}
	return item, nil
}
