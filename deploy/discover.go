package deploy

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
)

// discoveryAge is how long an upgrade of Kubernetes can go unnoticed.
const discoveryAge = 10 * time.Minute

// discover learns what the cluster serves, from its cache if that is recent.
func (r *run) discover(ctx context.Context) (err error) {
	if r.discovery != nil {
		return nil
	}
	if last := r.discovered.Load(); last == nil || r.now().Sub(*last) > discoveryAge {
		return r.rediscover(ctx)
	}
	r.discovery, err = r.cluster.Discover(ctx, DiscoverOptions{})
	return err
}

// refresh comes before any decision that rests on an API being absent.
func (r *run) refresh(ctx context.Context) error {
	if r.refreshed {
		return nil
	}
	return r.rediscover(ctx)
}

func (r *run) rediscover(ctx context.Context) error {
	discovery, err := r.cluster.Discover(ctx, DiscoverOptions{Fresh: true})
	if err != nil {
		return err
	}
	r.discovery, r.refreshed = discovery, true
	r.discovered.Store(new(r.now()))
	return nil
}

// discoverAll makes sure that what discovery says of refs is not merely out of date.
func (r *run) discoverAll(ctx context.Context, refs []Ref) error {
	if slices.ContainsFunc(refs, func(ref Ref) bool { return !r.discovery.serves(ref) }) {
		return r.refresh(ctx)
	}
	return nil
}

func (d *Discovery) serves(ref Ref) bool {
	return slices.Contains(d.Kinds[ref.GroupKind()].Versions, ref.Version)
}

// address returns ref in a version that is served. The error is a NoKindMatchError
// if there is none, and another if that cannot be known.
func (d *Discovery) address(ref Ref) (Ref, error) {
	switch versions := d.Kinds[ref.GroupKind()].Versions; {
	case slices.Contains(versions, ref.Version):
	case len(versions) > 0:
		ref.Version = versions[0]
	case slices.Contains(d.Unavailable, ref.Group):
		return ref, apierrors.NewServiceUnavailable(fmt.Sprintf("the API group %q does not answer", ref.Group))
	default:
		return ref, &meta.NoKindMatchError{GroupKind: ref.GroupKind(), SearchedVersions: []string{ref.Version}}
	}
	return ref, nil
}
