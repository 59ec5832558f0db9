package deploy_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

func TestAnUninstallWaitsForAFinalizerWithItsOperatorRunning(t *testing.T) {
	underControllers(t, func(w *world) {
		w.deploy(w.release(widgets("v1"), widget("v1", "a", "{}"), deployment("operator", "a")))
		w.edit("Widget.NS.example/a", "operator", "metadata: {finalizers: [example.com/drain]}")
		result, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{})
		require.NoError(w, err)
		require.Equal(w, safety.Deleting, result.Phase)
		require.Contains(w, result.Message, "/a: it is being deleted, and waits for finalizer example.com/drain")
		require.Equal(w, []string{"1 uninstalling"}, w.history())
		w.has("Deployment/operator")

		w.edit("Widget.NS.example/a", "operator", "metadata: {finalizers: null}")
		w.uninstall(deploy.UninstallOptions{})
		w.lacks("Deployment/operator", "Secret/safehelm.state.v1.web")
		w.has(widgetsCRD)
		require.Empty(w, w.history())
		require.Empty(w, w.writesOf(func() { w.uninstall(deploy.UninstallOptions{}) }))
	})
}

func TestAReleaseThatIsHalfUninstalledCanBeWantedAgain(t *testing.T) {
	underControllers(t, func(w *world) {
		release := w.release(configMap("slow", "1"), deployment("web", "a"), hook("pre-install", job("init", "m")))
		w.deploy(release)
		w.edit("ConfigMap/slow", "other", "metadata: {finalizers: [example.com/wait]}")
		_, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{})
		require.NoError(w, err)
		w.lacks("Deployment/web")

		require.Equal(w, safety.Install, w.reconcile(release).Action)
		w.edit("ConfigMap/slow", "other", "metadata: {finalizers: null}")
		w.deploy(release)
		w.has("ConfigMap/slow", "Deployment/web")
		require.Equal(w, 2, w.count(deploy.EventHookStarted, "init"))
		require.Equal(w, []string{"1 uninstalled", "2 deployed"}, w.history())
	})
}

func TestAnUninstallCanKeepTheHistory(t *testing.T) {
	underControllers(t, func(w *world) {
		release := w.release(configMap("a", "1"))
		w.deploy(release)
		require.Empty(w, w.writesOf(func() {
			result, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{DryRun: true})
			require.NoError(w, err)
			require.Equal(w, []string{"delete ConfigMap/a"}, changes(result.Plan))
		}))
		w.uninstall(deploy.UninstallOptions{KeepHistory: true})
		require.Equal(w, []string{"1 uninstalled"}, w.history())
		require.False(w, w.status().Record.Deleted.IsZero())
		require.Equal(w, safety.Install, w.deploy(release).Action)
		require.Equal(w, []string{"1 uninstalled", "2 deployed"}, w.history())
	})
}

func TestDeletionsPropagateAsAsked(t *testing.T) {
	w := onServer(t)
	w.deploy(w.release(deployment("web", "a")))
	result, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{Steps: &safety.Steps{Propagation: "Foreground"}})
	require.NoError(w, err)
	require.Contains(w, result.Message, "waits for finalizer foregroundDeletion")
}

func TestAbandonDeletesNoObject(t *testing.T) {
	underControllers(t, func(w *world) {
		release := w.release(deployment("web", "a"))
		w.deploy(release)
		require.NoError(w, w.Abandon(w.ctx, w.id, deploy.AbandonOptions{}))
		w.lacks("Secret/safehelm.state.v1.web")
		require.Equal(w, []string{"1 deployed"}, w.history())

		require.NoError(w, w.Abandon(w.ctx, w.id, deploy.AbandonOptions{DeleteRecords: true}))
		require.Empty(w, w.history())
		w.has("Deployment/web")
	})
}

func TestAnUninstallTakesThePodsUnlessItOrphansThem(t *testing.T) {
	for propagation, left := range map[metav1.DeletionPropagation]bool{"Background": false, "Foreground": false, "Orphan": true} {
		t.Run(string(propagation), func(t *testing.T) {
			underControllers(t, func(w *world) {
				w.deploy(w.release(workload("StatefulSet", "db", "image: a")))
				w.has("Pod/db-0")
				w.uninstall(deploy.UninstallOptions{Steps: &safety.Steps{Propagation: propagation}})
				w.sleep(time.Second)
				w.lacks("StatefulSet/db")
				require.Equal(w, left, w.object("Pod/db-0") != nil)
			})
		})
	}
}

func TestAReleaseWhoseNamespaceIsBeingDeletedCanBeUninstalled(t *testing.T) {
	underControllers(t, func(w *world) {
		w.create(document("v1", "Namespace", "NS-records", ""))
		w.id.StorageNamespace = w.ns + "-records"
		release := w.release(deployment("web", "a"), configMap("settings", "1"))
		w.deploy(release)
		w.create(with(configMap("held", "1"), "metadata: {finalizers: [example.com/hold]}"))
		w.remove("Namespace/NS")
		require.Eventually(w, func() bool { return w.object("Deployment/web") == nil && w.object("ConfigMap/settings") == nil }, time.Minute, 100*time.Millisecond)

		require.Contains(w, w.reconcile(release).Drift[0].String(), "deleted")
		var err error
		require.Empty(w, w.writesOf(func() { _, err = w.Reconcile(w.ctx, w.release(deployment("web", "b"), configMap("settings", "1"))) }))
		require.ErrorContains(w, err, "terminated")

		w.uninstall(deploy.UninstallOptions{})
		_, err = w.Get(w.ctx, w.id)
		require.ErrorIs(w, err, deploy.ErrNotFound)
	})
}
