package clustervalues_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy/clustervalues"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/values"
)

func TestOnlyTheClusterCanSayThatALayerIsAbsent(t *testing.T) {
	cluster := deploytest.NewCluster(deploytest.Options{Namespaces: []string{"shop"}})
	require.NoError(t, cluster.SeedYAML("{apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: shop}, data: {v: 'a: 1'}}"))
	behind := cluster.Clone().Cache()
	require.NoError(t, cluster.SeedYAML("{apiVersion: v1, kind: Secret, metadata: {name: new, namespace: shop}, stringData: {v: 'b: 2'}}"))

	reader, optional := clustervalues.NewReader(cluster, behind), values.ObjectOptions{Optional: true}
	merged, err := values.Merge(t.Context(),
		values.ConfigMap(reader, "shop", "old", optional), values.Secret(reader, "shop", "new", optional), values.Secret(reader, "shop", "absent", optional))
	require.NoError(t, err)
	require.Equal(t, map[string]any{"a": 1.0, "b": 2.0}, merged.Map())
	require.Len(t, cluster.Calls(), 2, "what the cache has costs no request")

	_, err = values.Merge(t.Context(), values.Secret(clustervalues.NewReader(cluster, nil), "shop", "absent", values.ObjectOptions{}))
	require.ErrorContains(t, err, "not found")
}
