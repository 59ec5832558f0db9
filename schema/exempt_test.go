package schema_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/schema"
)

// umbrella has a subchart that declares no global, under the alias "cache",
// and one whose global is closed.
func umbrella() files {
	return files{
		"Chart.yaml":                      metadata("app", "name: store, alias: cache, condition: cache.enabled", "name: db, tags: [data]"),
		"charts/store/Chart.yaml":         metadata("store"),
		"charts/store/values.yaml":        "size: 1",
		"charts/store/templates/a.yaml":   "{{ .Values.size }}",
		"charts/store/values.schema.json": `{"additionalProperties": false, "properties": {"size": {"type": "integer"}}}`,
		"charts/db/Chart.yaml":            metadata("db"),
		"charts/db/values.yaml":           "size: 1",
		"charts/db/templates/a.yaml":      "{{ .Values.size }} {{ .Values.global.registry }}",
		"charts/db/values.schema.json": `{"properties": {"size": {"type": "integer"}, "global": {"additionalProperties": false, "properties": {
			"registry": {"type": "string"},
			"tls": {"properties": {"ca": {"additionalProperties": false, "properties": {"name": {}}}}}}}}}`,
	}
}

func pathsOf(found schema.Findings, severity schema.Severity) []string {
	var paths []string
	for _, f := range found {
		if f.Severity == severity {
			paths = append(paths, f.Path)
		}
	}
	return paths
}

func TestExemptions(t *testing.T) {
	const closed = `{"additionalProperties": false, "properties": {"size": {}}}`
	dependency := func(name, subSchema string) files {
		return files{"Chart.yaml": metadata("app", "name: "+name), "charts/sub/Chart.yaml": metadata(name), "charts/sub/values.schema.json": subSchema}
	}
	describedByParent := dependency("sub", "{}")
	describedByParent["values.schema.json"] = `{"properties": {"sub": ` + closed + `}}`

	for name, tc := range map[string]struct {
		chart         files
		values        string
		errors, notes []string
	}{
		"a dependency":                  {dependency("sub", closed), "", nil, []string{"/sub/global"}},
		"one with its parent's name":    {dependency("app", closed), "app: {size: 1}", nil, []string{"/app/global"}},
		"a global set on the chart":     {withSchema(closed), "global: {cluster: x}", nil, []string{"/global"}},
		"a parent that describes it":    {describedByParent, "", nil, []string{"/sub/global"}},
		"unevaluatedProperties":         {dependency("sub", `{"allOf": [{"properties": {"size": {}}}], "unevaluatedProperties": false}`), "sub: {size: 1}", nil, []string{"/sub/global"}},
		"propertyNames":                 {dependency("sub", `{"propertyNames": {"enum": ["size"]}}`), "", nil, []string{"/sub/global"}},
		"typed additional properties":   {dependency("sub", `{"additionalProperties": {"type": "string"}}`), "", nil, []string{"/sub/global"}},
		"inside an alternative":         {dependency("sub", `{"oneOf": [{"required": ["other"]}, `+closed+`]}`), "", nil, []string{"/sub/global"}},
		"a typo beside it":              {dependency("sub", closed), "sub: {sise: 1}", []string{"/sub/sise"}, []string{"/sub/global"}},
		"a nested key called global":    {withSchema(`{"properties": {"a": ` + closed + `}}`), "a: {global: {}}", []string{"/a/global"}, nil},
		"a global that is forbidden":    {withSchema(`{"properties": {"global": false}}`), "global: {}", []string{"/global"}, nil},
		"a typo in its own global":      {withSchema(`{"properties": {"global": ` + closed + `}}`), "global: {sise: 1}", []string{"/global/sise"}, nil},
		"a condition":                   {umbrella(), "cache: {enabled: true}", nil, []string{"/cache/enabled", "/cache/global"}},
		"a condition that is not bool":  {umbrella(), "cache: {enabled: 1}", []string{"/cache/enabled"}, []string{"/cache/global"}},
		"an inherited global":           {umbrella(), "global: {cluster: x}", nil, []string{"/global", "/global/cluster"}},
		"a nested inherited global":     {umbrella(), "global: {tls: {ca: {extra: x}}}", nil, []string{"/global", "/global/tls/ca/extra"}},
		"declared globals still apply":  {umbrella(), "global: {cluster: x, registry: 1}", []string{"/global/registry"}, []string{"/global", "/global/cluster"}},
		"a typo in a subchart's global": {umbrella(), "db: {global: {regstry: x}}", []string{"/db/global/regstry"}, []string{"/cache/global"}},
		"the same, deep in a shared map": {umbrella(), "global: {tls: {ca: {name: a}}}\ndb: {global: {tls: {ca: {nume: b}}}}",
			[]string{"/db/global/tls/ca/nume"}, []string{"/global"}},
	} {
		t.Run(name, func(t *testing.T) {
			c, v := tc.chart.load(t), parse(t, tc.values)
			found := compile(t, c, schema.Options{}).Check(v)
			assert.Equal(t, tc.errors, pathsOf(found, schema.SeverityError), found.String())
			assert.Equal(t, tc.notes, pathsOf(found, schema.SeverityNote), found.String())
			if tc.errors == nil {
				assert.NoError(t, compile(t, c, schema.Options{Strict: true}).Check(v).Err(), "strict mode lets notes pass")
			}
			assert.Error(t, helmVerdict(c, v))
			assert.Error(t, compile(t, c, schema.Options{Revoke: schema.AllExemptions}).Check(v).Err())
		})
	}
}

