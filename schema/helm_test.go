package schema_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/safehelm/safehelm/internal/engine/helm3"
	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

var drafts = []string{
	"", "http://json-schema.org/schema#", "http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-06/schema#",
	"http://json-schema.org/draft-07/schema", "https://json-schema.org/draft/2019-09/schema", "https://json-schema.org/draft/2020-12/schema",
}

// keywordCases are schemas for the key "k". Some are invalid in some drafts.
var keywordCases = []string{
	`true`, `false`, `{"type": "integer"}`, `{"type": ["string", "null"]}`, `{"type": "int"}`, `{"type": []}`, `{"nullable": true, "type": "object"}`,
	`{"enum": [1, "a", null, {"a": 1}]}`, `{"enum": []}`, `{"enum": [1, 1]}`, `{"const": 1}`, `{"const": {"pattern": "(?=a)"}}`,
	`{"minimum": 1, "maximum": 1.5}`, `{"exclusiveMinimum": 1}`, `{"maximum": 1, "exclusiveMaximum": true}`, `{"multipleOf": 0.1}`, `{"multipleOf": 0}`,
	`{"minLength": 2, "maxLength": 2}`, `{"minLength": 2.0}`, `{"pattern": "^a"}`, `{"format": "email"}`, `{"format": "semver"}`,
	`{"contentEncoding": "base64"}`, `{"contentMediaType": "application/json", "contentSchema": false}`,
	`{"items": {"type": "integer"}}`, `{"items": [{"type": "integer"}], "additionalItems": false}`, `{"prefixItems": [{"type": "integer"}], "items": false}`,
	`{"contains": {"type": "string"}}`, `{"contains": {"type": "integer"}, "minContains": 0, "maxContains": 1}`,
	`{"uniqueItems": true, "minItems": 1, "maxItems": 2}`, `{"contains": {"type": "string"}, "unevaluatedItems": false}`,
	`{"required": ["a"]}`, `{"required": []}`, `{"required": true}`, `{"required": ["a", "a"]}`, `{"minProperties": 1, "maxProperties": 1}`,
	`{"properties": {"a": {}}, "additionalProperties": false}`, `{"patternProperties": {"^a": {"type": "integer"}}, "additionalProperties": {"type": "string"}}`,
	`{"additionalProperties": {"additionalProperties": false}}`, `{"propertyNames": {"const": "a"}}`, `{"regexProperties": true}`,
	`{"dependencies": {"a": ["b"], "b": {"required": ["c"]}}}`, `{"dependentRequired": {"a": ["b"]}}`, `{"dependentSchemas": {"a": false}}`,
	`{"anyOf": [{"properties": {"a": {}}}, {"properties": {"b": {"type": "integer"}}}], "unevaluatedProperties": false}`,
	`{"oneOf": [{"type": "number"}, {"type": "integer"}]}`, `{"allOf": [{"type": "string"}, {"minLength": 2}]}`, `{"not": {"type": "array"}}`,
	`{"if": {"type": "string"}, "then": {"minLength": 2}, "else": {"type": "object"}}`,
	`{"$ref": "#/properties/k/definitions/s", "definitions": {"s": {"type": "string"}}, "minLength": 2}`,
	`{"$ref": "#/properties/k/own/s", "own": {"s": {"contentEncoding": "base64", "type": "string"}}}`,
	`{"$ref": "#s", "$defs": {"s": {"$anchor": "s", "type": "string"}}}`,
	`{"type": ["array", "integer"], "items": {"$ref": "#/properties/k"}}`,
	`{"$dynamicAnchor": "n", "type": ["array", "integer"], "items": {"$dynamicRef": "#n"}}`,
	`{"description": 1}`, `{"examples": {}}`, `{"deprecated": "yes"}`, `{"writeOnly": 1}`, `{"default": null, "title": "t"}`,
}

const instances = `[null, true, 1, 1.5, 0.3, 1000000, "a", "é!", "1.2.3", [], [1], [1, 1], [1, "a"], [[1], ["a"]],
	{}, {"a": 1}, {"a": 1, "b": "x"}, {"(": 1}, {"": {"a": 1}}, {"pattern": "(?=a)"}]`

