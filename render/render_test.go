package render_test

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
)

const cartCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: carts.example.com}
spec:
  group: example.com
  names: {kind: Cart}
  scope: Namespaced
  versions: [{name: v1, served: true}, {name: v1alpha1, served: false}]
`

func TestContent(t *testing.T) {
	loaded := files{
		"Chart.yaml":          header("web") + "appVersion: '2.0'\ndeprecated: true",
		"values.yaml":         "a: default",
		"crds/cart.yaml":      cartCRD,
		"templates/a.yaml":    configMap("a", "a: {{ .Values.a }}"),
		"templates/NOTES.txt": "Installed {{ .Release.Name }}.",
		"templates/hook.yaml": "apiVersion: v1\nkind: Pod\nmetadata:\n  generateName: check-\n  annotations: {helm.sh/hook: test, helm.sh/hook-weight: '2'}",
		"templates/old.yaml":  "apiVersion: v1\nkind: Pod\nmetadata: {name: old, annotations: {helm.sh/hook: crd-install}}",
	}.chart(t)
	c := mustRender(t, render.Source(loaded, values.Set("a=mine")))

	assert.Equal(t, map[string]any{"a": "mine"}, c.Values)
	assert.Equal(t, bundle.Chart{
		Name: "web", Version: "1.0.0", AppVersion: "2.0", Digest: loaded.Digest(), Defaults: map[string]any{"a": "default"},
		Metadata: []byte(`{"name":"web","version":"1.0.0","apiVersion":"v2","appVersion":"2.0","deprecated":true}`),
	}, c.Chart)
	assert.Equal(t, bundle.Manifest{{Template: "web/crds/cart.yaml", YAML: cartCRD}}, c.CRDs)
	assert.Equal(t, bundle.Manifest{{Template: "web/templates/a.yaml", YAML: strings.TrimSpace(configMap("a", "a: mine"))}}, c.Manifest)
	require.Len(t, c.Hooks, 1)
	assert.Equal(t, 2, c.Hooks[0].Weight)
	assert.Equal(t, "Installed web.", c.Notes)
	assert.True(t, c.Offline)
	assert.Equal(t, []string{
		`chart "web" is deprecated`,
		`web/templates/old.yaml: Pod old is left out, as Helm leaves it out: unknown hook event "crd-install"`,
	}, c.Warnings)
}

func TestEnvironment(t *testing.T) {
	src := render.Source(files{
		"crds/cart.yaml": cartCRD,
		"templates/a.yaml": configMap("a",
			"release: {{ with .Release }}{{ .Namespace }}/{{ .Name }} {{ .Revision }} {{ .IsInstall }} {{ .IsUpgrade }} {{ .Service }}{{ end }}",
			`dns: "{{ getHostByName "localhost" }}"`,
			`apis: "{{ range list "policy/v1" "policy/v1beta1" "example.com/v1" "example.com/v1/Cart" "example.com/v1alpha1" }}`+
				`{{ if $.Capabilities.APIVersions.Has . }}{{ . }} {{ end }}{{ end }}"`),
	}.chart(t))

	got := data(t, mustRender(t, src), "a")
	assert.Equal(t, map[string]any{"release": "shop/web 1 true false Helm", "dns": "", "apis": "policy/v1 policy/v1beta1 "}, got)

	apis := append(make([]string, 0, 8), "policy/v1beta1")
	got = data(t, mustRenderIn(t, src, bundle.Environment{Revision: 4, Upgrade: true, APIVersions: apis}), "a")
	assert.Equal(t, map[string]any{"release": "shop/web 4 false true Helm", "dns": "", "apis": "policy/v1beta1 "}, got)

	got = data(t, mustRenderIn(t, src, bundle.Environment{APIVersions: apis, ExpectCRDs: true}), "a")
	assert.Equal(t, "policy/v1beta1 example.com/v1 example.com/v1/Cart ", got["apis"])
	assert.Empty(t, apis[:2][1], "the caller's list is shared by every release")
}

