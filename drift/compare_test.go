package drift_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/drift"
)

// These objects have no managedFields, as in a cache that strips them.
func TestCompareWithoutManagedFields(t *testing.T) {
	container := func(fields string) object { return pod(`{containers: [{name: a, ` + fields + `}]}`) }
	const at = " /spec/containers/[name=a]"
	for _, tc := range []struct {
		name          string
		desired, live object
		want          []string
	}{
		{"quantities", container(`resources: {limits: {cpu: 1000m, memory: 1024Mi, x/y: 2}}`), container(`resources: {limits: {cpu: "1", memory: 1Gi, x/y: "2"}}`), nil},
		{"another quantity", container(`resources: {limits: {cpu: 1001m}}`), container(`resources: {limits: {cpu: "1"}}`), []string{"changed" + at + "/resources/limits/cpu"}},
		{"an absurd quantity", container(`resources: {limits: {cpu: "1e999999999"}}`), container(`resources: {limits: {cpu: "1"}}`), []string{"changed" + at + "/resources/limits/cpu"}},
		{"not a quantity", container(`env: [{name: E, value: 1000m}]`), container(`env: [{name: E, value: "1"}]`), []string{"changed" + at + "/env/[name=E]/value"}},
		{"a custom resource keeps what it is given", widget(`{limits: {cpu: 1000m}, b: false}`), widget(`{limits: {cpu: "1"}}`), []string{"missing /spec/b", "changed /spec/limits/cpu"}},
		{"empties", container(`tty: false, args: [], workingDir: "", lifecycle: null, imagePullPolicy: ""`), container(`imagePullPolicy: Always`), nil},
		{"a false that matters", container(`securityContext: {privileged: false}`), container(`image: i`), []string{"missing" + at + "/securityContext"}},
		{"an empty that matters", pod(`{volumes: [{name: v, emptyDir: {}}]}`), pod(`{volumes: [{name: v}]}`), []string{"missing /spec/volumes/[name=v]/emptyDir"}},
		{"an empty label", pod(`{nodeSelector: {a: ""}}`), pod(`{nodeSelector: {}}`), []string{"missing /spec/nodeSelector/a"}},
		{"a defaulted key", container(`ports: [{containerPort: 80}]`), container(`ports: [{containerPort: 80, protocol: UDP}, {containerPort: 80, protocol: TCP}]`), nil},
		{"an argument put in", container(`args: [a, b, c]`), container(`args: [a, x, b, c]`), []string{"extra" + at + "/args/1"}},
		{"order", container(`env: [{name: A}, {name: B}]`), container(`env: [{name: B}, {name: X}, {name: A}]`), []string{"reordered" + at + "/env"}},
		{"another type", widget(`{a: {b: 1}}`), widget(`{a: [1]}`), []string{"changed /spec/a"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			result := drift.Compare(tc.desired, tc.live, options(t))
			assert.Equal(t, tc.want, summary(result.Diff))
			assert.Equal(t, tc.want == nil, result.Patch.Empty())
			assert.False(t, result.Certain)
		})
	}
}

func TestObjectsBuiltInGo(t *testing.T) {
	desired, live := widget(`{}`), widget(`{count: 3, big: 9007199254740993, whole: 2, m: {a: b}, l: [x]}`)
	desired.Object["spec"] = map[string]any{
		"count": 3, "big": uint64(9007199254740993), "whole": 2.0, "m": map[string]string{"a": "b"}, "l": []string{"x"},
	}
	assert.Empty(t, drift.Compare(desired, live, drift.Options{}).Diff)
	assert.Equal(t, live, drift.Preserve(desired, nil, drift.Options{}).Object)
	assert.Equal(t, drift.Fingerprint(live), drift.Fingerprint(desired))
}

func TestNilObjects(t *testing.T) {
	obj := widget(`{a: 1}`)
	gone := drift.Compare(obj, nil, drift.Options{})
	assert.Equal(t, drift.Result{Diff: drift.Diff{{Type: drift.Missing, Desired: obj.Object}}, Certain: true}, gone)
	assert.Equal(t, drift.Diff{{Type: drift.Extra, Live: obj.Object}}, drift.Between(obj, nil))
	assert.Empty(t, drift.Between(nil, nil))
	assert.Zero(t, drift.Compare(nil, obj, drift.Options{}))
	assert.Zero(t, drift.Preserve(nil, obj, drift.Options{}))
	assert.Nil(t, drift.WithoutAdditions(obj, nil, options(t)))
	assert.Empty(t, drift.Fingerprint(nil))
}

