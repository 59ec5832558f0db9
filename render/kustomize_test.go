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

func TestKustomizePatchMerges(t *testing.T) {
	const service, custom = "apiVersion: v1, kind: Service", "apiVersion: example.com/v1, kind: Widget"
	const dns = "{ports: [{port: 53}, {port: 53, protocol: UDP}]}"
	for name, c := range map[string]struct{ kind, spec, patch, want, refusal string }{
		"one protocol of a port":    {kind: service, spec: dns, patch: "{ports: [{port: 53, protocol: UDP, name: u}]}", want: "{ports: [{port: 53}, {port: 53, protocol: UDP, name: u}]}"},
		"one protocol is deleted":   {kind: service, spec: dns, patch: "{ports: [{port: 53, protocol: TCP, $patch: delete}]}", want: "{ports: [{port: 53, protocol: UDP}]}"},
		"another protocol is added": {kind: service, spec: "{ports: [{port: 443}]}", patch: "{ports: [{port: 443, protocol: UDP}]}", want: "{ports: [{port: 443, protocol: UDP}, {port: 443}]}"},
		"no protocol is given":      {kind: service, spec: "{ports: [{port: 53, protocol: UDP}]}", patch: "{ports: [{port: 53, name: u}]}", want: "{ports: [{port: 53, protocol: UDP, name: u}]}"},
		"a map is deleted":          {kind: service, spec: "{type: NodePort, selector: {a: b}}", patch: "{selector: {$patch: delete}}", want: "{type: NodePort}"},
		"a custom kind's map":       {kind: custom, spec: "{a: {b: 1}, list: [{name: a}]}", patch: "{a: {$patch: replace, c: 2}, list: [{name: b}]}", want: "{a: {c: 2}, list: [{name: b}]}"},
		"a custom kind's list":      {kind: custom, spec: "{list: [{name: a}]}", patch: "{list: [{name: a, $patch: delete}]}", refusal: `"list" has no merge key`},
		"an item with no key":       {kind: service, spec: dns, patch: "{ports: [{name: u}]}", refusal: `lacks its merge key "port"`},
		"the whole object":          {kind: service, spec: dns, patch: "{}\n$patch: replace", refusal: "cannot replace a whole object"},
		"a map for a list":          {kind: service, spec: dns, patch: "{ports: {port: 53}}", refusal: "the object has something else"},
	} {
		chart := files{"templates/a.yaml": "{" + c.kind + ", metadata: {name: a}, spec: " + c.spec + "}"}.chart(t)
		source := withSteps(chart, render.KustomizePatch(drift.Target{Name: "a"}, "spec: "+c.patch))
		if c.refusal != "" {
			assert.Contains(t, refusal(t, source), c.refusal, name)
			continue
		}
		got, err := yaml.Marshal(objects(t, mustRender(t, source))["a"].Object["spec"])
		assert.NoError(t, err)
		assert.YAMLEq(t, c.want, string(got), name)
	}
}
