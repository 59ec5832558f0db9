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
		`{{ "x" | nindent (int .Values.size) }}`:                                            "nindent would be larger",
		`{{ randAlphaNum (int .Values.size) }}`:                                             "randAlphaNum would count past",
		`{{ randBytes (int .Values.size) }}`:                                                "randBytes would count past",
		`{{ $s := "x" }}{{ range .Values.size }}{{ $s = print $s $s }}{{ end }}`:            "print would be larger",
	} {
		c := files{"templates/NOTES.txt": template}.chart(t)
		for _, e := range engines {
			assert.Contains(t, refusal(t, using(e, c, values.Set("size=50000000000"))), want, template)
		}
	}
}

func TestSmallNumbersCannotExhaustTheProcess(t *testing.T) {
	const big = `{{ $s := repeat 1000000 "x" }}`
	for template, want := range map[string]string{
		big + `{{ range .Values.n }}{{ $s = printf "%s%s" $s $s }}{{ end }}`:                                             "printf would be larger",
		big + `{{ $d := dict "s" $s }}{{ range .Values.n }}{{ $_ := set $d "s" (cat $d.s $d.s) }}{{ end }}`:              "cat would be larger",
		`{{ $l := until 100000 }}{{ range .Values.n }}{{ $l = concat $l $l $l $l $l $l $l $l }}{{ end }}`:                "concat would be larger",
		`{{ $l := list }}{{ range .Values.n }}{{ $l = list $l $l }}{{ end }}{{ toYaml $l }}`:                             "toYaml would be larger",
		`{{ repeat (mul .Values.n 3000 | int) "\n---" }}`:                                                                "the output has more than 100000 documents",
		`[{{ repeat (mul .Values.n 60000 | int) "1," }}]`:                                                                "the output has more than 2000000 line breaks and commas",
		`{{ $d := dict }}{{ $_ := set $d "self" $d }}{{ deepCopy $d }}`:                                                  "deepCopy would be larger",
		`{{ mul .Values.n .Values.n .Values.n .Values.n | int | until }}`:                                                "until would count past",
		big + `{{ define "a" }}{{ include "a" (print . .) }}{{ end }}{{ include "a" $s }}`:                               "print would be larger",
		big + `{{ define "a" }}{{ . }}{{ end }}{{ range .Values.n }}{{ template "a" $s }}{{ template "a" $s }}{{ end }}`: "the output would be larger",
	} {
		c := files{"templates/NOTES.txt": template}.chart(t)
		for _, e := range engines {
			message := refusal(t, using(e, c, values.Set("n=40")))
			assert.Contains(t, message, "web/templates/NOTES.txt: the render is past a limit", template)
			assert.Contains(t, message, want, template)
		}
	}
}

