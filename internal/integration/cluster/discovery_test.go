package cluster_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/action"
	"k8s.io/client-go/discovery"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/testenv"
)

func TestTheAPIVersionsAreHelms(t *testing.T) {
	cluster, client := setup(t).cluster, discovery.NewDiscoveryClientForConfigOrDie(testenv.Get(t).Config())
	// Another test's CRD can come or go between the two answers.
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		got, err := cluster.Discover(t.Context(), deploy.DiscoverOptions{Fresh: true})
		require.NoError(c, err)
		want, err := action.GetVersionSet(client)
		require.NoError(c, err)
		require.Equal(c, slices.Sorted(slices.Values(want)), got.APIVersions)
	}, time.Minute, 20*time.Millisecond)
}
