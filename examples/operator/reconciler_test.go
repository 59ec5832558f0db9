package main

import (
	"context"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/examples/operator/api"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/source"
	"github.com/safehelm/safehelm/render/values"
)

// This test needs no API server: the release goes to a cluster in memory, and
// the resource is in controller-runtime's fake.
func TestReconcileWaitsForTheRolloutAndRefusesATypo(t *testing.T) {
	ctx := t.Context()
	cluster := deploytest.NewCluster(deploytest.Options{Namespaces: []string{"shop"}})
	chart, err := source.Load(ctx, "testdata/charts/web", source.Options{})
	require.NoError(t, err)

	scheme := runtime.NewScheme()
	require.NoError(t, api.AddToScheme(scheme))
	cr := &api.ChartRelease{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}}
	resources := fake.NewClientBuilder().WithScheme(scheme).WithObjects(cr).WithStatusSubresource(cr).Build()

	input := "replicas: 2"
	r := &reconciler{
		client:   resources,
		deployer: deploy.New(cluster, helmstore.New(cluster), deploy.Options{Clock: cluster}),
		reporter: newReporter(resources, new(events.FakeRecorder), prometheus.NewRegistry()),
		source: func(*api.ChartRelease) bundle.Source {
			return render.Source(chart, values.YAML("values", []byte(input)))
		},
		watch:    func(context.Context, client.ObjectKey, []kind) error { return nil },
		interval: time.Hour,
	}
	step := func(wantReason string) time.Duration {
		t.Helper()
		key := client.ObjectKeyFromObject(cr)
		result, err := r.Reconcile(ctx, reconcile.Request{NamespacedName: key})
		require.NoError(t, err)
		require.NoError(t, resources.Get(ctx, key, cr))
		require.Equal(t, wantReason, meta.FindStatusCondition(cr.Status.Conditions, deploy.ConditionReady).Reason)
		return result.RequeueAfter
	}

	web := deploytest.Ref("apps/v1", "Deployment", "shop", "web")
	cluster.SetOutcome(web, deploytest.Pending)
	require.Less(t, step("Waiting"), time.Minute)

	cluster.SetOutcome(web, deploytest.Ready)
	require.Equal(t, time.Hour, step("Deployed"))

	cluster.ResetCalls()
	input = "replicaz: 2"
	step("InvalidInput")
	require.Empty(t, cluster.Writes())
}
