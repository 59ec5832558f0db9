// Package keys finds the keys in a user's values that nothing in a chart reads,
// and suggests the paths that were meant.
//
// An [Index] is a tree of the positions a chart knows, gathered from its
// defaults, schemas, dependencies and templates. The templates are run
// abstractly, every branch taken, on values that stand for positions instead of
// data. Where that loses track of a value, the keys beneath it count as read:
// the analysis prefers a missed mistake to a false warning.
package keys

import (
	"maps"
	"slices"
	"strconv"

	"helm.sh/helm/v3/pkg/chart"
)

// An Index knows the keys of one chart and its subcharts. It is safe for
// concurrent use.
type Index struct {
	top     *scope
	library *library
	root    view
	catalog catalog
}

// Unknown is a key that nothing reads.
type Unknown struct {
	// Path is a JSON Pointer to the key, from the root of the user's values.
	Path string
	// Suggestions are as [Index.Suggest] gives them.
	Suggestions []string
}

// Build indexes a chart as it was loaded, before Helm has processed its
// dependencies. It does not change the chart, and neither may the caller while
// the index is in use.
func Build(c *chart.Chart) *Index {
	var t tree
	top := newScope(c, c.Name(), c.Name())
	root := top.plant(&t)
	top.visit(&t, root, func(s *scope, values *node) {
		t.declareChart(s, values, root)
		t.declareSchema(s, values)
	})
	a := newAnalysis(&t, top, root, newLibrary(top))
	a.runChart(top)
	if a.spent() || a.library.broken || len(a.library.entries) == 0 {
		root.facts |= unsure
	}
	root.settle(0)
	x := &Index{top: top, library: a.library, root: view{}.with(root)}
	x.catalog = newCatalog(x.root)
	return x
}

// Unknown returns the keys of user that nothing reads, sorted by path. It names
// the outermost such key and nothing beneath it. user is JSON data.
func (x *Index) Unknown(user map[string]any) []Unknown {
	all := strays(x.root, user)
	if len(all) == 0 {
		return nil
	}
	if own := x.readByValues(user); own != nil {
		all = strays(slices.Clip(x.root).with(own), user)
	}
	var found []Unknown
	for _, s := range all {
		candidates := x.candidates(s.path, s.value)
		if s.doubtful && !convincing(candidates) {
			continue
		}
		found = append(found, Unknown{Path: joinPointer(s.path), Suggestions: pointers(candidates)})
	}
	return found
}

// readByValues returns a tree of what the templates inside the user's own
// values read, or nil if there are none.
func (x *Index) readByValues(user map[string]any) *node {
	if len(embeddedTemplates(nil, user, 0)) == 0 {
		return nil
	}
	var t tree
	root := x.top.plant(&t)
	a := newAnalysis(&t, x.top, root, x.library)
	a.runValues(x.top, user)
	if a.spent() {
		root.facts |= unsure
	}
	root.settle(0)
	return root
}

// A stray is a key that has no place in the tree.
type stray struct {
	path     []string
	value    any
	doubtful bool // the chart may read it all the same
}

func strays(v view, value any) []stray {
	var w walker
	w.walk(v, value, false)
	return w.found
}

type walker struct {
	path  []string
	found []stray
}

func (w *walker) walk(v view, value any, doubtful bool) {
	if kindOf(value)&(kindMap|kindList) == 0 || len(w.path) > maxDepth || v.freeForm() {
		return
	}
	doubtful = doubtful || v.has(unsure|whole)
	switch value := value.(type) {
	case []any:
		items := v.each()
		for i, item := range value {
			w.path = append(w.path, strconv.Itoa(i))
			w.walk(items, item, doubtful)
			w.path = w.path[:len(w.path)-1]
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			w.path = append(w.path, key)
			if c, named := v.child(key); named || len(c) > 0 && !v.has(chartRoot) && (v.has(collection) || !v.hasNames()) {
				w.walk(c, value[key], doubtful)
			} else {
				// A computed key may match, and globals are shared with charts we do not see.
				w.found = append(w.found, stray{slices.Clone(w.path), value[key], doubtful || len(c) > 0 || v.has(globals)})
			}
			w.path = w.path[:len(w.path)-1]
		}
	}
}
