package keys

import (
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/safehelm/safehelm/internal/spelling"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// slipsIn finds the keys of a free-form map that look like mistakes all the
// same. Any key may be right there, so the evidence has to be strong.
func (w *walker) slipsIn(v view, given map[string]any, outermost bool) {
	for _, key := range slices.Sorted(maps.Keys(given)) {
		w.path = append(w.path, key)
		if c := v.named(key); len(c) > 0 {
			if inner, ok := given[key].(map[string]any); ok && len(w.path) <= maxDepth {
				w.slipsIn(c, inner, false)
			}
		} else if w.slip(v, given, outermost) {
			w.report(stray{value: given[key], doubtful: true, passedOn: true})
		}
		w.path = w.path[:len(w.path)-1]
	}
}

// slip reports whether the current key, which the chart does not name in v,
// looks like a mistake.
func (w *walker) slip(v view, given map[string]any, outermost bool) bool {
	holder, key := w.path[len(w.path)-2], w.path[len(w.path)-1]
	value := given[key]
	if misspeltDefault(v, given, key) || foreign(v, holder, key, value) {
		return true
	}
	if !w.overIndented(value, outermost) && (!outermost || !w.displaced(value)) {
		return false
	}
	atHome := hasField(typesFor(spelling.Fold(holder)), key) || outermost && mayDescribeAPod(holder, key) || fitsAsMember(v, value)
	return !atHome
}

// fitsAsMember reports whether value is what the collection v is said to hold.
func fitsAsMember(v view, value any) bool {
	inner, _ := value.(map[string]any)
	return len(inner) > 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(inner)), func(key string) bool {
		return len(v.each().named(key)) == 0
	})
}

// outdentedField reports whether a member of a collection is rather a field of
// its members, as route.hostnames is for route.main.hostnames.
func outdentedField(member view, key string, value any) bool {
	return len(member.named(key)) > 0 && kindOf(value)&^kindMap != 0 && member.kinds()&kindOf(value) == 0 && !member.has(printed|whole)
}

// misspeltDefault reports whether key is one slip from a key that the chart
// declares in the same map. Plurals, numbering, separators and capitals
// throughout tell real keys apart, so they do not count as slips.
func misspeltDefault(v view, given map[string]any, key string) bool {
	const minLength = 6
	if len(key) < minLength-1 || len(key) > maxKeyLength || !isWord(key) {
		return false
	}
	return slices.ContainsFunc(v.names(), func(name string) bool {
		if _, both := given[name]; both || len(name) < minLength || !isWord(name) || name == key+"s" || key == name+"s" {
			return false
		}
		cost, alike := spellingCost(key, name)
		return alike && cost <= costTypo && v.named(name).has(declared)
	})
}

// isWord reports whether key is in camel case, letters only.
func isWord(key string) bool {
	return key != "" && unicode.IsLower(rune(key[0])) && !strings.ContainsFunc(key, func(r rune) bool { return !unicode.IsLetter(r) })
}

// overIndented reports whether the current key is one of the chart's own that
// has slid into the free-form map before it. Further inside such a map, only a
// slide by one level counts, as with limits under requests.
func (w *walker) overIndented(value any, outermost bool) bool {
	last := len(w.path) - 1
	key, holder := w.path[last], stems(w.path[last-1])
	// Labels and variables take any short name with a string, and an overlay is
	// there to repeat the chart's keys.
	overlays := []string{"spec", "context", "template", "extra", "additional", "custom", "override", "merge", "patch", "value", "global"}
	if kindOf(value) == kindString && len(stems(key)) < 3 || slices.ContainsFunc(holder, func(word string) bool {
		return slices.Contains(overlays, word) || slices.Contains(stems(key), word)
	}) {
		return false
	}
	if !outermost {
		beside := w.root.at(w.path[:last-1])
		inner, _ := value.(map[string]any)
		return distinctive(beside, key, value) || len(inner) > 0 && misfit(beside.named(key), inner) == 0
	}
	for depth := last - 1; depth >= 0; depth-- {
		if parent := w.path[:depth]; distinctive(w.root.at(parent), key, value) && !w.written(parent, key) {
			return true
		}
	}
	return false
}

// displaced reports whether the current key is missing from beside its
// free-form map, where the defaults have it and its value fits. That is weaker
// evidence than [walker.overIndented] asks for, so it does not count in a map
// that is there to hold settings of every sort.
func (w *walker) displaced(value any) bool {
	last := len(w.path) - 1
	key, parent := w.path[last], w.path[:last-1]
	general := []string{"spec", "context", "template", "override", "merge", "patch", "value", "default", "common", "config", "configuration", "setting"}
	if slices.ContainsFunc(stems(w.path[last-1]), func(word string) bool { return slices.Contains(general, word) }) {
		return false
	}
	v := w.root.at(parent).named(key)
	if !v.has(defaulted) || v.kinds()&kindOf(value) == 0 || len(strays(v, value)) > 0 || w.written(parent, key) {
		return false
	}
	return kindOf(value)&kindScalar == 0 || isWord(key) && len(stems(key)) > 1
}

func (w *walker) written(parent []string, key string) bool {
	_, ok := valuetree.Lookup(w.user, valuetree.Child(valuetree.Pointer(parent...), key))
	return ok
}

// distinctive reports whether key and its value fit the parent too well for
// chance: a name of several words is declared there, with that type.
func distinctive(parent view, key string, value any) bool {
	v := parent.named(key)
	if !v.has(defaulted) || v.kinds()&kindOf(value) == 0 || len(strays(v, value)) > 0 {
		return false
	}
	if isWord(key) && len(stems(key)) > 1 {
		return true
	}
	inner, _ := value.(map[string]any)
	for key, value := range inner {
		if !v.freeForm() && distinctive(v, key, value) {
			return true
		}
	}
	return false
}
