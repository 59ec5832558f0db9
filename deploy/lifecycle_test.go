package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

func TestInstallUpgradeRollbackUninstall(t *testing.T) {
	underControllers(t, func(w *world) {
		first := w.release(deployment("web", "a"), configMap("old", "1"), service("web", "{}"), hook("pre-install,pre-upgrade", job("migrate", "m")))
		result := w.deploy(first)
		require.Equal(w, []string{"create ConfigMap/old", "create Service/web", "create Deployment/web"}, changes(result.Plan))
		require.Equal(w, safety.Install, result.Action)
		require.Empty(w, w.writesOf(func() { result = w.reconcile(first) }))
		require.Nil(w, result.Plan)
		require.Empty(w, result.Drift)
		require.Zero(w, result.RequeueAfter)

		result = w.deploy(w.release(deployment("web", "b"), configMap("new", "1"), service("web", "{}"), hook("pre-install,pre-upgrade", job("migrate", "m"))))
		require.Equal(w, []string{"create ConfigMap/new", "update Deployment/web", "delete ConfigMap/old"}, changes(result.Plan))
		require.Equal(w, 2, w.count(deploy.EventHookStarted, "migrate"))
		w.lacks("ConfigMap/old")

		result, err := w.rollback(deploy.RollbackOptions{})
		require.NoError(w, err)
		require.Equal(w, 3, result.Revision)
		require.Equal(w, "a", w.field("Deployment/web", image))
		require.Equal(w, []string{"1 superseded", "2 superseded", "3 deployed"}, w.history())
		w.has("ConfigMap/old")
		w.lacks("ConfigMap/new")

		w.uninstall(deploy.UninstallOptions{})
		w.lacks("Deployment/web", "ConfigMap/old", "Service/web")
		require.Empty(w, w.history())
		_, err = w.Get(w.ctx, w.id)
		require.ErrorIs(w, err, deploy.ErrNotFound)
	})
}
