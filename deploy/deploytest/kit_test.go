package deploytest_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/bundle"
)

const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: web}, spec: {ttlSecondsAfterFinished: 60,
  template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}}}`

func apply(t *testing.T, cluster deploy.Cluster, obj *unstructured.Unstructured) deploy.Ref {
	t.Helper()
	_, err := cluster.Apply(t.Context(), obj, asHelm)
	require.NoError(t, err)
	return deploy.RefOf(obj)
}

// reasons returns those of an object's conditions.
func reasons(obj *unstructured.Unstructured) (found []string) {
	conditions, _, _ := unstructured.NestedSlice(obj.Object, "status", "conditions")
	for _, c := range conditions {
		found = append(found, c.(map[string]any)["reason"].(string))
	}
	return found
}

func TestOutcomes(t *testing.T) {
	for outcome, want := range map[deploytest.Outcome][2][]string{
		deploytest.Ready:   {{"MinimumReplicasAvailable", "NewReplicaSetAvailable"}, {"CompletionsReached"}},
		deploytest.Pending: {{"MinimumReplicasUnavailable", "ReplicaSetUpdated"}, nil},
		deploytest.Failed:  {{"MinimumReplicasUnavailable", "ProgressDeadlineExceeded"}, {"BackoffLimitExceeded"}},
	} {
		cluster := deploytest.NewCluster(deploytest.Options{Outcomes: deploytest.Always(outcome)})
		for i, obj := range []*unstructured.Unstructured{shapes(t)[0], parse(t, job)} {
			before := cluster.Object(apply(t, cluster, obj))
			assert.Equal(t, want[i], reasons(before))
			assert.Equal(t, before, cluster.Object(apply(t, cluster, obj)), "a status survives an apply unchanged")
		}
	}
}

func TestOutcomesChangeUntilAJobEnds(t *testing.T) {
	cluster := deploytest.NewCluster(deploytest.Options{Outcomes: deploytest.Always(deploytest.Pending)})
	web, hook := apply(t, cluster, shapes(t)[0]), apply(t, cluster, parse(t, job))
	cluster.SetOutcome(web, deploytest.Failed)
	cluster.SetOutcome(hook, deploytest.Failed)
	assert.Contains(t, reasons(cluster.Object(web)), "ProgressDeadlineExceeded")
	cluster.SetOutcomes(nil)
	assert.Contains(t, reasons(cluster.Object(web)), "NewReplicaSetAvailable")
	assert.Equal(t, []string{"BackoffLimitExceeded"}, reasons(cluster.Object(hook)))

	cluster.SetLogs(hook, "one\ntwo\n")
	pods, err := cluster.List(t.Context(), deploy.Query{Kind: corev1.SchemeGroupVersion.WithKind("Pod"), Labels: map[string]string{"job-name": "web"}})
	require.NoError(t, err)
	require.Len(t, pods, 1)
	text, err := cluster.Logs(t.Context(), deploy.LogQuery{Namespace: "default", Pod: pods[0].GetName(), Container: "c", Lines: 1})
	require.NoError(t, err)
	assert.Equal(t, "two\n", text)

	require.NoError(t, cluster.Remove(hook))
	assert.Nil(t, cluster.Object(deploy.RefOf(pods[0])), "the Pod is collected")
	assert.Equal(t, []string{"CompletionsReached"}, reasons(cluster.Object(apply(t, cluster, parse(t, job)))))
}

func TestTheClock(t *testing.T) {
	cluster := newCluster()
	start := cluster.Now()
	hook := apply(t, cluster, parse(t, job))
	require.NoError(t, cluster.Sleep(t.Context(), 59*time.Second))
	cluster.Advance(-time.Hour)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, cluster.Sleep(cancelled, time.Hour), context.Canceled)
	assert.Equal(t, start.Add(59*time.Second), cluster.Process().Now())

	obj := cluster.Object(apply(t, cluster, parse(t, job)))
	assert.Equal(t, start, obj.GetCreationTimestamp().UTC())
	assert.Equal(t, start, obj.GetManagedFields()[0].Time.UTC(), "an apply that changes nothing keeps its time")
	changed := parse(t, job)
	changed.SetLabels(map[string]string{"a": "b"})
	assert.Equal(t, cluster.Now(), cluster.Object(apply(t, cluster, changed)).GetManagedFields()[0].Time.UTC())

	cluster.Advance(time.Second)
	assert.Nil(t, cluster.Object(hook), "its time to live has passed")
	assert.Contains(t, cluster.Deleted(), hook.Key)
}

func TestTheCacheIsFreshAndMakesNoCall(t *testing.T) {
	cluster, ctx := newCluster(), t.Context()
	cache := cluster.Cache()
	require.NoError(t, put(ctx, cluster, "a"))
	cluster.Inject(deploytest.Fault{})
	cluster.ResetCalls()
	before, err := cache.Get(ctx, settings("a"))
	require.NoError(t, err)
	assert.Same(t, before, cluster.Snapshot()[settings("a").Key])

	require.NoError(t, cluster.Edit(settings("a"), "test", func(obj *unstructured.Unstructured) { obj.SetLabels(map[string]string{"a": "b"}) }))
	after, err := cache.List(ctx, deploy.Query{Kind: before.GroupVersionKind(), Labels: map[string]string{"a": "b"}})
	require.NoError(t, err)
	assert.Len(t, after, 1)
	assert.Empty(t, before.GetLabels(), "what was read does not change")
	assert.Empty(t, cluster.Calls())
}

func TestAPIsComeAndGo(t *testing.T) {
	cluster, ctx := deploytest.NewCluster(deploytest.Options{CacheDiscovery: true}), t.Context()
	web := apply(t, cluster, shapes(t)[0])
	discover := func(fresh bool) *deploy.Discovery {
		d, err := cluster.Discover(ctx, deploy.DiscoverOptions{Fresh: fresh})
		require.NoError(t, err)
		return d
	}
	discover(false)
	cluster.SetAvailable("apps", false)
	assert.Empty(t, discover(false).Unavailable, "cached")
	assert.Equal(t, []string{"apps"}, discover(true).Unavailable)
	_, err := cluster.Get(ctx, web)
	assert.True(t, apierrors.IsServiceUnavailable(err), err)

	cluster.SetAvailable("apps", true)
	require.NoError(t, cluster.SetServed(web.GroupVersionKind(), false))
	_, err = cluster.Get(ctx, web)
	assert.True(t, meta.IsNoMatchError(err), err)
	require.NoError(t, cluster.SetServed(web.GroupVersionKind(), true))
	_, err = cluster.Get(ctx, web)
	require.NoError(t, err)
	require.ErrorContains(t, cluster.SetServed(web.GroupKind().WithVersion("v9"), true), "no definition of apps/v9 Deployment")
}

func TestSeedAndOtherActors(t *testing.T) {
	cluster, web := newCluster(), shapes(t)[0]
	typed := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "a", UID: "kept"}}
	require.NoError(t, cluster.Seed(typed, web))
	assert.EqualValues(t, "kept", cluster.Object(deploytest.Ref("v1", "ConfigMap", "shop", "a")).GetUID())
	require.ErrorContains(t, cluster.Seed(typed), "already exists")

	ref := deploy.RefOf(web)
	require.NoError(t, cluster.Scale(ref, 5))
	require.NoError(t, cluster.SetStatus(ref, map[string]any{"readyReplicas": 4}))
	live := cluster.Object(ref)
	assert.EqualValues(t, 5, live.Object["spec"].(map[string]any)["replicas"])
	assert.Equal(t, map[string]any{"readyReplicas": int64(4)}, live.Object["status"])
	assert.True(t, slices.ContainsFunc(live.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "scale" }))
	require.ErrorContains(t, cluster.Scale(deploytest.Ref("v1", "ConfigMap", "shop", "a"), 1), "no spec.replicas")
	assert.Empty(t, cluster.Calls())
}

func TestANamespaceTakesItsContents(t *testing.T) {
	cluster := newCluster()
	require.NoError(t, cluster.SeedYAML(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: held, finalizers: [example.com/hold]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`))
	shop, held := deploytest.Ref("v1", "Namespace", "", "shop"), deploytest.Ref("v1", "ConfigMap", "shop", "held")
	claim := deploytest.Ref("v1", "PersistentVolumeClaim", "shop", "data")
	require.NoError(t, cluster.Remove(shop))
	assert.ElementsMatch(t, []bundle.Key{shop.Key, held.Key, claim.Key}, cluster.Deleted())
	assert.Nil(t, cluster.Object(claim))
	require.NotNil(t, cluster.Object(shop), "a finalizer holds it")
	require.NoError(t, cluster.Edit(held, "test", func(obj *unstructured.Unstructured) { obj.SetFinalizers(nil) }))
	assert.Nil(t, cluster.Object(shop))
}

