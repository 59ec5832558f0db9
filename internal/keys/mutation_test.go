package keys_test

import (
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/values"
)

// A mutation makes one kind of mistake in the path of a default, or returns nil.
type mutation func(r *rand.Rand, defaults map[string]any, path []string) []string

func misspell(r *rand.Rand, _ map[string]any, path []string) []string {
	i := r.IntN(len(path))
	key := path[i]
	if len(key) < 5 {
		return nil
	}
	at := 1 + r.IntN(len(key)-2)
	path[i] = []string{
		key[:at] + key[at+1:],
		key[:at+1] + key[at:],
		key[:at] + key[at+1:at+2] + key[at:at+1] + key[at+2:],
		key[:at] + string(rune('a'+r.IntN(26))) + key[at+1:],
	}[r.IntN(4)]
	return path
}

func lowerCase(r *rand.Rand, _ map[string]any, path []string) []string {
	i := r.IntN(len(path))
	path[i] = strings.ToLower(path[i])
	return path
}

// outdent moves a key up beside its parent.
func outdent(r *rand.Rand, _ map[string]any, path []string) []string {
	if len(path) < 2 {
		return nil
	}
	i := r.IntN(len(path) - 1)
	return slices.Delete(path, i, i+1)
}

// indent moves a key down into a sibling that has keys.
func indent(r *rand.Rand, defaults map[string]any, path []string) []string {
	i := r.IntN(len(path))
	found, _ := valuetree.Lookup(defaults, valuetree.Pointer(path[:i]...))
	parent := found.(map[string]any)
	sibling := slices.Sorted(maps.Keys(parent))[r.IntN(len(parent))]
	if inner, _ := parent[sibling].(map[string]any); len(inner) == 0 || sibling == path[i] {
		return nil
	}
	return slices.Insert(path, i, sibling)
}

func leafPaths(path []string, value any) (paths [][]string) {
	m, _ := value.(map[string]any)
	if len(m) == 0 && len(path) > 0 {
		return [][]string{slices.Clone(path)}
	}
	for _, key := range slices.Sorted(maps.Keys(m)) {
		paths = append(paths, leafPaths(append(path, key), m[key])...)
	}
	return paths
}

func nest(path []string, value any) map[string]any {
	for _, key := range slices.Backward(path) {
		value = map[string]any{key: value}
	}
	return value.(map[string]any)
}

// The mistakes are drawn blindly from all of a chart's defaults, so some land in
// free-form maps and some fit several paths equally well.
func TestAccuracyOnMutations(t *testing.T) {
	const perKind = 25
	kinds := map[string]mutation{"misspelt": misspell, "wrong-case": lowerCase, "too-shallow": outdent, "too-deep": indent}
	var total score
	byKind := map[string]*score{"misspelt": {}, "wrong-case": {}, "too-shallow": {}, "too-deep": {}}
	for _, public := range corpus.All(t) {
		defaults := publicDefaults(t, public.Dir)
		paths := leafPaths(nil, defaults)
		if len(paths) == 0 {
			continue
		}
		check := newChecker(t, public.Dir)
		var own score
		for kind, mutate := range kinds {
			r := rand.New(rand.NewPCG(1, 2))
			for try, made := 0, 0; made < min(perKind, len(paths)) && try < 100*perKind; try++ {
				path := paths[r.IntN(len(paths))]
				wrong := mutate(r, defaults, slices.Clone(path))
				written, meant := valuetree.Pointer(wrong...), valuetree.Pointer(path...)
				if _, exists := valuetree.Lookup(defaults, written); exists {
					continue
				}
				made++
				value, _ := valuetree.Lookup(defaults, meant)
				if on, ok := value.(bool); ok {
					value = !on // nobody writes a switch to leave it as it is
				}
				found := check(values.Map("mutation", nest(wrong, value)))
				own.add(found, written, meant)
				byKind[kind].add(found, written, meant)
				if !total.add(found, written, meant) {
					t.Logf("%s: %s: %s (%s) for %s: %v", public.Name, kind, written, valuetree.Kind(value), meant, found)
				}
			}
		}
		own.log(t, public.Name)
	}
	for _, kind := range slices.Sorted(maps.Keys(byKind)) {
		byKind[kind].log(t, kind)
	}
	total.log(t, "all")
	assert.GreaterOrEqual(t, percent(total.flagged, total.mistakes), 95.0)
	assert.GreaterOrEqual(t, percent(total.right, total.mistakes), 85.0)
}

// publicDefaults returns a chart's defaults, from under a private key if that is
// where it keeps them.
func publicDefaults(t *testing.T, dir string) map[string]any {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "values.yaml"))
	require.NoError(t, err)
	if len(files) == 0 {
		return nil
	}
	defaults, err := chartutil.ReadValuesFile(files[0])
	require.NoError(t, err)
	for key, value := range defaults {
		if inner, ok := value.(map[string]any); ok && len(defaults) == 1 && strings.HasPrefix(key, "_") {
			return inner
		}
	}
	return defaults
}
