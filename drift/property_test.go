package drift_test

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/safehelm/safehelm/drift"
)

type generator struct{ *rand.Rand }

func seeded(seed int) generator { return generator{rand.New(rand.NewPCG(uint64(seed), 1))} }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

// value makes JSON data: maps, lists of scalars, and lists of named items.
func (g generator) value(depth int) any {
	switch choice := g.IntN(6); {
	case depth == 0 || choice == 0:
		return pick[any](g, "a", "b", "", int64(0), int64(1), 1.5, true, false)
	case choice == 1:
		list := []any{}
		for range g.IntN(4) {
			list = append(list, g.value(0))
		}
		return list
	case choice == 2:
		list := []any{}
		for _, i := range g.Perm(5)[:1+g.IntN(4)] {
			item := g.members(depth - 1)
			item["name"] = "n" + strconv.Itoa(i)
			list = append(list, item)
		}
		return list
	}
	return g.members(depth - 1)
}

func (g generator) members(depth int) map[string]any {
	m := map[string]any{}
	for range 1 + g.IntN(3) {
		m[pick(g, "a", "b", "c", "d/e", "f~g")] = g.value(depth)
	}
	return m
}

// disturb returns a copy of v with parts changed, added, removed and moved.
func (g generator) disturb(v any) any {
	switch v := v.(type) {
	case map[string]any:
		out := g.members(0)
		for _, name := range slices.Sorted(maps.Keys(v)) {
			if name == "name" {
				out[name] = v[name]
			} else if g.IntN(8) > 0 {
				out[name] = g.disturb(v[name])
			}
		}
		return out
	case []any:
		out := []any{}
		for _, item := range v {
			if g.IntN(8) > 0 {
				out = append(out, g.disturb(item))
			}
		}
		if len(v) > 0 && g.IntN(3) == 0 {
			if _, named := v[0].(map[string]any); named {
				out = append(out, map[string]any{"name": "added"})
			} else {
				out = append(out, "added")
			}
		}
		if g.IntN(3) == 0 {
			g.Shuffle(len(out), func(i, j int) { out[i], out[j] = out[j], out[i] })
		}
		return out
	}
	return pick(g, v, v, g.value(0))
}

// path walks part of the way into v, through members and named items.
func (g generator) path(v any) (segments []string) {
	for {
		switch node := v.(type) {
		case map[string]any:
			name := pick(g, slices.Sorted(maps.Keys(node))...)
			if name == "name" {
				return segments
			}
			segments, v = append(segments, name), node[name]
		case []any:
			if len(node) == 0 || nameOf(node[0]) == "" {
				return segments
			}
			v = pick(g, node...)
			segments = append(segments, "[name="+nameOf(v)+"]")
		default:
			return segments
		}
		if g.IntN(4) == 0 {
			return segments
		}
	}
}

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

func pointer(segments []string) (text string) {
	for _, s := range segments {
		text += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(s)
	}
	return text
}

// lookup returns the value at a path, or nil. Settled is false if the path
// leads through an item that v lacks, or through a value of another type.
func lookup(v any, segments []string) (value any, settled bool) {
	for i, s := range segments {
		list, isList := v.([]any)
		fields, isMap := v.(map[string]any)
		switch selector := strings.HasPrefix(s, "["); {
		case v != nil && (selector && !isList || !selector && !isMap):
			return nil, false
		case !selector:
			v = fields[s]
		default:
			j := slices.IndexFunc(list, func(item any) bool { return s == "[name="+nameOf(item)+"]" })
			if j < 0 {
				return nil, i == len(segments)-1
			}
			v = list[j]
		}
	}
	return v, true
}

// holds reports whether live has every field of want.
func holds(live, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		live, ok := live.(map[string]any)
		for name, member := range want {
			ok = ok && holds(live[name], member)
		}
		return ok
	case []any:
		live, ok := live.([]any)
		return ok && slices.EqualFunc(live, want, holds)
	}
	return live == want
}

