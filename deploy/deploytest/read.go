package deploytest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// checkSegment refuses, as a client does, what cannot be part of a URL.
func checkSegment(ref deploy.Ref, what, value string) error {
	problems := content.IsPathSegmentName(value)
	if value == "" {
		problems = []string{"is empty"}
	}
	if len(problems) > 0 {
		return apierrors.NewBadRequest(fmt.Sprintf("%s: its %s %s", ref.Key, what, strings.Join(problems, " and ")))
	}
	return nil
}

// address resolves ref, and drops the namespace of a cluster-scoped kind.
func (s *server) address(ref deploy.Ref) (*kind, deploy.Ref, error) {
	k, err := s.catalog.resolve(ref.GroupVersionKind())
	switch {
	case err != nil:
	case !k.is(namespaced):
		ref.Namespace = ""
	default:
		err = checkSegment(ref, "namespace", ref.Namespace)
	}
	return k, ref, err
}

// Cache returns a reader that acts as a perfect informer cache. Its reads are not
// logged, are never stale, and return the stored objects themselves, which must
// not be modified.
func (c *Cluster) Cache() deploy.Reader { return cache{c.server} }

type cache struct{ *server }

func (c cache) Get(_ context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	k, ref, err := c.address(ref)
	if err != nil {
		return nil, err
	}
	if err := checkSegment(ref, "name", ref.Name); err != nil {
		return nil, err
	}
	obj := c.find(ref.Key)
	if obj == nil {
		return nil, apierrors.NewNotFound(k.resource(), ref.Name)
	}
	return inVersion(obj.Unstructured, ref.GroupVersionKind()), nil
}

func (c cache) List(_ context.Context, query deploy.Query) ([]*unstructured.Unstructured, error) {
	if errs := metavalidation.ValidateLabels(query.Labels, field.NewPath("labels")); len(errs) > 0 {
		return nil, apierrors.NewBadRequest(errs.ToAggregate().Error())
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	k, err := c.catalog.resolve(query.Kind)
	if err != nil {
		return nil, err
	}
	if !k.is(namespaced) {
		query.Namespace = ""
	}
	found := c.selected(k.GroupKind, query.Namespace, query.Labels)
	objects := make([]*unstructured.Unstructured, len(found))
	for i, obj := range found {
		objects[i] = inVersion(obj.Unstructured, query.Kind)
	}
	return objects, nil
}

// Get implements [deploy.Reader]. The caller owns the result.
func (c *Cluster) Get(ctx context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	return call(ctx, c, Call{Verb: Get, Ref: ref}, func() (*unstructured.Unstructured, error) {
		obj, err := c.Cache().Get(ctx, ref)
		return obj.DeepCopy(), err
	})
}

// List implements [deploy.Reader]. The caller owns the result, which is in
// order of namespace and name.
func (c *Cluster) List(ctx context.Context, query deploy.Query) ([]*unstructured.Unstructured, error) {
	ref := deploy.Ref{Key: bundle.Key{Group: query.Kind.Group, Kind: query.Kind.Kind, Namespace: query.Namespace}, Version: query.Kind.Version}
	return call(ctx, c, Call{Verb: List, Ref: ref}, func() ([]*unstructured.Unstructured, error) {
		objects, err := c.Cache().List(ctx, query)
		for i, obj := range objects {
			if query.MetadataOnly {
				obj = &unstructured.Unstructured{Object: map[string]any{
					"apiVersion": obj.Object["apiVersion"], "kind": obj.Object["kind"], "metadata": obj.Object["metadata"],
				}}
			}
			objects[i] = obj.DeepCopy()
		}
		return objects, err
	})
}

// Discover implements [deploy.Discoverer].
func (c *Cluster) Discover(ctx context.Context, opts deploy.DiscoverOptions) (*deploy.Discovery, error) {
	if known := c.process.discovery.Load(); known != nil && !opts.Fresh && !c.Crashed() {
		return known, nil
	}
	return call(ctx, c, Call{Verb: Discover}, func() (*deploy.Discovery, error) {
		c.server.mu.RLock()
		defer c.server.mu.RUnlock()
		discovery := c.server.catalog.discovery()
		if c.server.cacheDiscovery {
			c.process.discovery.Store(discovery)
		}
		return discovery, nil
	})
}

// Logs implements [deploy.LogReader], with the text given to [Cluster.SetLogs].
func (c *Cluster) Logs(ctx context.Context, query deploy.LogQuery) (string, error) {
	ref := Ref("v1", "Pod", query.Namespace, query.Pod)
	return call(ctx, c, Call{Verb: Logs, Ref: ref}, func() (string, error) {
		s := c.server
		s.mu.RLock()
		defer s.mu.RUnlock()
		obj := s.find(ref.Key)
		if obj == nil {
			return "", apierrors.NewNotFound(s.catalog.kinds[podKind].resource(), query.Pod)
		}
		containers, _ := at(obj.Object, "spec", "containers").([]any)
		initial, _ := at(obj.Object, "spec", "initContainers").([]any)
		named := func(c any) bool {
			return at(c, "name") == query.Container || query.Container == "" && len(containers) == 1
		}
		if !slices.ContainsFunc(slices.Concat(containers, initial), named) {
			return "", apierrors.NewBadRequest(fmt.Sprintf("container %s is not valid for pod %s", query.Container, query.Pod))
		}
		text, set := s.logs[ref.Key]
		if job, ok := jobOf(obj); ok && !set {
			text, set = s.logs[job]
		}
		for _, owner := range s.lineage(obj) {
			if !set {
				text, set = s.logs[owner.key]
			}
		}
		all := slices.Collect(strings.Lines(text))
		if query.Lines > 0 {
			all = all[max(len(all)-query.Lines, 0):]
		}
		return strings.Join(all, ""), nil
	})
}

// Object returns a copy of an object, or nil if there is none. It finds the
// object even if its API is not being served.
func (c *Cluster) Object(ref deploy.Ref) *unstructured.Unstructured {
	s := c.server
	s.mu.RLock()
	defer s.mu.RUnlock()
	if obj := s.find(s.scoped(ref.Key)); obj != nil {
		return inVersion(obj.Unstructured, ref.GroupVersionKind()).DeepCopy()
	}
	return nil
}

// Snapshot returns every object, in the version in which it was last written.
// They are the stored objects themselves, and must not be modified. Later
// writes leave them alone, and an object that has not changed between two
// snapshots is the same pointer in both.
func (c *Cluster) Snapshot() map[bundle.Key]*unstructured.Unstructured {
	s := c.server
	s.mu.RLock()
	defer s.mu.RUnlock()
	objects := map[bundle.Key]*unstructured.Unstructured{}
	for _, namespaces := range s.objects {
		for _, names := range namespaces {
			for _, obj := range names {
				objects[obj.key] = obj.Unstructured
			}
		}
	}
	return objects
}
