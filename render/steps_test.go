package render_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
)

var app = files{
	"crds/cart.yaml": cartCRD,
	"templates/deployment.yaml": `apiVersion: apps/v1
kind: Deployment
metadata:
  name: server # as written
  labels: {app: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: main, image: "registry.example:5000/web:1.0", env: [{name: A, value: ` + secret + `}]}
      - {name: proxy, image: "proxy@sha256:aa"}`,
	"templates/secret.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: login, labels: null}\nstringData: {password: " + secret + "}",
	"templates/list.yaml": `apiVersion: v1
kind: List
items:
- {apiVersion: example.com/v1, kind: Cart, metadata: {name: cart}, spec: {items: [{name: a}]}}
- {apiVersion: v1, kind: Service, metadata: {name: service, namespace: other}}`,
	"templates/hook.yaml":  "apiVersion: v1\nkind: Pod\nmetadata: {name: hook, annotations: {helm.sh/hook: pre-install}}\nspec: {initContainers: [{image: proxy}]}",
	"templates/empty.yaml": "# nothing today",
}

func stepOf(edit func([]render.Object) []render.Object) render.Step {
	return render.StepFunc("test", func(_ context.Context, _ render.Release, objects []render.Object) ([]render.Object, error) {
		return edit(objects), nil
	})
}

// assertField compares the field at a dotted path with YAML.
func assertField(t *testing.T, obj *unstructured.Unstructured, path, want string) {
	t.Helper()
	require.NotNil(t, obj)
	field, _, err := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
	require.NoError(t, err)
	got, err := yaml.Marshal(field)
	require.NoError(t, err)
	assert.YAMLEq(t, want, string(got))
}

func TestUntouchedDocumentsKeepTheirText(t *testing.T) {
	c := app.chart(t)
	plain := mustRender(t, render.Source(c))

	var seen []string
	same := mustRender(t, withSteps(c, stepOf(func(objects []render.Object) []render.Object {
		seen = append(seen, fmt.Sprintf("%+v", objects))
		return objects
	})))
	assert.Equal(t, plain.Manifest, same.Manifest)
	assert.Equal(t, plain.Hooks, same.Hooks)
	assert.Equal(t, []string{"[Secret login (web/templates/secret.yaml) Pod hook (web/templates/hook.yaml) " +
		"Deployment server (web/templates/deployment.yaml) Cart cart (web/templates/list.yaml) Service other/service (web/templates/list.yaml)]",
	}, seen, "a chart that cannot vary is rendered once")

	patched := mustRender(t, withSteps(c, render.MergePatch(drift.Target{Kind: "Secret"}, "type: Opaque")))
	assert.Contains(t, patched.Manifest[0].YAML, "type: Opaque")
	assert.Equal(t, "web/templates/secret.yaml", patched.Manifest[0].Template)
	assert.Equal(t, plain.Manifest[1:], patched.Manifest[1:])
}

func TestStepAddsAndDrops(t *testing.T) {
	c := mustRender(t, withSteps(app.chart(t), stepOf(func(objects []render.Object) []render.Object {
		objects = slices.DeleteFunc(objects, func(o render.Object) bool { return o.GetName() == "cart" || o.GetName() == "login" })
		objects[0].SetAnnotations(nil) // no longer a hook
		return append(objects, render.Object{Unstructured: &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]string{"name": "added"},
		}}})
	})))
	var templates []string
	for _, doc := range c.Manifest {
		templates = append(templates, strings.TrimPrefix(doc.Template, "web/"))
	}
	assert.Equal(t, []string{"post-render", "templates/list.yaml", "templates/hook.yaml", "templates/deployment.yaml", "templates/empty.yaml"}, templates)
	assert.Len(t, objects(t, c), 4)
	assert.Empty(t, c.Hooks)
}

func TestStepThatReturnsNothing(t *testing.T) {
	c := mustRender(t, withSteps(app.chart(t), stepOf(func([]render.Object) []render.Object { return nil })))
	assert.Empty(t, c.Manifest)
	assert.Empty(t, c.Hooks)
}

