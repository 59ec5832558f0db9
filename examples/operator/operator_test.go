package main

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/examples/operator/api"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart/helm4"
	"github.com/safehelm/safehelm/render/source"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

// noWait spares a test the wait for pods.
const noWait = "policy: {default: {noWait: true}, drift: Correct}\n"

func TestInstallReportsConditionsEventsAndMetrics(t *testing.T) {
	w := newWorld(t)
	o := w.start()
	w.hold("web:1")
	w.create(w.resource(""))

	cr := w.await(1, "Waiting")
	assert.Equal(t, []string{"Reconciling"}, holding(cr))
	assert.Contains(t, conditionOf(cr, "Ready").Message, "Deployment")
	w.awaitMetric(o, w.series("safehelm_release_condition", "Ready"), "0")

	w.mend()
	cr = w.await(1, "Deployed")
	assert.Equal(t, []string{"Ready"}, holding(cr))
	assert.Equal(t, safety.Deployed, cr.Status.Phase)
	assert.Equal(t, map[string]string{"1": "deployed"}, w.records())
	w.awaitEvent("Normal Planned ")
	w.awaitEvent("Normal Deployed ")
	w.awaitMetric(o, w.series("safehelm_release_condition", "Ready"), "1")
	w.awaitMetric(o, w.series("safehelm_release_condition", "Reconciling"), "0")
	w.awaitMetric(o, w.series("safehelm_release_revision", ""), "1")
	w.awaitMetric(o, w.series("safehelm_events_total", "ObjectApplied"), "3")
	assert.Equal(t, "ok", fetch(t, o.probes, "/healthz"))
	assert.Equal(t, "ok", fetch(t, o.probes, "/readyz"))
}

func TestValuesFollowConfigMapsAndSecrets(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.create(w.resource(noWait + `
valuesFrom:
  - {kind: ConfigMap, name: base}
  - {kind: ConfigMap, name: extra, optional: true}
  - {kind: Secret, name: login, key: pw, targetPath: /password}
values: {colour: red}`))
	assert.Regexp(t, "ConfigMap .*/base.*not found", conditionOf(w.await(0, "SourceFailed"), "Ready").Message)
	assert.Empty(t, w.records())

	base := &corev1.ConfigMap{ObjectMeta: w.named("base"), Data: map[string]string{"values.yaml": "greeting: hi\ncolour: blue"}}
	login := &corev1.Secret{ObjectMeta: w.named("login"), StringData: map[string]string{"pw": password}}
	w.create(base)
	w.create(login)
	w.await(1, "Deployed")
	assert.Subset(t, w.settings(t), map[string]string{"greeting": "hi", "colour": "red"})
	assert.Equal(t, password, string(get(t, w, new(corev1.Secret)).Data["password"]))

	w.patch(login, "stringData: {pw: %s-2}", password)
	w.await(2, "Deployed")
	assert.Equal(t, password+"-2", string(get(t, w, new(corev1.Secret)).Data["password"]))

	w.create(&corev1.ConfigMap{ObjectMeta: w.named("extra"), Data: map[string]string{"values.yaml": "greeting: hey"}})
	w.await(3, "Deployed")
	assert.Equal(t, "hey", w.settings(t)["greeting"])

	w.edit("metadata: {annotations: {%s: once}}", api.RenderAnnotation)
	w.await(4, "Deployed")
	w.awaitEvent("Normal Deployed .*4")
}

