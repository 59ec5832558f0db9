package render_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/drift"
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
		`[{{ repeat (mul .Values.n 60000 | int) "1," }}]`:                                                                "the output has more than 1000000 values",
		`{{ repeat (mul .Values.n 15000 | int) "- a: b\n" }}`:                                                            "the output has more than 1000000 values",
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

func TestSlowWorkInALoopIsRefusedWithItsCount(t *testing.T) {
	const keys = "generate more than 300 keys, certificates and password hashes"
	for body, want := range map[string]string{
		`{{ genSignedCert (print $i) nil nil 1 $ca }}`:           keys,
		`{{ genSelfSignedCert (print $i) nil nil 1 }}`:           keys,
		`{{ genPrivateKey "ecdsa" }}`:                            keys,
		`{{ htpasswd (print $i) (randAlphaNum 200 | trunc 9) }}`: keys,
		`{{ bcrypt (print $i) }}`:                                keys,
		`{{ $_ := adler32sum $text }}`:                           "functions read more than 256 MiB of text and lists",
		`{{ $_ := has 0 $all }}`:                                 "functions read more than 256 MiB of text and lists",
		`{{ lookup "v1" "Secret" "shop" (print $i) }}`:           "lookup is asked for more than 10000 different objects",
		`{{ repeat (add $i 20000 | int) "x" }}`:                  "the output would be larger than 64 MiB",
	} {
		const start = `{{ $ca := genCA "ca" 1 }}{{ $text := repeat 1000000 "x" }}`
		for _, loop := range []string{`{{ $all := until (int .Values.n) }}{{ range $i := $all }}`, `{{ $all := until 50000 }}{{ range $i := .Values.n }}`} {
			c := files{"templates/NOTES.txt": start + loop + body + "{{ end }}"}.chart(t)
			assert.Contains(t, refusal(t, render.Source(c, values.Set("n=500000"))), want+"; see the value of /n (--set)", body)
		}
	}
}

func TestAliasesCannotExhaustTheProcess(t *testing.T) {
	long := "s: &s " + strings.Repeat("x", 100_000) + "\nl: [" + strings.Repeat("*s,", 1000) + "]"
	many := "a: &a [" + strings.Repeat("{a: b},", 500) + "]\nl: [" + strings.Repeat("*a,", 50) + "]"
	for _, tc := range []struct{ template, text, want string }{
		{configMap("a") + "\n{{ .Values.text }}", long, "the output, with its YAML aliases expanded, would be larger than 64 MiB"},
		{"{{ range until 20 }}\n---\n" + configMap("a{{ . }}") + "\n{{ $.Values.text }}{{ end }}", many, "with its YAML aliases expanded"},
		{"# {{ fromYaml .Values.text | len }}", long, "the result of fromYaml would be larger"},
	} {
		c := files{"templates/a.yaml": tc.template}.chart(t)
		for _, e := range engines {
			assert.Contains(t, refusal(t, using(e, c, values.Map("values", map[string]any{"text": tc.text}))), tc.want)
		}
	}
	patch := render.MergePatch(drift.Target{Kind: "Secret"}, long)
	assert.Contains(t, refusal(t, withSteps(app.chart(t), patch)), "its YAML aliases expand to more than 64 MiB")
}

func TestTheTrialPassRefusesNothingHarmless(t *testing.T) {
	const helpers = `{{ define "name" }}{{ $_ := set . "root" . }}{{ .root.Release.Name }}{{ end }}`
	for _, template := range []string{
		`{{ tpl "{{ include \"name\" . }}" . }}`,
		`{{ $_ := set . "root" . }}{{ tpl "{{ $_ := set . \"a\" 1 }}{{ $_ := merge (dict) . }}{{ .Release.Name }}" . }}`,
		`{{ $_ := set . "root" . }}{{ (push list . | chunk 1 | first | first).Release.Name }}`,
		`{{ printf (print "%s 1" (repeat 1000 "[")) (repeat 100000 "web") | trunc 3 }}`,
		`{{ range .Values.absent }}{{ else }}{{ range $i := 1 }}web{{ end }}{{ end }}`,
		`{{ (fromYaml "a: &a web\nb: *a").b }}`,
	} {
		c := files{"templates/_h.tpl": helpers, "templates/a.yaml": configMap("a", "name: &name "+template, "again: *name")}.chart(t)
		for _, e := range engines {
			got, err := try(t, using(e, c), bundle.Environment{})
			if assert.NoError(t, err, template) {
				assert.Equal(t, "web", data(t, got, "a")["again"], template)
				assert.Empty(t, got.APIs, template)
			}
		}
	}
}

func TestKeysThatTheTrialPassReusesAreUnstable(t *testing.T) {
	c := files{"templates/a.yaml": configMap("a",
		`a: {{ genPrivateKey "ecdsa" | quote }}`, `b: {{ genPrivateKey "ecdsa" | quote }}`, `c: {{ htpasswd "me" "x" }}`, `d: {{ bcrypt "x" }}`,
		`unknown: {{ genPrivateKey "other" }}`, `user: {{ htpasswd "me" "x" | splitList ":" | first }}`,
	)}.chart(t)
	got := mustRender(t, render.Source(c))
	assert.Equal(t, []string{"/data/a", "/data/b", "/data/c", "/data/d"}, got.Unstable[0].Paths)
	assert.NotEqual(t, data(t, got, "a")["a"], data(t, got, "a")["b"])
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
