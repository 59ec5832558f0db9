package keys

import (
	"fmt"
	"strings"
)

// Values reach us decoded, so a top-level key that exists only to hold YAML
// anchors has to be known by its name or by its content.

// namedAsHolder reports whether the key follows one of the conventions.
func namedAsHolder(key string) bool {
	return strings.HasPrefix(key, "x-") || strings.HasPrefix(key, ".") || strings.HasPrefix(key, "_")
}

// A leaf is a scalar in the values. A string of some length is known by itself,
// anything else only together with its key.
type leaf struct{ key, value string }

func leaves(key string, value any, depth int, yield func(leaf)) {
	const minLength = 4
	if depth > maxDepth {
		return
	}
	switch v := value.(type) {
	case map[string]any:
		for key, child := range v {
			leaves(key, child, depth+1, yield)
		}
	case []any:
		for _, item := range v {
			leaves(key, item, depth+1, yield)
		}
	case string:
		if len(v) >= minLength {
			key = ""
		}
		yield(leaf{key, v})
	default:
		yield(leaf{key, fmt.Sprint(v)})
	}
}

// usedLeaves returns the leaves under the top-level keys that the chart knows.
func usedLeaves(root view, user map[string]any) map[leaf]bool {
	used := map[leaf]bool{}
	for key, value := range user {
		if len(root.named(key)) > 0 {
			leaves(key, value, 0, func(l leaf) { used[l] = true })
		}
	}
	return used
}

// repeated reports whether a value turns up again among the used leaves, as it
// does through an alias. A merge key may override a little of it, and a lone
// "enabled: true" repeats by chance.
func repeated(key string, value any, used map[leaf]bool) bool {
	var all, found int
	var telling bool
	leaves(key, value, 0, func(l leaf) {
		all++
		if used[l] {
			found++
			telling = telling || l.key == "" || found > 1
		}
	})
	return telling && 3*found >= 2*all
}
