package deploytest

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// Options configure a [Cluster]. With the zero value, everything works at once.
type Options struct {
	// Version is what discovery reports. It defaults to "v1.34.3", and has no
	// effect on what is served.
	Version string
	// Namespaces exist from the start, beside default, kube-public and kube-system.
	Namespaces []string
	// Start is the clock's first reading. It defaults to 2025-01-01T00:00:00Z.
	Start time.Time
	// Outcomes decides whether each workload becomes ready. See [Cluster.SetOutcomes].
	Outcomes func(workload *unstructured.Unstructured) Outcome
	// Controllers rolls workloads out as Kubernetes does, in place of giving
	// them their final status at once. They get ReplicaSets, Pods and warning
	// events, and nothing becomes ready until the clock moves. Pods wait for
	// their Secrets, ConfigMaps and claims, and are refused without their service
	// account or beyond a quota. The controllers overwrite [Cluster.SetStatus].
	Controllers bool
	// CacheDiscovery makes each process keep what it has discovered until it asks
	// for a fresh answer, as a real client may.
	CacheDiscovery bool
	// MaxCalls is how many of the latest calls, and deletions, the log keeps.
	// Zero keeps them all, and a negative number none.
	MaxCalls int
}

// A Cluster is one process's connection to an API server in memory, which also
// models some of Kubernetes' controllers. It is safe for concurrent use.
//
// The methods of [deploy.Cluster] and [deploy.LogReader] are calls: they are
// logged, and are subject to faults and admission. The other methods are for the
// test itself, and bypass all three.
type Cluster struct {
	server  *server
	process process
}

var (
	_ deploy.Cluster   = (*Cluster)(nil)
	_ deploy.LogReader = (*Cluster)(nil)
)

// A server is what the processes of one cluster share.
type server struct {
	// A write holds both locks, and lets go of the second while it runs a
	// test's callback, so that the callback can read the cluster.
	writing sync.Mutex
	mu      sync.RWMutex
	state

	cacheDiscovery bool
	log            callLog
}

func (s *server) lock() {
	s.writing.Lock()
	s.mu.Lock()
}

func (s *server) unlock() {
	s.mu.Unlock()
	s.writing.Unlock()
}

func (s *server) unlocked(callback func()) {
	s.mu.Unlock()
	defer s.mu.Lock()
	callback()
}

var systemNamespaces = [...]string{"default", "kube-public", "kube-system"}

// NewCluster returns a cluster that holds only namespaces. It starts no
// goroutine and needs no clean-up. It panics if a namespace's name is invalid.
func NewCluster(opts Options) *Cluster {
	s := &server{state: newState(), cacheDiscovery: opts.CacheDiscovery, log: callLog{limit: opts.MaxCalls}}
	s.now, s.policy, s.controllers = opts.Start, opts.Outcomes, opts.Controllers
	if s.now.IsZero() {
		s.now = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	if opts.Version != "" {
		s.catalog = s.catalog.with(func(c *catalog) { c.version = opts.Version })
	}
	for _, name := range append(systemNamespaces[:], opts.Namespaces...) {
		if err := s.ensureNamespace(name); err != nil {
			panic(fmt.Errorf("deploytest: Options.Namespaces: %w", err))
		}
	}
	return &Cluster{server: s}
}

// Process returns the same cluster as a new process would see it. The objects,
// clock and call log are shared, but faults and crashes are not.
func (c *Cluster) Process() *Cluster { return &Cluster{server: c.server} }

// Clone returns an independent cluster with the same objects, time, APIs, outcomes
// and admission, and with no faults and an empty log. It copies no object, so many
// tests can cheaply start from the same state.
func (c *Cluster) Clone() *Cluster {
	s := c.server
	s.lock()
	defer s.unlock()
	return &Cluster{server: &server{state: s.clone(), cacheDiscovery: s.cacheDiscovery, log: callLog{limit: s.log.limit}}}
}

// Now returns the cluster's time, which moves only when told to.
func (c *Cluster) Now() time.Time {
	c.server.mu.RLock()
	defer c.server.mu.RUnlock()
	return c.server.now
}

// Advance moves the clock forward, and deletes the finished Jobs whose
// ttlSecondsAfterFinished has passed. With [Options.Controllers], rollouts go
// as far as they can first. It ignores a negative duration.
func (c *Cluster) Advance(d time.Duration) {
	s := c.server
	s.lock()
	defer s.unlock()
	m := s.controllerManager()
	m.settle()
	s.now = s.now.Add(max(d, 0))
	s.expire()
	if s.controllers {
		m.each(deploymentKind, m.checkDeadline)
	}
}

// Sleep advances the clock and returns at once. It fails, leaving the clock
// alone, if ctx is done or the process has crashed.
func (c *Cluster) Sleep(ctx context.Context, d time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if c.Crashed() {
		return ErrCrashed
	}
	c.Advance(d)
	return nil
}

// Ref builds a [deploy.Ref]: Ref("apps/v1", "Deployment", "shop", "web").
func Ref(apiVersion, kind, namespace, name string) deploy.Ref {
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	return deploy.Ref{Key: bundle.Key{Group: gvk.Group, Kind: kind, Namespace: namespace, Name: name}, Version: gvk.Version}
}