func TestStepFailures(t *testing.T) {
	c, failure := app.chart(t), errors.New("policy server is down")
	_, err := try(t, withSteps(c, render.Labels(nil), render.StepFunc("test",
		func(_ context.Context, _ render.Release, objects []render.Object) ([]render.Object, error) {
			return objects, failure
		},
	)), bundle.Environment{})
	assert.ErrorIs(t, err, failure)
	assert.NotErrorIs(t, err, bundle.ErrInvalid)
	assert.ErrorContains(t, err, "post-render step 2")

	_, err = try(t, withSteps(c, stepOf(func([]render.Object) []render.Object { panic(secret) })), bundle.Environment{})
	assert.EqualError(t, err, "post-render step 1: panic with a value of type string")

	for want, added := range map[string]render.Object{
		"nil object":                {},
		"needs apiVersion and kind": {Unstructured: &unstructured.Unstructured{Object: map[string]any{"a": secret}}},
	} {
		assert.Contains(t, refusal(t, withSteps(c, stepOf(func(o []render.Object) []render.Object { return append(o, added) }))), want)
	}
}

func TestLabelsAndAnnotations(t *testing.T) {
	labels := map[string]string{"app": "mine", "version": "1.10"}
	steps := []render.Step{render.Labels(labels), render.Annotations(map[string]string{"note": "a: b\n---\n{{ c }}"})}
	labels["late"] = "ignored"

	c := mustRender(t, withSteps(app.chart(t), steps...))
	all := objects(t, c)
	require.Len(t, all, 5)
	for _, obj := range all {
		assert.Equal(t, map[string]string{"app": "mine", "version": "1.10"}, obj.GetLabels())
		assert.Equal(t, "a: b\n---\n{{ c }}", obj.GetAnnotations()["note"])
	}
	assertField(t, all["server"], "spec.selector", "matchLabels: {app: web}")
	assertField(t, all["server"], "spec.template.metadata", "labels: {app: web}")
	assert.Len(t, c.Hooks, 1)
	assert.Equal(t, cartCRD, c.CRDs[0].YAML)

	all = objects(t, mustRender(t, render.SourceWith(app.chart(t), render.Options{Steps: steps, StepsSkipHooks: true})))
	assert.Empty(t, all["hook"].GetLabels())
	assert.NotEmpty(t, all["login"].GetLabels())
}

func TestOwner(t *testing.T) {
	c := files{"crds/cart.yaml": cartCRD, "templates/all.yaml": `apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Service, metadata: {name: implicit, ownerReferences: [{uid: other}, {uid: u}]}}
- {apiVersion: v1, kind: Service, metadata: {name: explicit, namespace: shop}}
- {apiVersion: v1, kind: Service, metadata: {name: elsewhere, namespace: other}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: cluster, namespace: shop}}
- {apiVersion: example.com/v1, kind: Cart, metadata: {name: defined}}
- {apiVersion: example.com/v1, kind: Node, metadata: {name: unknown, namespace: shop}}
- {apiVersion: example.com/v1, kind: Shelf, metadata: {name: templated}}
- {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: crd},
   spec: {group: example.com, names: {kind: Shelf}, scope: Cluster}}
---
{apiVersion: v1, kind: Pod, metadata: {name: last, annotations: {helm.sh/hook: post-delete}}}`}.chart(t)
	ref := metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "App", Name: "web", UID: "u", Controller: new(true)}
	owned := func(c bundle.Content) (names []string) {
		for name, obj := range objects(t, c) {
			if slices.ContainsFunc(obj.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.Kind == "App" }) {
				names = append(names, name)
			}
		}
		return names
	}

	got := mustRender(t, withSteps(c, render.Owner(ref, "shop")))
	assert.ElementsMatch(t, []string{"implicit", "explicit", "defined"}, owned(got))
	assert.Equal(t, []metav1.OwnerReference{{UID: "other"}, ref}, objects(t, got)["implicit"].GetOwnerReferences())
	assert.Equal(t, []string{"Node shop/unknown (web/templates/all.yaml) gets no owner reference: its kind is not known to be namespaced"}, got.Warnings)

	got = mustRenderIn(t, withSteps(c, render.Owner(ref, "shop")), bundle.Environment{
		Namespaced: func(kind schema.GroupKind) (bool, bool) { return true, kind.Kind == "Node" },
	})
	assert.ElementsMatch(t, []string{"implicit", "explicit", "defined", "unknown"}, owned(got))

	assert.Equal(t, []string{"elsewhere"}, owned(mustRender(t, withSteps(c, render.Owner(ref, "other")))))
	assert.Len(t, owned(mustRender(t, withSteps(c, render.Owner(ref, "")))), 8)

	rival := ref
	rival.UID = "rival"
	assert.Contains(t, refusal(t, withSteps(c, render.Owner(ref, "shop"), render.Owner(rival, "shop"))), "has a controller already")
}