// agree compares our verdict with Helm's on each instance of the key "k".
func agree(t *testing.T, draft, keywords string, instances []any) (accepted, refused int) {
	t.Helper()
	if draft != "" {
		draft = `"$schema": "` + draft + `", `
	}
	text := `{` + draft + `"properties": {"k": ` + keywords + `}}`
	s, compileErr := schema.Compile(t.Context(), withSchema(text).load(t), schema.Options{})
	for _, instance := range instances {
		v, err := values.Merge(t.Context(), values.Map("m", map[string]any{"k": instance}))
		require.NoError(t, err)
		if err = compileErr; err == nil {
			err = s.Check(v).Err()
			assert.NotErrorIs(t, err, schema.ErrUnchecked)
		}
		helmErr := chartutil.ValidateAgainstSingleSchema(v.Map(), []byte(text))
		if (err == nil) != (helmErr == nil) {
			t.Errorf("%s on %#v\nHelm: %v\nours: %v", text, instance, helmErr, err)
			break
		}
		if err == nil {
			accepted++
		} else {
			refused++
		}
	}
	return accepted, refused
}

func TestVerdictsEqualHelmsOnEveryDraft(t *testing.T) {
	var all []any
	require.NoError(t, json.Unmarshal([]byte(instances), &all))
	var accepted, refused int
	for _, draft := range drafts {
		for _, keywords := range keywordCases {
			a, r := agree(t, draft, keywords, all)
			accepted, refused = accepted+a, refused+r
		}
	}
	t.Logf("%d accepted, %d refused", accepted, refused)
	assert.Greater(t, min(accepted, refused), 1000)
}

// Defaults that have passed once are not validated again, which must not show.
func TestVerdictsEqualHelmsBesideDefaults(t *testing.T) {
	const a = `"a": {"properties": {"size": {"maximum": 5}}}`
	for _, tc := range []struct {
		schema, values string
		accepted       bool
	}{
		{`{"properties": {` + a + `}, "unevaluatedProperties": false}`, "", true},
		{`{"properties": {` + a + `}}`, "a: {size: 6}", false},
		{`{"properties": {"a": {"type": "string"}}}`, "", false},
		{`{"properties": {` + a + `}, "required": ["a"]}`, "a: null", false},
		{`{"properties": {` + a + `}, "if": {"required": ["b"]}, "then": {"properties": {"a": {"maxProperties": 0}}}}`, "b: 1", false},
		{`{"properties": {` + a + `, "b": {"$ref": "#"}}}`, "b: {a: {size: 6}}", false},
		{`{"$dynamicAnchor": "top", "properties": {` + a + `, "b": {"$dynamicRef": "#top"}}}`, "b: {a: {size: 6}}", false},
		{`{"$schema": "https://json-schema.org/draft/2019-09/schema", "$recursiveAnchor": true,
			"properties": {` + a + `, "b": {"$recursiveRef": "#"}}}`, "b: {a: {size: 6}}", false},
	} {
		c, v := files{"values.yaml": "a: {size: 1}", "values.schema.json": tc.schema}.load(t), parse(t, tc.values)
		assert.Equal(t, tc.accepted, helmVerdict(c, v) == nil, tc.schema)
		assert.Equal(t, tc.accepted, compile(t, c, schema.Options{}).Check(v).Err() == nil, tc.schema)
	}
}

func TestFormatsEqualHelms(t *testing.T) {
	samples := []any{
		1, "", "a", "a b", "(", "%zz", `a\b`, "{a}", "{a", "/a~0", "/a~", "0/a", "01/a", "1#", "#a", "//a", "https://a.example/b?c#d", "http://[::1]/", "http://::1/", "https://é.example/é",
		"1.2.3", "v1.2.3", "1.2", "1.02.3", "1.2.3-rc.1+b-7", "1.2.3-01", "1.2.3-", "1.2.3+", "10.0.0.1", "10.0.0.256", "010.0.0.1", "+1.0.0.1", "::1", "::ffff:10.0.0.1", "fe80::1%eth0",
		"a@b.example", "a@", "a..b@c.example", ".a@b.example", `"a b"@c.example`, "a b@c.example", "a@[10.0.0.1]", "é@b.example", "A <a@b.example>", "a.example.", "-a.example", "a_b.example", strings.Repeat("a", 64),
		"2024-02-29", "2023-02-29", "2024-02-29T10:00:00Z", "2024-02-29t10:00:00.5+01:00", "2024-02-29 10:00:00Z", "23:59:60Z", "10:00:60Z", "10:00:00", "10:00:00.Z", "10:00:00+24:00",
		"P1D", "PT1H30M", "P1W", "P1W1D", "P1Y1D", "PT1H1S", "PT", "P", "5m", "P1M1Y", "2024-02-29T10:00:00Z/P1D", "P1D/P1D", "P1Y1D/2024-02-29T10:00:00Z", "P1DT", "@b.example", "a,b@c.example", "a@[IPv6:::1]", "a@[x]", "123e4567-e89b-12d3-a456-426614174000", "123e4567",
	}
	for _, format := range strings.Fields(`date-time date time duration period hostname email ip-address ipv4 ipv6 uri iri uri-reference uriref
		iri-reference uri-template regex json-pointer relative-json-pointer uuid semver idn-email int32`) {
		for i := range samples {
			agree(t, "http://json-schema.org/draft-07/schema#", `{"format": "`+format+`"}`, samples[i:i+1])
		}
	}
}

