package keys

import (
	"hash/maphash"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/safehelm/safehelm/internal/coalesce"
	"github.com/safehelm/safehelm/internal/templates"
)

// The limits of one analysis, and of one run of one template apart from those it
// includes. The largest public charts stay under a fifth of them.
const (
	maxSteps     = 2_000_000
	maxCallSteps = 50_000
	maxNesting   = 2_000
)

// A library holds the templates of a chart and its subcharts, which share one
// namespace.
type library struct {
	templates map[string]*parse.Tree
	names     []string
	manifests []entryPoint // in the order Helm renders them
	notes     []entryPoint
	broken    bool // a file does not parse
}

type entryPoint struct {
	scope *scope
	name  string
}

func newLibrary(top *scope, files templates.Files) *library {
	type source struct {
		entryPoint
		templates.Parsed
	}
	var sources []source
	for s := range top.all {
		for _, f := range s.chart.Templates {
			if f != nil && (!s.isLibrary() || templates.IsPartial(f.Name)) {
				sources = append(sources, source{entryPoint{s, path.Join(s.dir, f.Name)}, files[f]})
			}
		}
	}
	slices.SortFunc(sources, func(a, b source) int { return templates.Compare(a.name, b.name) })
	l := &library{templates: map[string]*parse.Tree{}}
	for _, src := range sources {
		l.broken = l.broken || src.Err != nil
		l.define(src.name, src.Root)
		for name, t := range src.Defines {
			l.define(name, t)
		}
		if strings.HasSuffix(src.name, "NOTES.txt") {
			l.notes = append(l.notes, src.entryPoint)
		} else if !templates.IsPartial(src.name) {
			l.manifests = append(l.manifests, src.entryPoint)
		}
	}
	l.names = slices.Sorted(maps.Keys(l.templates))
	return l
}

// define lets no empty template replace another.
func (l *library) define(name string, t *parse.Tree) {
	if t != nil && (l.templates[name] == nil || !parse.IsEmptyTree(t.Root)) {
		l.templates[name] = t
	}
}

// An analysis runs templates and notes in a tree what they read.
type analysis struct {
	*tree
	library  *library
	contexts map[*scope]value

	results map[call]value
	running map[*parse.Tree]int
	tangled map[*parse.Tree]bool // those that have run past their deadline
	parsed  map[string]*parse.Tree
	opened  map[*file]bool
	seed    maphash.Seed
	scratch []*object

	objects       int // how many there are, and so the id of the newest
	oldestChanged int // the lowest id among the objects changed by the current call
	stamp         int
	steps         int
	deadline      int // the step at which the current call is given up
	nesting       int
	incomplete    bool // some reads may have been missed
	failing       bool // the current part of a template can do nothing but fail
}

func newAnalysis(t *tree, top *scope, l *library) *analysis {
	a := &analysis{
		tree:     t,
		library:  l,
		contexts: map[*scope]value{},
		results:  map[call]value{},
		running:  map[*parse.Tree]int{},
		tangled:  map[*parse.Tree]bool{},
		deadline: maxSteps,
		parsed:   map[string]*parse.Tree{},
		opened:   map[*file]bool{},
		seed:     maphash.MakeSeed(),
	}
	top.visit(t, t.root(), a.addContext)
	return a
}

// addContext makes the dot that a chart's templates start with.
func (a *analysis) addContext(s *scope, values *node) {
	builtin := func(fields map[string]value) value {
		return a.newObject(object{fields: fields, fixed: true}).value()
	}
	subcharts := map[string]value{}
	for _, sub := range s.subs {
		subcharts[sub.name] = a.contexts[sub]
	}
	a.contexts[s] = a.newObject(object{values: values, fields: map[string]value{
		"Values":       position(values),
		"Files":        a.newObject(object{files: s, fixed: true}).value(),
		"Subcharts":    builtin(subcharts),
		"Template":     builtin(map[string]value{"BasePath": text(s.dir + "/templates"), "Name": unknown()}),
		"Chart":        unknown(),
		"Release":      unknown(),
		"Capabilities": unknown(),
	}}).value()
}

// spent reports whether the current call, or the whole analysis, is at its limit.
func (a *analysis) spent() bool {
	if a.steps > maxSteps || a.nesting > maxNesting || len(a.nodes) > 2*maxNodes {
		a.incomplete, a.steps = true, max(a.steps, maxSteps+1)
		return true
	}
	return a.steps > a.deadline
}

// analyse calls run, which runs templates, and completes the tree with what they read.
func analyse(t *tree, top *scope, l *library, run func(*analysis)) view {
	a := newAnalysis(t, top, l)
	run(a)
	if a.incomplete {
		t.root().facts |= unsure
	}
	t.settle()
	return view{}.with(t.root())
}

// runManifests runs all that a render might, apart from the notes.
func (a *analysis) runManifests(top *scope) {
	a.incomplete = a.library.broken || len(a.library.manifests) == 0
	a.runAll(a.library.manifests)
	for s := range top.all {
		a.runValues(s, s.chart.Values)
		// A file may reach tpl by a way that we did not follow.
		for _, f := range s.templated {
			if _, ran := a.parsed[f.content]; a.opened[f] && !ran && mayReadValues(f.content) {
				a.print(a.runText(f.content, a.contexts[s]))
			}
		}
	}
}

func (a *analysis) runAll(entries []entryPoint) {
	for _, e := range entries {
		a.print(a.include(e.name, a.contexts[e.scope]))
	}
}

// runValues runs the templates inside values, each in the chart it is given to.
func (a *analysis) runValues(s *scope, values map[string]any) {
	if len(values) == 0 {
		return
	}
	own := maps.Clone(values)
	for _, sub := range s.subs {
		given, _ := values[sub.name].(map[string]any)
		a.runValues(sub, given)
		if global, ok := values[coalesce.Global]; ok {
			a.runValues(sub, map[string]any{coalesce.Global: global})
		}
		delete(own, sub.name)
	}
	for _, source := range embeddedTemplates(nil, own, 0) {
		a.print(a.runText(source, a.contexts[s]))
	}
}

// embeddedTemplates appends the strings in values that tpl could make read others.
func embeddedTemplates(found []string, value any, depth int) []string {
	if depth > maxDepth {
		return found
	}
	switch v := value.(type) {
	case string:
		if mayReadValues(v) {
			found = append(found, v)
		}
	case []any:
		for _, item := range v {
			found = embeddedTemplates(found, item, depth+1)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			found = embeddedTemplates(embeddedTemplates(found, key, depth+1), v[key], depth+1)
		}
	}
	return found
}

// mayReadValues spares the parser the dashboards and alerts whose braces are
// another program's.
func mayReadValues(s string) bool {
	return strings.Contains(s, "{{") &&
		(strings.Contains(s, "Values") || strings.Contains(s, `include "`) || strings.Contains(s, `template "`))
}
