package keys

import (
	"hash/maphash"
	"math"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/safehelm/safehelm/internal/templates"
)

// A call is a template with an argument, known by its content.
type call struct {
	template *parse.Tree
	argument uint64
}

// includeAny is include with a name that may be computed.
func (a *analysis) includeAny(names, arg value) (out value) {
	for _, t := range names {
		if t.exact() {
			out = a.union(out, a.include(t.text, arg))
			continue
		}
		pattern := gap
		if t.form == formText {
			pattern = t.text
		}
		if strings.Trim(pattern, gap) == "" {
			a.lose(arg)
			out = a.union(out, unknown())
			continue
		}
		a.steps += len(a.library.names)
		for _, name := range a.library.names {
			if matches(pattern, name) {
				out = a.union(out, a.include(name, arg))
			}
		}
	}
	return out
}

// lose notes that v goes to a template that we cannot follow.
func (a *analysis) lose(v value) {
	a.use(v)
	a.reachable(v, func(t atom) {
		if t.isContext() {
			t.object.values.facts |= unsure
		}
	})
}

func (a *analysis) include(name string, arg value) value {
	template := a.library.templates[name]
	if template == nil {
		a.use(arg)
		return unknown()
	}
	return a.run(template, arg)
}

// run returns what a template writes. A template that left its argument as it
// found it is not run on the like of it again.
func (a *analysis) run(template *parse.Tree, arg value) value {
	const maxRecursion = 2
	tangled := a.tangled[template]
	if tangled {
		arg = a.blind(arg)
	}
	c := call{template, a.fingerprint(arg)}
	if out, ok := a.results[c]; ok {
		return out
	}
	if a.running[template] >= maxRecursion {
		a.use(arg)
		return unknown()
	}
	existing, oldestChanged, allowance := a.objects, a.oldestChanged, a.deadline-a.steps
	a.oldestChanged, a.deadline = math.MaxInt, a.steps+maxCallSteps
	a.running[template]++
	f := frame{a, []variable{{"$", arg}}}
	failing := a.failing
	a.failing = a.onlyFails(template.Root, true)
	out := f.list(template.Root, arg)
	a.failing = failing
	a.running[template]--
	finished, pure := !a.spent(), a.oldestChanged > existing
	a.oldestChanged, a.deadline = min(a.oldestChanged, oldestChanged), a.steps+allowance
	switch {
	case !finished && !tangled:
		a.tangled[template] = true
		return a.run(template, arg)
	case !finished:
		a.incomplete, out = true, unknown()
	case !pure:
		return out
	}
	a.results[c] = out
	return out
}

// blind gives up on the data passed to a template that works it too hard, such
// as a JSON Patch engine. The contexts stay, so that its other reads are seen.
func (a *analysis) blind(arg value) value {
	a.use(arg)
	contexts := func(v value) value {
		return append(slices.DeleteFunc(slices.Clone(a.flatten(v)), func(t atom) bool {
			return !t.isContext()
		}), atom{})
	}
	o := a.newObject(object{base: contexts(arg)})
	for _, e := range a.entries(slices.DeleteFunc(slices.Clone(arg), func(t atom) bool {
		return t.form != formObject || t.isContext()
	}), 0) {
		a.set(o.value(), e.key, contexts(e.value))
	}
	return o.value()
}

func (a *analysis) fingerprint(v value) uint64 {
	var h maphash.Hash
	h.SetSeed(a.seed)
	a.stamp++
	seen := a.scratch[:0]
	add := func(v value) {
		maphash.WriteComparable(&h, len(v))
		for _, t := range v {
			a.steps++
			if o := t.object; o != nil {
				if o.stamp != a.stamp {
					o.stamp, o.rank = a.stamp, len(seen)
					seen = append(seen, o)
				}
				maphash.WriteComparable(&h, o.rank)
				t.object = nil
			}
			maphash.WriteComparable(&h, t)
		}
	}
	add(v)
	for i := 0; i < len(seen); i++ {
		o := seen[i]
		if o.fixed {
			maphash.WriteComparable(&h, o)
			continue
		}
		maphash.WriteComparable(&h, [3]int{len(o.fields), len(o.items), len(o.settled)})
		for _, key := range o.keys() {
			maphash.WriteComparable(&h, key)
			add(o.fields[key])
		}
		for _, item := range o.items {
			add(item)
		}
		add(o.rest)
		add(o.base)
	}
	a.scratch = seen
	return h.Sum64()
}

// tpl runs the text that is known here. Templates in values are run apart, on
// the chart's context, so any other context that they get is lost to us.
func (a *analysis) tpl(source, context value) (out value) {
	for _, t := range source {
		switch {
		case t.exact() && strings.Contains(t.text, "{{"):
			out = a.union(out, a.runText(t.text, context))
			continue
		case t.form == formPosition || t.form == formEncoded:
			a.use(slices.DeleteFunc(slices.Clone(a.flatten(context)), func(c atom) bool { return c.form != formPosition }))
		}
		out = a.union(out, value{t})
	}
	return out
}

// runText runs a template that is not a file of templates/. One that does not
// parse is meant for another program, or fails the render.
func (a *analysis) runText(source string, context value) value {
	template, ok := a.parsed[source]
	if !ok {
		a.steps += len(source) / 64
		template = templates.Parse("tpl", source).Root
		a.parsed[source] = template
	}
	if template == nil {
		return unknown()
	}
	return a.run(template, context)
}

// method models the methods of .Files.
func (a *analysis) method(receiver value, name string, arg value) (result value) {
	for _, r := range receiver {
		if r.form != formObject || r.object.files == nil {
			result = a.union(result, unknown())
			continue
		}
		switch s := r.object.files; name {
		case "Get":
			result = a.union(result, a.members(a.files(s, arg, ""), 0))
		case "Glob":
			result = a.union(result, a.files(s, arg, "*?[{"))
		}
	}
	if result == nil {
		return unknown()
	}
	return result
}

// files returns the templates among the files that names may match, as a map
// from name to content. A name is cut short at the first of wildcards.
func (a *analysis) files(s *scope, names value, wildcards string) value {
	found := a.newObject(object{fields: map[string]value{}, rest: unknown(), files: s})
	for _, t := range names {
		pattern := t.text
		if t.form != formText {
			pattern = gap
		} else if i := strings.IndexAny(pattern, wildcards); i >= 0 {
			pattern = pattern[:i] + gap
		}
		if t.form == formKey && wildcards == "" {
			continue // the name of a file that Glob left out
		}
		a.steps += len(s.templated)
		for _, f := range s.templated {
			if matches(pattern, f.name) {
				found.fields[f.name] = text(f.content)
				a.opened[f] = true
			}
		}
	}
	return found.value()
}
