package keys

import (
	"strings"
	"unicode"
)

// declareComments records the keys that values.yaml shows, commented out, within
// free-form maps. That is often the only place where a chart names them. Prose
// that looks like a key does no harm there, since any key is allowed.
func (t *tree) declareComments(s *scope, values *node) {
	if s.chart.ValuesFile == nil {
		return
	}
	type level struct {
		indent int
		node   *node // nil if the key is not in the tree
	}
	open := []level{{-1, values}}
	for line := range strings.Lines(strings.TrimPrefix(string(s.chart.ValuesFile.Data), "\ufeff")) {
		key, indent, isComment := keyOnLine(line)
		if key == "" || len(t.nodes) > maxNodes {
			continue
		}
		for open[len(open)-1].indent >= indent {
			open = open[:len(open)-1]
		}
		var n *node
		if parent := open[len(open)-1].node; parent != nil {
			n = parent.children[key]
			if n == nil && isComment && parent.facts&(whole|apiObject) == whole && parent.kinds&^kindMap == 0 {
				n = t.child(parent, key)
				n.facts |= whole | commented
			}
		}
		open = append(open, level{indent, n})
	}
}

// keyOnLine returns the key that a line of YAML starts with, if any, and the
// indent that it would have without the "# " of a comment.
func keyOnLine(line string) (key string, indent int, isComment bool) {
	text := strings.TrimLeft(line, " ")
	indent = len(line) - len(text)
	if text, isComment = strings.CutPrefix(text, "#"); isComment {
		line = strings.TrimPrefix(text, " ")
		text = strings.TrimLeft(line, " ")
		indent += len(line) - len(text)
	}
	key, rest, ok := strings.Cut(text, ":")
	if !ok || strings.ContainsAny(key, " #") || rest != "" && !unicode.IsSpace(rune(rest[0])) {
		return "", 0, false
	}
	return key, indent, isComment
}
