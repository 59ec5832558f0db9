package render_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
)

// noting returns a chart whose notes are the given template.
func noting(t *testing.T, template string) bundle.Source {
	return render.Source(files{
		"values.yaml":                `{group: b.example, test: '{{ .Capabilities.APIVersions.Has "b.example/v1" }}'}`,
		"templates/_helpers.tpl":     `{{ define "served" }}{{ .list.Has .api }}{{ end }}`,
		"templates/NOTES.txt":        template,
		"charts/sub/Chart.yaml":      header("sub"),
		"charts/sub/templates/_.tpl": `{{ define "sub.served" }}{{ .Capabilities.APIVersions.Has "b.example/v1" }}{{ end }}`,
	}.chart(t))
}

func TestAPIsThatAChartAsksAbout(t *testing.T) {
	for _, template := range []string{
		`{{ .Capabilities.APIVersions.Has "b.example/v1" }}`,
		`{{ printf "%s/v1" .Values.group | .Capabilities.APIVersions.Has }}`,
		`{{ include "served" (dict "list" .Capabilities.APIVersions "api" "b.example/v1") }}`,
		`{{ include "served" (deepCopy (dict "list" .Capabilities.APIVersions "api" "b.example/v1")) }}`,
		`{{ include "sub.served" .Subcharts.sub }}`,
		`{{ tpl .Values.test (deepCopy .) }}`,
		`{{ (index . "Capabilities").APIVersions.Has "b.example/v1" }}`,
		`{{ has (print .Values.group "/v1") $.Capabilities.APIVersions }}`,
		`{{ $_ := now }}{{ .Capabilities.APIVersions | mustHas "b.example/v1" }}`,
	} {
		t.Run(template, func(t *testing.T) {
			src := noting(t, template)
			c := mustRenderIn(t, src, bundle.Environment{APIVersions: []string{"v1", "b.example/v1"}, Unavailable: []string{"b.example"}})
			assert.Equal(t, "true", c.Notes)
			assert.Equal(t, map[string]bool{"b.example/v1": true}, c.APIs)
			assert.Equal(t, request.KubeVersion, c.KubeVersion)

			c = mustRenderIn(t, src, bundle.Environment{APIVersions: []string{"v1"}, Unavailable: []string{"c.example"}})
			assert.Equal(t, "false", c.Notes)
			assert.Equal(t, map[string]bool{"b.example/v1": false}, c.APIs)

			_, err := try(t, src, bundle.Environment{APIVersions: []string{"v1"}, Unavailable: []string{"b.example"}})
			require.EqualError(t, err, `the chart asks whether b.example/v1 is served, which is unknown: the API group "b.example" did not answer`)
			assert.NotErrorIs(t, err, bundle.ErrInvalid)
		})
	}
	assert.Empty(t, mustRender(t, noting(t, `{{ if false }}{{ .Capabilities.APIVersions.Has "a/v1" }}{{ end }}`)).APIs)
}

func TestChartThatReadsTheWholeListOfAPIs(t *testing.T) {
	for template, want := range map[string]string{
		`{{ range .Capabilities.APIVersions }}{{ . }},{{ end }}`:          "v1,a/v1,",
		`{{ without .Capabilities.APIVersions "v1" | has "a/v1" }}`:       "true",
		`{{ len .Capabilities.APIVersions }}`:                             "2",
		`{{ .Capabilities.APIVersions }}`:                                 "[v1 a/v1]",
		`{{ join "," .Capabilities.APIVersions }}`:                        "v1,a/v1",
		`{{ contains "[v1 a/v1]" (toString .Capabilities) }}`:             "true",
		`{{ (toYaml .Capabilities | fromYaml).APIVersions }}`:             "[v1 a/v1]",
		`{{ contains "a/v1" (toToml .Capabilities) }}`:                    "true",
		`{{ typeOf .Capabilities }} {{ .Capabilities.Copy.APIVersions }}`: "*chartutil.Capabilities [v1 a/v1]",
	} {
		t.Run(template, func(t *testing.T) {
			src := render.Source(files{"templates/a.yaml": configMap("a", "v: '"+template+"'", "w: {{ tpl `x` . }}")}.chart(t))
			env := bundle.Environment{APIVersions: []string{"v1", "a/v1"}}
			c := mustRenderIn(t, src, env)
			assert.Equal(t, want, data(t, c, "a")["v"])
			assert.Equal(t, map[string]bool{"*": false, "v1": true, "a/v1": true}, c.APIs)
			assert.Empty(t, c.Unstable)
			assert.Empty(t, c.Warnings)

			env.Unavailable = []string{"b"}
			_, err := try(t, src, env)
			require.ErrorContains(t, err, `reads the whole list of APIs, which is incomplete: the API group "b" did not answer`)
			assert.NotErrorIs(t, err, bundle.ErrInvalid)
		})
	}
}

func TestFailureForWantOfAnAPIThatDidNotAnswer(t *testing.T) {
	env := bundle.Environment{APIVersions: []string{"v1"}, Unavailable: []string{"b"}}
	for template, isInvalid := range map[string]bool{
		`{{ if not (.Capabilities.APIVersions.Has "b/v1") }}{{ fail "install b" }}{{ end }}`: false,
		`{{ if not (.Capabilities.APIVersions.Has "b/v1") }}a: b: c{{ end }}`:                false,
		`{{ if lt (len .Capabilities.APIVersions) 2 }}{{ fail "install b" }}{{ end }}`:       false,
		`{{ if not (.Capabilities.APIVersions.Has "c/v1") }}{{ fail "install c" }}{{ end }}`: true,
		`{{ if not (has "c/v1" .Capabilities.APIVersions) }}{{ fail "install c" }}{{ end }}`: true,
	} {
		_, err := try(t, render.Source(files{"templates/a.yaml": template}.chart(t)), env)
		if isInvalid {
			assert.ErrorIs(t, err, bundle.ErrInvalid, template)
		} else {
			assert.ErrorContains(t, err, `"b" did not answer`, template)
			assert.NotErrorIs(t, err, bundle.ErrInvalid, template)
		}
	}
}

func TestExpectedCRDsAreNotListed(t *testing.T) {
	src := render.Source(files{
		"crds/cart.yaml":      cartCRD,
		"templates/NOTES.txt": `{{ .Capabilities.APIVersions.Has "example.com/v1/Cart" }}`,
	}.chart(t))
	c := mustRenderIn(t, src, bundle.Environment{APIVersions: []string{"v1"}, ExpectCRDs: true, Unavailable: []string{"example.com"}})
	assert.Equal(t, "true", c.Notes)
	assert.Equal(t, map[string]bool{"example.com/v1/Cart": false}, c.APIs)
}

func TestLookupOfAKindThatIsNotServed(t *testing.T) {
	src := noting(t, `{{ lookup "policy/v1" "PodSecurityPolicy" "" "x" }}`)
	env := answering(nil, &meta.NoKindMatchError{})
	env.APIVersions = []string{"policy/v1"}
	c := mustRenderIn(t, src, env)
	assert.Equal(t, "map[]", c.Notes)
	assert.Equal(t, map[string]bool{"policy/v1/PodSecurityPolicy": false}, c.APIs)

	env.Unavailable = []string{"policy"}
	_, err := try(t, src, env)
	assert.ErrorContains(t, err, `"policy" did not answer`)
	assert.NotErrorIs(t, err, bundle.ErrInvalid)
}
