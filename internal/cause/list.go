package cause

import (
	"slices"
	"strconv"

	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// Helm replaces a list whole, so a later values file that means to add an item
// takes the others away. The functions here distinguish an edited item from one
// that another has replaced.

// linesUp reports whether the items at one index of two lists can be compared field by field.
func linesUp(was, now any) bool { return nameOf(was) == "" || nameOf(now) == "" || sameItem(was, now) }

func nameOf(item any) string {
	fields, _ := item.(map[string]any)
	name, _ := fields["name"].(string)
	return name
}

// sameItem reports whether one item of a list is the other after an edit: it has
// the same name, or one value has been replaced, wherever the item has it. If the
// item consists only of that value, like a volume named after its claim, it is a
// different item.
func sameItem(was, now any) bool {
	if name := nameOf(was); name != "" && name == nameOf(now) {
		return true
	}
	edits := editsAt("", was, now)
	if len(edits) == 0 {
		return true
	}
	first := edits[0]
	uniform := !slices.ContainsFunc(edits, func(e edit) bool { return !equal(e.was.value, first.was.value) || !equal(e.now.value, first.now.value) })
	fields, _ := was.(map[string]any)
	return uniform && first.was.set && first.now.set && (len(edits) == 1 || len(edits) < countSettings(fields))
}

// inItems returns the edits within those items of a list of maps that a loss may
// come from. It returns false if the list is emptied, or those items are as they were.
func (e edit) inItems(loss risk.Loss) (inner []edit, itemwise bool) {
	was, _ := e.was.value.([]any)
	now, _ := e.now.value.([]any)
	has := func(list []any, item any) bool {
		return slices.ContainsFunc(list, func(other any) bool { return equal(item, other) })
	}
	held := mentions(was, loss.Value)
	for _, old := range was {
		if _, isMap := old.(map[string]any); !isMap || len(now) == 0 || has(now, old) || held && !mentions(old, loss.Value) {
			continue
		}
		itemwise = true
		if i := slices.IndexFunc(now, func(item any) bool { return !has(was, item) && sameItem(old, item) }); i >= 0 {
			inner = append(inner, editsAt(valuetree.Child(e.path, strconv.Itoa(i)), old, now[i])...)
		}
	}
	return inner, itemwise
}
