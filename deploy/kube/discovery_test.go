package kube_test

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/testenv"
)

func TestDiscovery(t *testing.T) {
	env := testenv.Get(t)
	config, recorder := testenv.Record(env.Config())
	cluster := connect(t, config)
	got, err := cluster.Discover(t.Context(), deploy.DiscoverOptions{})
	require.NoError(t, err)
	_, err = cluster.Discover(t.Context(), deploy.DiscoverOptions{})
	require.NoError(t, err)
	assert.Equal(t, testenv.Counts{Reads: 4}, recorder.Counts())

	client := discovery.NewDiscoveryClientForConfigOrDie(env.Config())
	version, err := client.ServerVersion()
	require.NoError(t, err)
	assert.Equal(t, version.GitVersion, got.Version)
	assert.Equal(t, deploy.KindInfo{Versions: []string{"v2", "v1"}, Namespaced: true},
		got.Kinds[schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}])
	assert.NotContains(t, got.Kinds, schema.GroupKind{Group: "apps", Kind: "Scale"})

	old := connect(t, intercept(env.Config(), func(req *http.Request) (int, string) {
		req.Header.Set("Accept", "application/json")
		return 0, ""
	}))
	unaggregated, err := old.Discover(t.Context(), deploy.DiscoverOptions{})
	require.NoError(t, err)
	assert.Equal(t, got, unaggregated, "a server without aggregated discovery")
}

func TestAKindComesChangesAndGoes(t *testing.T) {
	cluster, recorder, ns := recorded(t)
	ctx := t.Context()
	thing := parse(t, ns, `{apiVersion: life.example.com/v1, kind: Thing, metadata: {name: a}}`)
	ref := deploy.RefOf(thing)
	_, err := cluster.Get(ctx, ref)
	require.True(t, meta.IsNoMatchError(err), "%v", err)
	assert.Equal(t, testenv.Counts{Reads: 4}, recorder.Counts(), "one more discovery")

	first := crd(t, "life.example.com", "things", "Namespaced")
	define(t, first)
	_, err = cluster.Get(ctx, ref)
	require.True(t, apierrors.IsNotFound(err), "%v", err)

	undefine(t, first)
	second := crd(t, "life.example.com", "thingies", "Cluster")
	define(t, second)
	live, err := cluster.Apply(ctx, thing, asHelm)
	require.NoError(t, err)
	assert.Empty(t, live.GetNamespace())

	undefine(t, second)
	_, err = cluster.Get(ctx, ref)
	assert.True(t, meta.IsNoMatchError(err), "%v", err)
}

func TestADownAggregatedAPIAffectsOnlyItself(t *testing.T) {
	cluster, recorder, ns := recorded(t)
	ctx := t.Context()
	// The Service does not exist, so the server has nothing to dial.
	api := parse(t, "", `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.down.example.com},
  spec: {group: down.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: `+ns+`, name: absent}}}`)
	_, err := cluster.Apply(ctx, api, asHelm)
	require.NoError(t, err)
	await := func(unavailable ...string) {
		require.Eventually(t, func() bool {
			d, err := cluster.Discover(ctx, deploy.DiscoverOptions{Fresh: true})
			return err == nil && slices.Equal(d.Unavailable, unavailable)
		}, time.Minute, 20*time.Millisecond)
	}
	await("down.example.com")

	recorder.Reset()
	_, err = cluster.Apply(ctx, configMap(ns, "a", nil), asHelm)
	require.NoError(t, err)
	assert.Equal(t, testenv.Counts{Writes: 1}, recorder.Counts())
	_, err = cluster.List(ctx, deploy.Query{Kind: schema.GroupVersionKind{Group: "down.example.com", Version: "v1", Kind: "Thing"}})
	assert.True(t, apierrors.IsServiceUnavailable(err), "unknown is not absent: %v", err)

	require.NoError(t, cluster.Delete(ctx, deploy.RefOf(api), deploy.DeleteOptions{}))
	await()
}

// The bubble also fails the test if a goroutine outlives the calls.
func TestConcurrentCallersShareADiscovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fetches, release := 0, make(chan struct{})
		cluster := connect(t, intercept(&rest.Config{Host: "https://cluster.example"}, func(req *http.Request) (int, string) {
			if req.URL.Path == "/version" {
				fetches++
				<-release
			}
			return smallServer(req)
		}))
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() {
				_, err := cluster.Discover(t.Context(), deploy.DiscoverOptions{Fresh: true})
				assert.NoError(t, err)
			})
			synctest.Wait()
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := cluster.Discover(ctx, deploy.DiscoverOptions{})
		assert.ErrorIs(t, err, context.DeadlineExceeded, "a waiting caller can leave")

		close(release)
		wg.Wait()
		assert.Equal(t, 2, fetches, "the first began before the others asked, so it is not fresh for them")
	})
}
