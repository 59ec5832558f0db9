package schema_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

func strictChart() files {
	return files{
		"values.yaml":      "replicaCount: 1\ncrds:\n  enabled: false\nimage:\n  tag: v1\n",
		"templates/a.yaml": "{{ .Values.replicaCount }} {{ .Values.crds.enabled }} {{ .Values.image.tag }}",
		"values.schema.json": `{"additionalProperties": false, "properties": {
			"replicaCount": {"type": "integer"},
			"crds": {"additionalProperties": false, "properties": {"enabled": {"type": "boolean"}}},
			"image": {"required": ["tag"], "properties": {"tag": {"type": "string"}}}}}`,
	}
}

func TestTheWipe(t *testing.T) {
	found := strictChart().check(t, "crds:\n  enabled: true\n  replicaCount: 2\n")

	err := found.Err()
	assert.EqualError(t, err, "v.yaml:3: error: /crds/replicaCount: is not allowed by the schema; did you mean /replicaCount?")
	assert.ErrorIs(t, err, schema.ErrInvalid)
	assert.NotErrorIs(t, err, schema.ErrUnchecked)
	assert.Equal(t, []string{"/crds/replicaCount"}, found.UnknownKeys())
	assert.Equal(t, found, schema.FindingsOf(fmt.Errorf("wrapped: %w", err)))

	data, err := json.Marshal(found)
	require.NoError(t, err)
	assert.JSONEq(t, `{"findings": [{"severity": "error", "kind": "unknown-key", "chart": "app", "path": "/crds/replicaCount",
		"message": "is not allowed by the schema", "source": "v.yaml", "line": 3, "suggestions": ["/replicaCount"]}]}`, string(data))
	var back schema.Findings
	require.NoError(t, json.Unmarshal(data, &back))
	assert.Equal(t, found, back)
}

func TestJSONSaysWhatWasExpected(t *testing.T) {
	data, err := json.Marshal(strictChart().check(t, "replicaCount: hunter2"))
	require.NoError(t, err)
	assert.Contains(t, string(data), `"expected":"an integer"`)
	assert.NotContains(t, string(data), "hunter2")
}

func TestJSONHasNoNulls(t *testing.T) {
	data, err := json.Marshal(strictChart().check(t, ""))
	require.NoError(t, err)
	assert.JSONEq(t, `{"findings": []}`, string(data))

	_, err = values.Merge(t.Context(), values.YAML("v.yaml", []byte("a: 1\na: 2")))
	data, err = json.Marshal(schema.FindingsOf(err))
	require.NoError(t, err)
	assert.JSONEq(t, `{"findings": [{"severity": "error", "kind": "invalid", "path": "/a", "message": "appears twice, at line 1 and line 2",
		"source": "v.yaml", "line": 2, "suggestions": []}]}`, string(data))
}

func TestUnknownKeysAreErrorsOnlyWhenStrict(t *testing.T) {
	c, v := strictChart().load(t), parse(t, "image:\n  tga: v2\n")
	for _, opts := range []schema.Options{{}, {SkipAll: true}} {
		found := compile(t, c, opts).Check(v)
		assert.Equal(t, "v.yaml:2: warning: /image/tga: is not read by the chart; did you mean /image/tag?", found.String())
		assert.NoError(t, found.Err())
		assert.Equal(t, []string{"/image/tga"}, found.UnknownKeys())
	}
	assert.ErrorIs(t, compile(t, c, schema.Options{Strict: true}).Check(v).Err(), schema.ErrInvalid)
}

