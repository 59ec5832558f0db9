package cause

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// A slot holds a value or nothing. A null counts as a value.
type slot struct {
	value any
	set   bool
}

// An edit is one difference between the values of two revisions.
type edit struct {
	path     string
	was, now slot
}

// key returns the last key of the edit's path that is not the index of a list.
func (e edit) key() string {
	for _, key := range slices.Backward(valuetree.Keys(e.path)) {
		if _, err := strconv.Atoi(key); err != nil {
			return key
		}
	}
	return ""
}

// gone reports whether the edit only takes away: a key, the value after a key,
// or some items of a list.
func (e edit) gone() bool {
	was, _ := e.was.value.([]any)
	now, _ := e.now.value.([]any)
	return e.now.value == nil || len(now) > 0 && len(now) < len(was) && !slices.ContainsFunc(now, func(item any) bool {
		return !slices.ContainsFunc(was, func(old any) bool { return equal(old, item) })
	})
}

// equal ignores the types of numbers, which a release record does not keep.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case int64:
		return b == any(a) || b == any(float64(a))
	case float64:
		n, whole := b.(int64)
		return b == any(a) || whole && float64(n) == a
	}
	return a == b
}

// editsBetween returns the smallest differences between two sets of values, in the order of their paths.
func editsBetween(was, now map[string]any) []edit { return editsAt("", was, now) }

func editsAt(path string, was, now any) (edits []edit) {
	blend(path, slot{was, true}, slot{now, true}, func(e edit) slot {
		edits = append(edits, e)
		return e.now
	})
	return edits
}

// undo returns the values now, with the edits at some paths undone.
func undo(was, now map[string]any, paths []string) map[string]any {
	values, _ := blend("", slot{was, true}, slot{now, true}, func(e edit) slot {
		if slices.Contains(paths, e.path) {
			return e.was
		}
		return e.now
	}).value.(map[string]any)
	return values
}

// blend merges two trees. Where they differ, choose picks the value.
func blend(path string, was, now slot, choose func(edit) slot) slot {
	if was.set == now.set && equal(was.value, now.value) {
		return now
	}
	wasMap, wasIsMap := was.value.(map[string]any)
	nowMap, nowIsMap := now.value.(map[string]any)
	if len(wasMap)+len(nowMap) > 0 && (wasIsMap || was.value == nil) && (nowIsMap || now.value == nil) {
		blended := blendMaps(path, wasMap, nowMap, choose)
		switch {
		case len(blended) == 0 && len(nowMap) == 0:
			return now
		case len(blended) == 0 && len(wasMap) == 0:
			return was
		}
		return slot{blended, true}
	}
	wasList, _ := was.value.([]any)
	nowList, _ := now.value.([]any)
	if len(wasList) == 0 || !slices.EqualFunc(wasList, nowList, linesUp) {
		return choose(edit{path, was, now})
	}
	blended := make([]any, len(nowList))
	for i := range blended {
		blended[i] = blend(valuetree.Child(path, strconv.Itoa(i)), slot{wasList[i], true}, slot{nowList[i], true}, choose).value
	}
	return slot{blended, true}
}

func blendMaps(path string, was, now map[string]any, choose func(edit) slot) map[string]any {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(now))
	slices.Sort(keys)
	blended := map[string]any{}
	for _, key := range slices.Compact(keys) {
		var before, after slot
		before.value, before.set = was[key]
		after.value, after.set = now[key]
		if chosen := blend(valuetree.Child(path, key), before, after, choose); chosen.set {
			blended[key] = chosen.value
		}
	}
	return blended
}

// mentions reports whether a tree has a name as one of its strings or keys, as
// a word in a block of text, or as the end of a template.
func mentions(tree any, name string) bool {
	switch tree := tree.(type) {
	case string:
		if end := strings.LastIndex(tree, "}}"); end >= 0 && len(tree) > end+len("}}-") && strings.HasSuffix(name, tree[end+len("}}"):]) {
			return true
		}
		return name != "" && (tree == name || slices.Contains(strings.FieldsFunc(tree, isDelimiter), name))
	case []any:
		return slices.ContainsFunc(tree, func(item any) bool { return mentions(item, name) })
	case map[string]any:
		for key, value := range tree {
			if key == name || mentions(value, name) {
				return true
			}
		}
	case float64:
		return strconv.FormatFloat(tree, 'f', -1, 64) == name
	}
	return false
}

func isDelimiter(r rune) bool { return strings.ContainsRune(" \t\r\n\"',", r) }
