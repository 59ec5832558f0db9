package schema_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/schema"
)

const integer = `{"type": "integer"}`

func refTo(target string) string { return `{"properties": {"k": {"$ref": "` + target + `"}}}` }

func assertWantsInteger(t *testing.T, s *schema.Schema) {
	t.Helper()
	assert.NoError(t, s.Check(parse(t, "k: 1")).Err())
	assert.EqualError(t, s.Check(parse(t, "k: a")).Err(), "v.yaml:1: error: /k: must be an integer, not a string")
}

func TestRefsResolveInTheChart(t *testing.T) {
	for name, f := range map[string]files{
		"by path":  {"values.schema.json": refTo("schemas/a.json"), "schemas/a.json": `{"$ref": "../b.json#/types/n"}`, "b.json": `{"types": {"n": ` + integer + `}}`},
		"by $id":   {"values.schema.json": refTo("https://schemas.example/n"), "a.json": `{"$id": "https://schemas.example/n", "type": "integer"}`},
		"by a URN": {"values.schema.json": refTo("urn:example:n"), "a.json": `{"$id": "urn:example:n", "type": "integer"}`},
		"beside an $id": {"schemas/a.json": integer,
			"values.schema.json": `{"$id": "https://schemas.example/v1/app.json", "properties": {"k": {"$ref": "schemas/a.json"}}}`},
		"in a subchart": {"values.schema.json": refTo("https://schemas.example/lib.json#/$defs/n"),
			"charts/lib/Chart.yaml": metadata("lib"), "charts/lib/n.json": integer,
			"charts/lib/values.schema.json": `{"$id": "https://schemas.example/lib.json", "$defs": {"n": {"$ref": "n.json"}}}`},
	} {
		t.Run(name, func(t *testing.T) { assertWantsInteger(t, compile(t, f.load(t), schema.Options{})) })
	}
}

func TestCouldNotCheckIsNotInvalid(t *testing.T) {
	onHost := filepath.Join(t.TempDir(), "host.json")
	require.NoError(t, os.WriteFile(onHost, []byte(integer), 0o600))
	for text, want := range map[string]string{
		refTo("https://schemas.example/a.json"):   "https://schemas.example/a.json is not resolved: the chart has no such file, and Options.Resolver is not set",
		refTo("file://" + onHost):                 "host.json, which is not among the chart's files",
		refTo("#/absent"):                         "values.schema.json#/absent not found",
		"{\n\"type\": \"object\",\n}":             "values.schema.json is not JSON: line 3",
		`{"properties": {"k": {"minimum": "1"}}}`: "the schema is itself invalid at #/properties/k/minimum",
		`{"$ref": "#"}`:                           "infinite loop",
	} {
		c := withSchema(text).load(t)
		_, err := schema.Compile(t.Context(), c, schema.Options{})
		assert.ErrorIs(t, err, schema.ErrUnchecked)
		assert.NotErrorIs(t, err, schema.ErrInvalid)
		assert.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "set Options.SkipAll")
		assert.Empty(t, compile(t, c, schema.Options{SkipAll: true}).Check(nil))
	}
}

func TestTheSameMissingDocumentIsNamedEveryTime(t *testing.T) {
	f := withSchema(refTo("parts/all.json"))
	f["parts/all.json"] = `{"$id": "https://schemas.example/v1/all.json", "$defs": {"own": {}}, "properties": {
		"a": {"$ref": "d.json"}, "b": {"$ref": "c.json#/x"}, "c": {"$ref": "#/$defs/own"}, "d": {"$ref": "e.json"},
		"e": {"$ref": "http://json-schema.org/draft-07/schema#"}}}`
	for range 30 {
		_, err := schema.Compile(t.Context(), f.load(t), schema.Options{})
		require.ErrorContains(t, err, "could not check the values: https://schemas.example/v1/c.json is not resolved")
	}
}

func TestASubchartsUnusableSchemaMattersOnlyIfEnabled(t *testing.T) {
	f := umbrella()
	f["charts/store/values.schema.json"] = refTo("https://schemas.example/a.json")
	err := f.check(t, "").Err()
	assert.ErrorIs(t, err, schema.ErrUnchecked)
	assert.ErrorContains(t, err, `add "cache" to Options.Skip`)
	assert.Empty(t, f.check(t, "cache: {enabled: false}"))
	assert.Empty(t, compile(t, f.load(t), schema.Options{Skip: []string{"cache"}}).Check(nil))
}

func TestAnUnresolvedURNPasses(t *testing.T) {
	assert.Equal(t, "app/values.schema.json: note: urn:example:n is not resolved, so it allows anything, as in Helm",
		withSchema(refTo("urn:example:n")).check(t, "k: a").String())
}

func TestAFragmentIDMeansDraft7(t *testing.T) {
	found := withSchema(`{"properties": {"k": {"$id": "#/properties/k", "items": [`+integer+`]}}}`).check(t, "k: [a]")
	assert.Equal(t, `v.yaml:1: error: /k/0: must be an integer, not a string
app/values.schema.json: warning: values.schema.json names no $schema and has an $id with a fragment, so it is read as draft-07; Helm refuses it`, found.String())
}

