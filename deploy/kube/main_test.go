package kube_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/render/bundle"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var asHelm = deploy.WriteOptions{Manager: "helm"}

func connect(t testing.TB, config *rest.Config) *kube.Cluster {
	t.Helper()
	cluster, err := kube.New(config, kube.Options{})
	require.NoError(t, err)
	return cluster
}

// recorded returns a cluster that has done its discovery, and a namespace in it.
func recorded(t testing.TB) (*kube.Cluster, *testenv.Recorder, string) {
	t.Helper()
	env := testenv.Get(t)
	config, recorder := testenv.Record(env.Config())
	cluster := connect(t, config)
	_, err := cluster.Discover(t.Context(), deploy.DiscoverOptions{})
	require.NoError(t, err)
	recorder.Reset()
	return cluster, recorder, env.Namespace(t)
}

func parse(t testing.TB, namespace, text string) *unstructured.Unstructured {
	t.Helper()
	objects, err := bundle.Document{YAML: text}.Objects()
	require.NoError(t, err)
	require.Len(t, objects, 1)
	objects[0].SetNamespace(namespace)
	return objects[0]
}

func configMap(namespace, name string, data map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "data": data,
		"metadata": map[string]any{"namespace": namespace, "name": name},
	}}
}

// intercept returns a configuration whose requests go first to answer, which
// returns status 0 to let one through.
func intercept(config *rest.Config, answer func(*http.Request) (status int, body string)) *rest.Config {
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			status, body := answer(req)
			if status == 0 {
				return next.RoundTrip(req)
			}
			contentType := "application/json"
			if req.URL.Path == "/readyz" {
				contentType = "text/plain; charset=utf-8"
			}
			return &http.Response{
				StatusCode: status, Body: io.NopCloser(strings.NewReader(body)),
				Header: http.Header{"Content-Type": {contentType}},
			}, nil
		})
	})
	return config
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func crd(t testing.TB, group, plural, scope string) *unstructured.Unstructured {
	t.Helper()
	const schema = `served: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`
	return parse(t, "", fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]s.%[1]s},
  spec: {group: %[1]s, scope: %[3]s, names: {kind: Thing, plural: %[2]s},
    versions: [{name: v1beta1, storage: false, %[4]s}, {name: v1, storage: true, %[4]s}]}}`, group, plural, scope, schema))
}

// define installs a CRD through a connection of its own, and waits until it is served.
func define(t testing.TB, definition *unstructured.Unstructured) {
	t.Helper()
	other := connect(t, testenv.Get(t).Config())
	_, err := other.Apply(t.Context(), definition, asHelm)
	require.NoError(t, err)
	require.Eventually(t, func() bool {
		_, err := other.List(t.Context(), thingsOf(definition))
		return err == nil
	}, time.Minute, 20*time.Millisecond)
}

func undefine(t testing.TB, definition *unstructured.Unstructured) {
	t.Helper()
	other := connect(t, testenv.Get(t).Config())
	require.NoError(t, other.Delete(t.Context(), deploy.RefOf(definition), deploy.DeleteOptions{}))
	require.Eventually(t, func() bool {
		_, err := other.List(t.Context(), thingsOf(definition))
		return meta.IsNoMatchError(err)
	}, time.Minute, 20*time.Millisecond)
}

func thingsOf(definition *unstructured.Unstructured) deploy.Query {
	_, group, _ := strings.Cut(definition.GetName(), ".")
	return deploy.Query{Kind: schema.GroupVersionKind{Group: group, Version: "v1", Kind: "Thing"}}
}
