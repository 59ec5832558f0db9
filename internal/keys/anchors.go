package keys

import (
	"fmt"
	"strings"
)

// Values arrive decoded, so a top-level key that only holds YAML anchors has to be
// recognised by its name or its content.

// namedAsAnchorHolder reports whether key has a prefix that such keys have by convention.
func namedAsAnchorHolder(key string) bool {
	return strings.HasPrefix(key, "x-") || strings.HasPrefix(key, ".") || strings.HasPrefix(key, "_")
}

// A leaf is a scalar in the values. A longer string is identified by its text alone,
// and any other scalar by its key and text.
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

// repeated reports whether most of value appears again among the used leaves, as it
// does through a YAML alias. A merge key may override some of it. One short leaf,
// such as "enabled: true", can repeat by chance and does not count.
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
