package keys

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/safehelm/safehelm/internal/spelling"
	"github.com/safehelm/safehelm/internal/valuetree"
)

const (
	maxSuggestions = 3
	maxSearches    = 1000 // for one set of values
	maxKeyLength   = 256  // longer keys are data, and comparing them is slow

	costConvincing = 1.5 // up to here a candidate is itself evidence of a mistake
	costPlausible  = 3.2 // beyond this it is not worth showing
	costSpread     = 0.8 // nor is one this much worse than the best
)

// Suggest returns up to three JSON Pointers, best first, to where the key at
// pointer was probably meant to be. For a key that merely wraps keys that belong
// one level up, it points to those.
func (x *Index) Suggest(user Written, pointer string) []string {
	value, _ := valuetree.Lookup(user.Values, pointer)
	return user.best(pointer, x.candidates(valuetree.Keys(pointer), value))
}

// A candidate is a path that may have been meant.
type candidate struct {
	pointer string
	cost    float64
}

func convincing(candidates []candidate) bool {
	return len(candidates) > 0 && candidates[0].cost <= costConvincing
}

// A search gathers the candidates for one key.
type search struct {
	root    view
	written []string
	value   any
	found   []candidate
}

func (x *Index) candidates(written []string, value any) []candidate {
	if len(written) == 0 || len(written) > maxDepth || len(written[len(written)-1]) > maxKeyLength {
		return nil
	}
	s := search{root: x.root, written: written, value: value}
	s.respelt()
	s.moved(x.catalog)
	s.unwrapped()
	slices.SortFunc(s.found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(a.pointer, b.pointer))
	})
	return s.found
}

// respelt tries the similar keys beside the written one and beside its parent.
func (s *search) respelt() {
	last := len(s.written) - 1
	for depth := last; depth >= max(last-1, 0); depth-- {
		parent := s.written[:depth:depth]
		for _, key := range s.root.at(parent).names() {
			if cost, ok := spellingCost(s.written[last], key); ok {
				s.consider(append(parent, key), s.value, cost+moveCost(s.written[:last], parent))
			}
		}
	}
}

// moved tries the same key everywhere else in the chart.
func (s *search) moved(c catalog) {
	last := len(s.written) - 1
	parent, key := s.written[:last], s.written[last]
	for _, p := range c[spelling.Fold(key)] {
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
	for _, p := range c[spelling.Fold(parent[last-1]+key)] {
		if path, ok := p.path(s.written); ok && spelling.Fold(p.key) != spelling.Fold(key) {
			s.consider(path, s.value, costJoined+moveCost(parent[:last-1], path[:len(path)-1]))
		}
	}
}

// unwrapped tries the value's own keys in place of the written one, as when
// values meant for a subchart are given to that chart directly.
func (s *search) unwrapped() {
	inner, _ := s.value.(map[string]any)
	last := len(s.written) - 1
	parent := s.written[:last:last]
	v := s.root.at(parent)
	for _, key := range slices.Sorted(maps.Keys(inner)) {
		if _, named := v.child(key); named {
			s.consider(append(parent, key), inner[key], 1.9+misfit(v, inner))
		}
	}
}

func (s *search) consider(path []string, value any, cost float64) {
	if cost > costPlausible || slices.Equal(path, s.written) {
		return
	}
	v := s.root.at(path)
	if len(v) == 0 {
		return
	}
	if cost += misfit(v, value) + s.obscurity(path); cost <= costPlausible {
		s.found = append(s.found, candidate{valuetree.Pointer(path...), cost})
	}
}

// moveCost prices the levels dropped from one parent and added to reach the
// other. One slip of the indentation may cross several levels, so further ones
// in the same direction come cheaper.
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

// misfit prices how badly a value would suit a position.
func misfit(v view, value any) float64 {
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

// obscurity breaks ties towards what people most often set: documented keys of
// the main component of the chart itself.
func (s *search) obscurity(path []string) (cost float64) {
	v, entered := s.root, false
	for i, key := range path {
		v, _ = v.child(key)
		if i == len(path)-1 || slices.Contains(s.written, key) {
			continue
		}
		if v.has(chartRoot) {
			cost += 0.15
		}
		if v.has(off) {
			cost += 0.05
		}
		if !entered {
			entered = true
			cost += 0.2 / math.Log2(float64(v.reads()+2))
		}
	}
	if v.stale() {
		cost += 0.6
	} else if !v.has(declared) {
		cost += 0.2
	}
	return cost
}
