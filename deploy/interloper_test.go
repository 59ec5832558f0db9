package deploy_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/safety"
)

// In these tests the records are not as this library left them.

func TestANameThatHelmHasDroppedIsFree(t *testing.T) {
	w := onServer(t)
	both := w.release(configMap("a", "1"), configMap("x", "the chart's"))
	w.deploy(both)
	w.helmUpgrade(templates(configMap("a", "1")), nil)
	w.deploy(w.release(configMap("a", "1")))
	w.create(configMap("x", "the user's"))
	require.Contains(w, w.refuse(both, deploy.ErrPreflight).Message, "belongs to no release")
}

func TestTheStateOfWhatHelmUninstalledClaimsNoNamesake(t *testing.T) {
	w := onServer(t)
	w.sleep(time.Hour) // so that the two installs are not in one second
	w.restart(deploy.Options{Owner: "operator"})
	w.deploy(under(safety.Policy{Delete: namingData}, w.release(configMap("a", "1"))))
	w.helmUpgrade(templates(configMap("a", "2")), nil)
	require.Equal(w, "operator", w.status().Owner, "an upgrade is the same release")
	w.helm("uninstall", w.id.Name)

	w.restart(deploy.Options{})
	_, err := w.Plan(w.ctx, w.release(configMap("b", "1")))
	require.ErrorIs(w, err, deploy.ErrNotOwner, "records that are gone may only have been lost")

	w.helmInstall(templates(configMap("theirs", "1"), claim("data", "1Gi")), nil)
	w.restart(deploy.Options{Owner: "operator"})
	_, err = w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{})
	require.ErrorIs(w, err, deploy.ErrNotOwner)
	w.restart(deploy.Options{})
	w.uninstall(deploy.UninstallOptions{})
	w.has(dataClaim)
}

func TestNothingIsPrunedUnderHelmsRollback(t *testing.T) {
	w := onServer(t)
	w.useHelm(4) // Helm 3.19 refuses to roll back over an object that is still to be pruned
	w.deploy(w.release(ballast(configMap("a", "1"), configMap("old", "1"))...))
	rollBack := sync.OnceFunc(func() { w.helm("rollback", w.id.Name) })
	d := deploy.New(w.cluster, helmstore.New(w.cluster), deploy.Options{Observer: func(_ context.Context, e deploy.Event) {
		if e.Type == deploy.EventObjectApplied {
			rollBack()
		}
	}})
	_, err := d.Reconcile(w.ctx, w.release(ballast(configMap("a", "2"))...))
	require.ErrorIs(w, err, deploy.ErrBusy)
	result, err := d.Maintain(w.ctx, w.id)
	require.NoError(w, err)
	require.Equal(w, 3, result.Revision)
	w.has("ConfigMap/old")
}

func TestLeavingOutTheStorageNamespaceRotatesNoPassword(t *testing.T) {
	w := inMemory(t)
	w.create(document("v1", "Namespace", "records", ""))
	w.id.StorageNamespace = "records"
	release := w.release(secret("login", `{password: "{{ randAlphaNum 16 }}"}`), deployment("web", "a"))
	require.Empty(w, w.deploy(release).Plan.Warnings)

	release.StorageNamespace = ""
	plan := w.refuse(release, deploy.ErrHeld).Plan
	require.Equal(w, []string{"it would replace a generated value in Secret shop/login"}, plan.Holds)
	require.Len(w, plan.Warnings, 1)
	require.Contains(w, plan.Warnings[0], "set StorageNamespace")
}
