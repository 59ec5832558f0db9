package render_test

import (
	"encoding/json"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
)

const patched = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web, finalizers: [a, b]}
spec:
  template:
    spec:
      containers:
      - {name: a, image: a, args: [x], livenessProbe: {tcpSocket: {port: 1}}, env: [{name: A, value: a}, {name: B, value: b}]}
      - {name: b, image: b, ports: [{containerPort: 1}, {containerPort: 2, protocol: TCP}], volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}]}
      - {name: dns, image: dns, env: [{name: A, value: a}, {name: B}, {name: A, value: c}], ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}]}
      topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: DoNotSchedule, maxSkew: 1}]
`

func kustomize(t *testing.T, patch string) ([]byte, error) {
	config, err := json.Marshal(map[string]any{
		"resources": []string{"in.yaml"},
		"patches":   []any{map[string]any{"patch": patch, "target": map[string]string{"kind": "Deployment"}}},
	})
	require.NoError(t, err)
	fs := filesys.MakeFsInMemory()
	require.NoError(t, fs.WriteFile("kustomization.yaml", config))
	require.NoError(t, fs.WriteFile("in.yaml", []byte(patched)))
	out, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(fs, ".")
	if err != nil {
		return nil, err
	}
	return out.AsYaml()
}

func TestKustomizePatchEqualsKustomize(t *testing.T) {
	c, err := chart.FromFS(fstest.MapFS{
		"Chart.yaml": {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0}")}, "templates/a.yaml": {Data: []byte(patched)},
	})
	require.NoError(t, err)
	const head, containers = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: any}\n", "/spec/template/spec/containers"
	pod := func(list string) string { return head + "spec: {template: {spec: {containers: " + list + "}}}" }
	for _, patch := range []string{
		"- {op: replace, path: /spec/replicas, value: 2}",
		"- {op: add, path: /metadata/annotations/a~1b, value: c}",
		"- {op: replace, path: /metadata/annotations/a, value: c}",
		"- {op: replace, path: " + containers + "/-1/image, value: c}",
		"- {op: add, path: " + containers + "/0/args/-, value: z}",
		"- {op: replace, path: " + containers + "/3, value: {}}",
		"- {op: replace, path: /spec/strategy/type, value: Recreate}",
		"- {op: remove, path: /spec/replicas}",
		head + "spec: {replicas: 2}",
		head + "$patch: delete",
		pod("[{name: a, args: [z], env: [{name: A, $patch: delete}]}]"),
		pod("[{name: a, env: [{name: C, value: c}]}]"),
		pod("[{name: a, env: [{name: B, value: c}]}]"),
		pod("[{name: b, image: c}]"),
		pod("[{name: c, image: c}]"),
		pod("[{name: b, ports: [{containerPort: 3}]}]"),
		pod("[{name: b, ports: [{containerPort: 2, protocol: TCP, name: x}]}]"),
		pod("[{name: b, volumeMounts: [{mountPath: /b, readOnly: true}]}]"),
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: any, finalizers: [c, b]}}",
		pod("[{name: c, image: c}, {name: b, image: d}]"),
		pod("[{name: b, image: null}, {name: a, image: d}]"),
		pod("[{name: c, image: c}, {$patch: replace}]"),
		pod("[{name: a, env: [{$patch: delete}]}]"),
		pod("[{name: a, env: [{$patch: merge}, {name: C}]}]"),
		pod("[{name: a, env: []}]"),
		pod("[{name: a, livenessProbe: {$patch: delete}, readinessProbe: {$patch: delete}}]"),
		pod("[{name: a, livenessProbe: {$patch: replace, exec: {command: [x]}}}]"),
		pod("[{name: a, livenessProbe: {$patch: merge, periodSeconds: 1}}]"),
		pod("[{name: a, livenessProbe: {$patch: other}}]"),
		pod("[{name: a, livenessProbe: [x]}]"),
		pod("[{name: a, env: {A: b}}]"),
		pod("[{name: c, image: c, args: null, env: [{name: A, $patch: delete}, {name: B}]}]"),
		pod("[{name: dns, ports: [{containerPort: 53, protocol: UDP, hostPort: 53}]}]"),
		pod("[{name: dns, ports: [{containerPort: 53, protocol: UDP, $patch: delete}]}]"),
		pod("[{name: b, ports: [{containerPort: 2, protocol: UDP}]}]"),
		pod("[{name: dns, env: [{name: C}]}]"),
		pod("[{name: dns, env: [{name: A, $patch: delete}]}]"),
		head + "spec: {template: {spec: {topologySpreadConstraints: [{topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, maxSkew: 2}]}}}",
	} {
		text, theirErr := kustomize(t, patch)
		step := render.KustomizePatch(drift.Target{Kind: "Deployment"}, patch)
		got, err := offline(t, render.SourceWith(c, render.Options{Steps: []render.Step{step}}))
		if theirErr != nil {
			assert.Error(t, err, patch)
			continue
		}
		require.NoError(t, err, patch)
		want, err := bundle.Document{YAML: string(text)}.Objects()
		require.NoError(t, err)
		ours, err := bundle.Document{YAML: got.Manifest.Text()}.Objects()
		require.NoError(t, err)
		assert.Equal(t, asJSON(t, want), asJSON(t, ours), patch)
	}
}
