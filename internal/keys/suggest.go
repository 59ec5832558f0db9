package keys

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/spelling"
	"github.com/safehelm/safehelm/internal/valuetree"
)

const (
	maxSuggestions = 3
	maxKeyLength   = 256 // longer keys are data, and comparing them is slow

	costConvincing = 1.5 // a candidate this cheap is itself evidence of a mistake
	costLikely     = 2.1 // the same, for a key among untracked values
	costLastResort = 2.6 // a guess that rests on no name in the chart
	costPlausible  = 3.2 // a costlier candidate is not shown
	costSpread     = 0.8 // a candidate this much costlier than the best is not shown
)

// Suggest returns, for each pointer, up to three JSON Pointers to where its key
// was probably meant to be, best first. For a key that merely wraps keys that
// belong one level up, it points to those. Among many thousands of pointers,
// only the first get suggestions.
func (x *Index) Suggest(user Written, pointers []string) map[string][]string {
	cache := newNameCache()
	suggestions := make(map[string][]string, len(pointers))
	for _, pointer := range pointers {
		value, _ := valuetree.Lookup(user.Values, pointer)
		suggestions[pointer] = user.best(pointer, x.candidates(user, valuetree.Keys(pointer), value, cache))
	}
	return suggestions
}

// A candidate is a path that may have been meant.
type candidate struct {
	pointer string
	cost    float64
}

func cheaperThan(limit float64, candidates []candidate) bool {
	return slices.ContainsFunc(candidates, func(c candidate) bool { return c.cost <= limit })
}

// A search gathers the candidates for one key.
type search struct {
	*Index
	cache   *nameCache
	written []string
	key     keyForms // the last of written
	value   any
	found   []candidate
}

// candidates returns the paths that may have been meant, cheapest first.
func (x *Index) candidates(user Written, written []string, value any, cache *nameCache) []candidate {
	if len(written) == 0 || len(written) > maxDepth || len(written[len(written)-1]) > maxKeyLength || !cache.spend(searchOverhead) {
		return nil
	}
	s := search{Index: x, cache: cache, written: written, key: formsOf(written[len(written)-1]), value: value}
	s.similarKeys()
	s.moved()
	s.unwrapped()
	s.intoFreeForm(user)
	if !cheaperThan(costConvincing, s.found) {
		s.similarKeysInSiblings()
	}
	if !cheaperThan(costLastResort, s.found) {
		s.intoConfig()
	}
	slices.SortFunc(s.found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(a.pointer, b.pointer))
	})
	return s.found
}

// similarKeys tries the similar keys beside the written one and beside its parent.
func (s *search) similarKeys() {
	last := len(s.written) - 1
	for depth := last; depth >= max(last-1, 0); depth-- {
		s.similarKeysIn(s.written[:depth])
	}
}

// similarKeysInSiblings tries the similar keys in the maps beside the written one.
func (s *search) similarKeysInSiblings() {
	parent := slices.Clip(s.written[:len(s.written)-1])
	for _, sibling := range s.cache.names(s.root.at(parent)) {
		s.similarKeysIn(append(parent, sibling))
	}
}

func (s *search) similarKeysIn(parent []string) {
	last := len(s.written) - 1
	for _, n := range s.root.at(parent) {
		for _, meant := range s.cache.children(n) {
			if cost, ok := spellingCost(s.key, meant); ok {
				s.consider(append(slices.Clip(parent), meant.key), s.value, cost+moveCost(s.written[:last], parent))
			}
		}
	}
}

// moved tries the same key everywhere else in the chart.
func (s *search) moved() {
	last := len(s.written) - 1
	parent, key := s.written[:last], s.written[last]
	places := s.catalog[spelling.Fold(key)]
	s.cache.spend(len(places))
	for _, p := range places {
		path, ok := p.path(s.written)
		switch n := len(path); {
		case !ok:
		case p.key == key:
			s.consider(path, s.value, moveCost(parent, path[:n-1]))
		case spelling.Fold(p.key) == spelling.Fold(key):
			s.consider(path, s.value, costCase+moveCost(parent, path[:n-1]))
		default:
			s.consider(path, s.value, costJoined+moveCost(parent, path[:n-2]))
		}
	}
	if last == 0 {
		return
	}
	for _, p := range s.catalog[spelling.Fold(parent[last-1]+key)] {
		if path, ok := p.path(s.written); ok && spelling.Fold(p.key) != spelling.Fold(key) {
			s.consider(path, s.value, costJoined+moveCost(parent[:last-1], path[:len(path)-1]))
		}
	}
}

// intoFreeForm tries the key in the free-form map that is written just above it.
// The chart does not name that map's keys, so the evidence is that the map was
// left blank, or that the key is not spelt like a chart's own keys.
func (s *search) intoFreeForm(user Written) {
	const costBlank, costForeignName = 1.4, 2.4
	last := len(s.written) - 1
	parent, key := s.written[:last], s.written[last]
	v := s.root.at(parent)
	above, ok := user.keyAbove(valuetree.Pointer(s.written...), s.cache.names(v))
	target := v.named(above)
	if !ok || !target.takesAnyKey() {
		return
	}
	pointer := valuetree.Child(valuetree.Pointer(parent...), above)
	switch content, _ := valuetree.Lookup(user.Values, pointer); {
	case content == nil:
		s.found = append(s.found, candidate{valuetree.Child(pointer, key), costBlank})
	case kindOf(content) == kindMap && (hasSeparator(key) || key == strings.ToUpper(key)):
		s.found = append(s.found, candidate{valuetree.Child(pointer, key), costForeignName})
	}
}

