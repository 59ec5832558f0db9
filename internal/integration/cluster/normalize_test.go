package cluster_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/integration/helm3"
	"github.com/safehelm/safehelm/internal/normalize"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/render/bundle"
)

var asHelm = deploy.WriteOptions{Manager: "helm"}

const widgets = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            properties:
              size: {type: integer}
              colour: {type: string, default: red, enum: [red, green]}
              shape: {type: string, enum: [round]}
              limit: {type: integer, default: 3, nullable: true}
              port: {x-kubernetes-int-or-string: true}
              tags: {type: array, items: {type: string}}
              box: {type: object, properties: {side: {type: integer}}}
              notes: {type: object, additionalProperties: {type: string}}
              values: {type: object, x-kubernetes-preserve-unknown-fields: true}
              parts:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}, size: {type: integer}}}
`

func parse(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	objects, err := bundle.Document{YAML: text}.Objects()
	require.NoError(t, err)
	require.Len(t, objects, 1)
	return objects[0]
}

type server struct {
	*kube.Cluster
	env *testenv.Env
}

func newServer(t *testing.T) server {
	t.Helper()
	env := testenv.Get(t)
	cluster, err := kube.New(env.Config(), kube.Options{})
	require.NoError(t, err)
	_, err = cluster.Apply(t.Context(), parse(t, widgets), asHelm)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		_, err := cluster.List(t.Context(), deploy.Query{Kind: parse(t, widget("{}")).GroupVersionKind()})
		return err == nil
	}, time.Minute, 20*time.Millisecond)
	return server{cluster, env}
}

// apply does as the deployer does, and returns all that it had to say.
func (s server) apply(t *testing.T, manifest, namespace string) (*unstructured.Unstructured, []string, error) {
	t.Helper()
	obj := parse(t, manifest)
	said := normalize.Object(obj, obj.GetKind() != "ClusterRole", namespace)
	for {
		live, err := s.Apply(t.Context(), obj, asHelm)
		dropped, ok := normalize.DropUndeclared(obj, err)
		if !ok {
			return live, said, err
		}
		said = append(said, dropped...)
	}
}

// install creates the manifest as "helm install" does, validation included.
func (s server) install(t *testing.T, manifest, namespace string) (*unstructured.Unstructured, error) {
	t.Helper()
	client := helm3.Configuration(t, s.env.Config(), namespace).KubeClient
	resources, err := client.Build(strings.NewReader("---\n"+manifest), true)
	if err != nil {
		return nil, err
	}
	if _, err = client.Create(resources); err != nil {
		return nil, err
	}
	return resources[0].Object.(*unstructured.Unstructured), nil
}

func content(obj *unstructured.Unstructured) map[string]any {
	obj = obj.DeepCopy()
	for _, key := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", key)
	}
	return obj.Object
}

func deployment(podSpec string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}, creationTimestamp: null}, spec: {` + podSpec + `}}}}`
}

func container(fields string) string {
	return deployment(`containers: [{name: c, image: i, ` + fields + `}]`)
}

func widget(spec string) string {
	return `{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, labels: {l: null}}, spec: ` + spec + `}`
}