func TestPatchFailsOnWhatChangedSince(t *testing.T) {
	desired := pod(`{containers: [{name: a, image: v1}]}`)
	patch := drift.Compare(desired, pod(`{containers: [{name: a, image: v2}]}`), drift.Options{}).Patch.Bytes()
	for _, since := range []string{`[{name: a, image: v3}]`, `[{name: b, image: v2}, {name: a, image: v2}]`} {
		_, err := tryPatch(t, pod(`{containers: `+since+`}`), patch)
		assert.ErrorContains(t, err, "test failed")
	}

	live := pod(`{containers: [{name: a}]}`)
	live.SetResourceVersion("1")
	patch = drift.Compare(desired, live, drift.Options{}).Patch.Bytes()
	assert.Equal(t, desired.Object["spec"], patched(t, live, patch).Object["spec"])
	live.SetResourceVersion("2")
	_, err := tryPatch(t, live, patch)
	assert.ErrorContains(t, err, "test failed")
}

func TestText(t *testing.T) {
	diff := drift.Diff{
		{Type: drift.Changed, Path: "/data/conf", Live: "a\nb\nsame\nc\n", Desired: "a\nB\nsame\n", Manager: "vi"},
		{Type: drift.Extra, Path: "/\x1b[2J", Live: "<\u202e>"},
		{Type: drift.Reordered, Path: "/env", Live: []any{"B", "A"}, Desired: []any{"A", "B"}},
	}
	assert.Equal(t, `~ /data/conf: (by vi)
    - b
    - c
    + B
- /\x1b[2J: "<\u202e>"
~ /env: order ["B","A"] -> ["A","B"]
`, diff.String())
	assert.Equal(t, "  \x1b[32m+ (whole object): 1\x1b[0m\n",
		drift.Diff{{Type: drift.Missing, Desired: 1}}.Text(drift.TextOptions{Color: true, Indent: "  "}))

	long := drift.Diff{
		{Type: drift.Changed, Live: "", Desired: strings.Repeat("line\n", 1000)},
		{Type: drift.Missing, Desired: strings.Repeat("x", 1<<20)},
	}.String()
	assert.Contains(t, long, "… and 980 more lines")
	assert.Less(t, len(long), 1000)
}

func TestLongValuesShowWhereTheyDiffer(t *testing.T) {
	common := strings.Repeat("x", 1000)
	text := drift.Diff{{Type: drift.Changed, Live: common + "old" + common, Desired: common + "new" + common}}.String()
	assert.Contains(t, text, "xoldx")
	assert.Contains(t, text, "xnewx")
	assert.Less(t, len(text), 500)
}

func TestFingerprint(t *testing.T) {
	base := parse(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, labels: {a: b}},
		spec: {s: text, i: -1, f: 1.5, t: true, u: false, z: null, l: [a, b], m: {status: 1}}}`)
	// Fingerprints are stored: a new encoding needs a new version.
	require.Equal(t, "16WMh5T7PpYQgme0cTLx0", drift.Fingerprint(base))
	require.Equal(t, "1QMQRL5rHAudXWH2KN56R", drift.Fingerprint(secretAt("7", `data: {a: YQ==}`)))

	assert.Equal(t, drift.Fingerprint(base), drift.Fingerprint(patched(t, base, []byte(`[
		{op: add, path: /status, value: {a: 1}}, {op: add, path: /metadata/resourceVersion, value: "2"},
		{op: add, path: /metadata/generation, value: 2}, {op: add, path: /metadata/managedFields, value: [{}]}]`))))

	seen := map[string]string{drift.Fingerprint(base): "the original"}
	for path, values := range map[string][]string{
		"/metadata/labels/a": {`c`}, "/spec/m/status": {`2`}, "/spec/i": {`"-1"`, `1`}, "/spec/z": {`""`, `{}`, `[]`, `false`, `0`},
		"/spec/l": {`[b, a]`, `[ab]`, `[[a], b]`, `[[a, b]]`},
	} {
		for _, value := range values {
			change := fmt.Sprintf(`[{op: replace, path: %s, value: %s}]`, path, value)
			fingerprint := drift.Fingerprint(patched(t, base, []byte(change)))
			assert.Empty(t, seen[fingerprint], change)
			seen[fingerprint] = change
		}
	}
}

func secretAt(resourceVersion, fields string) object {
	obj := secret(fields)
	obj.SetUID("u")
	obj.SetResourceVersion(resourceVersion)
	return obj
}

func TestFingerprintConfirmsNoGuessAtASecret(t *testing.T) {
	fingerprint := drift.Fingerprint(secretAt("7", `data: {a: YQ==}`))
	assert.Equal(t, fingerprint, drift.Fingerprint(secretAt("7", `data: {a: Yg==}`)))
	assert.NotEqual(t, fingerprint, drift.Fingerprint(secretAt("8", `data: {a: Yg==}`)))
	assert.NotEqual(t, drift.Fingerprint(secret(`data: {a: YQ==}`)), drift.Fingerprint(secret(`data: {a: Yg==}`)))
}
