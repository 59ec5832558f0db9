package render_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render"
)

func TestKustomizePatch(t *testing.T) {
	c := files{"templates/a.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {affinity: null, containers: [{name: a}, {name: b}]}}"}.chart(t)
	for patch, want := range map[string]string{
		"{kind: Pod, metadata: {name: any}, spec: {containers: [{name: b, image: x}]}}": "  - image: x\n    name: b\n  - name: a\n",
		"- {op: add, path: /spec/affinity/a/b, value: x}":                               "    a:\n      b: x\n",
		"- {op: add, path: /spec/containers/-1/args/-, value: x}":                       "    - x\n    name: b\n",
		`[{"op": "replace", "path": "/spec/hostname", "value": "x"}]`:                   "  hostname: x\n",
		"- {op: replace, path: /metadata/annotations/a~1b, value: x}":                   "    a/b: x\n",
	} {
		text, err := yaml.Marshal(objects(t, mustRender(t, withSteps(c, render.KustomizePatch(drift.Target{Kind: "Pod"}, patch))))["a"].Object)
		assert.NoError(t, err)
		assert.Contains(t, string(text), want, patch)
	}
	for _, op := range []string{
		"op: add, path: /spec/containers/2/image", "op: replace, path: /spec/containers/2", "op: replace, path: /spec/absent/a", "op: remove, path: /spec/absent",
	} {
		step := render.KustomizePatch(drift.Target{}, "[{op: test, path: /kind, value: Pod}, {"+op+", value: "+secret+"}]")
		assert.Regexp(t, `Pod a .*: operation 2 .*: the path is missing`, refusal(t, withSteps(c, step)))
	}
}
