package deploytest_test

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/render/bundle"
)

func TestMain(m *testing.M) { testenv.MainParallel(m) }

var asHelm = deploy.WriteOptions{Manager: "helm"}

func realCluster(t *testing.T) *kube.Cluster {
	t.Helper()
	cluster, err := kube.New(testenv.Get(t).Config(), kube.Options{})
	require.NoError(t, err)
	return cluster
}

func parse(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	objects, err := bundle.Document{YAML: text}.Objects()
	require.NoError(t, err)
	require.Len(t, objects, 1)
	if objects[0].GetNamespace() == "" {
		objects[0].SetNamespace("default")
	}
	return objects[0]
}

func newNamespace(t *testing.T, cluster deploy.Cluster) string {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:10])
	_, err := cluster.Apply(t.Context(), parse(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+"}}"), asHelm)
	require.NoError(t, err)
	return name
}

func TestConformanceInMemory(t *testing.T) {
	conformance(t, deploytest.NewCluster(deploytest.Options{}))
}

func TestConformanceOnARealServer(t *testing.T) { conformance(t, realCluster(t)) }

func conformance(t *testing.T, cluster deploy.Cluster) {
	t.Run("Cluster", func(t *testing.T) { deploytest.TestCluster(t, cluster) })
	t.Run("Store", func(t *testing.T) {
		deploytest.TestStore(t, helmstore.New(cluster), deploytest.StoreOptions{
			Namespace: func(t *testing.T) string { return newNamespace(t, cluster) },
			MaxSize:   1 << 20,
			Corrupt: func(t *testing.T, at deploy.Location) {
				secrets, err := cluster.List(t.Context(), deploy.Query{Kind: schema.GroupVersionKind{Version: "v1", Kind: "Secret"}, Namespace: at.Namespace})
				require.NoError(t, err)
				for _, secret := range secrets {
					_, err := cluster.Patch(t.Context(), deploy.RefOf(secret), []byte(`{"data": null}`), asHelm)
					require.NoError(t, err)
				}
			},
		})
	})
}
