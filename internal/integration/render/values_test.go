package render_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helmvalues "helm.sh/helm/v3/pkg/cli/values"

	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/values"
)

func pick(r *rand.Rand, from ...string) string { return from[r.IntN(len(from))] }

func randomYAML(r *rand.Rand, indent string) string {
	var b strings.Builder
	for _, key := range []string{"a", "b", "c", "on", "7"} {
		switch n := r.IntN(4); {
		case n == 0 && len(indent) < 6:
			fmt.Fprintf(&b, "%s%s:\n%s", indent, key, randomYAML(r, indent+"  "))
		case n == 1:
			fmt.Fprintf(&b, "%s%s: %s\n", indent, key, pick(r, "null", "{}", "[]", "[1, {a: 2}]", "1000000", "0.5", "017", "no", `"1"`, "2001-01-01"))
		}
	}
	return b.String()
}

func randomSet(r *rand.Rand) string {
	return pick(r, "a", "b.a", "c[1].a", "c[0]", "a.b.c", `d\.e`, "d") + "=" + pick(r, "null", "1000000", "007", "true", "{x,2}", `a\,b`, "")
}

func TestLayeringEqualsHelms(t *testing.T) {
	dir, compared := t.TempDir(), 0
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 1))
		var layers, sets []values.Layer
		var docs []string
		var helm helmvalues.Options
		for i := range 1 + r.IntN(3) {
			path, doc := filepath.Join(dir, fmt.Sprint(i)), randomYAML(r, "")
			require.NoError(t, os.WriteFile(path, []byte(doc), 0o600))
			layers, docs, helm.ValueFiles = append(layers, values.File(path)), append(docs, doc), append(helm.ValueFiles, path)
		}
		for range r.IntN(3) {
			expr := randomSet(r)
			sets, helm.Values = append(sets, values.Set(expr)), append(helm.Values, expr)
		}
		for range r.IntN(2) {
			expr := randomSet(r)
			sets, helm.StringValues = append(sets, values.SetString(expr)), append(helm.StringValues, expr)
		}

		want, helmErr := helm.MergeValues(nil)
		got, err := values.Merge(t.Context(), append(layers, sets...)...)
		if helmErr != nil {
			require.ErrorIs(t, err, values.ErrInvalid, "seed %d", seed)
			continue
		}
		compared++
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, want, got.Map(), "seed %d", seed)
		oneFile, err := values.Merge(t.Context(), append([]values.Layer{values.YAML("v.yaml", []byte(strings.Join(docs, "---\n")))}, sets...)...)
		require.NoError(t, err, "seed %d", seed)
		require.Equal(t, got.Digest(), oneFile.Digest(), "seed %d: documents merge as files do", seed)
		valuetree.Walk(want, "", func(pointer string, _ any) {
			o, ok := got.Origin(pointer)
			require.True(t, ok && (o.Line > 0) != strings.HasPrefix(o.Layer, "--set"), "seed %d: %s is from %v", seed, pointer, o)
		})
	}
	assert.Greater(t, compared, 250)
}
