package deploy

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/internal/object"
)

// discoveryAge is how long an upgrade of Kubernetes can go unnoticed.
const discoveryAge = 10 * time.Minute

// A catalog is what one call knows of the APIs that the cluster serves.
type catalog struct {
	cluster Discoverer
	now     func() time.Time
	// asked is when any call last ran discovery without the client's cache.
	asked *atomic.Pointer[time.Time]

	served *Discovery
	// fresh says that this call has run discovery, and no hook has run since.
	fresh bool
}

func newCatalog(d *Deployer) catalog {
	return catalog{cluster: d.cluster, now: d.now, asked: d.discovered}
}

// discover fills the catalog, from the cluster's cache if that is recent.
func (c *catalog) discover(ctx context.Context) (err error) {
	if last := c.asked.Load(); last == nil || c.now().Sub(*last) > discoveryAge {
		return c.rediscover(ctx)
	}
	c.served, err = c.cluster.Discover(ctx, DiscoverOptions{})
	return err
}

// refresh runs discovery again, at most once in a call. Call it before concluding
// that an API is absent.
func (c *catalog) refresh(ctx context.Context) error {
	if c.fresh {
		return nil
	}
	return c.rediscover(ctx)
}

func (c *catalog) rediscover(ctx context.Context) error {
	served, err := c.cluster.Discover(ctx, DiscoverOptions{Fresh: true})
	if err != nil {
		return err
	}
	c.served, c.fresh = served, true
	c.asked.Store(new(c.now()))
	return nil
}

// refreshFor calls refresh if the catalog lacks the API of any of refs.
func (c *catalog) refreshFor(ctx context.Context, refs []object.Ref) error {
	apis := c.apis()
	if slices.ContainsFunc(refs, func(ref object.Ref) bool { return !apis.Serves(ref) }) {
		return c.refresh(ctx)
	}
	return nil
}

func (c *catalog) apis() observed.APIs {
	served := c.served
	return observed.APIs{
		Kind:        func(kind schema.GroupKind) observed.Kind { return observed.Kind(served.Kinds[kind]) },
		Unavailable: served.Unavailable,
	}
}
