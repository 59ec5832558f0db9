package kube

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/safehelm/safehelm/deploy"
)

// Discover implements [deploy.Discoverer]. It takes four requests, and the
// answer is kept until a fresh one is asked for or a call names a kind that it
// does not have.
//
// A server that is still starting after 20 seconds, or whose answer lacks the built-in APIs, is
// a ServiceUnavailable error. A Kubernetes that is too old is [deploy.ErrInvalid].
func (c *Cluster) Discover(ctx context.Context, opts deploy.DiscoverOptions) (*deploy.Discovery, error) {
	s := c.catalog.current.Load()
	if s == nil || opts.Fresh {
		var err error
		if s, err = c.catalog.refresh(ctx, opts.Fresh); err != nil {
			return nil, err
		}
	}
	return &s.Discovery, nil
}

// A catalog caches discovery.
type catalog struct {
	client  *discovery.DiscoveryClient
	startup *startupProbe
	current atomic.Pointer[snapshot]
	started atomic.Int64  // how many fetches have begun
	turn    chan struct{} // a lock whose wait can be cancelled
}

// A snapshot is one answer of the server. It never changes.
type snapshot struct {
	deploy.Discovery
	resources map[schema.GroupVersionKind]resource
	serial    int64
}

type resource struct {
	plural     string
	namespaced bool
}

func newCatalog(client *rest.RESTClient, startup *startupProbe) *catalog {
	return &catalog{client: discovery.NewDiscoveryClient(client), startup: startup, turn: make(chan struct{}, 1)}
}

// refresh returns a snapshot, which if fresh is set was begun after this call.
// Callers that wait together share one.
func (c *catalog) refresh(ctx context.Context, fresh bool) (*snapshot, error) {
	before := c.started.Load()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s := c.current.Load(); s != nil && (!fresh || s.serial > before) {
		return s, nil
	}
	serial := c.started.Add(1)
	s, err := c.fetch(silent(ctx))
	if apierrors.IsNotFound(err) { // from a proxy, and no sign that any object is absent
		err = apierrors.NewServiceUnavailable(err.Error())
	}
	if err != nil {
		return nil, fmt.Errorf("discovering the cluster's APIs: %w", timeoutError(ctx, err))
	}
	s.serial = serial
	c.current.Store(s)
	return s, nil
}

func (c *catalog) fetch(ctx context.Context) (*snapshot, error) {
	if err := c.startup.await(ctx); err != nil {
		return nil, err
	}
	version, err := c.client.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, err
	}
	if err := checkVersion(version.GitVersion); err != nil {
		return nil, err
	}
	groups, lists, err := discovery.ServerGroupsAndResourcesWithContext(ctx, c.client)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && !partial:
		return nil, err
	}
	s := index(groups, lists)
	s.Version, s.Minor = version.GitVersion, version.Minor
	for gv := range failed {
		s.Unavailable = append(s.Unavailable, gv.Group)
	}
	slices.Sort(s.Unavailable)
	s.Unavailable = slices.Compact(s.Unavailable)
	return s, s.checkComplete()
}

const (
	// oldestWorking is the oldest Kubernetes that is known to work.
	oldestWorking = "1.25"
	// oldestAccepted follows the last version that is known not to. Those between
	// the two are let through, since they may be running releases.
	oldestAccepted = "1.23"
)

// checkVersion lets pass a version that says nothing, such as a development build's v0.0.0.
func checkVersion(text string) error {
	v, err := utilversion.ParseGeneric(text)
	if err == nil && v.Major() > 0 && v.LessThan(utilversion.MustParseGeneric(oldestAccepted)) {
		return fmt.Errorf("%w: the cluster runs Kubernetes %s, and the oldest that is known to work is %s", deploy.ErrInvalid, v, oldestWorking)
	}
	return nil
}

// checkComplete refuses a snapshot that no API server would give. client-go
// takes a 404 on /api or /api/v1, and any JSON object, for an empty list.
func (s *snapshot) checkComplete() error {
	var core, named bool
	for kind := range s.Kinds {
		core, named = core || kind.Group == "", named || kind.Group != ""
	}
	switch {
	case !core:
		return apierrors.NewServiceUnavailable("the server lists no kinds under /api")
	case !named:
		return apierrors.NewServiceUnavailable("the server lists no kinds under /apis")
	}
	return nil
}

func index(groups []*metav1.APIGroup, lists []*metav1.APIResourceList) *snapshot {
	s := &snapshot{resources: map[schema.GroupVersionKind]resource{}}
	s.Kinds = map[schema.GroupKind]deploy.KindInfo{}
	served := map[string][]metav1.APIResource{}
	for _, list := range lists {
		served[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, version := range group.Versions { // in order of preference
			s.APIVersions = append(s.APIVersions, version.GroupVersion)
			for _, r := range served[version.GroupVersion] {
				s.APIVersions = append(s.APIVersions, path.Join(version.GroupVersion, r.Kind))
				gvk := schema.GroupVersionKind{Group: group.Name, Version: version.Version, Kind: r.Kind}
				if _, repeated := s.resources[gvk]; repeated || strings.Contains(r.Name, "/") {
					continue
				}
				s.resources[gvk] = resource{plural: r.Name, namespaced: r.Namespaced}
				info := s.Kinds[gvk.GroupKind()]
				info.Versions, info.Namespaced = append(info.Versions, gvk.Version), r.Namespaced
				s.Kinds[gvk.GroupKind()] = info
			}
		}
	}
	slices.Sort(s.APIVersions)
	s.APIVersions = slices.Compact(s.APIVersions)
	return s
}

// resource finds where a kind is served, and asks again before it says that it is not.
func (c *catalog) resource(ctx context.Context, gvk schema.GroupVersionKind) (resource, error) {
	if c.current.Load() == nil {
		if _, err := c.refresh(ctx, false); err != nil {
			return resource{}, err
		}
	}
	if r, ok := c.current.Load().resources[gvk]; ok {
		return r, nil
	}
	return c.freshResource(ctx, gvk)
}

func (c *catalog) freshResource(ctx context.Context, gvk schema.GroupVersionKind) (resource, error) {
	s, err := c.refresh(ctx, true)
	if err != nil {
		return resource{}, err
	}
	if r, ok := s.resources[gvk]; ok {
		return r, nil
	}
	if slices.Contains(s.Unavailable, gvk.Group) {
		return resource{}, apierrors.NewServiceUnavailable(fmt.Sprintf("the API group %q does not answer", gvk.Group))
	}
	return resource{}, &meta.NoKindMatchError{GroupKind: gvk.GroupKind(), SearchedVersions: []string{gvk.Version}}
}