func forEachPair(t *testing.T, check func(t *testing.T, g generator, desired, live object)) {
	for seed := range 2000 {
		g, desired, live := seeded(seed), widget(`{}`), widget(`{}`)
		desired.Object["spec"] = g.members(3)
		live.Object["spec"] = g.disturb(desired.Object["spec"])
		before := []any{runtime.DeepCopyJSON(desired.Object), runtime.DeepCopyJSON(live.Object)}
		if !t.Run(strconv.Itoa(seed), func(t *testing.T) {
			check(t, g, desired, live)
			require.Equal(t, before, []any{desired.Object, live.Object}, "an argument was modified")
		}) {
			t.Fatalf("desired %s\nlive    %s", toJSON(t, desired.Object["spec"]), toJSON(t, live.Object["spec"]))
		}
	}
}

func TestPatchGivesTheDesiredFields(t *testing.T) {
	forEachPair(t, func(t *testing.T, _ generator, desired, live object) {
		result := drift.Compare(desired, live, drift.Options{})
		require.Equal(t, holds(live.Object, desired.Object), len(result.Diff) == 0)
		fixed := patched(t, live, result.Patch.Bytes())
		require.True(t, holds(fixed.Object, desired.Object), "%s", result.Patch.Bytes())

		// Minimal: one operation to a change, where nothing has to move.
		var operations []struct{ Op string }
		require.NoError(t, json.Unmarshal(result.Patch.Bytes(), &operations))
		operations = slices.DeleteFunc(operations, func(o struct{ Op string }) bool { return o.Op == "test" || o.Op == "move" })
		require.Len(t, operations, len(slices.DeleteFunc(result.Diff, func(c drift.Change) bool { return c.Type == drift.Reordered })))

		exact := drift.CompareDryRun(desired, desired, live, drift.Options{})
		require.Equal(t, desired, patched(t, live, exact.Patch.Bytes()))
		require.Equal(t, summary(exact.Diff), summary(drift.Between(live, desired)))
	})
}

func TestNoPatchTouchesAnExcludedPath(t *testing.T) {
	checked := 0
	forEachPair(t, func(t *testing.T, g generator, desired, live object) {
		paths := [][]string{g.path(desired.Object["spec"]), g.path(live.Object["spec"])}
		opts := excluding(t, "/spec"+pointer(paths[0]), "/spec"+pointer(paths[1]))
		fixed := patched(t, live, drift.Compare(desired, live, opts).Patch.Bytes())
		for _, path := range paths {
			before, inLive := lookup(live.Object["spec"], path)
			if _, inDesired := lookup(desired.Object["spec"], path); inLive && inDesired {
				after, _ := lookup(fixed.Object["spec"], path)
				require.Equal(t, before, after, path)
				checked++
			}
		}
		require.Empty(t, drift.Compare(desired, fixed, opts).Diff, paths)
	})
	require.Greater(t, checked, 3000)
}

func TestExcludingTwiceOrInAnyOrderEqualsExcludingOnce(t *testing.T) {
	forEachPair(t, func(t *testing.T, g generator, desired, live object) {
		rule := func(from object) drift.Exclusion {
			path := g.path(from.Object["spec"])
			if g.IntN(3) == 0 {
				path[g.IntN(len(path))] = "*"
			}
			return drift.Exclusion{Paths: []string{"/spec" + pointer(path)}}
		}
		a, b := rule(desired), rule(live)
		once := drift.Preserve(desired, live, options(t, a, b))
		require.Equal(t, once, drift.Preserve(desired, live, options(t, b, a, a, b)), "%v %v", a, b)
		twice := drift.Preserve(once.Object, live, options(t, a, b))
		require.Equal(t, once.Object, twice.Object, "%v %v", a, b)
		require.Empty(t, twice.Suppressed, "%v %v", a, b)
	})
}
