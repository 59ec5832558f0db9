package drift_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/safehelm/safehelm/drift"
)

func TestObjectsOptOutAsInFluxAndSveltos(t *testing.T) {
	const (
		flux    = `{helm.toolkit.fluxcd.io/driftDetection: Disabled}`
		sveltos = `annotations: {projectsveltos.io/driftDetectionIgnore: ""}`
	)
	marked := func(mark, value string) object {
		return parse(`{apiVersion: v1, kind: ConfigMap, data: {k: ` + value + `}, metadata: {name: c, ` + mark + `}}`)
	}
	for name, tc := range map[string]struct {
		desired, live string
		ignored       bool
	}{
		"Flux's annotation":         {"annotations: " + flux, "", true},
		"Flux's label":              {"labels: " + flux, "", true},
		"Flux's, on the live one":   {"", "annotations: " + flux, true},
		"Flux's, enabled":           {"labels: {helm.toolkit.fluxcd.io/driftDetection: enabled}", "", false},
		"Sveltos's, with any value": {sveltos, "", true},
		"Sveltos's, on the live":    {"", sveltos, false},
	} {
		t.Run(name, func(t *testing.T) {
			desired, live := marked(tc.desired, "a"), marked(tc.live, "b")
			assert.Equal(t, tc.ignored, len(drift.Compare(desired, live, drift.Options{}).Diff) == 0)
			assert.Equal(t, tc.ignored, drift.Preserve(desired, live, drift.Options{}).Whole)
			assert.Equal(t, tc.ignored && tc.desired != "", len(drift.Compare(desired, nil, drift.Options{}).Diff) == 0, "once deleted")
			assert.Equal(t, desired, drift.Preserve(desired, live, drift.Options{Upgrade: true}).Object, "an upgrade still sets it")
		})
	}
}

func TestNegativeIndexesCountFromTheEnd(t *testing.T) {
	for _, tc := range []struct {
		path, desired, live string
		drift               []string
	}{
		{"/spec/l/-1", `{l: [a, b, c]}`, `{l: [a, e, f]}`, []string{"changed /spec/l/1"}},
		{"/spec/l/-3", `{l: [a, b, c]}`, `{l: [d, b, c]}`, nil},
		{"/spec/l/-4", `{l: [a, b, c]}`, `{l: [d, b, c]}`, []string{"changed /spec/l/0"}},
		{"/spec/-1", `{"-1": 1}`, `{"-1": 2}`, nil},
		{"/spec/l/-1", `{l: [{name: a, v: 1}, {name: b}]}`, `{l: [{name: a, v: 2}]}`, []string{"changed /spec/l/[name=a]/v"}},
		{
			"/spec/l/*/args/-1",
			`{l: [{name: a, args: [1]}, {name: b, args: [1, 2]}]}`, `{l: [{name: a, args: [5]}, {name: b, args: [6, 7]}]}`,
			[]string{"changed /spec/l/[name=b]/args/0"},
		},
		{"/spec/l/[name=b]/args/-1", `{l: [{name: b, args: [1, 2]}]}`, `{l: [{name: b, args: [1, 7]}]}`, nil},
	} {
		assert.Equal(t, tc.drift, summary(drift.Compare(widget(tc.desired), widget(tc.live), excluding(t, tc.path)).Diff), tc.path)
	}
	assert.Equal(t, []string{`exclusion 1: path "/spec/l/-2" is in no object that it selects`},
		excluding(t, "/spec/l/-1", "/spec/l/-2").Exclusions.Unmatched([]object{widget(`{l: [a]}`)}))
}