func TestKubeVersion(t *testing.T) {
	mod, err := os.ReadFile("../go.mod")
	require.NoError(t, err)
	minor := regexp.MustCompile(`k8s.io/client-go v0\.(\d+)`).FindStringSubmatch(string(mod))[1]

	src := render.Source(files{
		"Chart.yaml":          header("web") + "kubeVersion: '>=1.30.0-0'",
		"templates/NOTES.txt": "{{ with .Capabilities.KubeVersion }}{{ .Version }} {{ .Major }} {{ .Minor }}{{ end }}",
	}.chart(t))
	for version, want := range map[string]string{
		"": "v1." + minor + ".0 1 " + minor, "1.31": "v1.31 1 31", "v1.34.3-gke.1": "v1.34.3-gke.1 1 34",
	} {
		b, err := render.Offline(t.Context(), src, bundle.Request{Name: "web", Namespace: "shop", KubeVersion: version})
		require.NoError(t, err)
		c, err := b.Content()
		require.NoError(t, err)
		assert.Equal(t, want, c.Notes)
	}

	_, err = render.Offline(t.Context(), src, bundle.Request{Name: "web", Namespace: "shop", KubeVersion: "v1.29.0"})
	assert.ErrorIs(t, err, bundle.ErrInvalid)
	assert.EqualError(t, err, `chart "web" requires Kubernetes ">=1.30.0-0", not "v1.29.0"`)
}

func storedSecret() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "db", "namespace": "shop"},
		"data": map[string]any{"password": base64.StdEncoding.EncodeToString([]byte(secret))},
	}}
}

func answering(found *unstructured.Unstructured, err error) bundle.Environment {
	return bundle.Environment{Lookup: func(context.Context, schema.GroupVersionKind, string, string) ([]*unstructured.Unstructured, error) {
		return []*unstructured.Unstructured{found}, err
	}}
}

func TestLookup(t *testing.T) {
	src := render.Source(files{"templates/a.yaml": configMap("a",
		`{{- $old := lookup "v1" "Secret" "shop" "db" }}`,
		`password: {{ dig "data" "password" (randAlpha 20 | b64enc) $old | b64dec }}`,
		`{{- $_ := unset $old "data" }}`,
		`absent: "{{ lookup "v1" "Secret" "shop" "other" | len }}"`,
		`list: "{{ with lookup "v1" "Secret" "" "" }}{{ .kind }} {{ (first .items).metadata.name }}{{ end }}"`,
	)}.chart(t))

	stored := storedSecret()
	var asked []string
	c := mustRenderIn(t, src, bundle.Environment{
		Lookup: func(_ context.Context, kind schema.GroupVersionKind, namespace, name string) ([]*unstructured.Unstructured, error) {
			asked = append(asked, fmt.Sprintf("%s %s %s/%s", kind.GroupVersion(), kind.Kind, namespace, name))
			if name == "other" {
				return nil, nil
			}
			return []*unstructured.Unstructured{stored}, nil
		},
	})
	assert.Equal(t, map[string]any{"password": secret, "absent": "0", "list": "SecretList db"}, data(t, c, "a"))
	assert.Equal(t, []string{"v1 Secret shop/db", "v1 Secret shop/other", "v1 Secret /"}, asked)
	assert.Equal(t, storedSecret(), stored)
	assert.False(t, c.Offline)
	assert.Empty(t, c.Unstable)

	assert.NotEmpty(t, mustRender(t, src).Unstable, "with no cluster, the password is new each time")
}

func TestLookupFailure(t *testing.T) {
	src := render.Source(files{
		"crds/cart.yaml":   cartCRD,
		"templates/a.yaml": configMap("a", `n: "{{ lookup "example.com/v1" "Cart" "shop" "a" | len }}"`),
	}.chart(t))

	for _, failure := range []error{errors.New("connection refused"), &meta.NoKindMatchError{}} {
		_, err := try(t, src, answering(nil, failure))
		assert.ErrorIs(t, err, failure)
		assert.NotErrorIs(t, err, bundle.ErrInvalid)
		assert.ErrorContains(t, err, "lookup of Cart shop/a")
	}

	env := answering(nil, &meta.NoKindMatchError{})
	env.ExpectCRDs = true
	assert.Len(t, mustRenderIn(t, src, env).Manifest, 1, "Helm would have installed the CRD by now")
}