func TestTheRestOfTheFileRanksSuggestions(t *testing.T) {
	f := files{
		"values.yaml":      "cache: {enabled: true, size: 1}\nclaim: {enabled: true, size: 1}\nqueue: {enabled: true, size: 1}",
		"templates/a.yaml": `{{ range list "cache" "claim" "queue" }}{{ with index $.Values . }}{{ .enabled }} {{ .size }}{{ end }}{{ end }}`,
	}
	for text, want := range map[string]string{
		"enabled: false":                                             "/cache/enabled",
		"enabled: false\nqueue: {size: 2}":                           "/queue/enabled",
		"cache: {enabled: true}\nenabled: false":                     "/claim/enabled",
		"cache: {size: 2}\nclaim: {size: 2}\nenabled: false":         "/claim/enabled",
		"queue: {size: 2}\nenabled: false\ncache: {size: 2}":         "/queue/enabled",
		"claim: {size: 2}\nqueue: {size: 2}\nenabled: false\n# done": "/queue/enabled",
	} {
		found := f.check(t, text)
		require.Len(t, found, 1, text)
		assert.Equal(t, want, found[0].Suggestions[0], text)
	}
}

func TestAKeyOutdentedFromAFreeFormMap(t *testing.T) {
	f := files{
		"values.yaml":      "env: {}\nnodeSelector: {}\nresources: {}",
		"templates/a.yaml": "{{ toYaml .Values.env }} {{ toYaml .Values.nodeSelector }} {{ toYaml .Values.resources }}",
	}
	for text, want := range map[string][]string{
		"resources:\nlimits: {cpu: 1}":             {"/resources/limits"},
		"env: {A: b}\nnodeSelector:\ndisk: ssd":    {"/nodeSelector/disk"},
		"env: {A: b}\nLOG_LEVEL: a\nnodeSelector:": {"/env/LOG_LEVEL"},
		"env: {A: b}\nzebra: a":                    nil,
		"resources:\nzebra: a":                     nil,
	} {
		found := f.check(t, text)
		require.Len(t, found, 1, text)
		assert.Equal(t, want, found[0].Suggestions, text)
	}
}

func TestAChartThatUsesAllItsValuesSaysWhatWentUnchecked(t *testing.T) {
	f := files{"values.yaml": "replicaCount: 1", "templates/a.yaml": readsAll}
	found := f.check(t, "replicas: 2\nzebra: a")
	assert.Equal(t, `v.yaml:1: warning: /replicas: is not named by the chart, and looks like a mistake; did you mean /replicaCount?
v.yaml:2: note: /zebra: is not named by the chart, which uses its values in a way that this check cannot follow, so the key may have no effect`, found.String())
	assert.Equal(t, []string{"/replicas"}, found.UnknownKeys(), "an undecided key holds no upgrade")
	assert.NoError(t, compile(t, f.load(t), schema.Options{Strict: true}).Check(parse(t, "zebra: a")).Err())
}

func TestEveryUnknownKeyIsReportedAmongThousands(t *testing.T) {
	var text strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&text, "zebra%d: 1\n", i)
	}
	assert.Len(t, files{"templates/a.yaml": ""}.check(t, text.String()).UnknownKeys(), 2000)
}

func TestAMistakeInAFreeFormMapIsNotCalledUnread(t *testing.T) {
	f := files{"values.yaml": "resources: {limits: {cpu: 1}}", "templates/a.yaml": "{{ toYaml .Values.resources }}"}
	assert.Equal(t, "v.yaml:1: warning: /resources/cpu: is in a map that takes any key, but looks like a mistake; did you mean /resources/limits/cpu or /resources/requests/cpu?",
		f.check(t, "resources: {cpu: 2}").String())
}

