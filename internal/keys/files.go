package keys

import "strings"

// method models the methods of .Files.
func (fn *functions) method(receiver value, name string, arg value) (result value) {
	for _, r := range receiver {
		if r.form != formObject || r.object.files == nil {
			result = fn.heap.union(result, unknown())
			continue
		}
		switch s := r.object.files; name {
		case "Get":
			result = fn.heap.union(result, fn.heap.members(fn.files(s, arg, ""), 0))
		case "Glob":
			result = fn.heap.union(result, fn.files(s, arg, "*?[{"))
		}
	}
	if result == nil {
		return unknown()
	}
	return result
}

// files returns the templates among the files that names may match, as a map
// from name to content. A name is cut short at the first of wildcards.
func (fn *functions) files(s *scope, names value, wildcards string) value {
	found := fn.heap.newObject(object{fields: map[string]value{}, rest: unknown(), files: s})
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
		fn.heap.meter.steps += len(s.templated)
		for _, f := range s.templated {
			if matches(pattern, f.name) {
				found.fields[f.name] = text(f.content)
				fn.opened[f] = true
			}
		}
	}
	return found.value()
}
