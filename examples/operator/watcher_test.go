package main

import (
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/safehelm/safehelm/examples/operator/api"
)

const editImage = "spec: {template: {spec: {containers: [{name: web, image: edited}]}}}"

func TestWatchesTriggerDriftReportAndCorrection(t *testing.T) {
	w := newWorld(t)
	o := w.start()
	w.create(w.resource("policy: {default: {noWait: true}}"))
	w.await(1, "Deployed")

	w.patch(w.deployment(t), editImage)
	w.eventually(func(t *assert.CollectT) {
		cr := get(t, w, new(api.ChartRelease))
		require.Equal(t, []string{"Ready", "Drifted"}, holding(cr))
		require.Regexp(t, "image changed by kubectl-patch", conditionOf(cr, "Drifted").Message)
	})
	w.awaitEvent("Warning DriftFound Deployment")
	w.awaitMetric(o, w.series("safehelm_release_condition", "Drifted"), "1")
	assert.Equal(t, "edited", w.image(t), "the default is only to report")

	w.edit("spec: {policy: {drift: Correct}}")
	assert.Equal(t, []string{"Ready"}, holding(w.await(1, "Deployed")))
	assert.Equal(t, "web:1", w.image(t))

	require.NoError(t, w.client.Delete(t.Context(), w.deployment(t)))
	w.eventually(func(t *assert.CollectT) { require.Equal(t, "web:1", w.image(t)) })

	// Without Helm's label an object leaves the watch, which is the last that is heard of it.
	w.patch(w.deployment(t), "metadata: {labels: null}")
	w.eventually(func(t *assert.CollectT) { require.NotEmpty(t, w.deployment(t).Labels) })

	w.patch(&corev1.Secret{ObjectMeta: w.named("web")}, "stringData: {password: %s}", password)
	w.awaitEvent("Normal DriftCorrected Secret")
	assert.Equal(t, "none", string(get(t, w, new(corev1.Secret)).Data["password"]))
	w.awaitMetric(o, w.series("safehelm_events_total", "DriftCorrected"), "4")
	assert.Equal(t, map[string]string{"1": "deployed"}, w.records())
}

func TestExcludedFieldSurvivesCorrectionAndUpgrade(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.create(w.resource(noWait + "exclusions: [{target: {kind: Deployment}, paths: [/spec/replicas]}]"))
	w.await(1, "Deployed")

	w.patch(w.deployment(t), "spec: {replicas: 5}")
	w.patch(w.deployment(t), editImage)
	w.eventually(func(t *assert.CollectT) { require.Equal(t, "web:1", w.image(t)) })
	assert.EqualValues(t, 5, *w.deployment(t).Spec.Replicas)

	w.edit("spec: {values: {image: 'web:2', replicas: 2}}")
	w.await(2, "Deployed")
	assert.Equal(t, "web:2", w.image(t))
	assert.EqualValues(t, 5, *w.deployment(t).Spec.Replicas)

	w.edit("spec: {exclusions: null}")
	w.await(2, "Deployed")
	assert.EqualValues(t, 2, *w.deployment(t).Spec.Replicas)
}

func TestWatchEndsWithItsLastReleaseAndBeginsAgain(t *testing.T) {
	w := newWorld(t)
	o := w.start()
	for range 2 {
		w.create(w.resource(noWait))
		cr := w.await(1, "Deployed")
		w.patch(w.deployment(t), editImage)
		w.eventually(func(t *assert.CollectT) { require.Equal(t, "web:1", w.image(t)) })
		assert.NotEmpty(t, o.take(func(r request) bool { return r.Watch && r.on("deployments") }))

		require.NoError(t, w.client.Delete(t.Context(), cr))
		w.awaitGone(cr)
		w.awaitGone(new(appsv1.Deployment))
		w.eventually(func(t *assert.CollectT) { require.Zero(t, o.deploymentWatches.Load()) })
	}
}

func TestUnchangedReleaseCostsNoRequest(t *testing.T) {
	w := newWorld(t)
	o := w.start("-interval", "50ms")
	w.create(&corev1.ConfigMap{ObjectMeta: w.named("base"), Data: map[string]string{"values.yaml": "replicas: 2"}})
	w.create(w.resource(noWait + "valuesFrom: [{kind: ConfigMap, name: base}]"))
	w.await(1, "Deployed")

	reconciles := func(t require.TestingT) int {
		n, err := strconv.Atoi(o.metric(t, `controller_runtime_reconcile_total{controller="chartrelease",result="requeue_after"}`))
		require.NoError(t, err)
		return n
	}
	// Count from the latest request, because the caches take a moment to fill.
	since := 0
	w.eventually(func(t *assert.CollectT) {
		now := reconciles(t)
		made := o.take(func(r request) bool { return !r.on("leases") })
		if len(made) > 0 {
			since = reconciles(t)
		}
		require.GreaterOrEqual(t, now-since, 10, "requests: %v", made)
	})
}

func TestKindThatTheChartDefinesIsWatched(t *testing.T) {
	w := newWorld(t)
	w.start()
	// The CRD is retained, so a repeat of this test has to take it over.
	w.create(w.resource("{values: {widget: true}, policy: {default: {noWait: true}, drift: Correct, takeOwnership: true}}"))
	w.await(1, "Deployed")

	widget := get(t, w, objectOf(kind{Group: "test.example.com", Version: "v1", Kind: "Widget"}))
	for range 2 { // the first may be found as the watch begins
		w.patch(widget, "colour: edited")
		w.eventually(func(t *assert.CollectT) { require.Equal(t, "grey", get(t, w, widget).Object["colour"]) })
	}
}

func TestKindThatMayNotBeWatchedIsPolled(t *testing.T) {
	w := newWorld(t)
	w.env.Grant(t, "system:serviceaccount:safehelm-system:"+operatorName, w.namespace, rbacv1.PolicyRule{
		APIGroups: []string{""}, Resources: []string{"services"}, Verbs: []string{"get", "create", "patch"},
	})
	o := w.start("-interval", "500ms")
	w.create(w.resource(noWait + "values: {service: true}"))
	w.await(1, "Deployed")
	w.awaitEvent("Warning Warnings .*colour")

	w.patch(&corev1.Service{ObjectMeta: w.named("web")}, "spec: {selector: {app: edited}}")
	w.eventually(func(t *assert.CollectT) {
		require.Equal(t, "web", get(t, w, new(corev1.Service)).Spec.Selector["app"])
	})
	o.stop(syscall.SIGTERM)
	forbidden := o.takeForbidden()
	require.NotEmpty(t, forbidden)
	for _, r := range forbidden {
		assert.Equal(t, "/api/v1/services", r.Path)
	}
}
