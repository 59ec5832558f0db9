package values_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/values"
)

const secret = "hunter2"

type object = map[string]any

func text(s string) values.Layer { return values.YAML("v.yaml", []byte(s)) }

func merge(t testing.TB, layers ...values.Layer) *values.Values {
	t.Helper()
	v, err := values.Merge(t.Context(), layers...)
	require.NoError(t, err)
	return v
}

func origin(t *testing.T, v *values.Values, pointer string) string {
	t.Helper()
	o, ok := v.Origin(pointer)
	require.True(t, ok, pointer)
	return o.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "image:\n  tag: v1\nnote: |\n  é\n"
	utf16 := []byte{0xff, 0xfe}
	for _, r := range clean {
		utf16 = append(utf16, byte(r), 0)
	}
	want := merge(t, text(clean))
	for name, tc := range map[string]struct {
		text string
		line int
	}{
		"BOM":               {"\ufeff" + clean, 2},
		"CRLF":              {strings.ReplaceAll(clean, "\n", "\r\n"), 2},
		"UTF-16":            {string(utf16), 2},
		"no final newline":  {"note: \"é\\n\"\nimage:\n  tag: v1", 3},
		"document markers":  {"# c\n---\n" + clean + "...\n---\n# c\n", 4},
		"several documents": {"image: {tag: old}\n---\nnote: \"é\\n\"\n---\nimage:\n  tag: v1\n", 6},
		"merge key":         {"image:\n  <<: {tag: old}\n  tag: v1\nnote: \"é\\n\"\n", 3},
		"JSON with tabs":    {"{\n\t\"image\": {\n\t\t\"tag\": \"v1\"\n\t},\n\t\"note\": \"\\u00e9\\n\"\n}\n", 3},
	} {
		t.Run(name, func(t *testing.T) {
			v := merge(t, text(tc.text))
			assert.Equal(t, want.Map(), v.Map())
			assert.Equal(t, want.Digest(), v.Digest())
			assert.Equal(t, fmt.Sprint("v.yaml:", tc.line), origin(t, v, "/image/tag"))
			assert.Empty(t, v.Warnings())
		})
	}
	for _, empty := range []string{"", "# only a comment", "---\n", "\ufeff", "null", "{}"} {
		assert.Equal(t, object{}, merge(t, text(empty)).Map(), "%q", empty)
	}
}

func TestEveryEscapeOfJSON(t *testing.T) {
	const data = `{"url": "a\/b", "path": "C:\\/\\ud83d\\ude00",` + "\n" + `"face": "\uD83D\ude00", "rest": "\"\b\f\n\r\t\u00e9"}`
	var want object
	require.NoError(t, json.Unmarshal([]byte(data), &want))
	for _, saved := range []string{data, "\ufeff" + data} {
		v := merge(t, text(saved))
		assert.Equal(t, want, v.Map())
		assert.Equal(t, "v.yaml:2", origin(t, v, "/face"))
	}
	assert.Equal(t, object{"regex": `a\/b`}, merge(t, text(`regex: a\/b`)).Map(), "YAML is left alone")
}

