package simulation

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/bundle"
)

// maxWorkers is fewer than the chart has ConfigMaps, so that the bound matters.
const maxWorkers = 3

// TestParallelWorkers runs histories in which each call has several requests in
// flight. It is meant for the race detector too.
func TestParallelWorkers(t *testing.T) {
	first, count := *firstSeed, cmp.Or(*runs, byLength(10, 15))
	if *onlySeed != 0 {
		first, count = *onlySeed, 1
	}
	peak := 0
	for seed := first; seed < first+count; seed++ {
		s := newSimulation(t.Context(), seed)
		s.runInParallel(t)
		require.Nil(t, s.broken, "with -seed %d, %s", seed, s.world)
		peak = max(peak, s.scheduler.peak)
	}
	if count > 1 {
		require.Equal(t, maxWorkers, peak, "the workers never overlapped")
	}
}

func (s *simulation) runInParallel(t *testing.T) {
	s.scheduler = &scheduler{world: s.world, salt: s.Uint64()}
	synctest.Test(t, func(t *testing.T) {
		s.ctx = t.Context()
		s.run()
	})
}

// A scheduler delays each request by a time that the seed decides, on the fake
// clock of a synctest bubble. Workers therefore overlap, and are as a rule served
// in the same order on every run. A sleep orders nothing for the race detector.
type scheduler struct {
	world *world
	salt  uint64

	// mu is held while a request is served and the model judges it.
	mu             sync.Mutex
	inFlight, peak int
}

// connect returns a cluster for a Deployer and one for its store. The store's
// has no delays: a worker writes the state under a mutex, and the bubble's clock
// stands still while others wait for that.
func (s *scheduler) connect(cluster *deploytest.Cluster) (objects, storage deploy.Cluster) {
	return scheduled{cluster, s, true}, scheduled{cluster, s, false}
}

func (s *scheduler) delay(key bundle.Key) {
	s.mu.Lock()
	s.inFlight++
	if s.peak = max(s.peak, s.inFlight); s.inFlight > maxWorkers {
		s.world.fail(workersAreBounded, "it has %d", s.inFlight)
	}
	hash := fnv.New64a()
	_, _ = fmt.Fprint(hash, key.Kind, hookName(key.Name), s.salt, s.world.cluster.Now())
	s.mu.Unlock()
	time.Sleep(1 + time.Duration(hash.Sum64()%uint64(time.Second)))
}

// scheduled is a cluster whose requests go through a scheduler.
type scheduled struct {
	cluster   *deploytest.Cluster
	scheduler *scheduler
	delays    bool
}

// wait returns when it is a request's turn, with the function that ends the turn.
func (c scheduled) wait(key bundle.Key) (done func()) {
	s := c.scheduler
	if c.delays {
		s.delay(key)
	}
	s.mu.Lock()
	if c.delays {
		s.inFlight--
	}
	return s.mu.Unlock
}

func (c scheduled) Get(ctx context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	defer c.wait(ref.Key)()
	return c.cluster.Get(ctx, ref)
}

func (c scheduled) List(ctx context.Context, query deploy.Query) ([]*unstructured.Unstructured, error) {
	defer c.wait(bundle.Key{Kind: query.Kind.Kind, Namespace: query.Namespace})()
	return c.cluster.List(ctx, query)
}

func (c scheduled) Create(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	defer c.wait(bundle.KeyOf(obj))()
	return c.cluster.Create(ctx, obj, opts)
}

func (c scheduled) Update(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	defer c.wait(bundle.KeyOf(obj))()
	return c.cluster.Update(ctx, obj, opts)
}

func (c scheduled) Apply(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	defer c.wait(bundle.KeyOf(obj))()
	return c.cluster.Apply(ctx, obj, opts)
}

func (c scheduled) Patch(ctx context.Context, ref deploy.Ref, patch []byte, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	defer c.wait(ref.Key)()
	return c.cluster.Patch(ctx, ref, patch, opts)
}

func (c scheduled) Delete(ctx context.Context, ref deploy.Ref, opts deploy.DeleteOptions) error {
	defer c.wait(ref.Key)()
	return c.cluster.Delete(ctx, ref, opts)
}

func (c scheduled) Merge(ctx context.Context, previous, desired, live *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	defer c.wait(bundle.KeyOf(live))()
	return c.cluster.Merge(ctx, previous, desired, live, opts)
}

func (c scheduled) Fold(ctx context.Context, live *unstructured.Unstructured, managers []string, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	defer c.wait(bundle.KeyOf(live))()
	return c.cluster.Fold(ctx, live, managers, opts)
}

// Discover has no delay, since a Deployer may ask under a mutex.
func (c scheduled) Discover(ctx context.Context, opts deploy.DiscoverOptions) (*deploy.Discovery, error) {
	c.delays = false
	defer c.wait(bundle.Key{})()
	return c.cluster.Discover(ctx, opts)
}

func (c scheduled) Logs(ctx context.Context, query deploy.LogQuery) (string, error) {
	defer c.wait(bundle.Key{Kind: "Pod", Name: query.Pod})()
	return c.cluster.Logs(ctx, query)
}