func TestTheResultIsHelms(t *testing.T) {
	s := newServer(t)
	for name, tc := range map[string]struct {
		manifest string
		said     []string
	}{
		"stringData over data": {manifest: `{apiVersion: v1, kind: Secret, metadata: {name: a},
  data: {a: YQ==, b: YQ==, wrapped: "YWJj\nZGVm\n", nothing: null}, stringData: {b: "naïve", c: null}}`},
		"nulls in maps of strings": {manifest: `{apiVersion: v1, kind: ConfigMap, binaryData: null,
  metadata: {name: a, labels: {l: null}, annotations: {k: null}}, data: {empty: null, labels: null, opaque: null}}`},
		"nulls in a pod": {manifest: deployment(`nodeSelector: {disk: null}, tolerations: null, volumes: [{name: v, emptyDir: null}],
  containers: [{name: c, image: i, env: null, args: [a, null], resources: {limits: null}, securityContext: null}]`)},
		"server's metadata": {
			manifest: `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, creationTimestamp: null, resourceVersion: "",
  uid: 5b1c0e0c-0000-4000-8000-000000000000, managedFields: [], finalizers: null}}`,
			said: []string{"metadata.uid is set by the cluster, so the rendered one is ignored"},
		},
		"status": {
			manifest: `{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {selector: {matchLabels: null}}, status: {currentHealthy: 2}}`,
			said:     []string{"status is set by the cluster, so the rendered one is ignored"},
		},
		"status of a kind without the subresource": {manifest: `{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}, status: {a: 1}}`},
		"namespace on a cluster-scoped kind":       {manifest: `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: a, namespace: x}}`},
		"a port under two names": {
			manifest: container(`ports: [{name: http, containerPort: 80}, {name: dns, containerPort: 80, protocol: UDP}, {name: metrics, containerPort: 80, protocol: TCP}]`),
			said:     []string{`container "c" lists port 80/TCP more than once`},
		},
		"unknown fields": {
			manifest: deployment(`replicas: 2, containers: [{name: "c", image: i, "a.b[0]": 1, ports: [{containerPort: 80, targetPort: 80}],
  env: [{name: 'X"]: .y', secret: true}]}, {name: d, image: i, resources: {cpu: 1}}]`),
			said: []string{
				`spec.template.spec.containers[name="c"].a.b[0]`,
				`spec.template.spec.containers[name="c"].env[name="X\"]: .y"].secret`,
				`spec.template.spec.containers[name="c"].ports[containerPort=80,protocol="TCP"].targetPort`,
				`spec.template.spec.containers[name="d"].resources.cpu`,
				`spec.template.spec.replicas`,
			},
		},
		"unknown fields in a custom resource": {
			manifest: widget(`{sise: 1, parts: [{name: p, weight: 1}], values: {anything: 1}}`),
			said:     []string{`spec.parts[name="p"].weight`, "spec.sise"},
		},
		"nulls that a custom resource refuses": {
			manifest: widget(`{size: null, shape: null, port: null, tags: null, box: null, notes: {a.b: null, c: d}, parts: [{name: p, size: 1}, {name: q, size: null}]}`),
			said:     []string{"spec.box", "spec.notes.a.b", "spec.parts[1].size", "spec.port", "spec.shape", "spec.size", "spec.tags"},
		},
		"nulls that mean something": {manifest: widget(`{colour: null, limit: null, values: {probe: null, deep: {er: null}}}`)},
	} {
		t.Run(name, func(t *testing.T) {
			ns := s.env.Namespace(t)
			want, err := s.install(t, tc.manifest, ns)
			require.NoError(t, err)
			require.NoError(t, s.Delete(t.Context(), deploy.RefOf(want), deploy.DeleteOptions{}))

			got, said, err := s.apply(t, tc.manifest, ns)
			require.NoError(t, err)
			assert.Equal(t, content(want), content(got))
			assert.ElementsMatch(t, tc.said, said)

			again, _, err := s.apply(t, tc.manifest, ns)
			require.NoError(t, err)
			assert.Equal(t, content(got), content(again), "a second apply changes nothing")
			require.NoError(t, s.Delete(t.Context(), deploy.RefOf(got), deploy.DeleteOptions{}))
		})
	}
}

