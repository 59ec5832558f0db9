package simulation

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
)

// A laggingCache shows the cluster as it was when it last caught up. Each kind
// has an informer of its own, so the Secrets, which hold the state and the
// records, can be ahead of the other objects.
type laggingCache struct {
	secrets, others deploy.Reader
	// view is the release as the Secrets have it, or nil if they no longer lag.
	view *view
}

// A view is the release at one time.
type view struct {
	good   int
	latest revision
	// writes is how many the Deployers had made by then.
	writes int
}

func (w *world) view() view { return view{w.good, *w.latest(), w.writes} }

// view returns the release that a call's result must describe. That is the
// cache's only if the cache alone answered, and has what the process itself wrote.
func (p *process) view(c *call) view {
	if cache := p.lagging; cache != nil && cache.view != nil && c.requests == 0 && cache.view.writes >= p.wroteAt {
		return *cache.view
	}
	return p.world.view()
}

func (c *laggingCache) catchUpSecrets(w *world) {
	w.logf("the cache of Secrets catches up")
	c.secrets, c.view = w.cluster.Clone().Cache(), new(w.view())
}

func (c *laggingCache) catchUp(w *world) {
	c.catchUpSecrets(w)
	w.logf("so do the other caches")
	c.others = c.secrets
}

// follow ends the lag for good.
func (c *laggingCache) follow(w *world) {
	c.secrets, c.others, c.view = w.cluster.Cache(), w.cluster.Cache(), nil
}

func (c *laggingCache) informer(kind string) deploy.Reader {
	if kind == "Secret" {
		return c.secrets
	}
	return c.others
}

func (c *laggingCache) Get(ctx context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	return c.informer(ref.Kind).Get(ctx, ref)
}

func (c *laggingCache) List(ctx context.Context, query deploy.Query) ([]*unstructured.Unstructured, error) {
	return c.informer(query.Kind.Kind).List(ctx, query)
}
