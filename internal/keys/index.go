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
	"slices"
	"strings"
	"sync"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/templates"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// An Index knows the keys of one chart and its subcharts. It is safe for
// concurrent use.
type Index struct {
	top     *scope
	library *library
	root    view
	notes   view // what NOTES.txt reads, kept apart from root
	catalog catalog
}

// Unknown is a key that the chart does not know.
type Unknown struct {
	// Path is a JSON Pointer to the key, from the root of the user's values.
	Path string
	// Suggestions are as [Index.Suggest] gives them.
	Suggestions []string
	Verdict     Verdict
}

// A Verdict says how sure it is that an unknown key is a mistake.
type Verdict int

const (
	// Unread is for a key that nothing reads.
	Unread Verdict = iota
	// SuspectInFreeForm is for a key in a map that takes any key. The chart passes
	// it through, but it closely resembles the first suggestion.
	SuspectInFreeForm
	// SuspectInUntracked is for a key that resembles the first suggestion, among
	// values that the chart also uses in a way that the analysis cannot follow.
	SuspectInUntracked
	// Undecided is for any other key among such values. It may well be right.
	Undecided
)

// Build indexes a chart as it was loaded, before Helm has processed its
// dependencies. It does not change the chart, and neither may the caller while
// the index is in use.
func Build(c *charttree.Chart, files templates.Files) *Index {
	top := newScope(c, c.Name(), c.Name())
	t := newTree(top)
	top.visit(t, t.root(), func(s *scope, values *node) {
		t.declareChart(s, values)
		t.declareSchema(s, values)
	})
	x := &Index{top: top, library: newLibrary(top, files)}
	x.root = analyse(t, top, x.library, func(a *analysis) { a.runManifests(top) })
	t.declareKubernetesFields()
	top.visit(t, t.root(), t.declareComments)
	x.notes = analyse(newTree(top), top, x.library, func(a *analysis) { a.runAll(x.library.notes) })
	x.catalog = newCatalog(x.root)
	return x
}

// Unknown returns the written keys that the chart does not know, in the order of
// their paths. It names the outermost such key and nothing beneath it. Among
// many thousands, only the first have suggestions.
func (x *Index) Unknown(written Written) []Unknown {
	root, user := x.root, written.Values
	all := suspects(root, user)
	if len(all) > 0 && len(embeddedTemplates(nil, user, 0)) > 0 {
		own := analyse(newTree(x.top), x.top, x.library, func(a *analysis) { a.runValues(x.top, user) })
		root = slices.Concat(root, own)
		all = suspects(root, user)
	}
	used := sync.OnceValue(func() map[leaf]bool { return usedLeaves(root, user) })
	var found []Unknown
	cache := newNameCache()
	for _, s := range all {
		topLevel := len(s.path) == 1
		if topLevel && namedAsAnchorHolder(s.path[0]) {
			continue
		}
		candidates := x.candidates(written, s.path, s.value, cache)
		if !cheaperThan(costConvincing, candidates) &&
			(s.doubt == tolerated || s.doubt == inFreeForm || x.readByNotes(s.path) || topLevel && repeated(s.path[0], s.value, used())) {
			continue
		}
		u := Unknown{Path: valuetree.Pointer(s.path...)}
		u.Suggestions = written.best(u.Path, candidates)
		switch {
		case s.doubt == inFreeForm:
			u.Verdict = SuspectInFreeForm
		case s.doubt != untracked:
			u.Verdict = Unread
		// A chart that walks all its values may take a directive, such as $tpl, at any depth.
		case strings.HasPrefix(s.path[len(s.path)-1], "$"):
			u.Verdict = Undecided
		// A user who set both keys probably means two different things.
		case cheaperThan(costConvincing, candidates), cheaperThan(costLikely, candidates) && !written.has(candidates[0].pointer):
			u.Verdict = SuspectInUntracked
		default:
			u.Verdict = Undecided
		}
		found = append(found, u)
	}
	return found
}

// Polymorphic reports whether a template asks what type the value at pointer
// has, and so expects other types than that of the default.
func (x *Index) Polymorphic(pointer string) bool {
	path := valuetree.Keys(pointer)
	return len(path) > 0 && x.root.at(path[:len(path)-1]).named(path[len(path)-1]).has(polymorphic)
}

// Counted reports whether a template makes a list as long as the number at pointer.
func (x *Index) Counted(pointer string) bool {
	return x.root.at(valuetree.Keys(pointer)).has(counted)
}

// readByNotes reports whether NOTES.txt reads a key. Such a key changes no object,
// but setting it can prevent a fail.
func (x *Index) readByNotes(path []string) bool {
	parent := x.notes.at(path[:len(path)-1])
	_, named := parent.child(path[len(path)-1])
	return named || parent.has(whole)
}
