package keys

import (
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A heap evaluates reads of abstract values, and records in the tree which of the
// user's keys they touch.
type heap struct {
	tree  *tree
	meter *meter
	// failing is set while the running part of a template can only call fail.
	failing bool

	objects int // how many exist, which is also the id of the newest
	stamp   int // identifies the current traversal of objects
	seed    maphash.Seed
	scratch []*object // reused by fingerprint
}

func (h *heap) newObject(o object) *object {
	h.objects++
	o.id = h.objects
	return &o
}

func (h *heap) union(v, w value) value {
	if len(v) == 0 {
		return w
	}
	h.meter.steps += len(w) * (1 + len(v)/32)
	all := slices.Clip(v)
	for _, t := range w {
		if !slices.Contains(v, t) {
			all = append(all, t)
		}
	}
	if len(all) > maxAtoms {
		h.markWhole(all)
		return unknown()
	}
	return all
}

func (h *heap) unionOf(values []value) (all value) {
	for _, v := range values {
		all = h.union(all, v)
	}
	return all
}

// flatten returns v's atoms and those of its objects' bases.
func (h *heap) flatten(v value) value {
	if !slices.ContainsFunc(v, func(t atom) bool { return t.form == formObject && t.object.base != nil }) {
		return v
	}
	all := slices.Clone(v)
	for i := 0; i < len(all); i++ {
		if all[i].form != formObject {
			continue
		}
		for _, t := range all[i].object.base {
			if h.meter.steps += 1 + len(all)/32; !slices.Contains(all, t) {
				all = append(all, t)
			}
		}
	}
	return all
}

// field evaluates v.key.
func (h *heap) field(v value, key string) (result value) {
	if len(v) == 1 && v[0].form == formObject && slices.Contains(v[0].object.constant, key) {
		return v[0].object.fields[key]
	}
	for _, t := range h.flatten(v) {
		h.meter.steps++
		switch t.form {
		case formPosition:
			n := h.tree.child(t.node, key)
			if h.failing {
				n.facts |= failsOn
			} else {
				n.reads++
			}
			result = h.union(result, position(n))
		case formObject:
			result = h.union(h.union(result, t.object.fields[key]), t.object.rest)
			if number, ok := strings.CutPrefix(key, "_"); ok && t.object.items != nil {
				result = h.union(result, h.item(value{t}, number)) // split returns a map with the keys _0, _1 and so on
			}
		default:
			result = h.union(result, unknown())
		}
	}
	return result
}

// index evaluates "index v key".
func (h *heap) index(v, key value) (result value) {
	for _, k := range key {
		switch {
		case k.form == formNumber:
			result = h.union(result, h.item(v, k.text))
		case k.exact():
			result = h.union(result, h.field(v, k.text))
		}
	}
	if slices.ContainsFunc(key, func(k atom) bool { return !k.exact() }) {
		result = h.union(result, h.members(v, 0))
	}
	return result
}

func (h *heap) item(v value, number string) (result value) {
	i, _ := strconv.Atoi(number)
	for _, t := range v {
		if items, ok := exactList(value{t}); !ok {
			result = h.union(result, h.members(value{t}, collection))
		} else if i >= 0 && i < len(items) {
			result = h.union(result, items[i])
		}
	}
	return result
}

func (h *heap) descend(v value, keys []value) value {
	for _, key := range keys {
		v = h.index(v, key)
	}
	return v
}

func (h *heap) listOf(members value) value {
	return h.newObject(object{rest: members}).value()
}

// An entry is the key and value of one iteration of a range.
type entry struct{ key, value value }

// entries returns the entries of v, and marks the positions in v with f.
func (h *heap) entries(v value, f fact) (all []entry) {
	var rest value
	for _, t := range h.flatten(v) {
		switch t.form {
		case formPosition:
			if t.node.facts |= f; t.node.wildcards() >= maxWildcards {
				t.node.facts |= whole
				rest = h.union(rest, unknown())
				continue
			}
			rest = h.union(rest, position(h.tree.each(t.node)))
		case formObject:
			for _, key := range t.object.keys() {
				all = append(all, entry{text(key), t.object.fields[key]})
			}
			rest = h.union(h.union(rest, h.unionOf(t.object.items)), t.object.rest)
		case formKeys:
			rest = h.union(rest, h.keysOf(t.object.base))
		default:
			rest = h.union(rest, unknown())
		}
	}
	h.meter.steps += len(all)
	if rest != nil {
		all = append(all, entry{value{{form: formKey}}, rest})
	}
	return all
}

// keysOf returns a value that may be any key of v.
func (h *heap) keysOf(v value) (keys value) {
	for _, t := range h.flatten(v) {
		if t.form == formObject {
			for _, key := range t.object.keys() {
				keys = h.union(keys, text(key))
			}
			if t.object.rest == nil {
				continue
			}
		} else if t.form == formPosition {
			t.node.facts |= collection
			h.tree.each(t.node)
		}
		keys = h.union(keys, value{{form: formKey}})
	}
	return keys
}

// members returns a value that may be any item or entry of v.
func (h *heap) members(v value, f fact) (all value) {
	for _, e := range h.entries(v, f) {
		all = h.union(all, e.value)
	}
	return all
}

// reachable calls f for every atom in v, at any depth. f must not start another traversal.
func (h *heap) reachable(v value, f func(atom)) {
	h.stamp++
	for queue := []value{v}; len(queue) > 0; queue = queue[1:] {
		for _, t := range queue[0] {
			h.meter.steps++
			f(t)
			if o := t.object; o != nil && o.stamp != h.stamp && o.values == nil {
				o.stamp = h.stamp
				queue = slices.AppendSeq(append(append(queue, o.base, o.rest), o.items...), maps.Values(o.fields))
			}
		}
	}
}

// markWhole records that all of v may be used, for where the analysis loses track of it.
func (h *heap) markWhole(v value) { h.markAll(v, whole) }

// markAll marks the positions in v with f, at any depth.
func (h *heap) markAll(v value, f fact) {
	h.reachable(v, func(t atom) {
		if t.form == formPosition {
			t.node.facts |= f
		}
	})
}

// mark marks the positions directly in v with f.
func mark(v value, f fact) {
	for _, t := range v {
		if t.form == formPosition {
			t.node.facts |= f
		}
	}
}

// markPrinted records that v is turned into text.
func (h *heap) markPrinted(v value) {
	for _, t := range v {
		switch {
		case t.form == formPosition:
			t.node.facts |= printed
		case t.object != nil:
			h.markAll(value{t}, whole|dumped)
		}
	}
}

// fingerprint hashes the structure of v, so that equal arguments share a cached result.
func (h *heap) fingerprint(v value) uint64 {
	var hash maphash.Hash
	hash.SetSeed(h.seed)
	h.stamp++
	seen := h.scratch[:0]
	add := func(v value) {
		maphash.WriteComparable(&hash, len(v))
		for _, t := range v {
			h.meter.steps++
			if o := t.object; o != nil {
				if o.stamp != h.stamp {
					o.stamp, o.rank = h.stamp, len(seen)
					seen = append(seen, o)
				}
				maphash.WriteComparable(&hash, o.rank)
				t.object = nil
			}
			maphash.WriteComparable(&hash, t)
		}
	}
	add(v)
	for i := 0; i < len(seen); i++ {
		o := seen[i]
		if o.fixed {
			maphash.WriteComparable(&hash, o)
			continue
		}
		maphash.WriteComparable(&hash, [3]int{len(o.fields), len(o.items), len(o.constant)})
		for _, key := range o.keys() {
			maphash.WriteComparable(&hash, key)
			add(o.fields[key])
		}
		for _, item := range o.items {
			add(item)
		}
		add(o.rest)
		add(o.base)
	}
	h.scratch = seen
	return hash.Sum64()
}
