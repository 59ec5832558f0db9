package keys

import "slices"

// grow adds v to a part of o, and notes the change for [analysis.include].
func (a *analysis) grow(o *object, part, v value) value {
	grown := a.union(part, v)
	if len(grown) != len(part) {
		a.oldestChanged = min(a.oldestChanged, o.id)
	}
	return grown
}

// set is set dst key v. The old value stays a possibility.
func (a *analysis) set(dst, key, v value) {
	for _, t := range dst {
		for _, k := range key {
			switch o := t.object; {
			case t.form == formPosition && k.exact():
				a.pour(a.child(t.node, k.text), v, 0)
			case t.form == formPosition:
				a.pour(a.each(t.node), v, 0)
			case t.form != formObject:
				a.use(v)
			case k.form == formKey:
				a.copyEntry(o, v)
			case !k.exact():
				o.rest = a.grow(o, o.rest, v)
			case k.text == "Values" && o.values != nil:
				a.replaceValues(o.values, v)
			default:
				a.setField(o, k.text, v)
			}
		}
	}
}

// copyEntry handles the loop that copies a map key by key. Its entries keep
// their names, so it is a merge, and no entry stands in for the others.
func (a *analysis) copyEntry(o *object, v value) {
	for _, t := range v {
		if t.form == formPosition && t.node.wildcards() > 0 {
			o.base = a.grow(o, o.base, position(t.node.parent))
		} else {
			o.rest = a.grow(o, o.rest, value{t})
		}
	}
}

func (a *analysis) setField(o *object, key string, v value) {
	if o.fields == nil {
		o.fields = map[string]value{}
	}
	o.fields[key] = a.grow(o, o.fields[key], v)
}

// replaceValues handles a chart that swaps its .Values for a merge of the user's
// with defaults kept elsewhere: the keys of those are then keys of the root.
func (a *analysis) replaceValues(root *node, v value) {
	a.pour(root, v, 0)
	for _, t := range a.flatten(v) {
		if t.form == formPosition && t.node.wildcards() == 0 {
			root.reach(t.node)
		}
	}
}

// merge is merge dst src, or any of its kin.
func (a *analysis) merge(dst, src value) {
	for _, t := range dst {
		switch t.form {
		case formPosition:
			a.pour(t.node, src, 0)
		case formObject:
			a.absorb(t.object, src)
		default:
			a.use(src)
		}
	}
}

// copyOf returns a value that reads as v does, and can be changed by itself.
func (a *analysis) copyOf(v value) value {
	o := a.newObject(object{})
	a.absorb(o, v)
	return o.value()
}

// absorb gives o the content of v. Taking the fields of other objects, instead
// of pointing to them, keeps a long chain of copies and merges small.
func (a *analysis) absorb(o *object, v value) {
	for _, t := range a.flatten(v) {
		if !t.isPlain() {
			o.base = a.grow(o, o.base, value{t})
			continue
		}
		src := t.object
		for _, key := range src.keys() {
			if a.steps++; !slices.Contains(o.settled, key) {
				a.setField(o, key, src.fields[key])
			}
		}
		o.rest = a.grow(o, o.rest, a.union(a.unionOf(src.items), src.rest))
	}
}

func (t atom) isPlain() bool {
	return t.form == formObject && t.object.values == nil && t.object.files == nil
}

// deepCopy is copyOf at every depth. It leaves one object where v had a choice
// of several, which keeps a document small as it passes from helper to helper.
func (a *analysis) deepCopy(v value, depth int) value {
	const maxCopyDepth = 12
	if depth > maxCopyDepth || a.spent() {
		a.use(v)
		return unknown()
	}
	detach := func(v value) value {
		var plain, others value
		for _, t := range v {
			if t.isPlain() {
				plain = append(plain, t)
			} else {
				others = append(others, t)
			}
		}
		if plain == nil {
			return v
		}
		return a.union(others, a.deepCopy(plain, depth+1))
	}
	c := a.copyOf(v)
	o := c[0].object
	for _, key := range o.keys() {
		o.fields[key] = detach(o.fields[key])
	}
	o.rest = detach(o.rest)
	return c
}

func unsettle(v value) {
	for _, t := range v {
		if t.form == formObject {
			t.object.settled = nil
		}
	}
}

// pour handles a write into the values themselves: whatever reads dst, before
// or after, may be reading v.
func (a *analysis) pour(dst *node, v value, depth int) {
	const maxPourDepth = 4
	if depth > maxPourDepth || dst.wildcards() > 1 || a.spent() {
		a.use(v)
		return
	}
	for _, t := range a.flatten(v) {
		a.steps++
		switch o := t.object; t.form {
		case formPosition:
			t.node.reach(dst)
		case formObject:
			for _, key := range o.keys() {
				a.pour(a.child(dst, key), o.fields[key], depth+1)
			}
			if rest := a.union(a.unionOf(o.items), o.rest); rest != nil {
				a.pour(a.each(dst), rest, depth+1)
			}
		case formEncoded, formKeys:
			a.use(value{t})
		default:
		}
	}
}
