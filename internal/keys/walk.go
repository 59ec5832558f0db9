package keys

import (
	"maps"
	"slices"
	"strconv"
)

// A stray is a key that has no place in the tree.
type stray struct {
	path     []string
	value    any
	doubtful bool // the chart may read it all the same
	passedOn bool // it is in a free-form map
}

// A walker takes the user's values through the tree.
type walker struct {
	root  view // if set, free-form maps are searched for slips too
	user  map[string]any
	path  []string
	found []stray
}

// strays returns the keys in value that have no place beneath v.
func strays(v view, value any) []stray {
	var w walker
	w.walk(v, value, false)
	return w.found
}

// suspects returns the strays in the user's values, and the slips.
func suspects(root view, user map[string]any) []stray {
	w := walker{root: root, user: user}
	w.walk(root, user, false)
	return w.found
}

func (w *walker) walk(v view, value any, doubtful bool) {
	if kindOf(value)&(kindMap|kindList) == 0 || len(w.path) > maxDepth || len(v) == 0 {
		return
	}
	given, _ := value.(map[string]any)
	if v.freeForm() {
		if w.root != nil {
			w.slipsIn(v, given, true)
		}
		return
	}
	doubtful = doubtful || v.has(unsure|whole)
	items, _ := value.([]any)
	for i, item := range items {
		w.path = append(w.path, strconv.Itoa(i))
		w.entry(v.each(), item, doubtful)
		w.path = w.path[:len(w.path)-1]
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		w.path = append(w.path, key)
		w.key(v, given, key, doubtful)
		w.path = w.path[:len(w.path)-1]
	}
}

func (w *walker) key(parent view, given map[string]any, key string, doubtful bool) {
	value := given[key]
	switch v, named := parent.child(key); {
	// A schema lists enabled for the sake of a parent chart's condition.
	case named && !doubtful && v.stale() && key != "enabled":
		w.report(stray{value: value, doubtful: true})
	case named:
		w.walk(v, value, doubtful)
	case len(v) == 0 || parent.has(chartRoot) || parent.hasNames() && !parent.has(collection):
		// A computed key may match, and globals are shared with charts we do not see.
		w.report(stray{value: value, doubtful: doubtful || len(v) > 0 || parent.has(globals)})
	case w.root != nil && (w.slip(parent, given, true) || outdentedField(v, key, value)):
		w.report(stray{value: value, doubtful: true, passedOn: true})
	default:
		w.entry(v, value, doubtful)
	}
}

func (w *walker) report(s stray) {
	s.path = slices.Clone(w.path)
	w.found = append(w.found, s)
}

// entry walks a member of a collection. Where the templates are not the only
// readers, what they read of it says too little to judge by.
func (w *walker) entry(v view, value any, doubtful bool) {
	if !doubtful || v.has(declared) {
		w.walk(v, value, doubtful)
	}
}
