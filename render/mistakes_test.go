package render_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

var strict = render.Options{Schema: schema.Options{Strict: true}}

func TestOutputThatCannotBeMeant(t *testing.T) {
	const helper = `{{ define "url" }}db://{{ .Values.absent }}{{ end }}`
	inSecret := "{apiVersion: v1, kind: Secret, metadata: {name: a}, data: {v: %s } }"
	for template, want := range map[string]string{
		configMap("a", `v: {{ printf "web:%s" .Values.absent }}`):     "ConfigMap a has %!s(<nil>) in its field /data/v",
		configMap("a", `v: x{{ printf "%d" .Values.word }}`):          "has %!d(string=…) in",
		configMap("a", `v: web:{{ toString .Values.absent }}`):        "has <nil> in",
		configMap("a", `v: {{ include "url" . | toJson }}`):           "has <no value> in",
		fmt.Sprintf(inSecret, `{{ include "url" . | b64enc }}`):       "Secret a has <no value> in its field /data/v",
		configMap("a", `v: "prints <nil> or %!s(<nil>) if unset"`):    "",
		configMap("a", `v: {{ .Values.note }}`):                       "",
		configMap("a", `v: 100%! # {{ printf "%s" .Values.absent }}`): "",
	} {
		c := files{"templates/a.yaml": template, "templates/_h.tpl": helper, "values.yaml": "{word: " + secret + ", note: is <nil>}"}.chart(t)
		warnings := mustRender(t, render.Source(c)).Warnings
		if want == "" {
			assert.Empty(t, warnings, template)
			mustRender(t, render.SourceWith(c, strict))
			continue
		}
		require.Len(t, warnings, 1, template)
		assert.Contains(t, warnings[0], want)
		assert.NotContains(t, warnings[0], secret)
		assert.Contains(t, refusal(t, render.SourceWith(c, strict)), want)
	}
}

func TestSetIndexThatDiscardsAList(t *testing.T) {
	c := files{
		"values.yaml":      "{env: [{name: A, value: a}, {name: B, value: b}], hosts: [a], none: []}",
		"templates/a.yaml": configMap("a", "v: {{ toJson .Values | quote }}"),
	}.chart(t)
	set := values.Set
	for i, tc := range []struct {
		layers []values.Layer
		warns  bool
	}{
		{[]values.Layer{set("env[0].name=A,env[0].value=x")}, true},
		{[]values.Layer{set("env[0].value=x"), values.SetString("env[1].value=y")}, true},
		{[]values.Layer{set("hosts[1]=b")}, true},
		{[]values.Layer{set("env[0].name=A,env[0].value=x"), set("env[1].name=B,env[1].value=y")}, false},
		{[]values.Layer{set("hosts[0]=b,none[0]=c")}, false},
		{[]values.Layer{set("env={a}")}, false},
		{[]values.Layer{yamlLayer("env: [{name: C}]"), set("env[0].value=x")}, false},
		{[]values.Layer{set("env[0].value=x"), yamlLayer("env: []")}, false},
	} {
		warnings := strings.Join(mustRender(t, render.Source(c, tc.layers...)).Warnings, "\n")
		assert.Equal(t, tc.warns, strings.Contains(warnings, "discards the rest"), "%d: %s", i, warnings)
		_, err := try(t, render.SourceWith(c, strict, tc.layers...), bundle.Environment{})
		assert.Equal(t, tc.warns, err != nil, "%d: %v", i, err)
	}
}

func TestMalformedPasswordIsNotEchoed(t *testing.T) {
	base := files{
		"values.yaml":      "{auth: {password: '', user: a}, replicas: 1}",
		"templates/a.yaml": configMap("a", "v: {{ .Values.auth.password | b64enc }}", "w: '{{ .Values.auth.user }}{{ .Values.replicas }}'"),
	}
	closed := files{"values.schema.json": `{"additionalProperties": false, "properties": {"replicas": {}, "auth": {
		"additionalProperties": false, "properties": {"user": {}, "password": {"additionalProperties": false}}}}}`}
	printed := files{"templates/NOTES.txt": `{{ fail (print .Values.auth) }}`}
	for _, extra := range []files{nil, closed, printed} {
		f := files{}
		maps.Copy(f, base)
		maps.Copy(f, extra)
		for i, layer := range []values.Layer{
			yamlLayer("auth:\n  password: {hunter2}"), yamlLayer("auth:\n  password: {a,hunter2}"), yamlLayer("auth:\n  password: {hunter2: x}"),
			yamlLayer("auth: {password:hunter2}"), yamlLayer("auth: {password: a,hunter2}"), yamlLayer("auth:\n  password:hunter2: x"),
			yamlLayer("auth:\n  password: *hunter2"), yamlLayer("auth:\n  password: {{hunter2}}"), yamlLayer("auth:\n  password: !!int hunter2"),
			yamlLayer("auth:\n  password: {hunter2,hunter2}"), values.Set("auth.password=a,hunter2="), values.Set("auth.password=a,hunter2"),
		} {
			got, err := try(t, render.Source(f.chart(t), layer), bundle.Environment{})
			said := fmt.Sprint(got.Warnings, got.UnknownKeys, err, schema.FindingsOf(err))
			assert.NotContains(t, said, secret, i)
			assert.True(t, err != nil || len(got.Warnings) > 0, "%d passes in silence", i)
		}
	}
	got := mustRender(t, render.Source(base.chart(t), values.Set("auth.password=a,replica=2,auth.usr=b")))
	assert.ElementsMatch(t, []string{"/replica", "/auth/usr"}, got.UnknownKeys, "a misspelt key is still named")
}

func TestEncodedValueInATemplatesError(t *testing.T) {
	for _, form := range []string{`urlquery .Values.pw`, `print "u:" .Values.pw | b64enc`} {
		c := files{"templates/a.yaml": "{{ fail (" + form + ") }}"}.chart(t)
		assert.Regexp(t, `: \(redacted\)=*$`, refusal(t, render.Source(c, yamlLayer("pw: hunter2&/x"))))
	}
}