func TestBadInputNamesItsCauseAndNoValue(t *testing.T) {
	cycle := object{}
	cycle["self"] = cycle
	bomb := "a0: &a0 [hunter2, hunter2]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	half := strings.Repeat("x", valuetree.MaxSize/2)
	for _, tc := range []struct {
		layer values.Layer
		want  string
	}{
		{text("a: 1\nb:\n  c: hunter2\n  d: 1\n  c: hunter2\n"), "v.yaml:5: /b/c: appears twice, at line 3 and line 5"},
		{text("a: 1\n---\nl:\n- 1: a\n  \"1\": b\n"), "v.yaml:5: /l/0/1: appears twice, at line 4 and line 5"},
		{text("y: 1\non: 2\n"), "v.yaml:2: /true: appears twice, at line 1 and line 2"},
		{text("a:\n\tb: hunter2\n"), "v.yaml:2: invalid YAML: the line is indented with a tab"},
		{text("a:\n  b: 1\n c: hunter2\n"), "v.yaml:3: invalid YAML: did not find expected key"},
		{text("a: b: hunter2"), "v.yaml:1: invalid YAML: mapping values are not allowed"},
		{text("a: 1\n---\nb: \"hunter2"), "v.yaml:3: invalid YAML: found unexpected end of stream"},
		{text("a: 1\npassword: *hunter2\n"), "v.yaml:2: invalid YAML: an alias names no finished anchor"},
		{text("a: &hunter2 [*hunter2]\n"), "v.yaml:1: invalid YAML: an alias names no finished anchor"},
		{text(`a: "C:\Users\hunter2"`), "v.yaml:1: invalid YAML: a backslash in double quotes starts no valid escape"},
		{text(`a: "hunter2\ud83d"`), "v.yaml:1: invalid YAML: a backslash in double quotes starts no valid escape"},
		{text("a: 1\nb: \"hunter2\\d\""), "v.yaml:2: invalid YAML: a backslash in double quotes starts no valid escape"},
		{text("a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> main\n"), "v.yaml:2: invalid YAML: the line starts a merge conflict"},
		{text("```yaml\na: 1\n```\n"), "v.yaml:1: invalid YAML: the line is a Markdown fence"},
		{text("// hunter2\n\na: 1\n"), `v.yaml:1: invalid YAML: a comment starts with "#"`},
		{text("a:\n  - b:\u00a0hunter2\n    c: 1\n"), "v.yaml:2: invalid YAML: the line has a no-break space"},
		{text("a:\n  b:\u00a0hunter2\n  c: 1\n"), "v.yaml:2: invalid YAML: the line has a no-break space"},
		{text("a: b: c\nd:\u00a0e\n"), "v.yaml:1: invalid YAML: mapping values are not allowed"},
		{text("a: !!int hunter2\n"), "a value does not fit its !! tag"},
		{text("a: 1\nb: {{ hunter2 }}\n"), "v.yaml:2: invalid YAML: a key is a map or a list"},
		{text("a: 1\nb: caf\xe9 hunter2\n"), "v.yaml:2: invalid YAML: the text is not UTF-8"},
		{text("a: 1\nb: hunter2\x00\n"), "v.yaml:2: invalid YAML: control characters"},
		{text("a:\n  ~: hunter2\n"), "v.yaml:1: /a: has a key that Helm cannot read"},
		{text("a:\n  b: .inf\n"), "v.yaml:2: /a/b: is not a finite number"},
		{text("a: 1\n---\n- hunter2\n"), "v.yaml:3: values must be a map"},
		{text("password=hunter2"), "v.yaml:1: values must be a map"},
		{text(bomb), "excessive aliasing"},
		{text("a: &a " + half[:1<<16] + "\nb: [" + strings.Repeat("*a,", 200) + "]"), "larger than the limit of 8 MiB"},
		{text(half + half + "x"), "larger than the limit of 8 MiB"},
		{text("a: " + strings.Repeat("[", 101) + strings.Repeat("]", 101)), "deeper than the limit of 100 levels"},
		{values.YAML("a\x1b[2J\n", []byte("\"\\e\": 1\n\"\\e\": 2")), `a\x1b[2J\n:2: /\x1b: appears twice`},
		{values.Set("password=a,hunter2"), `--set: a key has no value; write a comma inside a value as "\,"`},
		{values.Set("password=a,b[hunter2]=c"), "--set: error parsing index"},
		{values.Set("replicas"), `--set: key "replicas" has no value`},
		{values.SetString("a=hunter2,a.b=1"), "--set-string: it sets a key or an index inside a value that is not a map"},
		{values.Set("a" + strings.Repeat("[65000]", 100) + "=1"), "larger than the limit"},
		{values.Set("a" + strings.Repeat("[0]", 200) + "=1"), "deeper than the limit"},
		{values.Map("m", cycle), "m: the values are nested deeper"},
		{values.Map("m", object{"a": []any{math.NaN()}}), "m: /a/0: is not a finite number"},
		{values.Map("m", object{"a": func() {}}), "m: /a: a func() cannot be encoded as JSON"},
		{values.Map("m", object{"a": map[int]string{1: secret}}), "m: /a: has a key that is not a string"},
		{values.Map("m", object{"a": json.Number(secret)}), "m: /a: a json.Number cannot be encoded"},
		{values.Map("m", object{"a": half, "b": half}), "m: the values are larger"},
		{values.Struct("s", []string{secret}), "s: values must be a map, not a list"},
		{values.Layer{}, "layer 2: it is the zero Layer"},
	} {
		t.Run(tc.want, func(t *testing.T) {
			v, err := values.Merge(t.Context(), text("ok: 1"), tc.layer)
			assert.Nil(t, v)
			require.ErrorIs(t, err, values.ErrInvalid)
			assert.ErrorContains(t, err, tc.want)
			assert.NotContains(t, fmt.Sprintf("%v %+v %#v", err, err, err), secret)
		})
	}

	t.Run("layers that are too large together", func(t *testing.T) {
		_, err := values.Merge(t.Context(), values.Map("a", object{"a": half}), values.Map("b", object{"b": half}))
		assert.EqualError(t, err, "the merged layers: the values are larger than the limit of 8 MiB")
	})
	t.Run("a flood of repeats", func(t *testing.T) {
		_, err := values.Merge(t.Context(), text(strings.Repeat("a: 1\n", 500)))
		require.Error(t, err)
		assert.Len(t, strings.Split(err.Error(), "\n"), 100)
	})
	t.Run("every fault at once", func(t *testing.T) {
		_, err := values.Merge(t.Context(), text("a: 1\na: 1\nb: 1\nb: 1"), values.Set("c"))
		require.Error(t, err)
		assert.Len(t, strings.Split(err.Error(), "\n"), 3)
	})
}

