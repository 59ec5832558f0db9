package drift_test

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/redact"
)

const (
	podSpec = "/spec/template/spec"
	app     = podSpec + "/containers/0"
	appPath = podSpec + "/containers/[name=app]"
)

func set(path, value string) string { return `[{op: add, path: "` + path + `", value: ` + value + `}]` }
func unset(path string) string      { return `[{op: remove, path: "` + path + `"}]` }

// changed returns a copy of a desired object, as the next revision has it.
func (s server) changed(desired object, patch string) object {
	return patched(s, desired, []byte(patch))
}

// Quantities, empty values and defaults, volumeClaimTemplates' too, raise nothing.
func TestNoDriftAfterInstall(t *testing.T) {
	s := newServer(t)
	var uncertain []string
	for _, desired := range load(t, "objects.yaml") {
		desired.SetNamespace(s.namespace)
		live := s.apply(desired)
		result := s.expect(desired, options(t))
		assert.Empty(t, result.Additions)
		assert.Equal(t, drift.Fingerprint(live), drift.Fingerprint(s.get(desired)))
		if !result.Certain {
			uncertain = append(uncertain, desired.GetKind())
		}
	}
	// These have empty or defaulted values inside an atomic list.
	assert.Equal(t, []string{"RoleBinding", "Widget"}, uncertain)
}

func TestWhatLooksHarmlessAndIsNot(t *testing.T) {
	s := newServer(t)
	web, db := s.fixture("Deployment"), s.fixture("StatefulSet")
	s.apply(web)
	s.apply(db)
	s.edit(web, "kubectl-edit", set(app+"/env/0/value", `"1"`))
	s.edit(web, "kubectl-edit", unset(podSpec+"/automountServiceAccountToken"))
	s.edit(web, "kubectl-edit", set(podSpec+"/nodeSelector/zone", "a"))
	s.edit(db, "kubectl-edit", unset("/spec/replicas"))

	result := s.expect(web, options(t),
		"missing "+podSpec+"/automountServiceAccountToken", "changed "+appPath+"/env/[name=CPU]/value", "extra "+podSpec+"/nodeSelector/zone")
	assert.Contains(t, result.Diff.String(), `/value: "1" -> "1000m" (by kubectl-edit)`)
	s.expect(db, options(t), "changed /spec/replicas")
}

func TestExcludedReplicas(t *testing.T) {
	s := newServer(t)
	desired, opts := s.fixture("Deployment"), excluding(t, "/spec/replicas", "/spec/no/such/path")
	s.apply(drift.Preserve(desired, nil, opts).Object)
	live := s.edit(desired, "scaler", set("/spec/replicas", "5"))
	assert.True(t, s.expect(desired, opts).Certain)

	upgrade := s.changed(desired, set(app+"/image", "app:2"))
	stale := drift.Preserve(upgrade, live, opts)
	assert.Equal(t, "~ /spec/replicas: 5 -> 2 (by scaler)\n", stale.Suppressed.String())
	s.edit(desired, "scaler", set("/spec/replicas", "6"))
	_, err := s.cluster.Apply(t.Context(), stale.Object, deploy.WriteOptions{Manager: "helm"})
	require.True(t, apierrors.IsConflict(err), "a scale between our read and our write: %v", err)

	for _, revision := range []object{upgrade, s.changed(upgrade, unset("/spec/replicas")), desired} {
		live = s.correct(revision, opts)
		assert.EqualValues(t, 6, field(t, live, "/spec/replicas"))
		assert.Equal(t, field(t, revision, app+"/image"), field(t, live, app+"/image"))
		s.expect(revision, opts)
	}
}

func TestReplicasWithNoRule(t *testing.T) {
	s := newServer(t)
	desired, opts := s.fixture("Deployment"), options(t)
	s.apply(desired)
	handedOver := s.changed(desired, unset("/spec/replicas"))
	require.EqualValues(t, 1, field(t, s.dryRun(handedOver), "/spec/replicas"), "what a plain apply would do")
	for range 2 {
		assert.EqualValues(t, 2, field(t, s.correct(handedOver, opts), "/spec/replicas"))
	}

	s.edit(desired, "kube-controller-manager", set("/spec/replicas", "7"))
	s.expect(desired, opts, "changed /spec/replicas")
	opts.Autoscaled = true
	s.expect(desired, opts)
	assert.EqualValues(t, 7, field(t, s.correct(desired, opts), "/spec/replicas"))
}

