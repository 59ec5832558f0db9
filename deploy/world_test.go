package deploy_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

func TestMain(m *testing.M) { testenv.MainParallel(m) }

// A world is one release on one cluster, real or in memory, so that a scenario
// is written once. Its time passes only when a Deployer or the test sleeps.
type world struct {
	*testing.T
	*deploy.Deployer
	ctx context.Context
	id  deploy.ID
	ns  string

	// cluster is the Deployer's, and admin the test's own, whose writes are not counted.
	cluster, admin deploy.Cluster
	clock          deploy.Clock
	events         []deploy.Event

	// Either memory is set, or the rest.
	memory   *deploytest.Cluster
	env      *testenv.Env
	config   *rest.Config
	recorder *testenv.Recorder
	helmCLI  *testenv.Helm

	// On a real server, either the test writes the status of workloads, or the controllers do.
	kubelet     *kubelet
	controllers *controllers
}

// everywhere runs a scenario in memory and on the real API server, with no
// controllers. It shares that server with the scenarios that run beside it.
func everywhere(t *testing.T, scenario func(w *world)) {
	t.Helper()
	parallel(t)
	t.Run("memory", func(t *testing.T) { scenario(inMemory(t)) })
	t.Run("server", func(t *testing.T) { scenario(onServer(t)) })
}

var parallelTests sync.Map

// parallel is t.Parallel for a test that may run several scenarios.
func parallel(t *testing.T) {
	if _, already := parallelTests.LoadOrStore(t, true); !already {
		t.Parallel()
	}
}

func inMemory(t *testing.T) *world { return inMemoryWith(t, deploytest.Options{}) }

func inMemoryWith(t *testing.T, opts deploytest.Options) *world {
	opts.Namespaces, opts.CacheDiscovery = []string{"shop"}, true
	memory := deploytest.NewCluster(opts)
	w := &world{T: t, ctx: t.Context(), ns: "shop", cluster: memory, admin: memory.Process(), clock: memory, memory: memory}
	w.id = deploy.ID{Name: "web", Namespace: w.ns}
	w.restart(deploy.Options{})
	return w
}

func onServer(t *testing.T) *world {
	skipIfShort(t)
	return on(t, testenv.Get(t))
}

func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the real API server")
	}
}

func on(t *testing.T, env *testenv.Env) *world {
	w := &world{T: t, ctx: t.Context(), ns: env.Namespace(t), env: env, config: env.Config(), admin: connect(t, env.Config())}
	w.id = deploy.ID{Name: "web", Namespace: w.ns}
	if env.Kubelet != nil {
		w.followControllers()
	} else {
		w.kubelet = newKubelet(w)
		w.clock = &serverClock{tick: w.kubelet.tick}
	}
	w.connectAs(env.Config())
	return w
}

func connect(t testing.TB, config *rest.Config) *kube.Cluster {
	cluster, err := kube.New(config, kube.Options{})
	require.NoError(t, err)
	return cluster
}

// connectAs gives the Deployer other credentials.
func (w *world) connectAs(config *rest.Config) {
	config, w.recorder = testenv.Record(config)
	w.cluster = connect(w, config)
	w.restart(deploy.Options{})
}

// restart replaces the Deployer, as a new process would.
func (w *world) restart(opts deploy.Options) {
	opts.Clock = w.clock
	opts.Observer = func(_ context.Context, e deploy.Event) { w.events = append(w.events, e) }
	w.Deployer = deploy.New(w.cluster, helmstore.New(w.cluster), opts)
}

// serverClock skips the time that it is asked to sleep, and lets the kubelet act.
type serverClock struct {
	skipped atomic.Int64
	tick    func()
}

func (c *serverClock) Now() time.Time { return time.Now().Add(time.Duration(c.skipped.Load())) }

func (c *serverClock) Sleep(ctx context.Context, d time.Duration) error {
	c.skipped.Add(int64(d))
	time.Sleep(min(d/10, 50*time.Millisecond)) // the server's own controllers, such as that of CRDs, need real time
	c.tick()
	return ctx.Err()
}

func (w *world) sleep(d time.Duration) { require.NoError(w, w.clock.Sleep(w.ctx, d)) }

// outcomes say what becomes of workloads, by their first image. The rest become ready.
type outcomes map[string]deploytest.Outcome

const pending, failing, imageMissing = deploytest.Pending, deploytest.Failed, deploytest.ImageMissing

func (w *world) setOutcomes(byImage outcomes) {
	rule := func(workload *unstructured.Unstructured) deploytest.Outcome { return byImage[imageOf(workload)] }
	switch {
	case w.memory != nil:
		w.memory.SetOutcomes(rule)
	case w.controllers != nil:
		w.setBehaviors(byImage)
	default:
		w.kubelet.rule = rule
	}
}

// writesOf returns the writes that the server saw during f.
func (w *world) writesOf(f func()) (writes []string) {
	if w.memory != nil {
		w.memory.ResetCalls()
		f()
		for _, call := range w.memory.Calls() {
			if call.IsWrite() {
				writes = append(writes, call.String())
			}
		}
		return writes
	}
	w.recorder.Reset()
	f()
	for _, req := range w.recorder.Requests() {
		if req.Method != http.MethodGet && !req.DryRun {
			writes = append(writes, req.Method+" "+req.Path)
		}
	}
	return writes
}

// objectWritesOf leaves out those to the release's records and state.
func (w *world) objectWritesOf(f func()) []string {
	return slices.DeleteFunc(w.writesOf(f), func(write string) bool {
		return strings.Contains(write, "sh.helm.release.") || strings.Contains(write, "safehelm.") || strings.HasSuffix(write, "/secrets")
	})
}

