package render_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
)

func TestCountsCannotExhaustTheProcess(t *testing.T) {
	for template, want := range map[string]string{
		`{{ untilStep 0 (int (add1 .Values.size)) 1 }}`:                                     "untilStep would count past 1000000; see the value of /size (--set)",
		`{{ mul .Values.size -2 | int | until }}`:                                           "until would count past",
		`{{ seq 1 2 (int (add .Values.size 5)) }}`:                                          "seq would count past",
		`{{ untilStep 9223372036854775806 9223372036854775807 (int (add1 .Values.size)) }}`: "untilStep would count past",
		`{{ repeat (int .Values.size) "x" }}`:                                               "repeat would be larger than 64 MiB; see the value of /size",
		`{{ "x" | nindent (int .Values.size) }}`:                                            "the indentation would be larger",
		`{{ randAlphaNum (int .Values.size) }}`:                                             "randAlphaNum would count past",
		`{{ randBytes (int .Values.size) }}`:                                                "randBytes would count past",
		`{{ $s := "x" }}{{ range .Values.size }}{{ $s = print $s $s }}{{ end }}`:            "a variable would be larger",
	} {
		c := files{"templates/NOTES.txt": template}.chart(t)
		for _, e := range engines {
			assert.Contains(t, refusal(t, using(e, c, values.Set("size=50000000000"))), want, template)
		}
	}
}

func TestTextForTplCannotExhaustTheProcess(t *testing.T) {
	c := files{"templates/NOTES.txt": "{{ . | tpl .Values.a }}", "templates/_h.tpl": `{{ define "run" }}{{ tpl .Values.a . }}{{ end }}`}.chart(t)
	for text, want := range map[string]string{
		`{{ range list 1 2 }}{{ tpl $.Values.a $ }}{{ end }}`:            "tpl more than 100, so they may never end; see the value of /a (values.yaml:1)",
		`{{ range .Values }}{{ tpl . $ }}{{ end }}`:                      "may never end; see the value of /a",
		`{{ include "run" . }}`:                                          "may never end; see the value of /a",
		`{{ define "x" }}{{ template "x" }}{{ end }}{{ template "x" }}`:  "may never end",
		`{{ until 2000000000 }}`:                                         "until would count past",
		`{{ $s := repeat 100000 "x" }}{{ replace "" $s $s }}`:            "replace would be larger",
		`{{ until 100000 | join (repeat 100000 "x") }}`:                  "join would be larger",
		`{{ range until 1000 }}{{ $_ := repeat 60000000 "x" }}{{ end }}`: "print more than 256 MiB",
	} {
		for _, e := range engines {
			assert.Contains(t, refusal(t, using(e, c, yamlLayer("a: '"+text+"'"))), want, text)
		}
	}
}

func TestContextStopsALoop(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	c := files{"templates/NOTES.txt": `{{ lookup "v1" "Node" "" "a" }}{{ range .Values.size }}{{ end }}`}.chart(t)
	input, err := render.Source(c, values.Set("size=50000000000")).Prepare(ctx, request)
	assert.NoError(t, err)
	_, err = input.Render(ctx, bundle.Environment{Lookup: func(context.Context, schema.GroupVersionKind, string, string) ([]*unstructured.Unstructured, error) {
		cancel()
		return nil, nil
	}})
	assert.ErrorIs(t, err, context.Canceled)
}

// A difference between the trial pass and the real one would show as an unstable field.
func TestTrialPassRendersTheSame(t *testing.T) {
	const template = `{{- define "empty" }}{{ end }}{{ $l := list 1 2 3 }}
{{- range $i, $v := $l }}{{ if eq $i 0 }}{{ continue }}{{ else if eq $i 2 }}{{ break }}{{ end }}{ {{- $v }}}{{ $.Values.absent }}{{ $n := $.Values.absent }}{{ $n }}
{{- $.Capabilities.KubeVersion }}{{ $l = rest $l }}{{ else }}none{{ end }} {{ $l }} {{ block "b" 7 }}{{ . }}{{ end }}{{ template "empty" }}
{{- seq 3 }} {{ until -2 }} {{ untilStep 0 5 2 }} {{ "a" | repeat 2 | indent 1 | replace "a" "b" }} {{ join "," $l }} {{ lookup "v1" "Node" "" "" }} {{/* a comment */}}`
	c := files{
		"files/text":       template,
		"templates/_h.tpl": `{{ define "own" }}` + strings.NewReplacer(`{{- define "empty" }}{{ end }}`, "", `block "b"`, "with").Replace(template) + `{{ end }}{{ define "empty" }}kept{{ end }}`,
		"templates/a.yaml": configMap("a", `own: {{ include "own" . | quote }}`, `given: {{ tpl (.Files.Get "files/text") . | quote }}`),
	}.chart(t)
	for _, e := range engines {
		for _, env := range []bundle.Environment{{}, answering(storedSecret(), nil)} {
			got := mustRenderIn(t, using(e, c), env)
			assert.Contains(t, data(t, got, "a")["given"], "{2}v1.34.3 [2 3] 7kept1 2 3 [0 -1] [0 2 4]  bb 2,3 map[")
			assert.Empty(t, got.Unstable)
			assert.NotContains(t, strings.Join(got.Warnings, " "), "twice")
		}
	}
}
