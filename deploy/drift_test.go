package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/safety"
)

var correcting = safety.Policy{Drift: safety.DriftCorrect}

func (w *world) drifted(result deploy.Result) (lines []string) {
	for _, d := range result.Drift {
		lines = append(lines, strings.ReplaceAll(d.String(), w.ns+"/", ""))
	}
	return lines
}

func TestDriftModes(t *testing.T) {
	everywhere(t, func(w *world) {
		release := w.release(configMap("edited", "1"), configMap("gone", "1"), secret("keys", "{password: original}"), widgets("v1"), widget("v1", "a", "{size: 1}"))
		w.deploy(release)
		w.edit("ConfigMap/edited", "kubectl-edit", "data: {key: null}")
		w.edit("Secret/keys", "kubectl-edit", "stringData: {password: changed}")
		w.edit("Widget.NS.example/a", "kubectl-edit", "spec: {size: 2}")
		w.remove("ConfigMap/gone")

		require.Empty(w, w.objectWritesOf(func() {
			result := w.reconcile(release)
			require.Len(w, result.Drift, 4)
			require.Contains(w, w.drifted(result), "ConfigMap gone: deleted")
			require.True(w, meta.IsStatusConditionTrue(result.Conditions, deploy.ConditionDrifted))
			require.Len(w, w.reconcile(release).Drift, 4)
			require.Equal(w, 1, w.count(deploy.EventDriftFound, "keys"))

			result = w.reconcile(under(safety.Policy{Drift: safety.DriftOff}, release))
			require.Empty(w, result.Drift)
			require.Nil(w, meta.FindStatusCondition(result.Conditions, deploy.ConditionDrifted))
		}))

		for _, d := range w.reconcile(under(correcting, release)).Drift {
			require.True(w, d.Corrected, d.String())
		}
		require.Equal(w, "b3JpZ2luYWw=", w.field("Secret/keys", "data.password"))
		require.EqualValues(w, 1, w.field("Widget.NS.example/a", "spec.size"))
		w.has("ConfigMap/gone")
		require.Empty(w, w.writesOf(func() { require.Empty(w, w.reconcile(under(correcting, release)).Drift) }))
		require.Equal(w, []string{"1 deployed"}, w.history())
	})
}

func TestACorrectedFieldStillGoesWhenTheChartDropsIt(t *testing.T) {
	everywhere(t, func(w *world) {
		release := under(correcting, w.release(with(configMap("a", "1"), "data: {old: '1'}")))
		w.deploy(release)
		w.edit("ConfigMap/a", "kubectl-edit", "data: {old: '2'}")
		w.reconcile(release)
		w.deploy(w.release(configMap("a", "1")))
		require.Equal(w, object{"key": "1"}, w.field("ConfigMap/a", "data"))
	})
}

func TestAdditionsAreReportedAndRemovedOnlyIfAsked(t *testing.T) {
	everywhere(t, func(w *world) {
		release := under(correcting, w.release(deployment("web", "a")))
		w.deploy(release)
		w.edit("Deployment/web", "kubectl-edit", "spec: {template: {spec: {containers: [{name: app, image: a, env: [{name: DEBUG, value: '1'}]}, {name: shell, image: sh}]}}}")
		for range 2 {
			found := w.reconcile(release).Drift
			require.Len(w, found[0].Additions, 2)
			require.Equal(w, "kubectl-edit", found[0].Additions[0].Manager)
			require.True(w, found[0].Remains())
			w.restart(deploy.Options{})
		}
		release.Policy.RemoveAdditions = true
		require.True(w, w.reconcile(release).Drift[0].AdditionsRemoved)
		require.Len(w, w.field("Deployment/web", "spec.template.spec.containers"), 1)
		require.Empty(w, w.reconcile(release).Drift)
	})
}

func TestCorrectionBacksOffFromAFight(t *testing.T) {
	w := inMemory(t)
	release := under(correcting, w.release(configMap("a", "1")))
	w.deploy(release)
	fight := func() deploy.Result {
		w.edit("ConfigMap/a", "stubborn-operator", "data: {key: '2'}")
		return w.reconcile(release)
	}
	for range 3 {
		require.True(w, fight().Drift[0].Corrected)
		w.restart(deploy.Options{})
	}
	result := fight()
	require.Equal(w, "stubborn-operator keeps undoing the correction; the next is in 30s", result.Drift[0].Reason)
	w.sleep(result.RequeueAfter)
	require.True(w, w.reconcile(release).Drift[0].Corrected)
	require.Equal(w, time.Minute, fight().RequeueAfter)

	w.sleep(time.Hour)
	require.True(w, fight().Drift[0].Corrected)
	require.True(w, fight().Drift[0].Corrected, "after a truce the fight is forgotten")
}

func TestAnObjectThatCannotBeComparedStopsNoOther(t *testing.T) {
	w := inMemory(t)
	release := under(correcting, w.release(configMap("a", "1"), deployment("web", "a")))
	w.deploy(release)
	w.edit("ConfigMap/a", "kubectl-edit", "data: {key: '2'}")
	w.edit("Deployment/web", "kubectl-edit", "spec: {template: {spec: {containers: [{name: app, image: b}]}}}")
	allow := w.memory.Inject(deploytest.Fault{Match: func(c deploytest.Call) bool { return c.Ref.Kind == "Deployment" }, Err: errors.New("no verdict")})
	result := w.reconcile(release)
	require.Equal(w, []string{"ConfigMap a: /data/key changed by kubectl-edit (corrected)", "Deployment web: unknown: no verdict"}, w.drifted(result))
	require.Equal(w, "DriftUnknown", meta.FindStatusCondition(result.Conditions, deploy.ConditionDrifted).Reason)
	allow()
	require.True(w, w.reconcile(release).Drift[0].Corrected)
}

