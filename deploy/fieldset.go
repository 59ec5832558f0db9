package deploy

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
)

// A fieldSet is the fieldsV1 of a managed fields entry. Its keys are "." for
// the field itself, "f:" and a name, "k:" and a list item's keys, and "v:" and
// a set's member.
type fieldSet = map[string]any

// within returns the part of a set that some of values have.
func within(set fieldSet, values []any) fieldSet {
	part := fieldSet{}
	for step, rest := range set {
		var children []any
		for _, value := range values {
			if child, ok := descend(value, step); ok {
				children = append(children, child)
			}
		}
		// An empty set is a leaf, so one that has lost all its members has to go.
		rest, _ := rest.(fieldSet)
		if kept := within(rest, children); len(children) > 0 && (len(kept) > 0 || len(rest) == 0) {
			part[step] = kept
		}
	}
	return part
}

// extract returns the part of value that a set has.
func extract(value any, set fieldSet) any {
	if len(set) == 0 {
		return value
	}
	fields, list := map[string]any{}, []any{}
	for step, rest := range set {
		child, ok := descend(value, step)
		if !ok || step == "." {
			continue
		}
		rest, _ := rest.(fieldSet)
		child = extract(child, rest)
		if name, isField := strings.CutPrefix(step, "f:"); isField {
			fields[name] = child
			continue
		}
		if item, isMap := child.(map[string]any); isMap && len(rest) > 0 {
			_ = json.Unmarshal([]byte(step[2:]), &item) // an item is known by its keys, whoever owns them
		}
		list = append(list, child)
	}
	if _, isList := value.([]any); isList {
		return list
	}
	return fields
}

// descend takes one step of a set into a value. A list item may lack a key,
// such as a port's protocol, that the server fills in.
func descend(value any, step string) (child any, found bool) {
	kind, arg, _ := strings.Cut(step, ":")
	is := func(value any, text []byte) bool {
		encoded, err := json.Marshal(value)
		return err == nil && bytes.Equal(encoded, text)
	}
	var keys map[string]json.RawMessage
	switch fields, _ := value.(map[string]any); {
	case kind == ".":
		return value, true
	case kind == "f":
		child, found = fields[arg]
		return child, found
	case kind == "k" && json.Unmarshal([]byte(arg), &keys) != nil:
		return nil, false
	}
	list, _ := value.([]any)
	i := slices.IndexFunc(list, func(item any) bool {
		fields, _ := item.(map[string]any)
		for name, want := range keys {
			if have, ok := fields[name]; ok && !is(have, want) {
				return false
			}
		}
		return kind == "k" || is(item, []byte(arg))
	})
	if i < 0 {
		return nil, false
	}
	return list[i], true
}
