// Package valuetree works on values as Helm holds them: trees of
// map[string]any, []any and scalars, addressed by JSON Pointers. It reads them
// from YAML as Helm does, and finds the line that a pointer came from.
package valuetree

import (
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Child returns the pointer to key under parent.
func Child(parent, key string) string {
	if strings.ContainsAny(key, "~/") {
		key = strings.ReplaceAll(strings.ReplaceAll(key, "~", "~0"), "/", "~1")
	}
	return parent + "/" + key
}

// Pointer returns the pointer made of keys.
func Pointer(keys ...string) string {
	var pointer string
	for _, key := range keys {
		pointer = Child(pointer, key)
	}
	return pointer
}

// Keys splits a pointer into its keys.
func Keys(pointer string) []string {
	keys := strings.Split(pointer, "/")[1:]
	for i, key := range keys {
		keys[i] = strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~")
	}
	return keys
}

// Parent returns the pointer one level up. The root is its own parent.
func Parent(pointer string) string {
	return pointer[:max(strings.LastIndexByte(pointer, '/'), 0)]
}

// Within reports whether pointer is ancestor or lies beneath it.
func Within(pointer, ancestor string) bool {
	rest, ok := strings.CutPrefix(pointer, ancestor)
	return ok && (rest == "" || rest[0] == '/')
}

// Lookup returns the value at pointer.
func Lookup(tree any, pointer string) (any, bool) {
	if !Within(pointer, "") {
		return nil, false
	}
	for _, key := range Keys(pointer) {
		var ok bool
		if tree, ok = Step(tree, key); !ok {
			return nil, false
		}
	}
	return tree, true
}

// Step returns the entry of a map, or the item of a list, that key names.
func Step(tree any, key string) (any, bool) {
	switch node := tree.(type) {
	case map[string]any:
		value, ok := node[key]
		return value, ok
	case []any:
		if i, err := strconv.ParseUint(key, 10, 31); err == nil && int(i) < len(node) {
			return node[i], true
		}
	}
	return nil, false
}

// Walk calls visit for everything beneath tree, parents first and keys in order.
func Walk(tree any, pointer string, visit func(pointer string, value any)) {
	enter := func(key string, value any) {
		child := Child(pointer, key)
		visit(child, value)
		Walk(value, child, visit)
	}
	switch node := tree.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			enter(key, node[key])
		}
	case []any:
		for i, value := range node {
			enter(strconv.Itoa(i), value)
		}
	}
}

// Clone returns a deep copy of m that is never nil.
func Clone(m map[string]any) map[string]any {
	if m == nil {
		return map[string]any{}
	}
	return Copy(m)
}

// Copy returns a deep copy of a map or a list. A nil one stays nil.
func Copy[T map[string]any | []any](tree T) T { return clone(tree).(T) }

func clone(tree any) any {
	switch node := tree.(type) {
	case map[string]any:
		out := maps.Clone(node)
		for key, value := range node {
			switch value.(type) {
			case map[string]any, []any:
				out[key] = clone(value)
			}
		}
		return out
	case []any:
		out := slices.Clone(node)
		for i, value := range node {
			out[i] = clone(value)
		}
		return out
	}
	return tree
}

// Kind names the type of value for a message, with its article.
func Kind(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case map[string]any:
		return "a map"
	case []any:
		return "a list"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	}
	return "a number"
}

// Equal reports whether two trees have the same values, of the same types.
func Equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, Equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, Equal)
	}
	return a == b
}

// Empty reports whether value is {}, [], "" or false.
func Empty(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return value == "" || value == false
}

// Overlay lays upper over values. It copies the maps that it takes from upper,
// so that values can be changed again, but shares the lists.
func Overlay(values, upper map[string]any) {
	for key, value := range upper {
		table, ok := value.(map[string]any)
		if !ok {
			values[key] = value
			continue
		}
		lower, ok := values[key].(map[string]any)
		if !ok {
			lower = make(map[string]any, len(table))
			values[key] = lower
		}
		Overlay(lower, table)
	}
}

// Number is what a template's "int" makes of value.
func Number(value any) float64 {
	switch v := value.(type) {
	case float64:
		return v
	case int64:
		return float64(v)
	case string:
		n, _ := strconv.ParseInt(v, 0, 64)
		return float64(n)
	}
	return 0
}