func TestBadInputLeavesTheReleaseRunningAndTended(t *testing.T) {
	w := newWorld(t)
	o := w.start()
	base := &corev1.ConfigMap{ObjectMeta: w.named("base"), Data: map[string]string{"values.yaml": "replicas: 2"}}
	w.create(base)
	w.create(w.resource(noWait + "valuesFrom: [{kind: ConfigMap, name: base}]"))
	w.await(1, "Deployed")
	before := w.deployment(t)

	w.patch(base, `data: {values.yaml: "greeting: hi\nreplicaz: 2"}`)
	cr := w.await(1, "InvalidInput")
	assert.Equal(t, []string{"Stalled"}, holding(cr))
	assert.Regexp(t, `base\[values.yaml\]:2.*replicaz`, conditionOf(cr, "Ready").Message)
	w.awaitEvent("Warning InvalidInput (?s:.*)replicaz")
	w.awaitMetric(o, w.series("safehelm_release_condition", "Stalled"), "1")

	driftIsCorrected := func() {
		w.patch(&corev1.ConfigMap{ObjectMeta: w.named("web")}, "data: {greeting: edited}")
		w.eventually(func(t *assert.CollectT) { require.Equal(t, "hello", w.settings(t)["greeting"]) })
	}
	driftIsCorrected()

	require.NoError(t, w.client.Delete(t.Context(), base))
	w.awaitEvent("Warning SourceFailed .*/base.*not found")
	driftIsCorrected()
	assert.Equal(t, before.Generation, w.deployment(t).Generation)

	w.create(&corev1.ConfigMap{ObjectMeta: w.named("base"), Data: map[string]string{"values.yaml": "replicas: 2"}})
	assert.Equal(t, []string{"Ready"}, holding(w.await(1, "Deployed")))
}

func TestAnnotationApprovesOnlyTheHeldPlan(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.create(w.resource(noWait))
	w.await(1, "Deployed")

	w.edit("spec: {values: {server: false}}")
	first := w.await(1, "Held")
	assert.Equal(t, []string{"Stalled"}, holding(first))
	assert.Contains(t, first.Status.Plan, "Deployment")
	w.awaitEvent("Warning Held ")

	w.edit("{metadata: {annotations: {%s: %q}}, spec: {values: {colour: red}}}", api.ApproveAnnotation, first.Status.Approval)
	second := w.await(1, "Held")
	assert.NotEqual(t, first.Status.Approval, second.Status.Approval)
	assert.Equal(t, "web:1", w.image(t))
	assert.Equal(t, "grey", w.settings(t)["colour"])

	w.edit("metadata: {annotations: {%s: %q}}", api.ApproveAnnotation, second.Status.Approval)
	cr := w.await(2, "Deployed")
	assert.Empty(t, cr.Status.Approval+cr.Status.Plan)
	w.awaitGone(new(appsv1.Deployment))
	w.awaitEvent("Normal ObjectDeleted Deployment")
}

func TestRisksShowInStatusAndEvents(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.create(w.resource(noWait + "values: {password: " + password + "}"))
	w.await(1, "Deployed")

	w.edit("spec: {values: {password: null}}")
	assert.Regexp(t, `risk \(credential\): Secret .*/web has its password replaced, because /password is no longer set`, w.await(1, "Held").Status.Risks)
	w.awaitEvent(`Warning Risk risk \(credential\)`)

	w.edit("spec: {values: {password: %s}}", password)
	assert.Empty(t, w.await(1, "Deployed").Status.Risks)

	w.edit("spec: {values: {replicas: 0}}")
	assert.Regexp(t, "goes to zero replicas", w.await(2, "Deployed").Status.Risks)
	w.awaitEvent(`Warning Risk risk \(capacity, asked for\)`)
}

func TestRetryAnnotationRestartsAFailedRelease(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.create(w.resource("policy: {default: {maxAttempts: 1, failFast: true}}"))
	w.await(1, "Deployed")
	w.edit("spec: {values: {image: 'web:missing', migrate: true}}")
	assert.Equal(t, []string{"Stalled"}, holding(w.await(2, "Failed")))
	w.awaitEvent("Warning Failed .*hook Job .*ImagePullBackOff")
	w.awaitHealth("^Healthy")

	w.mend()
	w.edit("spec: {policy: {default: {timeout: 1m, failFast: false}}}")
	w.await(2, "Failed")
	w.edit("metadata: {annotations: {%s: once}}", api.RetryAnnotation)
	w.await(2, "Deployed")
}