// deploy applies a release, which must succeed.
func (w *world) deploy(release deploy.Release) deploy.Result {
	w.Helper()
	result, err := w.Apply(w.ctx, release)
	require.NoError(w, err)
	require.Equal(w, safety.Deployed, result.Phase)
	return result
}

// reconcile makes one call, which must not fail.
func (w *world) reconcile(release deploy.Release) deploy.Result {
	w.Helper()
	result, err := w.Reconcile(w.ctx, release)
	require.NoError(w, err)
	return result
}

// refuse applies a release that must be refused, for good and with no write.
func (w *world) refuse(release deploy.Release, kind error) (result deploy.Result) {
	w.Helper()
	var err error
	require.Empty(w, w.writesOf(func() { result, err = w.Apply(w.ctx, release) }))
	require.ErrorIs(w, err, kind)
	var typed *deploy.Error
	require.ErrorAs(w, err, &typed)
	require.False(w, typed.Written)
	require.False(w, typed.Retryable)
	return result
}

// fail applies a release whose rollout must fail.
func (w *world) fail(release deploy.Release) deploy.Result {
	w.Helper()
	result, err := w.Apply(w.ctx, release)
	require.ErrorIs(w, err, deploy.ErrFailed)
	return result
}

func (w *world) rollback(opts deploy.RollbackOptions) (deploy.Result, error) {
	return w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) { return w.Rollback(ctx, w.id, opts) })
}

func (w *world) uninstall(opts deploy.UninstallOptions) deploy.Result {
	w.Helper()
	result, err := w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) { return w.Uninstall(ctx, w.id, opts) })
	require.NoError(w, err)
	require.Equal(w, safety.Uninstalled, result.Phase)
	return result
}

// history returns each revision as "1 superseded".
func (w *world) history() (lines []string) {
	w.Helper()
	revisions, err := helmstore.New(w.admin).Revisions(w.ctx, deploy.Location{Namespace: w.ns, Name: w.id.Name})
	require.NoError(w, err)
	for _, revision := range revisions {
		lines = append(lines, fmt.Sprint(revision.Number, " ", revision.Status))
	}
	return lines
}

func (w *world) status() *deploy.Status {
	w.Helper()
	status, err := w.Get(w.ctx, w.id)
	require.NoError(w, err)
	return status
}

// count returns how many events of a type there have been for an object's name.
func (w *world) count(kind deploy.EventType, name string) (n int) {
	for _, e := range w.events {
		if e.Type == kind && e.Object.Name == name {
			n++
		}
	}
	return n
}

// ref finds the address of "Kind/name", or "Kind.group/name", in the release's namespace.
func (w *world) ref(name string) deploy.Ref {
	w.Helper()
	kind, name, _ := strings.Cut(w.expand(name), "/")
	discovery, err := w.admin.Discover(w.ctx, deploy.DiscoverOptions{Fresh: strings.Contains(kind, ".")})
	require.NoError(w, err)
	for gk, info := range discovery.Kinds {
		if gk.String() == kind || gk.Kind == kind && gk.Group != "events.k8s.io" {
			ref := deploy.Ref{Key: bundle.Key{Group: gk.Group, Kind: gk.Kind, Name: name}, Version: info.Versions[0]}
			if info.Namespaced {
				ref.Namespace = w.ns
			}
			return ref
		}
	}
	require.FailNow(w, "no such kind", kind)
	return deploy.Ref{}
}

// object returns nil for one that is gone or going.
func (w *world) object(name string) *unstructured.Unstructured {
	w.Helper()
	obj, err := w.admin.Get(w.ctx, w.ref(name))
	if apierrors.IsNotFound(err) || err == nil && obj.GetDeletionTimestamp() != nil {
		return nil
	}
	require.NoError(w, err)
	return obj
}

func (w *world) has(names ...string) {
	w.Helper()
	for _, name := range names {
		require.NotNil(w, w.object(name), "%s should exist", name)
	}
}

func (w *world) lacks(names ...string) {
	w.Helper()
	for _, name := range names {
		require.Nil(w, w.object(name), "%s should be gone", name)
	}
}

// field returns the value at a path of dotted names and indexes, or nil.
func (w *world) field(name, path string) any {
	w.Helper()
	w.has(name)
	return dig(w.object(name).Object, path)
}

// edit sends a merge patch, in YAML, as another field manager.
func (w *world) edit(name, manager, patch string) {
	w.Helper()
	_, err := w.admin.Patch(w.ctx, w.ref(name), toJSON(w, w.expand(patch)), deploy.WriteOptions{Manager: manager})
	require.NoError(w, err)
}

// create makes objects that belong to no release.
func (w *world) create(docs ...string) {
	w.Helper()
	for _, doc := range docs {
		obj := &unstructured.Unstructured{}
		require.NoError(w, obj.UnmarshalJSON(toJSON(w, w.expand(doc))))
		if obj.GetNamespace() == "" {
			obj.SetNamespace(w.ref(obj.GroupVersionKind().GroupKind().String() + "/x").Namespace)
		}
		_, err := w.admin.Create(w.ctx, obj, deploy.WriteOptions{Manager: "kubectl-create"})
		require.NoError(w, err)
	}
}

func (w *world) remove(name string) {
	w.Helper()
	require.NoError(w, w.admin.Delete(w.ctx, w.ref(name), deploy.DeleteOptions{}))
}

// until waits for the server's discovery to catch up.
func (w *world) until(served func(*deploy.Discovery) bool) {
	w.Helper()
	require.Eventually(w, func() bool {
		discovery, err := w.admin.Discover(w.ctx, deploy.DiscoverOptions{Fresh: true})
		return err == nil && served(discovery)
	}, time.Minute, 10*time.Millisecond)
}