func TestExclusionsHoldThroughAnUpgrade(t *testing.T) {
	s := newServer(t)
	web, config := s.fixture("Deployment"), s.fixture("ConfigMap")
	opts := options(t,
		drift.Exclusion{Target: drift.Target{Kind: "ConfigMap"}, Paths: []string{"/data/a"}},
		drift.Exclusion{Target: drift.Target{Name: "web"}, Paths: []string{"/data/empty", appPath + "/image"}})
	opts.Upgrade = true
	s.apply(web)
	s.apply(config)
	s.edit(web, "updater", set(app+"/image", "app:pinned"))
	s.edit(config, "kubectl-edit", `[{op: add, path: /data/a, value: edited}, {op: remove, path: /data/empty}]`)

	live := s.correct(s.changed(config, set("/data/app.conf", "new")), opts)
	assert.Equal(t, map[string]any{"a": "edited", "app.conf": "new"}, live.Object["data"])

	live = s.correct(s.changed(web, `[{op: add, path: `+app+`/env/0, value: {name: NEW, value: x}},
		{op: move, from: `+app+`, path: `+podSpec+`/containers/1}]`), opts)
	assert.Equal(t, "proxy:1", field(t, live, podSpec+"/containers/0/image"))
	assert.Equal(t, "app:pinned", field(t, live, podSpec+"/containers/1/image"))
	assert.Equal(t, "NEW", field(t, live, podSpec+"/containers/1/env/0/name"))
}

func TestExcludedManager(t *testing.T) {
	s := newServer(t)
	desired, opts := s.fixture("Deployment"), options(t, drift.Exclusion{Managers: []string{"tuner"}})
	s.apply(desired)
	s.edit(desired, "tuner", `[{op: add, path: `+app+`/resources/limits/cpu, value: "4"},
		{op: add, path: `+app+`/args/-, value: --tuned}, {op: add, path: `+app+`/env/-, value: {name: TUNED}}]`)
	s.edit(desired, "kubectl-set", set(app+"/image", "app:2"))
	assert.Empty(t, s.expect(desired, opts, "changed "+appPath+"/image").Additions)

	for range 2 {
		live := s.correct(desired, opts)
		assert.Equal(t, "4", field(t, live, app+"/resources/limits/cpu"))
		assert.Equal(t, "--tuned", field(t, live, app+"/args/3"))
		assert.Equal(t, "TUNED", field(t, live, app+"/env/3/name"))
		s.expect(desired, opts)
	}
}

func TestExcludedFieldStaysItsOwnersToRemove(t *testing.T) {
	s := newServer(t)
	desired := s.fixture("ConfigMap")
	s.apply(desired)
	theirs := s.changed(desired, set("/data", `{theirs: x}`))
	s.must(s.cluster.Apply(t.Context(), theirs, deploy.WriteOptions{Manager: "other"}))
	assert.Equal(t, "x", field(t, s.correct(desired, excluding(t, "/data")), "/data/theirs"))
	live := s.must(s.cluster.Apply(t.Context(), s.changed(theirs, unset("/data")), deploy.WriteOptions{Manager: "other"}))
	assert.Nil(t, field(t, live, "/data/theirs"))
}

func certificate(der string) string {
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: []byte(der)}))
}

