package drift_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/drift"
)

const canary = "839201746551"

var encodedCanary = base64.StdEncoding.EncodeToString([]byte(canary))

func secret(fields string) object {
	return parse(`{apiVersion: v1, kind: Secret, metadata: {name: s}, ` + fields + `}`)
}

func assertNoCanary(t *testing.T, values ...any) {
	t.Helper()
	for _, v := range values {
		// Through an unexported field, fmt calls no String method.
		printed := toJSON(t, v) + fmt.Sprintf("%v %+[1]v %#[1]v %[1]s %[1]q %+v %#[2]v", v, struct{ inner any }{v})
		require.NotContains(t, printed, canary)
		require.NotContains(t, printed, encodedCanary)
	}
}

func TestCanary(t *testing.T) {
	fill := strings.NewReplacer("PLAIN", canary, "BASE64", encodedCanary).Replace
	objects := []object{nil, secret(`data: {key: b3RoZXI=}`), widget(`{manifest: {kind: Secret, data: {key: b3RoZXI=}}}`), widget(`{all: []}`)}
	for _, fields := range []string{
		`data: {key: BASE64}`, `stringData: {key: "PLAIN"}`, `stringData: {key: PLAIN}`, `data: {key: "PLAIN!"}`,
		`data: {key: {"PLAIN": null}}`, `data: {key: {"PLAIN": 1, b: 2}}`, `data: {key: [PLAIN]}`, `data: "PLAIN"`,
		`data: [{name: "PLAIN"}, {name: b}]`, `data: [{name: b}, {name: "PLAIN"}]`, `data: 1, stringData: {key: "PLAIN"}`,
		`stringdata: {key: "PLAIN"}`, `password: "PLAIN"`, `spec: {data: {key: BASE64}}`,
	} {
		objects = append(objects, secret(fill(fields)))
	}
	for _, manifest := range []string{
		`{apiVersion: v1, kind: Secret, metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"data":{"key":"BASE64"}}'}}}`,
		`{apiVersion: v1, kind: Secret, metadata: {annotations: {note: "was PLAIN"}}}`,
		`{apiVersion: v1, kind: Secret, metadata: {stringData: {key: "PLAIN"}}}`,
		`{apiVersion: v1, kind: Secret, metadata: {labels: {copy: "PLAIN"}}, data: {key: BASE64}}`,
		`{apiVersion: core/v1, kind: secret, data: {key: BASE64}}`,
	} {
		objects = append(objects, parse(fill(manifest)))
	}
	objects = append(objects,
		widget(fill(`{manifest: {kind: Secret, data: {key: BASE64}}}`)),
		widget(fill(`{all: [{apiVersion: v1, kind: Secret, stringData: {key: PLAIN}}]}`)))

	for _, opts := range []drift.Options{{}, excluding(t, "/*/key"), excluding(t, "/*/*/*"), excluding(t, "")} {
		for _, a := range objects {
			for _, b := range objects {
				preserved := drift.Preserve(a, b, opts)
				assertNoCanary(t, drift.Compare(a, b, opts), drift.CompareDryRun(a, a, b, opts), preserved, drift.Between(a, b))
				assert.NotContains(t, toJSON(t, preserved.Object), "redacted")
			}
		}
	}
}

func TestSecretDiffNamesKeys(t *testing.T) {
	desired, live := secret(`stringData: {a: "`+canary+`", b: same, c: new}`), secret(`data: {a: b2xk, b: "c2Ft\nZQ=="}`)
	result := drift.Compare(desired, live, drift.Options{})
	assert.Equal(t, "~ /data/a: (redacted) -> (redacted)\n+ /data/c: (redacted)\n", result.Diff.String())
	assert.True(t, result.Diff[0].Redacted)
	assert.Equal(t, "replace /data/a, add /data/c", result.Patch.String())
	assertNoCanary(t, result.Patch)
	assert.Contains(t, string(result.Patch.Bytes()), encodedCanary)
}

func TestSecretValuesElsewhere(t *testing.T) {
	diff := drift.Between(
		pod(`{env: [{name: URL, value: none}], args: []}`),
		pod(`{env: [{name: URL, value: "db://u:`+canary+`@db"}, {name: "`+canary+`"}], args: [`+encodedCanary+`, `+canary+`], keep: shown}`))
	clean := diff.Redact(secret(`data: {key: ` + encodedCanary + `}`))
	assertNoCanary(t, clean)
	assert.Contains(t, clean.String(), `"db://u:(redacted)@db"`)
	assert.Contains(t, clean.String(), `"shown"`)
	assert.Contains(t, diff.String(), canary, "the receiver is not modified")
}