func TestMessages(t *testing.T) {
	const volume = `{"oneOf": [
		{"type": "string"},
		{"properties": {"kind": {"const": "claim"}, "size": {"type": "string"}}, "required": ["size"], "additionalProperties": false},
		{"properties": {"kind": {"const": "host"}, "path": {"type": "string"}}, "required": ["path"], "additionalProperties": false}]}`
	for _, tc := range []struct{ schema, value, want string }{
		{`{"type": ["integer", "null"]}`, `hunter2`, `/k: must be an integer or null, not a string`},
		{`{"enum": ["a", 1, null]}`, `hunter2`, `/k: must be "a", 1 or null`},
		{`{"const": true}`, `hunter2`, `/k: must be true`},
		{`{"pattern": "^v"}`, `hunter2`, `/k: must be a string that matches ^v`},
		{`{"maxLength": 1}`, `hunter2`, `/k: must be a string of at most 1 character`},
		{`{"maximum": 65535}`, `424242`, `/k: must be at most 65535`},
		{`{"multipleOf": 0.8}`, `424242`, `/k: must be a multiple of 0.8`},
		{`{"uniqueItems": true}`, `[hunter2, hunter2]`, `/k: must be a list without repeated items`},
		{`{"contains": {"const": 1}}`, `[hunter2]`, `/k: must be a list with at least 1 item of the form under "contains"`},
		{`{"items": {"required": ["name"]}}`, `[{name: a}, {}]`, `/k/1/name: is required`},
		{`{"dependentRequired": {"a": ["b"]}}`, `{a: hunter2}`, `/k/b: is required when a is set`},
		{`{"not": {"required": ["a", "b"]}}`, `{a: 1, b: 2}`, `/k: must not have a together with b`},
		{`{"not": false, "properties": {"not": {"not": {}}}}`, `{not: 1}`, `/k/not: is of a form that the schema forbids`},
		{`{"properties": {"old": false}}`, `{old: hunter2}`, `/k/old: is not allowed by the schema`},
		{`{"properties": {"a/b %": {"type": "null"}}}`, `{a/b %: 1}`, `/k/a~1b %: must be null, not a number`},
		{`{"additionalProperties": false}`, `{"\e[2J": 1}`, `/k/\x1b[2J: is not allowed by the schema`},
		{`{"propertyNames": {"maxLength": 2}}`, `{abc: 1}`, `/k/abc: is not allowed by the schema: its name must be a string of at most 2 characters`},
		{`{"if": {"required": ["tls"]}, "then": {"required": ["key"]}}`, `{tls: true}`, `/k/key: is required`},
		{`{"allOf": [{"properties": {"a": {"type": "null"}, "b": {}}}], "unevaluatedProperties": false}`, `{a: 1, b: 1}`, `/k/a: must be null, not a number`},
		{`{"anyOf": [{"type": "string"}, {"type": "integer"}]}`, `[]`, `/k: must be a string or an integer, not a list`},
		{`{"anyOf": [{"const": "auto"}, {"type": "integer"}]}`, `hunter2`, `/k: must be "auto" or an integer`},
		{`{"oneOf": [{}, {}]}`, `hunter2`, `/k: matches several alternatives, where the schema allows only one`},
		{volume, `{kind: host, path: 1}`, `/k/path: must be a string, not a number`},
		{volume, `{kind: claim}`, `/k/size: is required`},
		{volume, `{kind: hunter2, path: /}`, `/k/kind: must be "claim" or "host"`},
	} {
		t.Run(tc.want, func(t *testing.T) {
			found := withSchema(`{"properties": {"k": `+tc.schema+`}}`).check(t, "# comment\nk: "+tc.value)
			assert.Equal(t, "v.yaml:2: error: "+tc.want, found.String())
			assert.NotRegexp(t, "hunter2|424242", fmt.Sprintf("%#v", found))
		})
	}
}

func TestFindingsAreData(t *testing.T) {
	found := strictChart().check(t, "replicaCount: two")
	assert.Equal(t, schema.Findings{{
		Severity: schema.SeverityError, Kind: schema.KindInvalid, Chart: "app", Path: "/replicaCount",
		Message: "must be an integer, not a string", Expected: "an integer", Source: "v.yaml", Line: 1,
	}}, found)
}

func TestANullThatRemovesARequiredDefaultIsNamed(t *testing.T) {
	assert.Equal(t, "v.yaml:2: error: /image/tag: is required, but this null removes it",
		strictChart().check(t, "image:\n  tag: null\n").String())
}