func TestCABundles(t *testing.T) {
	s := newServer(t)
	own, injected := certificate("own"), certificate("injected")
	// With no rules, these webhooks are never called.
	hook := func(name, caBundle string) string {
		return `{name: ` + name + `.example.com, sideEffects: None, admissionReviewVersions: [v1],
			clientConfig: {service: {name: s, namespace: ns}` + caBundle + `}}`
	}
	desired := parse(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration,
		metadata: {name: ` + s.namespace + `}, webhooks: [` + hook("absent", "") + `,` + hook("empty", `, caBundle: ""`) + `,` +
		hook("placeholder", ", caBundle: Cg==") + `,` + hook("own", ", caBundle: "+own) + `]}`)
	caBundle := func(i int) string { return fmt.Sprintf("/webhooks/%d/clientConfig/caBundle", i) }
	s.apply(desired)
	for i := range 4 {
		s.edit(desired, "ca-injector", set(caBundle(i), injected))
	}

	s.expect(desired, excluding(t, "/webhooks/*/clientConfig/caBundle"))
	s.expect(s.changed(desired, set("/metadata/annotations", `{cert-manager.io/inject-ca-from: a/b}`)), options(t), "missing /metadata/annotations")
	assert.Empty(t, s.expect(desired, options(t), "changed /webhooks/[name=own.example.com]/clientConfig/caBundle").Additions)
	for range 2 {
		live := s.correct(desired, options(t))
		for i, want := range []string{injected, injected, injected, own} {
			assert.Equal(t, want, field(t, live, caBundle(i)))
		}
	}
	assert.Nil(t, field(t, s.correct(s.changed(desired, unset(caBundle(3))), options(t)), caBundle(3)), "the chart's own goes with it")
}

func TestCABundlesOfOtherKinds(t *testing.T) {
	for manifest, path := range map[string]string{
		`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, spec: {service: {name: s}, caBundle: Cg==}}`: "/spec/caBundle",
		`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
			spec: {conversion: {webhook: {clientConfig: {caBundle: ""}}}}}`: "/spec/conversion/webhook/clientConfig/caBundle",
	} {
		desired := parse(manifest)
		live := patched(t, desired, []byte(set(path, certificate("injected"))))
		assert.Equal(t, live, drift.Preserve(desired, live, drift.Options{}).Object)
	}
}

func TestAggregatedRules(t *testing.T) {
	s := newServer(t)
	desired := parse(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: ` + s.namespace + `},
		aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}, rules: []}`)
	s.apply(desired)
	s.expect(desired, options(t))
	s.edit(desired, "clusterrole-aggregation-controller", set("/rules", `[{apiGroups: [""], resources: [pods], verbs: [get]}]`))
	assert.Empty(t, s.expect(desired, options(t)).Additions)
	assert.Len(t, s.correct(s.changed(desired, set("/metadata/labels", `{v: "2"}`)), options(t)).Object["rules"], 1)
}

func TestMutatingAdmission(t *testing.T) {
	s := newServer(t)
	var calls atomic.Int64
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Request struct{ UID string } }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&review))
		patch := fmt.Sprintf(`[{"op": "add", "path": "%s/image", "value": "mirror.example/app:1"},
			{"op": "add", "path": "%[1]s/args", "value": ["--a", "--b", "--c", "--traced"]},
			{"op": "add", "path": "%s/initContainers", "value": [{"name": "mesh", "image": "mesh:1"}]},
			{"op": "add", "path": "/spec/template/metadata/annotations/stamp", "value": "%d"}]`, app, podSpec, calls.Add(1))
		assert.NoError(t, json.NewEncoder(w).Encode(map[string]any{
			"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
			"response": map[string]any{"uid": review.Request.UID, "allowed": true, "patchType": "JSONPatch", "patch": []byte(patch)},
		}))
	}))
	defer webhook.Close()
	s.apply(parse(`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: ` + s.namespace + `},
		webhooks: [{name: mesh.example.com, sideEffects: None, admissionReviewVersions: [v1],
			clientConfig: {url: "` + webhook.URL + `", caBundle: ` + certificate(string(webhook.Certificate().Raw)) + `},
			namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ` + s.namespace + `}},
			rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [CREATE, UPDATE]}]}]}`))
	desired := s.fixture("Deployment")
	require.Eventually(t, func() bool { s.dryRun(desired); return calls.Load() > 0 }, time.Minute, 50*time.Millisecond)

	live := s.apply(desired)
	require.Equal(t, "mirror.example/app:1", field(t, live, app+"/image"))
	assert.False(t, drift.Compare(desired, live, options(t)).Certain)
	assert.Equal(t, drift.Result{Certain: true}, s.ask(desired, options(t)))

	s.edit(desired, "kubectl-edit", set("/spec/replicas", "9"))
	assert.Equal(t, []string{"changed /spec/replicas"}, summary(s.ask(desired, options(t)).Diff))
}