// An apply cannot store repeats as Helm 3 does, so these must only mean the same.
func TestRepeatsAreAccepted(t *testing.T) {
	s := newServer(t)
	for name, tc := range map[string]struct{ manifest, same string }{
		"env": {
			container(`env: [{name: A, value: "1"}, {name: B, value: b}, {name: A, value: "2"}]`),
			container(`env: [{name: B, value: b}, {name: A, value: "2"}]`),
		},
		"port": {
			container(`ports: [{containerPort: 80}, {containerPort: 80, protocol: TCP, name: http}]`),
			container(`ports: [{containerPort: 80, name: http}]`),
		},
		"pull secrets": {
			deployment(`containers: [{name: c, image: i}], imagePullSecrets: [{name: a}, null, {name: b}, {name: a}]`),
			deployment(`containers: [{name: c, image: i}], imagePullSecrets: [{name: a}, {name: b}]`),
		},
		"host aliases": {
			deployment(`containers: [{name: c, image: i}], hostAliases: [{ip: 127.0.0.2, hostnames: [a]}, {ip: 127.0.0.2, hostnames: [b]}]`),
			deployment(`containers: [{name: c, image: i}], hostAliases: [{ip: 127.0.0.2, hostnames: [a, b]}]`),
		},
		"finalizers and secrets": {
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, finalizers: [example.com/f, example.com/f]}, secrets: [{name: s}, {name: s}]}`,
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: a, finalizers: [example.com/f]}, secrets: [{name: s}]}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			ns := s.env.Namespace(t)
			raw := parse(t, tc.manifest)
			raw.SetNamespace(ns)
			_, err := s.Apply(t.Context(), raw, asHelm)
			require.True(t, apierror.IsTypeError(err), "as rendered, it is refused: %v", err)

			installed, err := s.install(t, tc.manifest, ns)
			require.NoError(t, err)
			_, err = s.Fold(t.Context(), installed, []string{"helm"}, asHelm)
			require.NoError(t, err)
			got, _, err := s.apply(t, tc.manifest, ns)
			require.NoError(t, err)

			want, err := s.install(t, tc.same, s.env.Namespace(t))
			require.NoError(t, err)
			assert.Equal(t, want.Object["spec"], got.Object["spec"])
			assert.Equal(t, want.Object["secrets"], got.Object["secrets"])
			assert.Equal(t, want.GetFinalizers(), got.GetFinalizers())
		})
	}
}

func TestAPortsSecondNameComesAndGoes(t *testing.T) {
	s := newServer(t)
	ns := s.env.Namespace(t)
	both := `ports: [{name: http, containerPort: 80}, {name: metrics, containerPort: 80}]`
	installed, err := s.install(t, container(both), ns)
	require.NoError(t, err)
	_, err = s.Fold(t.Context(), installed, []string{"helm"}, asHelm)
	require.NoError(t, err)

	var previous *unstructured.Unstructured
	for i, step := range []struct {
		ports      string
		names      []string
		generation int64
	}{
		{both, []string{"http", "metrics"}, 1},
		{both, []string{"http", "metrics"}, 1},
		{`ports: [{name: metrics, containerPort: 80}]`, []string{"metrics"}, 2},
		{both, []string{"http", "metrics"}, 3},
		{`ports: [{name: web, containerPort: 81}]`, []string{"web"}, 4},
	} {
		live, _, err := s.apply(t, container(step.ports), ns)
		require.NoError(t, err)
		var names []string
		containers, _, _ := unstructured.NestedSlice(live.Object, "spec", "template", "spec", "containers")
		for _, port := range containers[0].(map[string]any)["ports"].([]any) {
			names = append(names, port.(map[string]any)["name"].(string))
		}
		assert.Equal(t, step.names, names, "step %d", i)
		assert.Equal(t, step.generation, live.GetGeneration(), "step %d", i)
		if i == 1 {
			assert.Equal(t, previous.GetResourceVersion(), live.GetResourceVersion())
		}
		previous = live
	}
}

func TestARenamedStringDataKeyGoes(t *testing.T) {
	s := newServer(t)
	ns := s.env.Namespace(t)
	for _, key := range []string{"old", "new"} {
		live, _, err := s.apply(t, `{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {`+key+`: a}}`, ns)
		require.NoError(t, err)
		assert.Equal(t, map[string]any{key: "YQ=="}, live.Object["data"])
	}
}

func TestBlanksStayFilledIn(t *testing.T) {
	s := newServer(t)
	for _, tc := range []struct{ manifest, fill string }{
		{
			`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: aggregated}, rules: [],
  aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}}`,
			`{"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}`,
		},
		{
			`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: no-rules}, webhooks: [
  {name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1", caBundle: ""}}]}`,
			`{"webhooks": [{"name": "a.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
  "clientConfig": {"url": "https://127.0.0.1", "caBundle": "YQ=="}}]}`,
		},
	} {
		live, _, err := s.apply(t, tc.manifest, "")
		require.NoError(t, err)
		filled, err := s.Patch(t.Context(), deploy.RefOf(live), []byte(tc.fill), deploy.WriteOptions{Manager: "controller"})
		require.NoError(t, err)
		require.NotEqual(t, content(live), content(filled))
		live, _, err = s.apply(t, tc.manifest, "")
		require.NoError(t, err)
		assert.Equal(t, content(filled), content(live))
		require.NoError(t, s.Delete(t.Context(), deploy.RefOf(live), deploy.DeleteOptions{}))
	}
}

func TestWhatHelmRefusesStaysRefused(t *testing.T) {
	s := newServer(t)
	ns := s.env.Namespace(t)
	for name, tc := range map[string]struct {
		manifest           string
		typeError, checked bool
	}{
		"number in stringData":    {`{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {pin: 8675309}}`, true, true},
		"text for stringData":     {`{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: "a\n8675309", immutable: "8675309"}`, true, true},
		"number in a label":       {`{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {v: 8675309}}}`, true, true},
		"number in env":           {container(`env: [{name: A, value: 8675309}]`), true, false},
		"fraction for an integer": {container(`ports: [{containerPort: 80, hostPort: 1.5}]`), true, false},
		"malformed quantity":      {container(`resources: {limits: {cpu: lots}}`), true, false},
		"malformed base64":        {`{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {pin: "8675309!"}}`, true, false},
		"repeated Service port":   {`{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {ports: [{name: a, port: 80}, {name: b, port: 80}]}}`, true, false},
		"required field is null":  {widget(`{parts: [{name: null}]}`), true, false},
		"null in a list":          {widget(`{tags: [a, null]}`), false, false},
		"the word null":           {widget(`{shape: "null"}`), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := s.install(t, tc.manifest, ns)
			require.Error(t, err)
			_, _, err = s.apply(t, tc.manifest, ns)
			require.Error(t, err)
			assert.Equal(t, tc.typeError, apierror.IsTypeError(fmt.Errorf("wrapped: %w", err)), "%v", err)
			assert.Equal(t, !tc.typeError, apierrors.IsInvalid(err), "%v", err)
			check := normalize.Check(parse(t, tc.manifest))
			assert.Equal(t, tc.checked, check != nil, "%v", check)
			assert.NotContains(t, fmt.Sprintf("%#v %v", err, check), "8675309")
		})
	}
}
