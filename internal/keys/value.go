package keys

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A value is everything that an expression of a template might be. Values are
// never changed in place; objects are, as the maps they stand for are.
type value []atom

type atom struct {
	form   form
	text   string
	node   *node
	object *object
}

type form uint8

const (
	formUnknown  form = iota // something that holds none of the user's keys
	formKey                  // the key that a range or keys has come to
	formText                 // a string, with a gap for each part that is not known
	formNumber               // an integer, in text
	formPosition             // whatever the user gives at node
	formObject               // a map or list that the template made
	formEncoded              // object's base as YAML, JSON or TOML
	formKeys                 // the keys of object's base, as a list
)

const (
	gap          = "\x00"
	maxWildcards = 3 // in a row; more is a template walking data of any shape
	maxAtoms     = 96
)

// An object is a map or list that a template made.
type object struct {
	fields  map[string]value
	items   []value
	rest    value    // what stands under keys or at indexes that are not known
	settled []string // fields that base cannot change: given to dict, and not maps
	base    value    // what it is a copy of, or has had merged in

	files  *scope // set on .Files
	values *node  // set on a chart's top-level context
	fixed  bool   // Helm made it, and templates leave it alone
	id     int
	stamp  int // the last traversal to have seen it
	rank   int // where that traversal met it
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

func (a *analysis) newObject(o object) *object {
	a.objects++
	o.id = a.objects
	return &o
}

func (a *analysis) union(v, w value) value {
	if len(v) == 0 {
		return w
	}
	a.steps += len(w) * (1 + len(v)/32)
	all := slices.Clip(v)
	for _, t := range w {
		if !slices.Contains(v, t) {
			all = append(all, t)
		}
	}
	if len(all) > maxAtoms {
		a.use(all)
		return unknown()
	}
	return all
}

func (a *analysis) unionOf(values []value) (all value) {
	for _, v := range values {
		all = a.union(all, v)
	}
	return all
}

// flatten returns v's atoms and those of its objects' bases.
func (a *analysis) flatten(v value) value {
	if !slices.ContainsFunc(v, func(t atom) bool { return t.form == formObject && t.object.base != nil }) {
		return v
	}
	all := slices.Clone(v)
	for i := 0; i < len(all); i++ {
		if all[i].form != formObject {
			continue
		}
		for _, t := range all[i].object.base {
			if a.steps += 1 + len(all)/32; !slices.Contains(all, t) {
				all = append(all, t)
			}
		}
	}
	return all
}

// field is v.key.
func (a *analysis) field(v value, key string) (result value) {
	if len(v) == 1 && v[0].form == formObject && slices.Contains(v[0].object.settled, key) {
		return v[0].object.fields[key]
	}
	for _, t := range a.flatten(v) {
		a.steps++
		switch t.form {
		case formPosition:
			n := a.child(t.node, key)
			if a.failing {
				n.facts |= failsOn
			} else {
				n.reads++
			}
			result = a.union(result, position(n))
		case formObject:
			result = a.union(a.union(result, t.object.fields[key]), t.object.rest)
			if number, ok := strings.CutPrefix(key, "_"); ok && t.object.items != nil {
				result = a.union(result, a.item(value{t}, number)) // split names its parts so
			}
		default:
			result = a.union(result, unknown())
		}
	}
	return result
}

// index is index v key.
func (a *analysis) index(v, key value) (result value) {
	for _, k := range key {
		switch {
		case k.form == formNumber:
			result = a.union(result, a.item(v, k.text))
		case k.exact():
			result = a.union(result, a.field(v, k.text))
		}
	}
	if slices.ContainsFunc(key, func(k atom) bool { return !k.exact() }) {
		result = a.union(result, a.members(v, 0))
	}
	return result
}

func (a *analysis) item(v value, number string) (result value) {
	i, _ := strconv.Atoi(number)
	for _, t := range v {
		if items, ok := exactList(value{t}); !ok {
			result = a.union(result, a.members(value{t}, collection))
		} else if i >= 0 && i < len(items) {
			result = a.union(result, items[i])
		}
	}
	return result
}

// exactList returns the items of a list whose length and order are known.
func exactList(v value) ([]value, bool) {
	if len(v) != 1 || v[0].form != formObject {
		return nil, false
	}
	o := v[0].object
	return o.items, o.fields == nil && o.rest == nil && o.base == nil
}

// An entry is what one round of a range sees.
type entry struct{ key, value value }

// entries returns what is in v, and notes f of the positions among it.
func (a *analysis) entries(v value, f fact) (all []entry) {
	var rest value
	for _, t := range a.flatten(v) {
		switch t.form {
		case formPosition:
			if t.node.facts |= f; t.node.wildcards() >= maxWildcards {
				t.node.facts |= whole
				rest = a.union(rest, unknown())
				continue
			}
			rest = a.union(rest, position(a.each(t.node)))
		case formObject:
			for _, key := range t.object.keys() {
				all = append(all, entry{text(key), t.object.fields[key]})
			}
			rest = a.union(a.union(rest, a.unionOf(t.object.items)), t.object.rest)
		case formKeys:
			rest = a.union(rest, a.keysOf(t.object.base))
		default:
			rest = a.union(rest, unknown())
		}
	}
	a.steps += len(all)
	if rest != nil {
		all = append(all, entry{value{{form: formKey}}, rest})
	}
	return all
}

// keysOf is any of the keys of v.
func (a *analysis) keysOf(v value) (keys value) {
	for _, t := range a.flatten(v) {
		if t.form == formObject {
			for _, key := range t.object.keys() {
				keys = a.union(keys, text(key))
			}
			if t.object.rest == nil {
				continue
			}
		} else if t.form == formPosition {
			t.node.facts |= collection
			a.each(t.node)
		}
		keys = a.union(keys, value{{form: formKey}})
	}
	return keys
}

// members is any of the things in v.
func (a *analysis) members(v value, f fact) (all value) {
	for _, e := range a.entries(v, f) {
		all = a.union(all, e.value)
	}
	return all
}

// reachable calls f for every atom in v, at any depth. f must not traverse.
func (a *analysis) reachable(v value, f func(atom)) {
	a.stamp++
	for queue := []value{v}; len(queue) > 0; queue = queue[1:] {
		for _, t := range queue[0] {
			a.steps++
			f(t)
			if o := t.object; o != nil && o.stamp != a.stamp && o.values == nil {
				o.stamp = a.stamp
				queue = slices.AppendSeq(append(append(queue, o.base, o.rest), o.items...), maps.Values(o.fields))
			}
		}
	}
}

// use notes that all of v may be used, since the analysis loses track of it here.
func (a *analysis) use(v value) { a.noteAll(v, whole) }

// noteAll gives a fact to the positions in v, at any depth.
func (a *analysis) noteAll(v value, f fact) {
	a.reachable(v, func(t atom) {
		if t.form == formPosition {
			t.node.facts |= f
		}
	})
}

// note gives a fact to the positions in v.
func note(v value, f fact) {
	for _, t := range v {
		if t.form == formPosition {
			t.node.facts |= f
		}
	}
}

// print notes that v is turned into text.
func (a *analysis) print(v value) {
	for _, t := range v {
		switch {
		case t.form == formPosition:
			t.node.facts |= printed
		case t.object != nil:
			a.noteAll(value{t}, whole|dumped)
		}
	}
}