func TestTextForTplCannotExhaustTheProcess(t *testing.T) {
	c := files{"templates/NOTES.txt": "{{ . | tpl .Values.a }}", "templates/_h.tpl": `{{ define "run" }}{{ tpl .Values.a . }}{{ end }}`}.chart(t)
	for text, want := range map[string]string{
		`{{ range list 1 2 }}{{ tpl $.Values.a $ }}{{ end }}`:                  "tpl more than 100, so they may never end; see the value of /a (values.yaml:1)",
		`{{ range .Values }}{{ tpl . $ }}{{ end }}`:                            "may never end; see the value of /a",
		`{{ include "run" . }}`:                                                "may never end; see the value of /a",
		`{{ define "x" }}{{ template "x" }}{{ end }}{{ template "x" }}`:        "may never end",
		`{{ until 2000000000 }}`:                                               "until would count past",
		`{{ $s := repeat 100000 "x" }}{{ replace "" $s $s }}`:                  "replace would be larger",
		`{{ until 100000 | join (repeat 100000 "x") }}`:                        "join would be larger",
		`{{ range until 1000 }}{{ $_ := repeat 60000000 "x" }}{{ end }}`:       "build more than 512 MiB",
		`{{ $l := list }}{{ range 40 }}{{ $l = list $l $l }}{{ end }}{{ $l }}`: "a printed value would be larger",
		`{{ $_ := set .Values "self" .Values }}{{ eq .Values .Values }}`:       "set would be larger",
		`{{ $s := repeat 9000000 "x" }}{{ cat $s $s $s $s $s $s $s $s }}`:      "cat would be larger",
		`{{ repeat 9000000 "x" | split "" }}`:                                  "split would be larger",
		`{{ repeat 9000000 "x" | fromYaml }}`:                                  "fromYaml would be larger",
		`{{ $s := repeat 100000 "x" }}{{ regexReplaceAll "x" $s $s }}`:         "regexReplaceAll would be larger",
		`{{ $s := repeat 100000 "x" }}{{ wrapWith 1 $s $s }}`:                  "wrapWith would be larger",
		`{{ printf "%999999d" (until 1000) }}`:                                 "printf would be larger",
		`{{ printf (repeat 1000 "%[1]s") (repeat 100000 "x") }}`:               "printf would be larger",
		`{{ until 100000 | uniq }}`:                                            "uniq would compare more than 20000",
		`{{ tpl (repeat 200000 "{{.}}") . }}`:                                  "the parsed text for tpl would be larger",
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

// A difference between the trial pass and the real one would show as a question about every API.
func TestTrialPassRendersTheSame(t *testing.T) {
	const template = `{{- define "empty" }}{{ end }}{{ $l := list 1 2 3 }}
{{- range $i, $v := $l }}{{ if eq $i 0 }}{{ continue }}{{ else if eq $i 2 }}{{ break }}{{ end }}{ {{- $v }}}{{ $.Values.absent }}{{ $n := $.Values.absent }}{{ $n }}
{{- $.Capabilities.KubeVersion }}{{ $l = rest $l }}{{ else }}none{{ end }} {{ $l }} {{ block "b" 7 }}{{ . }}{{ end }}{{ template "empty" }}
{{- seq 3 }} {{ until -2 }} {{ untilStep 0 5 2 }} {{ "a" | repeat 2 | indent 1 | replace "a" "b" }} {{ join "," $l }} {{ lookup "v1" "Node" "" "" }} {{/* a comment */}}
{{- $d := dict "a" (list 1.5 "<b>" nil) }}{{ toYaml $d }} {{ toYamlPretty $d }} {{ toJson $d }} {{ toToml (dict "a" 1) }} {{ fromToml "a = 1" }} {{ required "" 0 }}
{{- range list "[1]" "{\"a\": 1}" "{" "" }}{{ fromYaml . }} {{ fromYamlArray . }} {{ fromJson . }} {{ fromJsonArray . }}{{ end }}
{{- getHostByName "localhost" }} {{ html "<" }} {{ tpl "{{ define \"empty\" }}local{{ end }}{{ include \"empty\" . }}" . }} {{ include "empty" . }}
{{- tpl "<no value>" . | len }} {{ .Template }} {{ typeOf . }} {{ .Chart.Name }} {{ printf "%03d" 7 }}`
	c := files{
		"files/text":       template,
		"templates/_h.tpl": `{{ define "own" }}` + strings.NewReplacer(`{{- define "empty" }}{{ end }}`, "", `block "b"`, "with").Replace(template) + `{{ end }}{{ define "empty" }}kept{{ end }}`,
		"templates/a.yaml": configMap("a", `own: {{ include "own" . | quote }}`, `given: {{ tpl (.Files.Get "files/text") . | quote }}`),
	}.chart(t)
	for _, e := range engines {
		for _, env := range []bundle.Environment{{}, answering(storedSecret(), nil)} {
			got := mustRenderIn(t, using(e, c), env)
			assert.Contains(t, data(t, got, "a")["given"], "{2}v1.34.3 [2 3] 7kept1 2 3 [0 -1] [0 2 4]  bb 2,3 map[")
			assert.Empty(t, got.APIs)
			assert.NotContains(t, strings.Join(got.Warnings, " "), "twice")
		}
	}
}
