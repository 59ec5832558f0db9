package main

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/examples/operator/api"
	"github.com/safehelm/safehelm/render/bundle"
)

func TestNewInputWaitsForItsDependencies(t *testing.T) {
	resource := func(name string, healthy metav1.ConditionStatus, dependsOn ...string) *api.ChartRelease {
		return &api.ChartRelease{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}, Spec: api.Spec{DependsOn: dependsOn},
			Status: api.Status{Conditions: []metav1.Condition{{Type: deploy.ConditionReady, Status: "True"}, {Type: deploy.ConditionHealthy, Status: healthy}}},
		}
	}
	edited := resource("edited", "True")
	edited.Generation = 2
	scheme := runtime.NewScheme()
	require.NoError(t, api.AddToScheme(scheme))
	resources := fake.NewClientBuilder().WithScheme(scheme).
		WithObjects(resource("db", "True"), resource("down", "False"), resource("loop", "False", "web"), edited).Build()
	sealed, err := bundle.FromObjects("web", "shop")
	require.NoError(t, err)

	for dependency, want := range map[string]struct {
		message   string
		retryable bool
	}{
		"db":     {},
		"down":   {`it waits for "down"`, true},
		"edited": {`it waits for "edited"`, true},
		"absent": {"not found", true},
		"loop":   {`cycle: ["web" "loop" "web"]`, false},
	} {
		cluster := deploytest.NewCluster(deploytest.Options{Namespaces: []string{"shop"}})
		deployer := deploy.New(cluster, helmstore.New(cluster), deploy.Options{Clock: cluster})
		release := deploy.Release{Name: "web", Namespace: "shop", Source: afterDependencies(resources, resource("web", "", dependency), sealed)}
		_, err := deployer.Tend(t.Context(), release)
		if want.message == "" {
			require.NoError(t, err)
			release.Source = afterDependencies(resources, resource("web", "", "down"), sealed)
			_, err = deployer.Tend(t.Context(), release)
			require.NoError(t, err, "what is deployed does not wait")
			continue
		}
		require.ErrorContains(t, err, want.message)
		require.Equal(t, want.retryable, deploy.Retryable(err), dependency)
		require.Empty(t, cluster.Writes())
	}
}
