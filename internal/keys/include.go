package keys

import (
	"math"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/safehelm/safehelm/internal/templates"
)

// A runner runs named templates and the text given to tpl, and caches the results.
type runner struct {
	heap      *heap
	meter     *meter
	mutator   *mutator
	functions *functions
	library   *library

	results   map[call]value
	running   map[*parse.Tree]int  // the depth of recursion
	tooCostly map[*parse.Tree]bool // the templates that have exceeded maxCallSteps
	parsed    map[string]*parse.Tree
}

func newRunner(h *heap, l *library) *runner {
	r := &runner{
		heap:      h,
		meter:     h.meter,
		mutator:   &mutator{heap: h},
		library:   l,
		results:   map[call]value{},
		running:   map[*parse.Tree]int{},
		tooCostly: map[*parse.Tree]bool{},
		parsed:    map[string]*parse.Tree{},
	}
	r.functions = &functions{heap: h, mutator: r.mutator, runner: r, opened: map[*file]bool{}}
	return r
}

// A call is the cache key of one run: a template and the fingerprint of its argument.
type call struct {
	template *parse.Tree
	argument uint64
}

// includeAny runs every template that a computed name may refer to.
func (r *runner) includeAny(names, arg value) (out value) {
	for _, t := range names {
		if t.exact() {
			out = r.heap.union(out, r.include(t.text, arg))
			continue
		}
		pattern := gap
		if t.form == formText {
			pattern = t.text
		}
		if strings.Trim(pattern, gap) == "" {
			r.escape(arg)
			out = r.heap.union(out, unknown())
			continue
		}
		r.meter.steps += len(r.library.names)
		for _, name := range r.library.names {
			if matches(pattern, name) {
				out = r.heap.union(out, r.include(name, arg))
			}
		}
	}
	return out
}

// escape records that v is passed to a template that cannot be identified.
func (r *runner) escape(v value) {
	r.heap.markWhole(v)
	r.heap.reachable(v, func(t atom) {
		if t.isContext() {
			t.object.values.facts |= unsure
		}
	})
}

func (r *runner) include(name string, arg value) value {
	template := r.library.templates[name]
	if template == nil {
		r.heap.markWhole(arg)
		return unknown()
	}
	return r.run(template, arg)
}

// run returns what a template writes. The result is cached unless the template
// changed an object that existed before the call.
func (r *runner) run(template *parse.Tree, arg value) value {
	const maxRecursion = 2
	tooCostly := r.tooCostly[template]
	if tooCostly {
		arg = r.contextsOnly(arg)
	}
	c := call{template, r.heap.fingerprint(arg)}
	if out, ok := r.results[c]; ok {
		return out
	}
	if r.running[template] >= maxRecursion {
		r.heap.markWhole(arg)
		return unknown()
	}
	existing, oldestChanged, allowance := r.heap.objects, r.mutator.oldestChanged, r.meter.stepLimit-r.meter.steps
	r.mutator.oldestChanged, r.meter.stepLimit = math.MaxInt, r.meter.steps+maxCallSteps
	r.running[template]++
	f := frame{r.heap, r, []variable{{"$", arg}}}
	failing := r.heap.failing
	r.heap.failing = onlyFails(r.meter, template.Root, true)
	out := f.list(template.Root, arg)
	r.heap.failing = failing
	r.running[template]--
	finished, pure := !r.meter.spent(), r.mutator.oldestChanged > existing
	r.mutator.oldestChanged, r.meter.stepLimit = min(r.mutator.oldestChanged, oldestChanged), r.meter.steps+allowance
	switch {
	case !finished && !tooCostly:
		r.tooCostly[template] = true
		return r.run(template, arg)
	case !finished:
		r.meter.incomplete, out = true, unknown()
	case !pure:
		return out
	}
	r.results[c] = out
	return out
}

// contextsOnly replaces the data in arg with unknowns, for a template that takes too
// many steps, such as a JSON Patch engine. It keeps the chart contexts, so that the
// template's reads of .Values are still seen.
func (r *runner) contextsOnly(arg value) value {
	r.heap.markWhole(arg)
	contexts := func(v value) value {
		return append(slices.DeleteFunc(slices.Clone(r.heap.flatten(v)), func(t atom) bool {
			return !t.isContext()
		}), atom{})
	}
	o := r.heap.newObject(object{base: contexts(arg)})
	for _, e := range r.heap.entries(slices.DeleteFunc(slices.Clone(arg), func(t atom) bool {
		return t.form != formObject || t.isContext()
	}), 0) {
		r.mutator.set(o.value(), e.key, contexts(e.value))
	}
	return o.value()
}

// tpl runs source if its text is known. Templates in values are run separately in the
// chart's context, so any other context that they are given counts as used whole.
func (r *runner) tpl(source, context value) (out value) {
	for _, t := range source {
		switch {
		case t.exact() && strings.Contains(t.text, "{{"):
			out = r.heap.union(out, r.runText(t.text, context))
			continue
		case t.form == formPosition || t.form == formEncoded:
			r.heap.markWhole(slices.DeleteFunc(slices.Clone(r.heap.flatten(context)), func(c atom) bool { return c.form != formPosition }))
		}
		out = r.heap.union(out, value{t})
	}
	return out
}

// runText runs a template that is not a file of templates/. One that does not
// parse is meant for another program, or fails the render.
func (r *runner) runText(source string, context value) value {
	template, ok := r.parsed[source]
	if !ok {
		r.meter.steps += len(source) / 64
		template = templates.Parse("tpl", source).Root
		r.parsed[source] = template
	}
	if template == nil {
		return unknown()
	}
	return r.run(template, context)
}
