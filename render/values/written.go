package values

import (
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// Indexed reports whether the list at a JSON Pointer was made by --set indexes
// alone. It then looks like an edit of the chart's list, but replaces it whole.
func (v *Values) Indexed(pointer string) bool {
	indexed := false
	for _, p := range v.get().parts {
		for _, tree := range p.trees {
			if value, ok := valuetree.Lookup(tree, pointer); ok {
				if list, _ := value.([]any); !p.editsList(pointer, len(list)) {
					return false
				}
				indexed = true
			}
		}
	}
	return indexed
}

// editsList reports whether p leaves an item at the given index of a list in place.
func (p *part) editsList(pointer string, index int) bool {
	tree, _ := place(make([]any, index+1), pointer).(map[string]any)
	if p.set == nil || tree == nil || p.set(tree) != nil {
		return false
	}
	after, _ := valuetree.Lookup(tree, pointer)
	list, _ := after.([]any)
	return len(list) > index
}

// Fragment reports whether the key at a JSON Pointer may be a piece of a value
// that lacks its quotes, and so may be secret. YAML reads the password {abc} as
// a map with the key abc, and --set reads password=ab,cd= as two keys.
func (v *Values) Fragment(pointer string) bool {
	c, keys := v.get(), valuetree.Keys(pointer)
	p := c.setter(pointer)
	if p == nil || len(keys) == 0 {
		return false
	}
	if p.set != nil {
		return len(keys) == 1 && followsCredential(p.expr, keys[0])
	}
	if p.outline == nil || !valuetree.Within(valuetree.Parent(pointer), p.target) {
		return false
	}
	value, _ := valuetree.Lookup(c.tree, pointer)
	own := strings.TrimPrefix(pointer, p.target)
	if p.outline().InBraces(own) && (value == nil && p.outline().Blank(own) || len(keys) > 1 && namesCredential(keys[len(keys)-2])) {
		return true
	}
	// With no space after it, a colon is part of the key.
	before, _, joined := strings.Cut(strings.ReplaceAll(keys[len(keys)-1], "=", ":"), ":")
	return joined && namesCredential(before)
}

// followsCredential reports whether a --set expression names key after a credential.
func followsCredential(expr, key string) bool {
	seen := false
	for assignment := range strings.SplitSeq(expr, ",") {
		name, _, _ := strings.Cut(assignment, "=")
		if seen && strings.HasPrefix(strings.ReplaceAll(name, `\`, ""), key) {
			return true
		}
		seen = seen || namesCredential(name)
	}
	return false
}

func namesCredential(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc([]string{"password", "passwd", "pass", "passphrase", "pw", "pwd", "secret", "token", "key"},
		func(word string) bool { return strings.HasSuffix(name, word) })
}
