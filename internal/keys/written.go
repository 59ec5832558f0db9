package keys

import (
	"cmp"
	"slices"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// Written is what the user wrote.
type Written struct {
	// Values is JSON data.
	Values map[string]any
	// Line gives the line of the key at a JSON Pointer, or 0. It may be nil.
	Line func(pointer string) int
}

func (w Written) has(pointer string) bool {
	_, ok := valuetree.Lookup(w.Values, pointer)
	return ok
}

// keyAbove returns the one of the sibling keys that is written nearest above the key at pointer.
func (w Written) keyAbove(pointer string, siblings []string) (key string, ok bool) {
	if w.Line == nil {
		return "", false
	}
	parent, own, nearest := valuetree.Parent(pointer), w.Line(pointer), 0
	for _, sibling := range siblings {
		if line := w.Line(valuetree.Child(parent, sibling)); line > nearest && line < own {
			key, nearest = sibling, line
		}
	}
	return key, nearest > 0
}

// best returns the likeliest candidates for the key at pointer. The chart alone cannot
// tell which map an outdented "enabled" belongs to, so candidates in a map that the
// user wrote are preferred, above all in the map just before the key.
func (w Written) best(pointer string, candidates []candidate) (best []string) {
	const costTaken, gainWritten, gainAbove = 0.5, 0.2, 0.3
	candidates = slices.Clone(candidates)
	above, aboveLine := -1, 0
	for i, c := range candidates {
		switch parent := valuetree.Parent(c.pointer); {
		case w.has(c.pointer):
			candidates[i].cost += costTaken
		case !valuetree.Within(pointer, parent) && w.has(parent):
			candidates[i].cost -= gainWritten
			if w.Line != nil && w.Line(parent) > aboveLine && w.Line(parent) < w.Line(pointer) {
				above, aboveLine = i, w.Line(parent)
			}
		}
	}
	if above >= 0 {
		candidates[above].cost -= gainAbove
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(a.cost, b.cost) })
	for _, c := range candidates {
		if len(best) == maxSuggestions || c.cost > candidates[0].cost+costSpread {
			break
		}
		if !slices.Contains(best, c.pointer) {
			best = append(best, c.pointer)
		}
	}
	return best
}