// intoConfig is the last resort. It tries the key in a free-form map beside it, if that
// is the only key there, or the only one that holds an application's settings.
func (s *search) intoConfig() {
	parent := slices.Clip(s.written[:len(s.written)-1])
	v := s.root.at(parent)
	names, isScalar := s.cache.names(v), kindOf(s.value)&kindScalar != 0
	fitting := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		target := v.named(name)
		holdsSettings := endsInWord(name, "config", "configuration", "setting", "parameter", "arg")
		return !target.takesAnyKey() || !holdsSettings && len(names) > 1 ||
			holdsStrings(name) && !isScalar || target.each().hasNames() && isScalar ||
			isCamelCase(s.key.key) && avoidsCamelCase(s.cache.names(target))
	})
	if len(fitting) == 1 && !s.leadsToFail(append(parent, fitting[0])) {
		s.found = append(s.found, candidate{valuetree.Pointer(append(parent, fitting[0], s.key.key)...), costLastResort})
	}
}

// unwrapped tries the value's own keys in place of the written one, as when
// values meant for a subchart are given to that chart directly.
func (s *search) unwrapped() {
	inner, _ := s.value.(map[string]any)
	last := len(s.written) - 1
	parent := s.written[:last:last]
	v := s.root.at(parent)
	cost := 1.9 + mismatchCost(v, inner)
	if last == 0 && s.written[0] == s.top.name {
		cost--
	}
	for _, key := range slices.Sorted(maps.Keys(inner)) {
		if _, named := v.child(key); named {
			s.consider(append(parent, key), inner[key], cost)
		}
	}
}

func (s *search) consider(path []string, value any, cost float64) {
	if cost > costPlausible || slices.Equal(path, s.written) {
		return
	}
	v := s.root.at(path)
	if len(v) == 0 || s.leadsToFail(path) {
		return
	}
	// A boolean that equals the default is less likely to have been meant.
	if on, ok := value.(bool); ok && v.has(defaulted) && on == v.has(preset) {
		cost += 0.06
	}
	// A key written under a subchart's name is most likely meant for that subchart.
	if len(s.written) > 1 && path[0] != s.written[0] && s.root.named(s.written[0]).has(chartRoot) {
		cost += 0.3
	}
	// If only a template names the key's parent, then the parent is more likely to be misplaced than the key.
	if parent := s.written[:len(s.written)-1]; len(parent) > 0 && !s.root.at(parent).has(declared|apiObject) && !slices.Contains(path, parent[len(parent)-1]) {
		cost += 0.3
	}
	if cost += mismatchCost(v, value) + s.rarityCost(path); cost <= costPlausible {
		s.found = append(s.found, candidate{valuetree.Pointer(path...), cost})
	}
}

// leadsToFail reports whether the chart reads some key of path only in order to fail.
func (s *search) leadsToFail(path []string) bool {
	v := slices.Concat(s.root, s.notes)
	for _, key := range path {
		if v, _ = v.child(key); v.readOnlyToFail() {
			return true
		}
	}
	return false
}

// moveCost returns the cost of the levels dropped from one parent and added to reach
// the other. One wrong indent may cross several levels, so each further level in the
// same direction costs less.
func moveCost(from, to []string) float64 {
	shared := make([]int, len(to)+1) // longest common subsequence
	for _, a := range from {
		diagonal := 0
		for j, b := range to {
			best := max(shared[j], shared[j+1])
			if a == b {
				best = diagonal + 1
			}
			diagonal, shared[j+1] = shared[j+1], best
		}
	}
	var cost float64
	if dropped := len(from) - shared[len(to)]; dropped > 0 {
		cost += 0.5 + 0.4*float64(dropped)
	}
	if added := len(to) - shared[len(to)]; added > 0 {
		cost += 0.5 + 0.5*float64(added)
	}
	return cost
}

// mismatchCost returns the cost of assuming that value belongs at v, from its type and keys.
func mismatchCost(v view, value any) float64 {
	given, expected := kindOf(value), v.kinds()
	if expected == 0 && v.hasNames() {
		expected = kindMap
	}
	switch {
	case given == 0:
		return 0
	case expected == 0:
		return 0.1
	case given&expected == 0 && given&kindScalar != 0 && expected&kindScalar != 0:
		return 0.3
	case given&expected == 0:
		return 1.2
	}
	inner, _ := value.(map[string]any)
	var cost float64
	for _, key := range slices.Sorted(maps.Keys(inner)) {
		switch c, named := v.child(key); {
		case named && len(strays(c, inner[key])) > 0:
			cost += 0.8
		case named:
		case v.freeForm() || v.has(collection):
			cost += 0.15
		default:
			cost += 1.5
		}
	}
	return cost / float64(max(len(inner), 1))
}

// rarityCost breaks ties towards what people most often set: documented keys of
// the main component of the chart itself.
func (s *search) rarityCost(path []string) (cost float64) {
	v, entered := s.root, false
	for i, key := range path {
		v, _ = v.child(key)
		if i == len(path)-1 || slices.Contains(s.written, key) {
			continue
		}
		if v.has(chartRoot) {
			cost += 0.15
		}
		if v.has(off) && s.value != true {
			cost += 0.05
		}
		// Of image and sidecarImage, the plainer name is the main one.
		if !v.has(chartRoot) && len(stems(key)) > 1 {
			cost += 0.02
		}
		// These are the usual names of a chart's main component.
		if !slices.Contains([]string{"controller", "server", "primary", "client", "main", s.top.name}, key) {
			cost += 0.03
		}
		if !entered {
			entered = true
			cost += 0.2 / math.Log2(float64(v.reads()+2))
		}
	}
	switch {
	case v.onlyInSchema():
		cost += 0.6
	case !v.has(declared) && v.has(apiField):
		cost += 0.1
	case !v.has(declared):
		cost += 0.2
	case !v.has(defaulted):
		cost += 0.02
	}
	return cost
}
