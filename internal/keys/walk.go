package keys

import (
	"maps"
	"slices"
	"strconv"
)

// A stray is a user's key that has no node in the tree.
type stray struct {
	path  []string
	value any
	doubt doubt
}

// A doubt is a reason why a stray may still be valid.
type doubt uint8

const (
	noDoubt    doubt = iota
	untracked        // the templates may read it in a way that the analysis cannot follow
	tolerated        // it is a global, which other charts may read, or a schema names it
	inFreeForm       // it is in a map that takes any key
)

// A walker compares the user's values with the tree.
type walker struct {
	root   view // if set, free-form maps are searched for mistakes too
	user   map[string]any
	budget *budget
	path   []string
	found  []stray
}

// strays returns the keys in value that have no place beneath v.
func strays(v view, value any) []stray {
	var w walker
	w.walk(v, value, noDoubt)
	return w.found
}

// suspects returns the strays in the user's values, and the likely mistakes in free-form maps.
func suspects(root view, user map[string]any) []stray {
	w := walker{root: root, user: user, budget: new(budget)}
	w.walk(root, user, noDoubt)
	return w.found
}

func (w *walker) walk(v view, value any, d doubt) {
	if kindOf(value)&(kindMap|kindList) == 0 || len(w.path) > maxDepth || len(v) == 0 {
		return
	}
	if v.freeForm() {
		if w.root != nil {
			w.walkFreeForm(v, value, true)
		}
		return
	}
	if v.has(unsure | whole) {
		d = untracked
	}
	items, _ := value.([]any)
	for i, item := range items {
		w.path = append(w.path, strconv.Itoa(i))
		w.member(v.each(), item, d)
		w.path = w.path[:len(w.path)-1]
	}
	given, _ := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(given)) {
		w.path = append(w.path, key)
		w.key(v, given, key, d)
		w.path = w.path[:len(w.path)-1]
	}
}

func (w *walker) key(parent view, given map[string]any, key string, d doubt) {
	value := given[key]
	v, named := parent.child(key)
	isMember := len(v) > 0 && !parent.has(chartRoot) && (!parent.hasNames() || parent.has(collection))
	switch {
	// A schema may list "enabled" only for a parent chart's condition.
	case named && d == noDoubt && v.onlyInSchema() && key != "enabled":
		w.report(value, tolerated)
	case named && ignoredAsTags(v, value):
		w.report(value, d)
	case named:
		w.walk(v, value, d)
	case !isMember && parent.has(globals):
		w.report(value, tolerated)
	case !isMember && len(v) > 0: // a computed key may match
		w.report(value, untracked)
	case !isMember:
		w.report(value, d)
	case w.root != nil && (w.looksMistaken(parent, given, true) || isFieldOfMember(v, key, value)):
		w.report(value, inFreeForm)
	case w.root != nil && d == noDoubt && w.isMisplacedMap(v, value):
		w.report(value, d)
	default:
		w.member(v, value, d)
	}
}

func (w *walker) report(value any, d doubt) {
	w.found = append(w.found, stray{slices.Clone(w.path), value, d})
}

// member walks a member of a collection. If the collection may be read in other ways
// too, only a member whose fields are declared is checked.
func (w *walker) member(v view, value any, d doubt) {
	if d == noDoubt || v.has(declared) {
		w.walk(v, value, d)
	}
}

// ignoredAsTags reports whether v exists only for Helm's tags, which are a map of
// booleans, and value is of another type, which Helm ignores.
func ignoredAsTags(v view, value any) bool {
	items, isList := value.([]any)
	return v.has(helmTags) && v.reads() == 0 && !v.has(declared|whole) &&
		(len(items) > 0 || !isList && value != "" && kindOf(value)&kindScalar != 0)
}

// isFieldOfMember reports whether key is a field of the collection's members that was
// written one level too high, as route.hostnames is for route.main.hostnames.
func isFieldOfMember(member view, key string, value any) bool {
	return len(member.named(key)) > 0 && kindOf(value)&^kindMap != 0 && member.kinds()&kindOf(value) == 0 && !member.has(printed|whole)
}

// isMisplacedMap reports whether the current key is a misplaced map rather than a
// member of its collection: none of its keys is a member's, and the chart has
// its name one level further in or out.
func (w *walker) isMisplacedMap(member view, value any) bool {
	last := len(w.path) - 1
	key := w.path[last]
	named, all := namedKeys(member, value)
	return all > 0 && named == 0 && len(strays(member, value)) == all && !member.has(unsure|collection) && len(member.each()) == 0 &&
		len(member.named(key))+len(w.root.at(w.path[:last-1]).named(key)) > 0
}