func TestChartsThatCannotRender(t *testing.T) {
	for want, f := range map[string]files{
		"is a library chart":                           {"Chart.yaml": header("web") + "type: library"},
		"its charts/ folder lacks: db, cache":          {"Chart.yaml": header("web") + "dependencies: [{name: db}, {name: cache}]"},
		"parse error at (web/templates/a.yaml:1)":      {"templates/a.yaml": "{{ if }}"},
		"(web/templates/a.yaml:1:3): host is required": {"templates/a.yaml": `{{ required "host is required" .Values.host }}`},
		`at "loop", templates nest more`:               {"templates/a.yaml": `{{ define "loop" }}{{ include "loop" . }}{{ end }}{{ include "loop" . }}`},
		"at its line 2: mapping values":                {"templates/a.yaml": "a: b\nc: d: e"},
		"web/templates/a.yaml: a rendered document":    {"templates/a.yaml": "just text"},
		"needs apiVersion and kind":                    {"templates/a.yaml": "a: b"},
		"only a hook may":                              {"templates/a.yaml": "{apiVersion: v1, kind: Pod, metadata: {generateName: a-}}"},
		"web/crds/a.yaml":                              {"crds/a.yaml": "a: b: c"},
		"the output would be larger than 64 MiB":       {"templates/a.yaml": `{{ repeat 33554433 "x" }}`, "templates/b.yaml": `{{ repeat 33554432 "x" }}`},
	} {
		message := refusal(t, render.Source(f.chart(t)))
		assert.Contains(t, message, want)
		assert.Less(t, len(message), 5000)
	}
}

func TestErrorsQuoteNoValues(t *testing.T) {
	for _, c := range []struct{ template, value, want string }{
		{`{{ fail (printf "bad password %s" .Values.p) }}`, secret, "a.yaml:1:3): bad password [value of /p]"},
		{`{{ fail (quote .Values.p) }}`, secret + "\"\n", "[value of /p]"},
		{`{{ fail (toYaml .Values) }}`, "first line\n" + secret, "[value of /p]"},
		{`{{ fail (toJson .Values) }}`, "<" + secret, "[value of /p]"},
		{`{{ fail (b64dec .Values.p) }}`, base64.StdEncoding.EncodeToString([]byte(secret)), "[value of /p]"},
		{`{{ range .Values.p }}{{ end }}`, secret, "range can't iterate over [value of /p]"},
		{`{{ define "a" }}{{ range .p }}{{ end }}{{ end }}{{ include "a" .Values }}`, "x template: " + secret, "range can't iterate over"},
		{`{{ range .Values.p }}{{ end }}`, secret + " template: x", "range can't iterate over"},
		{`{{ mustToDate "2006" .Values.p }}`, secret, "error calling mustToDate"},
		{`{{ tpl .Values.p . }}`, "a\n{{" + secret + "}}", "error calling tpl: its text is not a valid template at line 2"},
		{`{{ tpl .Values.p . }}`, secret + "{{ .Values.a.b }}", "at <.Values.a.b>: nil pointer"},
		{`{{ tpl .Values.p . }}`, `{{ required "give \"a\"" .Values.a }}` + secret, `give "a"`},
		{`{{ tpl .Values.p . }}`, `{{ upper "` + secret + `" 1 | len }}{{ index "a" 1 }}`, "wrong number of args"},
		{`{{ tpl .Values.p . }}`, `{{ index "` + secret + `" 99 }}`, "index out of range"},
		{`a: {{ .Values.p }}`, "*" + secret, "may need quotes"},
		{`a: {{ .Values.p }}`, "!!int " + secret, "not valid YAML"},
		{`a: {{ .Values.p }}`, "{[" + secret + "]}", "not valid YAML"},
		{`{{ .Values.p }}`, secret, "not a Kubernetes object at its line 1"},
		{`{{ fail (printf "%s is not a mode; use standalone" .Values.p) }}`, "standalone", "standalone is not a mode; use standalone"},
	} {
		for _, e := range engines {
			src := using(e, files{"templates/a.yaml": c.template}.chart(t), values.Map("values", map[string]any{"p": c.value}))
			assert.Contains(t, refusal(t, src), c.want, "%s: %s", e, c.template)
		}
	}

	src := render.Source(files{"templates/a.yaml": `{{ $p := (lookup "v1" "Secret" "shop" "db").data.password }}{{ fail (cat $p (b64dec $p)) }}`}.chart(t))
	_, err := try(t, src, answering(storedSecret(), nil))
	assert.ErrorContains(t, err, "): [data of Secret shop/db] [data of Secret shop/db]")
}

