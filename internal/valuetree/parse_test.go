package valuetree_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// FuzzParse holds Parse to the function that Helm reads values with.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"a: 1\nb: [x, {c: ~}]\n", "y: n\noff: On\n1: 0x1f\n1.50: 017\n", "a: &a {b: 1}\nc:\n  <<: *a\n  b: 2\n",
		"a: 2001-01-01\nb: !!timestamp 2001-01-01\nc: !!binary /w==\nd: 1e3\ne: 1_000\nf: 18446744073709551615\n",
		"a: 1\na: 2\n", "a: .inf\n", "~: 1\n", "a: *b\n", "a: {{ b }}\n", "{\"a\": [1.5, \"\\u00e9\"]}", "a: |\n  b\n---\nc: 1", "a/b~c: {\"\": 1}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		docs, err := valuetree.Parse(text)
		if err != nil {
			require.ErrorAs(t, err, new(*valuetree.Remark))
			return
		}
		var want any
		require.NoError(t, yaml.Unmarshal([]byte(text), &want), "Helm refuses it")
		outline := valuetree.NewOutline(text)
		if len(docs) == 0 {
			require.Nil(t, want)
			return
		}
		require.Equal(t, want, docs[0])
		valuetree.Walk(docs[0], "", func(pointer string, value any) {
			found, ok := valuetree.Lookup(docs[0], pointer)
			require.True(t, ok)
			require.Equal(t, value, found)
			require.LessOrEqual(t, outline.LineIn(0, pointer), len(text)+1)
		})
	})
}

// FuzzRespellJSON holds a string of JSON to the meaning that encoding/json gives it.
func FuzzRespellJSON(f *testing.F) {
	for _, seed := range []string{`a\/b`, `\\/`, `\ud83d\ude00`, `\\ud83d\ude00`, `\u00e9\n`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		text := `"` + content + `"`
		var want string
		// YAML has rules of its own for raw characters outside ASCII, and no half of a pair.
		if json.Unmarshal([]byte(text), &want) != nil || strings.ContainsRune(want, utf8.RuneError) ||
			strings.ContainsFunc(content, func(r rune) bool { return r > '~' }) {
			t.Skip()
		}
		docs, err := valuetree.Parse(valuetree.RespellJSON(text))
		require.NoError(t, err)
		require.Equal(t, []any{want}, docs)
	})
}