func TestEachExemptionCanBeRevoked(t *testing.T) {
	c, v := umbrella().load(t), parse(t, "global: {cluster: x}\ncache: {enabled: true}")
	for revoked, want := range map[schema.Exemption][]string{
		0:                      nil,
		schema.ExemptGlobal:    {"/global"},
		schema.ExemptInherited: {"/global/cluster"},
		schema.ExemptCondition: {"/cache/enabled"},
		schema.AllExemptions:   {"/cache/enabled", "/global", "/global/cluster"},
	} {
		found := compile(t, c, schema.Options{Revoke: revoked}).Check(v)
		assert.Equal(t, want, pathsOf(found, schema.SeverityError), "%03b", revoked)
	}
}

func TestOnlyEnabledSubchartsAreChecked(t *testing.T) {
	const bad = "cache: {size: a, enabled: %v}\ndb: {size: b}\ntags: {data: %v}"
	for want, on := range map[string][2]bool{"/cache/size": {true, false}, "/db/size": {false, true}} {
		found := umbrella().check(t, fmt.Sprintf(bad, on[0], on[1]))
		assert.Equal(t, []string{want}, pathsOf(found, schema.SeverityError))
	}
}

func TestImportedValuesAreChecked(t *testing.T) {
	f := umbrella()
	f["Chart.yaml"] = metadata("app", "name: db, import-values: [shared]")
	f["charts/db/values.yaml"] = "exports: {shared: {port: 5432}}"
	for portType, passes := range map[string]bool{"integer": true, "string": false} {
		f["values.schema.json"] = `{"required": ["port"], "properties": {"port": {"type": "` + portType + `"}}}`
		assert.Equal(t, passes, f.check(t, "").Err() == nil, portType)
	}
}

func TestSkip(t *testing.T) {
	c, v := umbrella().load(t), parse(t, "cache: {size: a}\ndb: {size: b}")
	found := compile(t, c, schema.Options{Skip: []string{"cache"}}).Check(v)
	require.Equal(t, "v.yaml:2: error: /db/size: must be an integer, not a string", found.String())
	assert.Equal(t, "app/charts/db", found[0].Chart)
	assert.Empty(t, compile(t, c, schema.Options{SkipAll: true}).Check(v))

	_, err := schema.Compile(t.Context(), c, schema.Options{Skip: []string{"store"}})
	assert.ErrorContains(t, err, `Options.Skip names "store", but the subcharts are ["db" "cache"]`)
}

func TestAllExemptionsCoversLaterOnes(t *testing.T) {
	for e := schema.ExemptGlobal; e != 0; e <<= 1 {
		assert.Equal(t, e, schema.AllExemptions&e)
	}
}