func TestAChartsOwnDefaults(t *testing.T) {
	f := strictChart()
	f["values.yaml"] = "crds: {}\nreplicaCount: 1\nreplicaCount: one\n---\nimage: {}\n"
	assert.Equal(t, `app/values.yaml:3: error: /replicaCount: must be an integer, not a string
app/values.yaml:5: warning: Helm reads only the first document of a chart's defaults
app/values.yaml:3: warning: /replicaCount: appears twice, at line 2 and line 3; Helm keeps only the last`, f.check(t, "").String())
}

func TestSurprises(t *testing.T) {
	f := files{
		"Chart.yaml":                 metadata("app", "name: db, condition: db.enabled"),
		"values.yaml":                "image: {tag: hunter2}\nenv: {}\nport: {number: 80}\nglobal: {zone: a}\ndb: {extra: 1}",
		"values.schema.json":         `{"properties": {"port": {"type": ["object", "number"]}}}`,
		"templates/a.yaml":           "{{ toYaml .Values.image }} {{ toYaml .Values.env }}",
		"charts/db/Chart.yaml":       metadata("db"),
		"charts/db/values.yaml":      "limits: {cpu: 1, memory: 2}\nconfig: {}",
		"charts/db/templates/a.yaml": readsAll,
	}
	for text, want := range map[string]string{
		"image: hunter2":               "warning: /image: is a string, and replaces a default that is a map",
		"image: {tag: {a: hunter2}}":   "warning: /image/tag: is a map, and replaces a default that is a string",
		"env: [a]":                     "note: /env: is a list, and replaces a default that is a map",
		`image: ""`:                    "note: /image: is a string, and replaces a default that is a map",
		"image: []":                    "note: /image: is a list, and replaces a default that is a map",
		"port: 80":                     "note: /port: is a number, and replaces a default that is a map",
		`db: {enabled: "false"}`:       "warning: /db/enabled: is a string, not a boolean, so it does not switch the subchart db on or off",
		"db: false":                    "error: /db: holds the values of a subchart, so it must be a map, not a boolean",
		"env: {on: 1}":                 `warning: /env/true: Helm reads the key on as "true"; quote it to keep it as written`,
		"db: null":                     "warning: /db: this null has no effect: Helm fills the key in again",
		"global: {zone: null}":         "warning: /global/zone: this null has no effect on the subchart db, which keeps its default; set /db/global/zone to null too",
		"db: {extra: null}":            "warning: /db/extra: this null has no effect on the defaults of the subchart db, which lack the key, so it stays as null",
		"db: {limits: {cpu: null}}":    "",
		"db: {config: {grpc: null}}":   "",
		"image: {tag: null, id: null}": "",
	} {
		if want != "" {
			want = "v.yaml:1: " + want
		}
		assert.Equal(t, want, f.check(t, text).String(), text)
	}
	assert.Empty(t, f.check(t, "global: {zone: null}\ndb: {global: {zone: null}}"), "the advice works")
}

func TestAnotherTypeIsExpectedWhereATemplateAsksForIt(t *testing.T) {
	f := files{
		"values.yaml":      "provider: {name: a}\nclaim: {name: a}",
		"templates/a.yaml": `{{ if kindIs "string" .Values.provider }}{{ .Values.provider }}{{ end }} {{ .Values.claim.name }}`,
	}
	found := f.check(t, "provider: b\nclaim: b")
	assert.Equal(t, []string{"/claim"}, pathsOf(found, schema.SeverityWarning))
	assert.Equal(t, []string{"/provider"}, pathsOf(found, schema.SeverityNote))
}

