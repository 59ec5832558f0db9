package drift

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/safehelm/safehelm/internal/printable"
)

// A Patch is an RFC 6902 patch that gives a live object its desired fields.
//
// It tests each value that it replaces or removes, and the key of each list
// item that it enters, so it fails if those have changed since they were read.
// Absence cannot be tested, so a patch that adds tests the resourceVersion.
//
// Only [Patch.Bytes] gives its values, which may be secret. Printing it or
// marshalling it gives the operations and paths alone.
type Patch struct {
	// A function, because fmt can print whatever a pointer or slice holds.
	operations func() []operation
}

type operation struct {
	Op    string `json:"op"`
	From  string `json:"from,omitempty"`
	Path  string `json:"path"`
	Value *any   `json:"value,omitempty"`
}

// Empty reports whether the patch does nothing.
func (p Patch) Empty() bool { return p.operations == nil }

// Bytes returns the patch to send, as JSON. Do not log it.
func (p Patch) Bytes() []byte {
	if p.Empty() {
		return []byte("[]")
	}
	// Only NaN and infinity fail to marshal. Nil is then a patch that no server takes.
	data, _ := json.Marshal(p.operations())
	return data
}

// String lists what the patch does, without its tests and values.
func (p Patch) String() string {
	if p.Empty() {
		return ""
	}
	var steps []string
	for _, op := range p.operations() {
		if op.Op != "test" {
			steps = append(steps, op.Op+" "+op.Path)
		}
	}
	return printable.Line(strings.Join(steps, ", "))
}

// MarshalText returns [Patch.String], for JSON and for structured logs.
func (p Patch) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// A patcher collects operations, each of which sees the effect of those before.
type patcher struct {
	operations []operation
}

func (b *patcher) emit(op, pointer string, value any) {
	o := operation{Op: op, Path: pointer}
	if present(value) {
		value = clone(value)
		o.Value = &value
	}
	b.operations = append(b.operations, o)
}

// guard adds a test operation for the key of each list item on the way to p.
func (b *patcher) guard(p *place) {
	if p == nil {
		return
	}
	b.guard(p.parent)
	if p.item != nil && !p.item.guarded {
		p.item.guarded = true
		b.testKeys(p.pointer(), p.item.value, p.item.list.keys)
	}
}

func (b *patcher) testKeys(pointer string, item any, keys []string) {
	for _, key := range keys {
		if value := get(item, key); present(value) {
			b.emit("test", pointer+"/"+escaper.Replace(key), value)
		}
	}
}

// set changes the value at p from live to want. Either may be absent.
func (b *patcher) set(p *place, want, live any) {
	b.guard(p.parent)
	if !present(live) {
		b.emit("add", p.pointer(), want)
		return
	}
	b.emit("test", p.pointer(), live)
	if present(want) {
		b.emit("replace", p.pointer(), want)
	} else {
		b.emit("remove", p.pointer(), absent{})
	}
}

// arrange removes, moves and adds the items of the list at p, after the
// changes inside them. Wanted are the desired items, and gone the live indexes
// to remove, ascending.
func (b *patcher) arrange(p *place, keys []string, wanted []pair, gone []int, want, live []any) {
	b.guard(p)
	pointer := func(i int) string { return p.pointer() + "/" + strconv.Itoa(i) }
	current := make([]int, len(live)) // the live index of what is now at each position
	for i := range current {
		current[i] = i
	}
	for _, i := range slices.Backward(gone) {
		b.emit("test", pointer(i), live[i])
		b.emit("remove", pointer(i), absent{})
		current = slices.Delete(current, i, i+1)
	}
	next := 0 // the position after the last desired item that is in place
	for _, pr := range wanted {
		if pr.live < 0 {
			b.emit("add", pointer(next), want[pr.want])
			current = slices.Insert(current, next, -1)
			next++
			continue
		}
		if ahead := slices.Index(current[next:], pr.live); ahead >= 0 {
			next += ahead + 1
			continue
		}
		from := slices.Index(current, pr.live)
		if keys == nil {
			b.emit("test", pointer(from), live[pr.live])
		}
		b.testKeys(pointer(from), live[pr.live], keys)
		b.operations = append(b.operations, operation{Op: "move", From: pointer(from), Path: pointer(next - 1)})
		current = slices.Insert(slices.Delete(current, from, from+1), next-1, pr.live)
	}
}

func (b *patcher) patch(resourceVersion string) Patch {
	operations := b.operations
	if len(operations) == 0 {
		return Patch{}
	}
	if resourceVersion != "" && slices.ContainsFunc(operations, func(o operation) bool { return o.Op == "add" }) {
		var version any = resourceVersion
		operations = slices.Insert(operations, 0, operation{Op: "test", Path: "/metadata/resourceVersion", Value: &version})
	}
	return Patch{func() []operation { return operations }}
}
