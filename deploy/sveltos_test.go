package deploy_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render"
)

// sveltosChart has a ConfigMap with the given data, a Deployment with the given
// fields in its spec, a cluster-scoped object and a hook.
func sveltosChart(data, spec string) []string {
	return []string{
		document("v1", "ConfigMap", "c", "data: {"+data+"}"),
		document("apps/v1", "Deployment", "web", "spec: {"+spec+"selector: {matchLabels: {app: web}}, "+
			"template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: a}]}}}"),
		document("rbac.authorization.k8s.io/v1", "ClusterRole", "NS", ""),
		hook("pre-upgrade", configMap("hook", "1")),
	}
}

// addExtraLabel does what Sveltos does after Helm: it applies each object again, whole, with the label.
func (w *world) addExtraLabel(docs []string, key, value string) {
	for _, doc := range docs {
		obj := &unstructured.Unstructured{}
		require.NoError(w, obj.UnmarshalJSON(toJSON(w, w.expand(doc))))
		obj.SetNamespace(w.ref(obj.GroupVersionKind().GroupKind().String() + "/x").Namespace)
		obj.SetLabels(map[string]string{key: value})
		_, err := w.admin.Apply(w.ctx, obj, deploy.WriteOptions{Manager: "application/apply-patch"})
		require.NoError(w, err)
	}
}

func TestAReleaseOfSveltosIsAdopted(t *testing.T) {
	w := onServer(t)
	stored := sveltosChart("kept: a, dropped: b", "") // Sveltos has cut the excluded replicas
	w.useHelm(4)
	w.helmInstall(templates(stored...), object{})
	w.addExtraLabel(stored[:2], "team", "shop")
	w.edit("Deployment/web", "kubectl-scale", "spec: {replicas: 5}")

	release := func(data, team string, excluded ...string) deploy.Release {
		opts := bothEngines
		opts.Steps = []render.Step{render.Labels(map[string]string{"team": team})}
		release := w.renderedWith(opts, templates(sveltosChart(data, "replicas: 2, ")...), 0)
		release.Policy.Default.NoWait = true
		release.Exclusions = []drift.Exclusion{{Target: drift.Target{Kind: "Deployment"}, Paths: excluded}}
		return release
	}
	upgrades := func(release deploy.Release, why string) {
		plan, err := w.Plan(w.ctx, release)
		require.NoError(w, err)
		require.Equal(w, 2, plan.Revision, why)
	}
	const data, replicas = "kept: a, dropped: b", "/spec/replicas"
	upgrades(release(data, "shop", replicas), "one object lacks the label")
	w.addExtraLabel(stored[2:3], "team", "shop")
	upgrades(release(data, "other", replicas), "the label has another value")
	upgrades(release(data, "shop", "/spec/paused"), "the replicas are not excluded")
	upgrades(release(data+", added: c", "shop", replicas), "a field is new")
	upgrades(release(strings.Replace(data, ": a", ": z", 1), "shop", replicas), "a field has changed")

	w.adopts(release(data, "shop", replicas))
	require.Empty(w, w.reconcile(release(data, "shop", replicas)).Drift)

	w.edit("ConfigMap/c", "kubectl-edit", "data: {kept: edited}")
	_, err := w.Drift(w.ctx, w.id, deploy.DriftOptions{Correct: true})
	require.NoError(w, err)
	require.Equal(w, "a", w.field("ConfigMap/c", "data.kept"))
	require.Equal(w, "shop", w.field("ConfigMap/c", "metadata.labels.team"), "a correction leaves the extra label")

	w.deploy(release("kept: a", "shop", replicas))
	require.Nil(w, w.field("ConfigMap/c", "data.dropped"), "Sveltos's second apply keeps no field alive")
	require.EqualValues(w, 5, w.field("Deployment/web", "spec.replicas"))
}