func TestAdmissionIsNoDriftAndIsAskedOnce(t *testing.T) {
	w := inMemory(t)
	w.memory.Admit(func(a deploytest.Admission) error {
		if a.Ref.Kind == "Deployment" && a.Object != nil {
			dig(a.Object.Object, "spec.template.spec.containers.0").(object)["image"] = "mirror/" + strings.TrimPrefix(imageOf(a.Object), "mirror/")
		}
		return nil
	})
	release := under(correcting, w.release(deployment("web", "a")))
	w.deploy(release)
	require.Equal(w, "mirror/a", w.field("Deployment/web", image))
	w.restart(deploy.Options{})
	require.Equal(w, requests{reads: 3}, w.requestsOf(func() { require.Empty(w, w.reconcile(release).Drift) }))
}

func TestExclusionsHoldThroughAnUpgrade(t *testing.T) {
	everywhere(t, func(w *world) {
		version := func(v, env string) deploy.Release {
			release := under(correcting, w.release(
				with(configMap("a", v), "data: {tuned: '"+v+"', flux: '"+v+"'}"), workload("Deployment", "web", "image: "+v+", env: "+env)))
			release.Exclusions = []drift.Exclusion{
				{Paths: []string{"/data/tuned", "/spec/absent"}},
				{Paths: []string{"/data/flux"}, DriftOnly: true},
				{Target: drift.Target{Kind: "Deployment"}, Paths: []string{"/spec/template/spec/containers/[name=app]/image"}},
				{Target: drift.Target{Kind: "Deploymnet"}, Paths: []string{"/spec/replicas"}},
			}
			return release
		}
		require.Contains(w, w.deploy(version("a", "[]")).Plan.String(), "Deploymnet")
		w.edit("ConfigMap/a", "kubectl-edit", "data: {tuned: mine, flux: mine}")
		w.edit("Deployment/web", "image-updater", "spec: {template: {spec: {containers: [{name: app, image: newest}]}}}")
		require.Empty(w, w.reconcile(version("a", "[]")).Drift)

		plan := w.deploy(version("b", "[{name: NEW, value: '1'}]")).Plan
		require.Equal(w, "/data/tuned", plan.Changes[0].Suppressed[0].Path)
		require.Equal(w, object{"key": "b", "tuned": "mine", "flux": "b"}, w.field("ConfigMap/a", "data"))
		require.Equal(w, "newest", w.field("Deployment/web", image))
		require.Equal(w, "NEW", w.field("Deployment/web", "spec.template.spec.containers.0.env.0.name"))

		open := version("b", "[{name: NEW, value: '1'}]")
		open.Exclusions = nil
		require.Len(w, w.reconcile(open).Drift, 2, "without the rules, the edits are drift")
	})
}

// racing lets someone else in just before our first apply.
type racing struct {
	deploy.Cluster
	race func()
}

func (c *racing) Apply(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	if race := c.race; race != nil && !opts.DryRun {
		c.race = nil
		race()
	}
	return c.Cluster.Apply(ctx, obj, opts)
}

func TestAnExcludedFieldMayChangeBetweenOurReadAndOurWrite(t *testing.T) {
	everywhere(t, func(w *world) {
		version := func(image string) deploy.Release {
			release := w.release(deployment("web", image))
			release.Exclusions = []drift.Exclusion{{Paths: []string{"/spec/replicas"}}}
			return release
		}
		w.deploy(version("a"))
		w.cluster = &racing{w.cluster, func() { w.edit("Deployment/web", "autoscaler", "spec: {replicas: 9}") }}
		w.restart(deploy.Options{})
		w.deploy(version("b"))
		require.Equal(w, "9 b", fmt.Sprint(w.field("Deployment/web", "spec.replicas"), " ", w.field("Deployment/web", image)))
	})
}

func TestWhatControllersFillInIsLeftToThem(t *testing.T) {
	w := onServer(t)
	version := func(v string) deploy.Release {
		label := "metadata: {labels: {version: " + v + "}}"
		return under(correcting, w.release(
			with(document("rbac.authorization.k8s.io/v1", "ClusterRole", "NS", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {to: NS}}]}, rules: []"), label),
			with(document("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "NS",
				`webhooks: [{name: a.NS.example, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {caBundle: "", service: {name: s, namespace: NS}}}]`), label)))
	}
	w.deploy(version("a"))
	w.edit("ClusterRole/NS", "aggregator", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]")
	w.edit("ValidatingWebhookConfiguration/NS", "injector",
		"webhooks: [{name: a.NS.example, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {caBundle: Y2E=, service: {name: s, namespace: NS}}}]")
	require.Empty(w, w.reconcile(version("a")).Drift)
	w.deploy(version("b"))
	require.Len(w, w.field("ClusterRole/NS", "rules"), 1)
	require.Equal(w, "Y2E=", w.field("ValidatingWebhookConfiguration/NS", "webhooks.0.clientConfig.caBundle"))
}