func TestOrigin(t *testing.T) {
	v := merge(t,
		values.YAML("base", []byte(`defaults: &d
  cpu: 1
  memory: 2
web:
  <<: *d
  cpu: 3
hosts:
  - name: a
    port: 80
  - name: b
example.com/a~b: x
gone: {inner: 1}
`)),
		values.YAML("prod", []byte("# comment\nweb: {zone: z}\ngone: null\n")),
		values.Set("hosts[1].port=443"),
		values.Map("operator", object{"owner": "me"}),
	)
	for pointer, want := range map[string]string{
		"/web/cpu": "base:6", "/web/memory": "base:3", "/web/zone": "prod:2", "/web": "prod:2", "/gone": "prod:3",
		"/hosts/0": "base:8", "/hosts/0/port": "base:9", "/hosts/1/name": "base:10", "/hosts/1/port": "--set",
		"/example.com~1a~0b": "base:11", "/owner": "operator",
	} {
		assert.Equal(t, want, origin(t, v, pointer), pointer)
	}
	for _, pointer := range []string{"/gone/inner", "/hosts/2", "/hosts/-1", "/absent", "web"} {
		_, ok := v.Origin(pointer)
		assert.False(t, ok, pointer)
	}
}

func TestWarnings(t *testing.T) {
	v := merge(t, text(`axes:
  y: 1
  n: 2
  "on": 3
trigger: {on: push}
id: 12345678901234567891
exact: 9007199254740992
quoted: "12345678901234567891"
replaced: 12345678901234567891
tag: 1.10
cpu: 0.50
web:
  port: 1
  <<: {port: 2}
account: 012345678901
defaultMode: 0644
`+"pasted:\n\u00a0\u00a0size: 1\n\ufeffjoined: 1\n"), values.Set("replaced=1"))

	var got []string
	for _, w := range v.Warnings() {
		got = append(got, w.Error())
	}
	assert.Equal(t, []string{
		`v.yaml:2: /axes/true: Helm reads the key y as "true"; quote it to keep it as written`,
		`v.yaml:3: /axes/false: Helm reads the key n as "false"; quote it to keep it as written`,
		`v.yaml:5: /trigger/true: Helm reads the key on as "true"; quote it to keep it as written`,
		`v.yaml:6: /id: Helm reads numbers as float64, which loses the last digits of this one; quote it`,
		`v.yaml:10: /tag: Helm reads this version as a number, which loses its trailing zero; quote it`,
		`v.yaml:13: /web/port: Helm lets the "<<" at line 14 replace this key; move the "<<" above it`,
		`v.yaml:15: /account: Helm reads these digits as a number, which loses the leading zero and may be octal; quote them`,
		"v.yaml:18: /\u00a0\u00a0size: the line is indented with no-break spaces, which become part of the key; use plain spaces",
		`v.yaml:19: /\ufeffjoined: the key starts with a byte order mark, as when two files are joined; remove it`,
	}, got)
	assert.Equal(t, object{"true": 1.0, "false": 2.0, "on": 3.0}, v.Map()["axes"])
	assert.Equal(t, object{"port": 2.0}, v.Map()["web"])
}