func TestALookaheadIsReportedAndTheRestApplies(t *testing.T) {
	const pattern = `{"pattern": "^(?!kube-)"}`
	const warning = "v.yaml:1: warning: /k: is not checked against the pattern ^(?!kube-), which Go's regexp cannot compile"
	for _, tc := range []struct{ schema, value string }{
		{pattern, "web"},
		{`{"not": ` + pattern + `}`, "kube-web"},
		{`{"oneOf": [` + pattern + `, {"pattern": "^kube-"}]}`, "kube-web"},
		{`{"if": ` + pattern + `, "then": false}`, "kube-web"},
		{`{"patternProperties": {"^(?!kube-)": ` + integer + `}, "additionalProperties": false}`, "{web: 1}"},
	} {
		f := withSchema(`{"properties": {"k": ` + tc.schema + `, "other": ` + integer + `}}`)
		assert.Equal(t, "v.yaml:2: error: /other: must be an integer, not a string\n"+warning, f.check(t, "k: "+tc.value+"\nother: a").String(), tc.schema)
		assert.Empty(t, f.check(t, "other: 1"), "no value meets the pattern")
	}
}

func TestResolver(t *testing.T) {
	c := withSchema(refTo("https://schemas.example/a.json")).load(t)
	errDown := errors.New("connection refused")
	answer := errDown
	opts := schema.Options{Resolver: schema.ResolverFunc(func(_ context.Context, url string) ([]byte, error) {
		return []byte(map[string]string{"https://schemas.example/a.json": `{"$ref": "b.json"}`, "https://schemas.example/b.json": integer}[url]), answer
	})}

	_, err := schema.Compile(t.Context(), c, opts)
	assert.ErrorIs(t, err, errDown)
	assert.ErrorIs(t, err, schema.ErrUnchecked)
	assert.Empty(t, schema.FindingsOf(err))

	answer = nil
	assertWantsInteger(t, compile(t, c, opts))
	_, err = schema.Compile(t.Context(), c, schema.Options{})
	assert.ErrorIs(t, err, schema.ErrUnchecked, "one caller's documents are not another's")

	_, err = schema.Compile(t.Context(), c, schema.Options{Resolver: schema.ResolverFunc(func(_ context.Context, url string) ([]byte, error) {
		return []byte(refTo(url + "x")), nil
	})})
	assert.ErrorContains(t, err, "more than 200 outside documents")
}

func TestHTTPResolver(t *testing.T) {
	var unlistedRequests atomic.Int32
	unlisted := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { unlistedRequests.Add(1) }))
	defer unlisted.Close()
	mux := http.NewServeMux()
	mux.HandleFunc("/a.json", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, integer) })
	mux.HandleFunc("/large", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, integer+" ") })
	mux.HandleFunc("/busy", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	mux.Handle("/moved", http.RedirectHandler("/a.json", http.StatusFound))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.Handle("/away", http.RedirectHandler(unlisted.URL, http.StatusFound))
	server := httptest.NewServer(mux)
	defer server.Close()
	resolver := schema.HTTPResolver{Hosts: []string{strings.TrimPrefix(server.URL, "http://")}, AllowHTTP: true, MaxSize: int64(len(integer))}

	assertWantsInteger(t, compile(t, withSchema(refTo(server.URL+"/moved")).load(t), schema.Options{Resolver: resolver}))
	for url, want := range map[string]string{
		unlisted.URL:           "is not among HTTPResolver.Hosts",
		server.URL + "/away":   "is not among HTTPResolver.Hosts",
		server.URL + "/large":  "larger than HTTPResolver.MaxSize",
		server.URL + "/absent": "answered 404",
		server.URL + "/loop":   "redirects too often",
		"urn:example:n":        "not an HTTP URL",
	} {
		_, err := resolver.Resolve(t.Context(), url)
		assert.ErrorIs(t, err, schema.ErrUnresolved)
		assert.ErrorContains(t, err, want)
	}
	assert.Zero(t, unlistedRequests.Load())

	_, err := resolver.Resolve(t.Context(), server.URL+"/busy")
	assert.ErrorContains(t, err, "answered 503")
	assert.NotErrorIs(t, err, schema.ErrUnresolved)

	resolver.AllowHTTP = false
	_, err = resolver.Resolve(t.Context(), server.URL+"/a.json")
	assert.ErrorContains(t, err, "HTTPResolver.AllowHTTP")
}

// FuzzCheck holds the findings to the validator: however its errors are
// reworded, nothing panics and each has a message.
func FuzzCheck(f *testing.F) {
	for _, keywords := range keywordCases {
		f.Add(`{"properties": {"k": ` + keywords + `}}`)
	}
	v := parse(f, `k: {a: 1, "": [x, x], b: {c: null}}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := schema.Compile(t.Context(), withSchema(text).load(t), schema.Options{})
		if err != nil {
			require.ErrorIs(t, err, schema.ErrUnchecked)
			return
		}
		for _, finding := range s.Check(v) {
			require.NotEmpty(t, finding.Message)
			require.NotContains(t, finding.Message, "the check panicked")
		}
	})
}