func TestFinalizerUninstallsWithoutChartOrValues(t *testing.T) {
	w := newWorld(t)
	first := w.start()
	base := &corev1.ConfigMap{ObjectMeta: w.named("base"), Data: map[string]string{"values.yaml": "storage: true"}}
	w.create(base)
	w.create(w.resource("{valuesFrom: [{kind: ConfigMap, name: base}], policy: {install: {noWait: true}}}"))
	cr := w.await(1, "Deployed")
	w.patch(w.deployment(t), "metadata: {finalizers: [example.com/slow]}")

	first.stop(syscall.SIGTERM)
	assert.True(t, first.cmd.ProcessState.Success())
	w.chartsDown.Store(true)
	require.NoError(t, w.client.Delete(t.Context(), base))
	require.NoError(t, w.client.Delete(t.Context(), cr))
	o := w.start()
	assert.Contains(t, conditionOf(w.await(1, "Deleting"), "Ready").Message, "example.com/slow")
	w.awaitMetric(o, w.series("safehelm_release_revision", ""), "1")

	w.patch(w.deployment(t), "metadata: {finalizers: null}")
	w.awaitGone(new(api.ChartRelease))
	w.awaitGone(new(corev1.ConfigMap))
	var secrets corev1.SecretList
	require.NoError(t, w.client.List(t.Context(), &secrets, client.InNamespace(w.namespace)))
	assert.Empty(t, secrets.Items)
	assert.Nil(t, get(t, w, new(corev1.PersistentVolumeClaim)).DeletionTimestamp)
	w.awaitEvent("Normal ObjectRetained PersistentVolumeClaim")
	w.awaitMetric(o, w.series("safehelm_release_revision", ""), "")
	w.awaitMetric(o, w.series("safehelm_events_total", "ObjectDeleted"), "")
}

func TestFinalizerSparesAReleaseThatWasNeverTakenOver(t *testing.T) {
	w := newWorld(t)
	cluster, err := kube.New(w.env.Config(), kube.Options{})
	require.NoError(t, err)
	chart, err := source.Load(t.Context(), "testdata/charts/web", source.Options{})
	require.NoError(t, err)
	_, err = deploy.New(cluster, helmstore.New(cluster), deploy.Options{}).Apply(t.Context(), deploy.Release{
		Name: "web", Namespace: w.namespace, Source: render.Source(chart), Policy: safety.Policy{Default: safety.Steps{NoWait: true}},
	})
	require.NoError(t, err)

	o := w.start()
	w.create(w.resource("values: {replicaz: 2}"))
	cr := w.await(1, "InvalidInput")
	require.Contains(t, cr.Finalizers, api.Finalizer)
	require.NoError(t, w.client.Delete(t.Context(), cr))
	w.awaitGone(cr)
	assert.Empty(t, o.take(writeOnRelease))
	assert.Equal(t, map[string]string{"1": "deployed"}, w.records())
}

func TestAReleaseOfHelm4KeepsItsEngine(t *testing.T) {
	w := newWorld(t)
	cluster, err := kube.New(w.env.Config(), kube.Options{})
	require.NoError(t, err)
	chart, err := source.Load(t.Context(), "testdata/charts/web", source.Options{})
	require.NoError(t, err)
	store := helmstore.New(cluster)
	_, err = deploy.New(cluster, store, deploy.Options{}).Apply(t.Context(), deploy.Release{
		Name: "web", Namespace: w.namespace,
		Source: render.SourceWith(chart, render.Options{Engine: helm4.Engine()}, values.YAML("values", []byte("server: false"))),
	})
	require.NoError(t, err)

	w.start()
	w.create(w.resource("values: {server: false, greeting: hi}"))
	w.await(2, "Deployed")
	record, err := store.Record(t.Context(), deploy.Location{Namespace: w.namespace, Name: "web"}, 2)
	require.NoError(t, err)
	assert.Equal(t, "ssa", record.ApplyMethod, "the mark of Helm 4")
}

func TestChartCredentialsAndHosts(t *testing.T) {
	w := newWorld(t)
	w.start()
	var asked atomic.Bool
	unlisted := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Store(true) }))
	defer unlisted.Close()
	w.create(w.resource(noWait + "chart: {name: web, url: '" + unlisted.URL + "'}"))
	w.awaitEvent("Warning .*-chart-host")
	assert.False(t, asked.Load())

	w.edit("spec: {chart: {url: '%s/private'}}", w.charts.URL)
	w.awaitEvent("Warning .*401")

	login := &corev1.Secret{ObjectMeta: w.named("login"), StringData: map[string]string{"user": "me", "password": password}}
	w.create(login)
	w.edit("spec: {chart: {secretName: login}}")
	w.awaitEvent(`Warning .*Secret login has none of the keys username`)

	w.patch(login, "stringData: {username: me}")
	w.await(1, "Deployed")
}