func TestGoValuesTakeHelmsTypes(t *testing.T) {
	type level string
	type limits struct {
		CPU      resource.Quantity `json:"cpu"`
		Replicas int               `json:"replicas"`
		Zone     *string           `json:"zone,omitempty"`
	}
	labels := map[string]string{"team": "shop"}
	layer := values.Map("m", object{
		"labels": labels, "env": []map[string]any{{"port": uint16(80)}}, "level": level("info"), "args": []string(nil),
		"count": new(int32(3)), "ratio": float32(0.1), "number": json.Number("7"), "nothing": (*int)(nil), "raw": []byte("hi"),
		"at": time.Unix(0, 0).UTC(), "limits": limits{CPU: resource.MustParse("500m"), Replicas: 2}, "loose": map[any]any{"a": true},
	})
	labels["team"] = "changed after the call"

	assert.Equal(t, object{
		"labels": object{"old": "kept", "team": "shop"}, "env": []any{object{"port": int64(80)}}, "level": "info", "args": []any{},
		"count": int64(3), "ratio": 0.1, "number": 7.0, "nothing": nil, "raw": "aGk=",
		"at": "1970-01-01T00:00:00Z", "limits": object{"cpu": "500m", "replicas": 2.0}, "loose": object{"a": true},
	}, merge(t, text("labels: {old: kept}"), layer).Map())
	assert.Equal(t, object{"cpu": "0", "replicas": 1e6}, merge(t, values.Struct("s", limits{Replicas: 1000000})).Map())
	assert.Empty(t, merge(t, values.Struct("s", (*limits)(nil)), values.Map("m", nil)).Map())
}

func TestFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "values.yaml")
	layer := values.File(path)
	_, err := values.Merge(t.Context(), layer)
	assert.ErrorIs(t, err, values.ErrMissing)
	assert.ErrorIs(t, err, fs.ErrNotExist)

	for _, n := range []float64{1, 2} {
		require.NoError(t, os.WriteFile(path, fmt.Append(nil, "a: ", n), 0o600))
		v := merge(t, layer)
		assert.Equal(t, object{"a": n}, v.Map())
		assert.Equal(t, path+":1", origin(t, v, "/a"))
	}

	_, err = values.Merge(t.Context(), values.File(filepath.Dir(path)))
	assert.ErrorContains(t, err, "is a directory")
	assert.NotErrorIs(t, err, values.ErrMissing)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = values.Merge(ctx, layer)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestDigestIsFrozen(t *testing.T) {
	v := merge(t, text(`{s: é, d: 1.5, l: [true, false, null, {}], m: {b: [], a: ""}}`), values.Set("i=-7"))
	assert.Equal(t, "sha256:4e9f07e8f54d6b5e1e3bba9c8fef3270936119421ee47c6577b1955e374134ad", v.Digest())
	assert.Equal(t, "sha256:5d30ebc0c7380e69fe4559b5d75621d755c31802f33d5aa56e2928eacc213b40", merge(t).Digest())
	assert.Equal(t, merge(t).Digest(), (*values.Values)(nil).Digest())
}

func TestDigestTellsApartWhatTemplatesCan(t *testing.T) {
	seen := map[string]bool{merge(t, values.Set("a=1")).Digest(): true}
	for _, s := range []string{"", "a: 1", `a: "1"`, "a: null", "a: {}", "a: []", `a: ""`, "a: false", "a: [[], []]", "a: [[[]]]", "a: bc", "ab: c"} {
		digest := merge(t, text(s)).Digest()
		assert.False(t, seen[digest], s)
		seen[digest] = true
	}
	assert.Equal(t, merge(t, text("{a: 1, b: 2}")).Digest(), merge(t, text("b: 2 # two"), text("a: 1.0")).Digest())
}

func TestNothingPrintsContent(t *testing.T) {
	layers := []values.Layer{text("a: " + secret), values.Set("b=" + secret), values.Map("m", object{"c": secret})}
	v := merge(t, layers...)
	hidden := struct {
		v values.Values
		l []values.Layer
	}{*v, layers}
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
		assert.NotContains(t, fmt.Sprintf(verb, []any{v, *v, layers, hidden}), secret)
	}
	assert.Equal(t, "values from v.yaml, --set, m", fmt.Sprint(v))
}

func TestLayersAndValuesAreImmutable(t *testing.T) {
	base := text("list: [{a: 1}]\nmap: {a: 1}")
	shared := merge(t, base)
	var wg sync.WaitGroup
	for i := range 8 {
		wg.Go(func() {
			v, err := values.Merge(t.Context(), base, values.Set(fmt.Sprintf("list[0].a=%d,map.b=1", i)))
			assert.NoError(t, err)
			assert.Equal(t, []any{object{"a": int64(i)}}, v.Map()["list"])
			clear(shared.Map()["list"].([]any)[0].(object))
			o, _ := shared.Origin("/map/a")
			assert.Equal(t, 2, o.Line)
		})
	}
	wg.Wait()
	want := object{"list": []any{object{"a": 1.0}}, "map": object{"a": 1.0}}
	assert.Equal(t, want, shared.Map())
	assert.Equal(t, want, merge(t, base).Map())
}