// The oracle is a scan of a snapshot. Clones go their own ways, and must not share an index.
func TestListsFollowWritesAndClones(t *testing.T) {
	r, ctx := rand.New(rand.NewPCG(1, 2)), t.Context()
	namespaces := []string{"default", "kube-system", ""}
	someLabels := func() map[string]string {
		set := map[string]string{}
		for range r.IntN(3) {
			set["k"+strconv.Itoa(r.IntN(2))] = []string{"", "v"}[r.IntN(2)]
		}
		return set
	}
	clusters, matched := []*deploytest.Cluster{newCluster()}, 0
	for step := range 600 {
		cluster := clusters[r.IntN(len(clusters))]
		obj := parse(t, fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: c%d, namespace: %s}}", r.IntN(5), namespaces[r.IntN(2)]))
		obj.SetLabels(someLabels())
		if ref := apply(t, cluster, obj); r.IntN(4) == 0 {
			require.NoError(t, cluster.Remove(ref))
		}
		if step%200 == 100 {
			clusters = append(clusters, cluster.Clone())
		}
		query := deploy.Query{Kind: obj.GroupVersionKind(), Namespace: namespaces[r.IntN(3)], Labels: someLabels()}
		var want []*unstructured.Unstructured
		for key, stored := range cluster.Snapshot() {
			if key.Kind == "ConfigMap" && (query.Namespace == "" || query.Namespace == key.Namespace) &&
				labels.SelectorFromSet(query.Labels).Matches(labels.Set(stored.GetLabels())) {
				want = append(want, stored)
			}
		}
		got, err := cluster.List(ctx, query)
		require.NoError(t, err)
		require.ElementsMatch(t, want, got, "step %d", step)
		matched += len(got)
	}
	assert.Greater(t, matched, 600)
}
