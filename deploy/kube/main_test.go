package kube_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/render/bundle"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var asHelm = deploy.WriteOptions{Manager: "helm"}

func connect(t testing.TB, config *rest.Config) *kube.Cluster {
	t.Helper()
	cluster, err := kube.New(config, kube.Options{})
	require.NoError(t, err)
	return cluster
}

// recorded returns a cluster that has done its discovery, and a namespace in it.
func recorded(t testing.TB) (*kube.Cluster, *testenv.Recorder, string) {
	t.Helper()
	env := testenv.Get(t)
	config, recorder := testenv.Record(env.Config())
	cluster := connect(t, config)
	_, err := cluster.Discover(t.Context(), deploy.DiscoverOptions{})
	require.NoError(t, err)
	recorder.Reset()
	return cluster, recorder, env.Namespace(t)
}

func parse(t testing.TB, namespace, text string) *unstructured.Unstructured {
	t.Helper()
	objects, err := bundle.Document{YAML: text}.Objects()
	require.NoError(t, err)
	require.Len(t, objects, 1)
	objects[0].SetNamespace(namespace)
	return objects[0]
}

func configMap(namespace, name string, data map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "data": data,
		"metadata": map[string]any{"namespace": namespace, "name": name},
	}}
}

func TestEachCallIsOneRequest(t *testing.T) {
	cluster, recorder, ns := recorded(t)
	ctx, obj := t.Context(), configMap(ns, "a", map[string]any{"k": "v"})
	ref := deploy.RefOf(obj)

	_, err := cluster.Apply(ctx, obj, deploy.WriteOptions{Manager: "helm", DryRun: true})
	require.NoError(t, err)
	live, err := cluster.Apply(ctx, obj, asHelm)
	require.NoError(t, err)
	require.NoError(t, cluster.Delete(ctx, ref, deploy.DeleteOptions{DryRun: true}))
	_, err = cluster.Get(ctx, ref)
	require.NoError(t, err)
	_, err = cluster.Fold(ctx, live, []string{"helm", "other"}, asHelm)
	require.NoError(t, err)
	listed, err := cluster.List(ctx, deploy.Query{Kind: ref.GroupVersionKind(), Namespace: ns})
	require.NoError(t, err)
	assert.Equal(t, []*unstructured.Unstructured{live}, listed)
	require.NoError(t, cluster.Delete(ctx, ref, deploy.DeleteOptions{UID: live.GetUID()}))

	assert.Equal(t, testenv.Counts{Reads: 2, Writes: 2, DryRuns: 2}, recorder.Counts())
}