func TestVerdictsOnPublicCharts(t *testing.T) {
	dir := corpus.Shared(t, "values-cases")
	table, err := os.ReadFile(filepath.Join(dir, "verdicts.tsv"))
	require.NoError(t, err)
	charts := map[string]*chart.Chart{}
	var compared, exempted int
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		name, file, helmAccepts := cells[0], cells[1], cells[4] == "accept"
		t.Run(name+"/"+file, func(t *testing.T) {
			if charts[name] == nil {
				path := filepath.Join(dir, name)
				if _, err := os.Stat(filepath.Join(path, "Chart.yaml")); err != nil {
					path = corpus.Named(t, name).Dir
				}
				charts[name], err = chart.FromDir(path)
				require.NoError(t, err)
			}
			v, err := values.Merge(t.Context(), values.File(filepath.Join(dir, name, "cases", file)))
			require.NoError(t, err)
			compared++

			asHelm := compile(t, charts[name], schema.Options{Revoke: schema.AllExemptions}).Check(v).Err()
			require.NotErrorIs(t, asHelm, schema.ErrUnchecked)
			require.Equal(t, helmAccepts, asHelm == nil, "%v", asHelm)
			found := compile(t, charts[name], schema.Options{}).Check(v)
			if helmAccepts != (found.Err() == nil) {
				exempted++
				assert.False(t, helmAccepts)
				assert.True(t, slices.ContainsFunc(found, func(f schema.Finding) bool { return f.Kind == schema.KindExempt }))
			}
			if written := cells[6]; found.Err() != nil && written != "-" {
				assert.True(t, slices.ContainsFunc(pathsOf(found, schema.SeverityError), func(path string) bool {
					return strings.HasPrefix(written+"/", path+"/")
				}), "no error points to %s:\n%s", written, found)
			}
		})
	}
	t.Logf("%d verdicts compared; %d pass only through an exemption", compared, exempted)
}

func BenchmarkCheck(b *testing.B) {
	for _, name := range []string{"cert-manager", "traefik"} {
		c, err := chart.FromDir(corpus.Named(b, name).Dir)
		require.NoError(b, err)
		layer := values.File(corpus.Shared(b, "values-cases", name, "cases", "baseline.yaml"))
		merged := func() *values.Values {
			v, err := values.Merge(b.Context(), layer)
			require.NoError(b, err)
			return v
		}
		b.Run(name+"/safehelm", func(b *testing.B) {
			b.ReportAllocs()
			s := compile(b, c, schema.Options{})
			for b.Loop() {
				require.NoError(b, s.Check(merged()).Err())
			}
		})
		// Helm is timed on validation alone, with its values already coalesced.
		b.Run(name+"/helm", func(b *testing.B) {
			b.ReportAllocs()
			private := helm3.Export((*helmchart.Chart)(c).Shared())
			coalesced, err := chartutil.CoalesceValues(private, merged().Map())
			require.NoError(b, err)
			for b.Loop() {
				require.NoError(b, chartutil.ValidateAgainstSchema(private, coalesced))
			}
		})
	}
}

// BenchmarkCheckGrowth parses and checks more and more services, all of them
// right or all with the same mistake.
func BenchmarkCheckGrowth(b *testing.B) {
	s := compile(b, files{
		"templates/a.yaml": "{{ range .Values.services }}{{ .image }} {{ .replicas }} {{ toYaml .ports }}{{ end }}",
		"values.schema.json": `{"properties": {"services": {"additionalProperties": {"properties": {
			"image": {"type": "string"}, "replicas": {"type": "integer"}, "ports": {"items": {"maximum": 65535}}}}}}}`,
	}.load(b), schema.Options{})
	for _, tc := range []struct {
		name, field  string
		findingsEach int
	}{{"right", "replicas: 2", 0}, {"invalid", "replicas: two", 1}, {"misspelt", "repilcas: 2", 1}} {
		for _, size := range []int{100, 1000, 10000} {
			text := []byte("services:\n")
			for i := range size {
				text = fmt.Appendf(text, "  s%d: {image: web, %s, ports: [80, 443]}\n", i, tc.field)
			}
			b.Run(fmt.Sprintf("%s/services=%d", tc.name, size), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					require.Len(b, s.Check(parse(b, string(text))), size*tc.findingsEach)
				}
			})
		}
	}
}
