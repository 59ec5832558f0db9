package normalize_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/normalize"
	"github.com/safehelm/safehelm/render/bundle"
)

const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}, creationTimestamp: null}, spec: {containers: [{name: c, image: i}]}}}}`

func widget(spec string) string {
	return `{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, labels: {l: null}}, spec: ` + spec + `}`
}

func parse(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	objects, err := bundle.Document{YAML: text}.Objects()
	require.NoError(t, err)
	require.Len(t, objects, 1)
	return objects[0]
}

func firstContainer(t *testing.T, obj *unstructured.Unstructured) map[string]any {
	t.Helper()
	containers, ok, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "template", "spec", "containers")
	require.True(t, ok)
	return containers.([]any)[0].(map[string]any)
}

func TestObject(t *testing.T) {
	const pod = `apiVersion: v1, kind: Pod, metadata: {name: a, namespace: own}`
	for name, tc := range map[string]struct {
		in, want string
		warnings []string
	}{
		"default namespace": {
			in:   `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: null}}`,
			want: `{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}`,
		},
		"a blank status is no news": {in: `{` + pod + `, status: {phase: "", conditions: [], a: {b: 0}}}`, want: `{` + pod + `}`},
		"a null quantity": {
			in:       `{` + pod + `, spec: {containers: [{resources: {limits: {cpu: null}}}]}}`,
			want:     `{` + pod + `, spec: {containers: [{resources: {limits: {}}}]}}`,
			warnings: []string{"limits.cpu is null and is left out, as by a Helm 3 upgrade; a Helm 3 install would set it to 0"},
		},
		"a port that cannot be repeated": {
			in:   `{` + pod + `, spec: {initContainers: [{name: c, ports: [{name: a, containerPort: 53, protocol: UDP}, {name: b, containerPort: 53, protocol: UDP}]}]}}`,
			want: `{` + pod + `, spec: {initContainers: [{name: c, ports: [{name: a, containerPort: 53, protocol: UDP}]}]}}`,
			warnings: []string{
				`container "c" lists port 53/UDP more than once`,
				`container "c" loses its entry "b" for port 53/UDP, which an apply cannot repeat; refer to the port by number`,
			},
		},
		"a warning stays on its line and shows no value": {
			in:       `{` + pod + `, spec: {containers: [{name: "\e[2J", env: [{name: A, value: hunter2}, {name: A, value: "$(A)!"}]}]}}`,
			want:     `{` + pod + `, spec: {containers: [{name: "\e[2J", env: [{name: A, value: hunter2!}]}]}}`,
			warnings: []string{`container "\x1b[2J" sets env "A" more than once; the last one is used`},
		},
		"a CRD's schema is data": {
			in: `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {namespace: own},
  spec: {versions: [{schema: {openAPIV3Schema: {default: {a: null}}}}]}}`,
		},
		"a custom kind in a k8s.io group": {in: `{apiVersion: gateway.networking.k8s.io/v1, kind: Secret, metadata: {namespace: own}, stringData: {a: null}}`},
		"malformed input is the server's to refuse": {
			in: `{` + pod + `, spec: {imagePullSecrets: [1, [], 1], hostAliases: a, containers: [{env: [1, {}], ports: [{containerPort: []}, {}]}]}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if tc.want == "" {
				tc.want = tc.in
			}
			obj := parse(t, tc.in)
			assert.Equal(t, tc.warnings, normalize.Object(obj, true, "shop"))
			assert.Equal(t, parse(t, tc.want), obj)
			normalize.Object(obj, true, "shop")
			assert.Equal(t, parse(t, tc.want), obj, "it is idempotent")
		})
	}
}

// environment is the kubelet's reading of a container's env.
func environment(vars []any) map[string]string {
	env := map[string]string{}
	reference := regexp.MustCompile(`\$\$|\$\((\w+)\)`)
	for _, v := range vars {
		v := v.(map[string]any)
		if from, ok := v["valueFrom"]; ok {
			env[v["name"].(string)] = fmt.Sprint(from)
			continue
		}
		env[v["name"].(string)] = reference.ReplaceAllStringFunc(v["value"].(string), func(ref string) string {
			if ref == "$$" {
				return "$"
			}
			if value, ok := env[ref[2:len(ref)-1]]; ok {
				return value
			}
			return ref
		})
	}
	return env
}

func TestRepeatedEnvKeepsItsMeaning(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"", "x", "y", "$(A)", "$(B)", "$(C)", "$$(A)", "$$"}
	for range 2000 {
		var vars []any
		for i := range 2 + random.IntN(6) {
			v := map[string]any{"name": string(rune('A' + random.IntN(3)))}
			if random.IntN(4) == 0 {
				v["valueFrom"] = map[string]any{"secretKeyRef": int64(i)}
			} else {
				v["value"] = pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))]
			}
			vars = append(vars, v)
		}
		want, input := environment(vars), fmt.Sprint(vars)
		obj := parse(t, deployment)
		firstContainer(t, obj)["env"] = vars
		normalize.Object(obj, true, "shop")

		vars = firstContainer(t, obj)["env"].([]any)
		got := environment(vars)
		require.Len(t, got, len(vars), "names repeat after %s", input)
		require.Subset(t, got, want, input)
	}
}

func TestOtherErrorsDropNothing(t *testing.T) {
	for _, err := range []error{
		nil,
		apierrors.NewInternalError(errors.New("etcdserver: leader changed")),
		apierrors.NewBadRequest("denied (a): .spec: field not declared in schema"),
	} {
		obj := parse(t, deployment)
		_, ok := normalize.DropUndeclared(obj, err)
		assert.False(t, ok)
		assert.False(t, apierror.IsTypeError(err))
		assert.Equal(t, parse(t, deployment), obj)
	}
}

func TestADottedKeyIsNotAPath(t *testing.T) {
	obj := parse(t, widget(`{box: {side: 1}, box.side: 2}`))
	dropped, _ := normalize.DropUndeclared(obj, errors.New("failed to create typed patch object (a): .spec.box.side: field not declared in schema"))
	assert.Equal(t, []string{"spec.box.side"}, dropped)
	assert.Equal(t, parse(t, widget(`{box: {side: 1}}`)), obj)
}
