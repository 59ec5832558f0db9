package main

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/render/chart"
)

func TestATypoCannotUnmountTheVolume(t *testing.T) {
	ctx := t.Context()
	notes, err := chart.FromDir("chart")
	require.NoError(t, err)
	cluster := deploytest.NewCluster(deploytest.Options{})
	cm := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: "default", Name: "notes", Labels: map[string]string{label: "true"},
	}}
	r := &reconciler{
		client:   fake.NewClientBuilder().WithObjects(cm).Build(),
		deployer: deploy.New(cluster, helmstore.New(cluster), deploy.Options{Clock: cluster}),
		chart:    notes,
	}
	req := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(cm)}
	settle := func() {
		for range 3 { // Reconcile never waits, so a rollout takes several calls
			result, err := r.Reconcile(ctx, req)
			require.NoError(t, err)
			cluster.Advance(result.RequeueAfter)
		}
	}
	reconcileWith := func(values string) (status string) {
		cm.Data = map[string]string{"values.yaml": values}
		require.NoError(t, r.client.Update(ctx, cm))
		settle()
		require.NoError(t, r.client.Get(ctx, req.NamespacedName, cm))
		return cm.Annotations[statusAnnotation]
	}

	require.Equal(t, "revision 1 is deployed", reconcileWith("persistence: {enabled: true}"))

	// With a misspelt key, the chart would drop the volume. Nothing is written.
	cluster.ResetCalls()
	require.Contains(t, reconcileWith("persistance: {enabled: true}"), "stops mounting claim notes")
	require.Empty(t, cluster.Writes())

	// Deleting the ConfigMap uninstalls the release, and keeps the data.
	require.NoError(t, r.client.Delete(ctx, cm))
	settle()
	require.Nil(t, cluster.Object(deploytest.Ref("apps/v1", "Deployment", "default", "notes")))
	require.NotNil(t, cluster.Object(deploytest.Ref("v1", "PersistentVolumeClaim", "default", "notes")))
}
