package keys

import "slices"

// A mutator models the template functions that copy or change a map.
type mutator struct {
	heap *heap
	// oldestChanged is the lowest id among the objects that the running template
	// has changed. It tells [runner.run] whether the result can be reused.
	oldestChanged int
}

// grow returns part with v added, and records that o changed if it did.
func (m *mutator) grow(o *object, part, v value) value {
	grown := m.heap.union(part, v)
	if len(grown) != len(part) {
		m.oldestChanged = min(m.oldestChanged, o.id)
	}
	return grown
}

// set models "set dst key v". The old value remains a possibility.
func (m *mutator) set(dst, key, v value) {
	for _, t := range dst {
		for _, k := range key {
			switch o := t.object; {
			case t.form == formPosition && k.exact():
				m.writeInto(m.heap.tree.child(t.node, k.text), v, 0)
			case t.form == formPosition:
				m.writeInto(m.heap.tree.each(t.node), v, 0)
			case t.form != formObject:
				m.heap.markWhole(v)
			case k.form == formKey:
				m.copyEntry(o, v)
			case !k.exact():
				o.rest = m.grow(o, o.rest, v)
			case k.text == "Values" && o.values != nil:
				m.replaceValues(o.values, v)
			default:
				m.setField(o, k.text, v)
			}
		}
	}
}

// copyEntry handles a loop that copies a map key by key. The entries keep their
// names, so the loop is treated as a merge.
func (m *mutator) copyEntry(o *object, v value) {
	for _, t := range v {
		if t.form == formPosition && t.node.wildcards() > 0 {
			o.base = m.grow(o, o.base, position(t.node.parent))
		} else {
			o.rest = m.grow(o, o.rest, value{t})
		}
	}
}

func (m *mutator) setField(o *object, key string, v value) {
	if o.fields == nil {
		o.fields = map[string]value{}
	}
	o.fields[key] = m.grow(o, o.fields[key], v)
}

// replaceValues handles a chart that replaces .Values with a merge of the user's
// values and defaults kept elsewhere. Those defaults become keys of the root.
func (m *mutator) replaceValues(root *node, v value) {
	m.writeInto(root, v, 0)
	for _, t := range m.heap.flatten(v) {
		if t.form == formPosition && t.node.wildcards() == 0 {
			root.flowTo(t.node)
		}
	}
}

// merge models merge and mergeOverwrite.
func (m *mutator) merge(dst, src value) {
	for _, t := range dst {
		switch t.form {
		case formPosition:
			m.writeInto(t.node, src, 0)
		case formObject:
			m.copyInto(t.object, src)
		default:
			m.heap.markWhole(src)
		}
	}
}

// copyOf returns a shallow copy of v.
func (m *mutator) copyOf(v value) value {
	o := m.heap.newObject(object{})
	m.copyInto(o, v)
	return o.value()
}

// copyInto adds the content of v to o. It copies the fields of other objects instead
// of pointing to them, which keeps a long chain of copies and merges small.
func (m *mutator) copyInto(o *object, v value) {
	for _, t := range m.heap.flatten(v) {
		if !t.isPlain() {
			o.base = m.grow(o, o.base, value{t})
			continue
		}
		src := t.object
		for _, key := range src.keys() {
			if m.heap.meter.steps++; !slices.Contains(o.constant, key) {
				m.setField(o, key, src.fields[key])
			}
		}
		o.rest = m.grow(o, o.rest, m.heap.union(m.heap.unionOf(src.items), src.rest))
	}
}

func (t atom) isPlain() bool {
	return t.form == formObject && t.object.values == nil && t.object.files == nil
}

// deepCopy copies v at every depth. It merges alternative objects into one, which
// keeps a document small as it passes from helper to helper.
func (m *mutator) deepCopy(v value, depth int) value {
	const maxCopyDepth = 12
	if depth > maxCopyDepth || m.heap.meter.spent() {
		m.heap.markWhole(v)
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
		return m.heap.union(others, m.deepCopy(plain, depth+1))
	}
	c := m.copyOf(v)
	o := c[0].object
	for _, key := range o.keys() {
		o.fields[key] = detach(o.fields[key])
	}
	o.rest = detach(o.rest)
	return c
}

func dropConstants(v value) {
	for _, t := range v {
		if t.form == formObject {
			t.object.constant = nil
		}
	}
}

// writeInto handles a template that stores v in .Values. Any read of dst, earlier or
// later, then counts as a read of v.
func (m *mutator) writeInto(dst *node, v value, depth int) {
	const maxWriteDepth = 4
	if depth > maxWriteDepth || dst.wildcards() > 1 || m.heap.meter.spent() {
		m.heap.markWhole(v)
		return
	}
	for _, t := range m.heap.flatten(v) {
		m.heap.meter.steps++
		switch o := t.object; t.form {
		case formPosition:
			t.node.flowTo(dst)
		case formObject:
			for _, key := range o.keys() {
				m.writeInto(m.heap.tree.child(dst, key), o.fields[key], depth+1)
			}
			if rest := m.heap.union(m.heap.unionOf(o.items), o.rest); rest != nil {
				m.writeInto(m.heap.tree.each(dst), rest, depth+1)
			}
		case formEncoded, formKeys:
			m.heap.markWhole(value{t})
		default:
		}
	}
}