func TestACountThatWouldExhaustMemoryIsRefused(t *testing.T) {
	f := files{"templates/a.yaml": `{{ $n := .Values.replicas | default 1 | int }}{{ range until $n }}{{ end }}
		{{ range .Values.pools }}{{ untilStep 0 (atoi .size) 1 }}{{ end }}
		{{ int .Values.bytes }} {{ untilStep 0 (int .Values.span) 1000000 }}`}
	for text, want := range map[string][]string{
		"replicas: 1000000":                     nil,
		"replicas: 1000001":                     {"/replicas"},
		"replicas: -3000000000":                 {"/replicas"},
		`pools: [{size: "3000000000"}]`:         {"/pools/0/size"},
		"{bytes: 3000000000, span: 3000000000}": nil,
	} {
		assert.Equal(t, want, pathsOf(f.check(t, text), schema.SeverityError), text)
	}
}

func TestValuesThatDoNotMeanWhatTheySeemTo(t *testing.T) {
	f := files{
		"Chart.yaml":            metadata("app", "name: db, condition: db.enabled"),
		"values.yaml":           "claim: {enabled: true, class: ''}\ndebug: false\nssl: 'on'\neither: true\ndb: {enabled: true}",
		"values.schema.json":    `{"properties": {"either": {"type": ["boolean", "string"]}}}`,
		"templates/a.yaml":      readsAll,
		"charts/db/Chart.yaml":  metadata("db"),
		"charts/db/values.yaml": "claim: {size: 1Gi}",
	}
	const blank = "has nothing after it, so it is null and removes the chart's default; delete the key, or write null if that is meant"
	for text, want := range map[string]string{
		"claim:\n  # class: fast": "warning: /claim: " + blank,
		"claim: {enabled: }":      "warning: /claim/enabled: " + blank,
		"db: {claim: }":           "note: /db/claim: " + blank,
		`claim: ""`:               "warning: /claim: is a string, and replaces a default that is a map",
		"claim: null":             "",
		"claim: ~":                "",
		"claim: {class: }":        "",
		"claim:\n---\nclaim: {}":  "",
		`debug: "False"`:          `warning: /debug: is a string where the default is a boolean, and a template's "if" takes any text for true`,
		`db: {enabled: "false"}`:  "warning: /db/enabled: is a string, not a boolean, so it does not switch the subchart db on or off",
		`debug: "true"`:           "",
		`either: "false"`:         "",
		"ssl: off":                "warning: /ssl: is a boolean where the default is a word; quote on, off, yes and no to keep them as words",
		`ssl: "off"`:              "",
	} {
		if want != "" {
			want = "v.yaml:1: " + want
		}
		assert.Equal(t, want, f.check(t, text).String(), text)
	}
}

func TestOneChartFromManyGoroutines(t *testing.T) {
	f := umbrella()
	maps.Copy(f, files{"values.yaml": "global: {deep: {a: {b: 1}}}"})
	const text = "global: {x: 1, registry: 2}\ncache: {enabled: true, sise: 1, a: 1, b: 2}\ndb: {size: big}"
	want := f.check(t, text)
	require.Greater(t, len(want), 5)

	c, v := f.load(t), parse(t, text)
	var wg sync.WaitGroup
	for range 16 {
		wg.Go(func() {
			s, err := schema.Compile(t.Context(), c, schema.Options{})
			assert.NoError(t, err)
			assert.Equal(t, want, s.Check(v))
		})
	}
	wg.Wait()
}

func TestZeroValuesNeverPass(t *testing.T) {
	_, err := schema.Compile(t.Context(), nil, schema.Options{})
	assert.Error(t, err)
	assert.ErrorIs(t, new(schema.Schema).Check(nil).Err(), schema.ErrUnchecked)
	assert.ErrorIs(t, compile(t, withSchema(`{"required": ["a"]}`).load(t), schema.Options{}).Check(nil).Err(), schema.ErrInvalid)
}

func TestClearingADefaultListIsOnlyANote(t *testing.T) {
	f := files{"values.yaml": "pools: [a]", "templates/a.yaml": readsAll}
	assert.Equal(t, []string{"/pools"}, pathsOf(f.check(t, "pools: {}"), schema.SeverityNote))
	assert.Equal(t, []string{"/pools"}, pathsOf(f.check(t, "pools: {a: b}"), schema.SeverityWarning))
}
