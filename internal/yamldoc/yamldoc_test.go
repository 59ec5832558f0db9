package yamldoc

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/internal/testenv/corpus"
)

const head = "apiVersion: v1\nkind: A\nmetadata:\n  name: a\n"

func requireAsThroughJSON(t *testing.T, text string) {
	t.Helper()
	want, got := decodeParts(text, throughJSON), Decode(text)
	require.Equal(t, want.Err, got.Err)
	require.Equal(t, want.Objects, got.Objects)
}

func FuzzDecodeIsAsThroughJSON(f *testing.F) {
	for _, value := range []string{
		"1", "1.0", "1.5", "-0.0", "1e3", "1e21", "1e-7", ".inf", ".nan", "0x1F", "0o17", "017", "1_000", "9223372036854775807", "9223372036854775808", "1e19",
		"yes", "off", "~", "''", "2001-01-01", "!!timestamp 2001-01-01", "!!binary /w==", "!!binary YQ==", `"\0\u2028<\ufffd"`, "|\n  text",
		"{}", "[]", "[[], {}, null]", "{1: a, true: b, 1.5: c}", "{~: a}", "{[a]: b}", "{!!binary /w==: a}", "{a: 1, a: 2}",
		"[&x {a: [1]}, *x, {<<: *x, b: 2}, {<<: *x, a: 2}]", "*missing", "[", strings.Repeat("[", 1500) + strings.Repeat("]", 1500),
	} {
		f.Add(head + "data: " + value)
	}
	for _, text := range []string{"", "# comment", "text", "- a", "kind: A", head + "---\n" + head, "{apiVersion: v1, kind: AList, items: [{metadata: {name: a}}]}"} {
		f.Add(text)
	}
	f.Fuzz(requireAsThroughJSON)
}

func TestRealCRDsDecodeAsThroughJSON(t *testing.T) {
	files := 0
	require.NoError(t, filepath.WalkDir(corpus.Named(t, "traefik").Dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Base(filepath.Dir(path)) != "crds" {
			return err
		}
		data, err := os.ReadFile(path)
		requireAsThroughJSON(t, string(data))
		files++
		return err
	}))
	require.NotZero(t, files)
}

func TestAKnownSpecChangesNoVerdict(t *testing.T) {
	spec := "spec:\n  text: " + strings.Repeat("x", minSpecSize) + "\n"
	other := strings.Replace(head, "name: a", "name: b", 1)
	for name, c := range map[string]struct {
		first, second string
		abridged      bool
	}{
		"other metadata":         {head + spec, other + spec, true},
		"a status":               {head + spec + "status: {a: 1}", other + spec + "status: {a: 1}", true},
		"several documents":      {head + spec, "# crds\n---\n" + other + spec + "---\n" + head + spec, true},
		"another spec":           {head + spec, head + spec + "  more: [", false},
		"an invalid spec":        {head + spec + "  more: [", other + spec + "  more: [", false},
		"a repeated key":         {head + spec + "  text: a", other + spec + "  text: a", false},
		"an invalid head":        {head + spec, head + "a: \"\n" + spec, false},
		"a head without a kind":  {head + spec, "apiVersion: v1\n" + spec, false},
		"a spec in the head":     {head + spec, head + "spec: {}\n" + spec, false},
		"an anchor":              {head + "a: &x 1\n" + spec + "  b: *x", other + spec + "  b: *x", false},
		"metadata after it":      {"apiVersion: v1\nkind: A\n" + spec + "metadata: {name: a}", "apiVersion: v1\nkind: B\n" + spec + "metadata: {name: a}", false},
		"an end before the spec": {head + "...\n" + spec + "  more: [", head + spec + "  more: [", false},
	} {
		t.Run(name, func(t *testing.T) {
			specs := NewSpecs()
			new(Cache).Check([]string{c.first}, specs)
			cache, want := new(Cache), Decode(c.second)
			got := cache.Check([]string{c.second}, specs)[0]
			require.Equal(t, c.abridged, got.abridged)
			require.Equal(t, want.Err, got.Err)
			require.Equal(t, want.Simple, got.Simple)
			require.Len(t, got.Objects, len(want.Objects))
			for i, obj := range want.Objects {
				require.Equal(t, obj.Object["metadata"], got.Objects[i].Object["metadata"])
			}
			require.Equal(t, want, cache.Take(c.second))
		})
	}
}

func TestAnObjectIsTakenOnlyOnce(t *testing.T) {
	ctx := WithNewCache(t.Context())
	checked := CacheOf(WithCache(ctx)).Check([]string{head}, nil)[0].Objects[0]
	require.Same(t, checked, CacheOf(ctx).Take(head).Objects[0])
	again := CacheOf(ctx).Take(head).Objects[0]
	require.NotSame(t, checked, again)
	require.Equal(t, checked, again)
}
