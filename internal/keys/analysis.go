package keys

import (
	"hash/maphash"
	"maps"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/coalesce"
)

// An analysis runs a chart's templates and records in a tree what they read.
type analysis struct {
	heap     *heap
	runner   *runner
	contexts map[*scope]value
}

func newAnalysis(t *tree, top *scope, l *library) *analysis {
	h := &heap{tree: t, meter: &meter{tree: t, stepLimit: maxSteps}, seed: maphash.MakeSeed()}
	a := &analysis{heap: h, runner: newRunner(h, l), contexts: map[*scope]value{}}
	top.visit(t, t.root(), a.addContext)
	return a
}

// addContext builds the top-level dot of a chart's templates.
func (a *analysis) addContext(s *scope, values *node) {
	builtin := func(fields map[string]value) value {
		return a.heap.newObject(object{fields: fields, fixed: true}).value()
	}
	subcharts := map[string]value{}
	for _, sub := range s.subs {
		subcharts[sub.name] = a.contexts[sub]
	}
	a.contexts[s] = a.heap.newObject(object{values: values, fields: map[string]value{
		"Values":       position(values),
		"Files":        a.heap.newObject(object{files: s, fixed: true}).value(),
		"Subcharts":    builtin(subcharts),
		"Template":     builtin(map[string]value{"BasePath": text(s.dir + "/templates"), "Name": unknown()}),
		"Chart":        unknown(),
		"Release":      unknown(),
		"Capabilities": unknown(),
	}}).value()
}

// analyse calls run, which runs templates, and completes the tree with what they read.
func analyse(t *tree, top *scope, l *library, run func(*analysis)) view {
	a := newAnalysis(t, top, l)
	run(a)
	if a.heap.meter.incomplete {
		t.root().facts |= unsure
	}
	t.propagate()
	return view{}.with(t.root())
}

// runManifests runs every template that a render could, except NOTES.txt.
func (a *analysis) runManifests(top *scope) {
	a.heap.meter.incomplete = a.runner.library.broken || len(a.runner.library.manifests) == 0
	a.runAll(a.runner.library.manifests)
	for s := range top.all {
		a.runValues(s, s.chart.Values)
		// A file that a template opened may reach tpl by a route that was not followed.
		for _, f := range s.templated {
			if _, ran := a.runner.parsed[f.content]; a.runner.functions.opened[f] && !ran && mayReadValues(f.content) {
				a.heap.markPrinted(a.runner.runText(f.content, a.contexts[s]))
			}
		}
	}
}

func (a *analysis) runAll(entries []entryPoint) {
	for _, e := range entries {
		a.heap.markPrinted(a.runner.include(e.name, a.contexts[e.scope]))
	}
}

// runValues runs the templates embedded in values, each in its own chart's context.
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
		a.heap.markPrinted(a.runner.runText(source, a.contexts[s]))
	}
}

// embeddedTemplates appends the strings in value that could read values if given to tpl.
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

// mayReadValues avoids parsing dashboards and alert rules, whose braces are meant
// for another program.
func mayReadValues(s string) bool {
	return strings.Contains(s, "{{") &&
		(strings.Contains(s, "Values") || strings.Contains(s, `include "`) || strings.Contains(s, `template "`))
}