func TestImages(t *testing.T) {
	const web = "registry.example:5000/web"
	for _, c := range []struct {
		written string
		image   render.Image
		want    string
	}{
		{web + ":1.0", render.Image{Name: web, NewTag: "2.0"}, web + ":2.0"},
		{web, render.Image{Name: web, NewTag: "2.0"}, web + ":2.0"},
		{web + ":1.0@sha256:aa", render.Image{Name: web, NewName: "mirror.example/web"}, "mirror.example/web:1.0@sha256:aa"},
		{web + ":1.0@sha256:aa", render.Image{Name: web, NewTag: "2.0"}, web + ":2.0"},
		{web + ":1.0", render.Image{Name: web, Digest: "sha256:bb"}, web + "@sha256:bb"},
		{"web", render.Image{Name: "web", NewTag: "2.0", Digest: "sha256:bb"}, "web:2.0@sha256:bb"},
		{web + "-tools:1.0", render.Image{Name: web, NewTag: "2.0"}, web + "-tools:1.0"},
	} {
		spec := func(image string) string {
			return fmt.Sprintf("{image: %[1]q, pod: {containers: [{image: %[2]q}, null], initContainers: [{image: %[2]q}], volumes: [{image: {reference: %[2]q}}]}}", c.written, image)
		}
		loaded := files{"templates/a.yaml": "{apiVersion: example.com/v1, kind: Cart, metadata: {name: a}, spec: " + spec(c.written) + "}"}.chart(t)
		got := mustRender(t, withSteps(loaded, render.Images(c.image)))
		assertField(t, objects(t, got)["a"], "spec", spec(c.want))
		assert.Equal(t, c.want == c.written, len(got.Warnings) == 1, "only an override that matches nothing warns")
	}
}

func TestPatches(t *testing.T) {
	deployments := drift.Target{Kind: "Deployment"}
	patched := func(step render.Step) map[string]*unstructured.Unstructured {
		c := mustRender(t, withSteps(app.chart(t), step))
		assert.Empty(t, c.Warnings)
		return objects(t, c)
	}
	const containers = "spec.template.spec.containers"

	got := patched(render.JSONPatch(deployments, "\ufeff- {op: replace, path: /spec/replicas, value: 9007199254740993}\r\n- {op: remove, path: /spec/template/spec/containers/0}\r\n"))
	assert.Equal(t, int64(9007199254740993), got["server"].Object["spec"].(map[string]any)["replicas"])
	assertField(t, got["server"], containers, `[{name: proxy, image: "proxy@sha256:aa"}]`)

	got = patched(render.MergePatch(deployments, `{"spec": {"replicas": null, "template": {"spec": {"containers": [{"name": "only"}]}}}}`))
	assertField(t, got["server"], containers, "[{name: only}]")
	assert.NotContains(t, got["server"].Object["spec"], "replicas")

	got = patched(render.StrategicMergePatch(deployments, `
kind: Ignored
metadata: {name: ignored}
spec: {template: {spec: {containers: [{name: main, image: new}, {name: proxy, $patch: delete}]}}}`))
	assertField(t, got["server"], containers, "[{name: main, image: new, env: [{name: A, value: "+secret+"}]}]")
	assert.Equal(t, "Deployment", got["server"].GetKind())

	got = patched(render.StrategicMergePatch(drift.Target{}, `---
{apiVersion: v1, kind: Secret, metadata: {name: login}, $patch: delete}
---
{apiVersion: example.com/v1, kind: Cart, metadata: {name: cart}, spec: {items: [{name: b}]}}`))
	assert.Len(t, got, 4)
	assert.NotContains(t, got, "login")
	assertField(t, got["cart"], "spec.items", "[{name: b}]")

	got = patched(render.MergePatch(drift.Target{Namespace: "shop"}, "marked: true"))
	for name, obj := range got {
		assert.Equal(t, name != "service", obj.Object["marked"] == true, name)
	}
	assert.Empty(t, got["server"].GetNamespace())

	c := mustRender(t, withSteps(app.chart(t), render.MergePatch(drift.Target{Kind: "Deploymnet"}, "a: b")))
	assert.Equal(t, []string{`the patch for {"kind":"Deploymnet"} selects no object`}, c.Warnings)
}

