package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/safety"
)

// restricted returns a world whose Deployer may store releases in its namespace, and no more.
func restricted(t *testing.T) *world {
	w := onServer(t)
	w.grant("", "secrets", "get", "list", "create", "update", "delete")
	w.connectAs(testenv.Get(t).ConfigFor(t, w.ns))
	return w
}

func (w *world) grant(group, resource string, verbs ...string) {
	testenv.Get(w).Grant(w, w.ns, w.ns, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs})
}

func TestRightsInOneNamespaceAreEnough(t *testing.T) {
	w := restricted(t)
	w.grant("", "configmaps", "get", "create", "patch", "delete")
	w.grant("apps", "deployments", "get", "create", "patch", "delete")
	w.grant("batch", "jobs", "get", "create", "delete")
	for _, version := range []string{"a", "b"} {
		w.deploy(under(safety.Policy{CreateNamespace: true, Drift: safety.DriftCorrect},
			w.release(ballast(configMap(version, "1"), deployment("web", version), hook("pre-install,pre-upgrade", job("migrate", "m")))...)))
	}
	w.edit("Deployment/web", "kubectl-edit", "spec: {replicas: 3}")
	result, err := w.Maintain(w.ctx, w.id)
	require.NoError(w, err)
	require.True(w, result.Drift[0].Corrected)
	_, err = w.rollback(deploy.RollbackOptions{})
	require.NoError(w, err)
	w.uninstall(deploy.UninstallOptions{})
	w.lacks("Deployment/web", "ConfigMap/a", "ConfigMap/b")
}

func TestEveryMissingRightIsNamed(t *testing.T) {
	w := restricted(t)
	w.grant("", "configmaps", "get", "create", "patch")
	w.grant("apps", "deployments", "get", "create", "patch")
	w.grant("batch", "jobs", "get", "create")
	w.grant("", "services", "get")
	migrate := hook("pre-install,pre-upgrade", job("migrate", "m"))
	w.deploy(w.release(configMap("a", "1"), deployment("web", "a"), migrate))

	result := w.refuse(under(safety.Policy{Recreate: []string{"Deployment"}},
		w.release(configMap("a", "2"), reselected("web"), service("web", "{}"), claim("data", "1Gi"), migrate)), deploy.ErrPreflight)
	require.Len(w, result.Plan.Problems, 4)
	for _, want := range []string{
		`cannot patch resource "services"`, `cannot get resource "persistentvolumeclaims"`,
		`cannot delete resource "deployments"`, `cannot delete resource "jobs"`,
	} {
		require.Contains(w, result.Plan.String(), want)
	}
}

func TestAForbiddenPruneIsReportedAndMadeLater(t *testing.T) {
	w := restricted(t)
	w.grant("", "configmaps", "get", "create", "patch")
	w.deploy(w.release(ballast(configMap("old", "1"))...))
	result := w.deploy(w.release(ballast()...))
	require.Contains(w, result.Plan.String(), `cannot delete resource "configmaps"`)
	require.Len(w, result.Warnings, 1)
	require.Contains(w, result.Warnings[0], "/old cannot be removed")
	require.Equal(w, "old", w.status().Leaving[0].Name)

	w.grant("", "configmaps", "delete")
	w.restart(deploy.Options{})
	require.Empty(w, w.reconcile(w.release(ballast()...)).Warnings)
	w.lacks("ConfigMap/old")
	require.Empty(w, w.status().Leaving)
}

func TestABindingMayNeedARoleFromTheSamePlan(t *testing.T) {
	role := document("rbac.authorization.k8s.io/v1", "Role", "reader", "rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]")
	binding := document("rbac.authorization.k8s.io/v1", "RoleBinding", "reader",
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: app}]")
	for _, docs := range [][]string{{role, binding}, {hook("post-install", role), hook("post-install", binding)}} {
		w := restricted(t)
		w.grant("rbac.authorization.k8s.io", "roles", "get", "create", "patch")
		w.grant("rbac.authorization.k8s.io", "rolebindings", "get", "create", "patch")
		require.Contains(w, w.deploy(w.release(docs...)).Plan.String(), "/reader, which comes from this plan")
		w.has("RoleBinding/reader")
	}
}