func TestValuesThatRunThemselves(t *testing.T) {
	c := files{
		"templates/a.yaml":              configMap("a", `a: {{ tpl .Values.a . | quote }}`),
		"charts/db/Chart.yaml":          header("db"),
		"charts/db/templates/NOTES.txt": `{{ tpl (.Values.b | default "") . }}`,
	}.chart(t)
	for text, path := range map[string]string{
		`a: "{{ tpl .Values.a . }}"`:                                                        "/a",
		`{a: "{{ tpl .Values.b $ }}", b: "x{{- tpl $.Values.a . }}"}`:                       "/b",
		`{a: "{{ tpl (toYaml .Values.m) . }}", m: {k: ["{{ tpl (toYaml .Values.m) . }}"]}}`: "/m/k/0",
		`{a: "", db: {b: "{{ tpl .Values.b . }}"}}`:                                         "/db/b",
	} {
		assert.Regexp(t, "may never end; see the value of .*"+path, refusal(t, render.Source(c, yamlLayer(text))))
	}
	chain := yamlLayer(`{a: "{{ tpl .Values.b . }}{{ tpl .Values.b . }}", b: "{{ tpl .Values.bc . }}", bc: end}`)
	assert.Equal(t, "endend", data(t, mustRender(t, render.Source(c, chain)), "a")["a"])
}

func TestRepeatedKeysWarn(t *testing.T) {
	c := mustRender(t, render.Source(files{
		"templates/a.yaml": configMap("a", "k: first", "k: last") + "kind: ConfigMap",
		"templates/b.yaml": configMap("b", "<<: {k: merged}", "k: own"),
	}.chart(t)))
	assert.Equal(t, "last", data(t, c, "a")["k"])
	assert.Equal(t, []string{
		"web/templates/a.yaml: /data/k is set twice, on lines 6 and 7 of a rendered document; the last wins",
		"web/templates/a.yaml: /kind is set twice, on lines 2 and 8 of a rendered document; the last wins",
	}, c.Warnings)
}

func TestExponentsWarn(t *testing.T) {
	for template, warns := range map[string]bool{
		"{{ .Values.size | quote }}":              true,
		"--size={{ .Values.size }}":               true,
		"{{ .Values.size | toString | b64enc }}":  true,
		"{{ .Values.size | int64 | quote }}":      false,
		"{{ .Values.size | toJson | quote }}":     false,
		"'2.1e+06{{ if .Values.size }}{{ end }}'": false,
	} {
		loaded := files{"templates/a.yaml": configMap("a", "size: "+template)}.chart(t)
		got := mustRender(t, render.Source(loaded, yamlLayer("size: 1000000"))).Warnings
		if warns {
			require.Len(t, got, 1, template)
			assert.Contains(t, got[0], "web/templates/a.yaml prints the number at /size (values.yaml:1) with an exponent")
		} else {
			assert.Empty(t, got, template)
		}
		assert.Empty(t, mustRender(t, render.Source(loaded, values.Set("size=1000000"))).Warnings, "--set makes an integer")
	}
}

func TestUnstableFields(t *testing.T) {
	c := mustRender(t, render.Source(files{
		"templates/_helpers.tpl": `{{ define "stamp" }}{{ now | date "2006" }}{{ end }}`,
		"templates/a.yaml": configMap("a",
			"fixed: now", "a/b: {{ randAlpha 20 }}", `year: "{{ include "stamp" . }}"`, `unix: "{{ now.Unix }}"`),
		"templates/b.yaml": configMap("b", "fixed: yes") + "# {{ uuidv4 }}",
		"templates/c.yaml": configMap("c-{{ randAlpha 20 | lower }}", "fixed: yes"),
	}.chart(t)))
	require.Len(t, c.Unstable, 2)
	assert.Equal(t, bundle.Fields{Key: bundle.Key{Kind: "ConfigMap", Name: "a"}, Paths: []string{"/data/a~1b", "/data/unix", "/data/year"}}, c.Unstable[0])
	assert.Contains(t, objects(t, c), c.Unstable[1].Key.Name)
	assert.Equal(t, []string{""}, c.Unstable[1].Paths)

	throughTpl := files{"templates/a.yaml": configMap("a", "a: {{ tpl .Values.a . }}")}.chart(t)
	assert.Len(t, mustRender(t, render.Source(throughTpl, yamlLayer("a: '{{ uuidv4 }}'"))).Unstable, 1)
	assert.Empty(t, mustRender(t, render.Source(throughTpl, yamlLayer("a: '{{ .Release.Name }}'"))).Unstable)
}

func TestWarningsAreBounded(t *testing.T) {
	c := mustRender(t, render.Source(files{
		"templates/a.yaml": configMap("a", "{{ range until 150 }}", "k{{ . }}: a", "k{{ . }}: b", "{{ end }}"),
	}.chart(t)))
	require.Len(t, c.Warnings, 101)
	assert.Equal(t, "and 50 more warnings", c.Warnings[100])
}