func TestStepsThatAreRefused(t *testing.T) {
	deployments, secrets := drift.Target{Kind: "Deployment"}, drift.Target{Kind: "Secret"}
	for want, step := range map[string]render.Step{
		"post-render step 1: json-patch: Deployment server (web/templates/deployment.yaml): operation 2 (remove /spec/replicas): the path is missing": render.JSONPatch(deployments,
			"[{op: remove, path: /spec/replicas}, {op: remove, path: /spec/replicas}]"),
		"(add /spec/a/b): the path is missing":      render.JSONPatch(deployments, "[{op: add, path: /spec/a/b, value: "+secret+"}]"),
		"(replace /spec/a): the path is missing":    render.JSONPatch(deployments, "[{op: replace, path: /spec/a, value: 1}]"),
		"(move /a to /b): the path is missing":      render.JSONPatch(deployments, "[{op: move, from: /a, path: /b}]"),
		"/stringData/password): the test failed":    render.JSONPatch(secrets, "[{op: test, path: /stringData/password, value: x}]"),
		"must be a list of operations":              render.JSONPatch(secrets, "[{op: set, path: /a, value: "+secret+"}]"),
		"needs apiVersion and kind":                 render.JSONPatch(secrets, "[{op: remove, path: /kind}]"),
		"the patch is empty":                        render.JSONPatch(secrets, "# later"),
		"the patch must be a map":                   render.MergePatch(secrets, "[]"),
		"the patch is not valid YAML at its line 2": render.MergePatch(secrets, "a: b\nc: d: "+secret),
		`target name "("`:                           render.MergePatch(drift.Target{Name: "("}, "a: b"),
		"need a strategic merge patch":              render.StrategicMergePatch(drift.Target{Kind: "Cart"}, "spec: {items: [{$patch: replace}]}"),
		`lacks its merge key "name"`: render.StrategicMergePatch(deployments,
			"spec: {template: {spec: {containers: [{name: main, env: [{value: "+secret+"}]}]}}}"),
		"does not fit this kind": render.StrategicMergePatch(secrets, "stringData: {$patch: bogus, password: "+secret+"}"),
		`labels: "a b"`:          render.Labels(map[string]string{"a b": "c"}),
		`labels: "a"`:            render.Labels(map[string]string{"a": secret + ",b=c"}),
		"into a hook":            render.Annotations(map[string]string{"helm.sh/hook": "test"}),
		"a name and a UID":       render.Owner(metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: "a"}, "shop"),
		"without tag or digest":  render.Images(render.Image{Name: "proxy:1"}),
		"set newTag or digest":   render.Images(render.Image{Name: "proxy", NewName: "other:1"}),
		"is not a tag":           render.Images(render.Image{Name: "proxy", NewTag: "1\n"}),
		"is not of the form":     render.Images(render.Image{Name: "proxy", Digest: "abc"}),
	} {
		assert.Contains(t, refusal(t, withSteps(app.chart(t), step)), want)
	}
}
