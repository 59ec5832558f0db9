package drift_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render/bundle"
)

func TestPreserve(t *testing.T) {
	for _, tc := range []struct {
		name, path, desired, live, want string
		suppressed                      []string
	}{
		{"value", "/spec/a", `{a: 1, b: 1}`, `{a: 5, b: 2}`, `{a: 5, b: 1}`, []string{"changed /spec/a"}},
		{"absence", "/spec/a", `{a: 1, b: 1}`, `{b: 1}`, `{b: 1}`, []string{"missing /spec/a"}},
		{"absent parent", "/spec/m/a", `{m: {a: 1}, b: 1}`, `{b: 1}`, `{b: 1}`, []string{"missing /spec/m/a"}},
		{"absent on both sides", "/spec/x/y/0", `{a: 1}`, `{a: 2}`, `{a: 1}`, nil},
		{"through a scalar", "/spec/a/b", `{a: 1}`, `{a: 2}`, `{a: 1}`, nil},
		{"dropped by the chart", "/spec/m/a", `{b: 1}`, `{m: {a: 1, c: 1}}`, `{b: 1, m: {a: 1}}`, nil},
		{"escapes", "/spec/a~1b~0", `{a/b~: 1}`, `{a/b~: 2}`, `{a/b~: 2}`, []string{"changed /spec/a~1b~0"}},
		{"glob", "/spec/x.*.z", `{x.y.z: 1, x.z: 1}`, `{x.y.z: 2, x.z: 2}`, `{x.y.z: 2, x.z: 1}`, []string{"changed /spec/x.y.z"}},
		{"digits as a key", "/spec/0", `{"0": 1}`, `{"0": 2}`, `{"0": 2}`, []string{"changed /spec/0"}},
		{"index", "/spec/l/1", `{l: [a, b, c]}`, `{l: [d, e, f]}`, `{l: [a, e, c]}`, []string{"changed /spec/l/1"}},
		{
			"index, with an item put before it", "/spec/l/0/v",
			`{l: [{name: a, v: 1}]}`, `{l: [{name: z, v: 9}, {name: a, v: 2}]}`,
			`{l: [{name: a, v: 2}]}`, []string{"changed /spec/l/[name=a]/v"},
		},
		{
			"key, in another order", "/spec/l/[name=a]/v",
			`{l: [{name: b, v: 1}, {name: a, v: 1, w: 1}]}`, `{l: [{name: a, v: 2}, {name: b, v: 3}]}`,
			`{l: [{name: b, v: 1}, {name: a, v: 2, w: 1}]}`, []string{"changed /spec/l/[name=a]/v"},
		},
		{
			"a new item is created whole, and a dropped one goes", "/spec/l/*/v",
			`{l: [{name: new, v: 1}]}`, `{l: [{name: old, v: 2}]}`, `{l: [{name: new, v: 1}]}`, nil,
		},
		{
			"an excluded item keeps its place", "/spec/l/[name=x]",
			`{l: [{name: a}, {name: b}]}`, `{l: [{name: a}, {name: x}, {name: b}]}`, `{l: [{name: a}, {name: x}, {name: b}]}`, nil,
		},
		{
			"a dropped probe goes whole", "/spec/livenessProbe/periodSeconds",
			`{a: 1}`, `{livenessProbe: {periodSeconds: 5, tcpSocket: {port: 1}}}`, `{a: 1}`, nil,
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			live, want := widget(tc.live), widget(tc.want)
			live.SetResourceVersion("7")
			want.SetResourceVersion("7")
			got := drift.Preserve(widget(tc.desired), live, excluding(t, tc.path))
			assert.Equal(t, want, got.Object)
			assert.Equal(t, tc.suppressed, summary(got.Suppressed))
			assert.False(t, got.Whole)
		})
	}
}

func TestPreserveWithNothingToKeep(t *testing.T) {
	desired, live := widget(`{a: 1}`), widget(`{a: 2}`)
	live.SetResourceVersion("7")
	assert.Equal(t, drift.Preserved{Object: desired}, drift.Preserve(desired, nil, excluding(t, "/spec/a")))
	got := drift.Preserve(desired, live, drift.Options{})
	assert.Equal(t, drift.Preserved{Object: desired}, got)
	got.Object.SetName("other")
	assert.Equal(t, "w", desired.GetName())
}

func TestWholeObject(t *testing.T) {
	desired, live, opts := widget(`{a: 1}`), widget(`{a: 2}`), excluding(t, "")
	live.SetUID("u")
	got := drift.Preserve(desired, live, opts)
	assert.True(t, got.Whole)
	assert.Equal(t, widget(`{a: 2}`), got.Object)
	assert.Equal(t, []string{"changed /spec/a"}, summary(got.Suppressed))
	assert.Equal(t, drift.Result{Certain: true}, drift.Compare(desired, live, opts))
	assert.Equal(t, drift.Result{Certain: true}, drift.Compare(desired, nil, opts))
}

func TestDriftOnly(t *testing.T) {
	desired, live := widget(`{a: 1}`), widget(`{a: 2}`)
	opts := options(t, drift.Exclusion{Paths: []string{"/spec/a"}, DriftOnly: true})
	assert.Equal(t, live, drift.Preserve(desired, live, opts).Object)
	opts.Upgrade = true
	assert.Equal(t, desired, drift.Preserve(desired, live, opts).Object)
}

func TestUpgradeThatMovesAnIndexedItem(t *testing.T) {
	opts := excluding(t, "/spec/containers/0/image")
	opts.Upgrade = true
	got := drift.Preserve(
		pod(`{containers: [{name: new, image: v1}, {name: app, image: v2}]}`),
		pod(`{containers: [{name: injected, image: i}, {name: app, image: pinned}]}`), opts)
	assert.Equal(t, pod(`{containers: [{name: new, image: v1}, {name: app, image: pinned}]}`), got.Object)
}

func TestSecretKeyByEitherName(t *testing.T) {
	for _, path := range []string{"/data/a", "/stringData/a"} {
		got := drift.Preserve(secret(`stringData: {a: chart, b: chart}`), secret(`data: {a: bGl2ZQ==, b: bGl2ZQ==}`), excluding(t, path))
		assert.Equal(t, secret(`data: {a: bGl2ZQ==, b: Y2hhcnQ=}`), got.Object)
	}
}

func TestAutoscales(t *testing.T) {
	const hpa, keda = "autoscaling/v2, kind: HorizontalPodAutoscaler", "keda.sh/v1alpha1, kind: ScaledObject"
	for _, tc := range []struct{ kind, ref, group, target string }{
		{hpa, `{apiVersion: apps/v1, kind: StatefulSet, name: web}`, "apps", "StatefulSet"},
		{hpa, `{apiVersion: example.com/v1, kind: Widget, name: web}`, "example.com", "Widget"},
		{hpa, `{kind: Deployment, name: web}`, "apps", "Deployment"},
		{keda, `{name: web}`, "apps", "Deployment"},
		{hpa, `{name: web}`, "", ""},
		{hpa, `web`, "", ""},
		{"example.com/v1, kind: ScaledObject", `{name: web}`, "", ""},
	} {
		key, ok := drift.Autoscales(parse(`{apiVersion: ` + tc.kind + `, metadata: {namespace: shop}, spec: {scaleTargetRef: ` + tc.ref + `}}`))
		if assert.Equal(t, tc.target != "", ok, tc) && ok {
			assert.Equal(t, bundle.Key{Group: tc.group, Kind: tc.target, Namespace: "shop", Name: "web"}, key)
		}
	}
}
