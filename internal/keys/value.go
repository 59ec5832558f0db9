package keys

import (
	"maps"
	"slices"
	"strings"
)

// A value is the set of things that a template expression might evaluate to. It is
// immutable, but the objects in it are not, like the maps that they model.
type value []atom

// An atom is one of the alternatives of a value.
type atom struct {
	form   form
	text   string
	node   *node
	object *object
}

type form uint8

const (
	formUnknown  form = iota // something that holds none of the user's keys
	formKey                  // the current key of a range, or an item of keys
	formText                 // a string, with a gap for each part that is not known
	formNumber               // an integer, in text
	formPosition             // whatever the user gives at node
	formObject               // a map or list that the template made
	formEncoded              // object's base as YAML, JSON or TOML
	formKeys                 // the keys of object's base, as a list
)

const (
	gap          = "\x00"
	maxWildcards = 3 // in a row; more means that a template walks arbitrary data
	maxAtoms     = 96
)

// An object is a map or list that a template made.
type object struct {
	fields   map[string]value
	items    []value
	rest     value    // the values at unknown keys or indexes
	constant []string // scalar fields given to dict, which a merge cannot override
	base     value    // what it was copied from or merged with

	files  *scope // set on .Files
	values *node  // set on a chart's top-level context
	fixed  bool   // Helm made it, and templates leave it alone
	id     int
	stamp  int // the last traversal that visited it
	rank   int // its place in the order of that traversal
}

func unknown() value           { return value{{}} }
func text(s string) value      { return value{{form: formText, text: s}} }
func position(n *node) value   { return value{{form: formPosition, node: n}} }
func (o *object) value() value { return value{{form: formObject, object: o}} }

// exact reports whether the atom is one known string or integer.
func (t atom) exact() bool {
	return t.form == formNumber || t.form == formText && !strings.Contains(t.text, gap)
}

// isContext reports whether the atom is the top-level dot of a chart.
func (t atom) isContext() bool { return t.object != nil && t.object.values != nil }

func (o *object) keys() []string { return slices.Sorted(maps.Keys(o.fields)) }

// exactList returns the items of a list whose length and order are known.
func exactList(v value) ([]value, bool) {
	if len(v) != 1 || v[0].form != formObject {
		return nil, false
	}
	o := v[0].object
	return o.items, o.fields == nil && o.rest == nil && o.base == nil
}