func TestAdditions(t *testing.T) {
	s := newServer(t)
	desired := s.fixture("Deployment")
	s.apply(desired)
	s.edit(desired, "kube-controller-manager", set("/metadata/annotations", `{deployment.kubernetes.io/revision: "1"}`))
	s.edit(desired, "reloader", set("/spec/template/metadata/annotations/reloaded", "now"))
	s.edit(desired, "mesh-operator", set(podSpec+"/volumes/-", `{name: mesh}`))
	before := s.edit(desired, "kubectl-rollout", set("/spec/template/metadata/annotations/kubectl.kubernetes.io~1restartedAt", "now"))
	assert.Nil(t, drift.WithoutAdditions(desired, before, options(t)))

	s.edit(desired, "kubectl-label", set("/metadata/labels/mine", "x"))
	s.edit(desired, "kubectl-set", set(app+"/env/1", `{name: DEBUG, value: "1"}`))
	s.edit(desired, "alice", set(app+"/readinessProbe", `{tcpSocket: {port: 80}}`))
	s.edit(desired, "alice", set(podSpec+"/securityContext/runAsUser", "1"))
	live := s.edit(desired, "alice", set(podSpec+"/containers/0", `{name: shell, image: sh}`))
	var found []string
	for _, c := range s.expect(desired, excluding(t, podSpec+"/containers/*/image")).Additions {
		found = append(found, c.Manager+" "+c.Path)
	}
	assert.Equal(t, []string{
		"kubectl-label /metadata/labels/mine", "alice " + podSpec + "/containers/[name=shell]",
		"kubectl-set " + appPath + "/env/[name=DEBUG]", "alice " + appPath + "/readinessProbe", "alice " + podSpec + "/securityContext",
	}, found)
	assert.Empty(t, s.expect(desired, excluding(t, podSpec, "/metadata/labels/mine")).Additions)

	after := s.must(s.cluster.Update(t.Context(), drift.WithoutAdditions(desired, live, options(t)), deploy.WriteOptions{Manager: "helm"}))
	assert.Empty(t, drift.Between(before, after))
}

func TestControllerFillsASecret(t *testing.T) {
	s := newServer(t)
	desired := s.changed(s.fixture("Secret"), `[{op: remove, path: /data}, {op: add, path: /type, value: Opaque}]`)
	s.apply(desired)
	s.edit(desired, "certgen", set("/data", `{tls.key: YQ==}`))
	s.edit(desired, "kubectl-edit", set("/data/mine", encodedCanary))
	assert.Equal(t, "- /data/mine: (redacted) (by kubectl-edit)\n", s.expect(desired, options(t)).Additions.String())
}

func TestBlockRemovedFromACustomResource(t *testing.T) {
	s := newServer(t)
	desired := s.changed(s.fixture("Widget"), unset("/spec/steps"))
	live := s.apply(desired)
	require.True(t, drift.Compare(desired, live, options(t)).Certain)

	upgrade := s.changed(desired, unset("/spec/free/template/b"))
	assert.False(t, drift.Compare(upgrade, live, options(t)).Certain)
	assert.Equal(t, "- /spec/free/template/b: {\"c\":\"\"}\n", drift.Between(live, s.dryRun(upgrade)).String())
	assert.Equal(t, []string{"extra /spec/free/template/b"}, summary(s.ask(upgrade, options(t)).Diff))
	assert.Nil(t, field(t, s.correct(upgrade, options(t)), "/spec/free/template/b"))
}

func TestSecretIsCorrectedWithItsRealValue(t *testing.T) {
	s := newServer(t)
	desired := s.changed(s.fixture("Secret"), set("/stringData", `{key: "`+canary+`"}`))
	s.apply(desired)
	s.edit(desired, "kubectl-edit", set("/data/key", "b3RoZXI="))
	assertNoCanary(t, s.expect(desired, options(t), "changed /data/key"), s.ask(desired, options(t)))
	assert.Equal(t, encodedCanary, field(t, s.correct(desired, options(t)), "/data/key"))
}

func TestServerErrorsShowNoSecret(t *testing.T) {
	s := newServer(t)
	existing := secret(`data: {}`)
	existing.SetNamespace(s.namespace)
	s.apply(existing)
	leaks, write := 0, deploy.WriteOptions{Manager: "helm", DryRun: true}
	for _, fields := range []string{
		`stringData: {key: %s}`, `stringData: {key: [a%s]}`, `stringData: {key: {a%s: null}}`, `stringData: a%s`,
		`data: {key: %s}`, `data: {key: "%s!"}`, `data: [%s]`, `type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: a%s}`,
	} {
		obj := secret(fmt.Sprintf(fields, canary))
		obj.SetNamespace(s.namespace)
		_, applyErr := s.cluster.Apply(t.Context(), obj, write)
		_, patchErr := s.cluster.Patch(t.Context(), deploy.RefOf(obj), []byte(toJSON(t, obj)), write)
		for _, err := range []error{applyErr, patchErr} {
			require.Error(t, err, fields)
			clean := redact.Error(err, obj)
			assertNoCanary(t, clean)
			assert.Equal(t, apierrors.ReasonForError(err), apierrors.ReasonForError(clean))
			if strings.Contains(err.Error(), canary) {
				leaks++
			}
		}
	}
	assert.Positive(t, leaks, "the server quoted no value, so nothing was tested")
}
