// Package yamlalias measures what aliases add to a YAML text, before it is decoded.
// The decoder's own limit is for one document, and ignores the length of a string.
package yamlalias

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/safehelm/safehelm/internal/yamldoc"
)

const (
	// valueSize is what a decoded value takes besides its text, roughly.
	valueSize = 64
	maxSize   = 64 << 20
)

// Check refuses a text whose aliases would take too much memory.
func Check(text string) error {
	if Size(text) > maxSize {
		return fmt.Errorf("its YAML aliases expand to more than %d MiB", maxSize>>20)
	}
	return nil
}

// Size returns the bytes that the aliases add. It is a float, so that it cannot overflow.
func Size(text string) (size float64) {
	if !mayHaveAlias(text) {
		return 0
	}
	for _, part := range yamldoc.Split(text) {
		var root yaml.Node
		if mayHaveAlias(part) && yaml.Unmarshal([]byte(part), &root) == nil {
			e := expansion{anchors: map[*yaml.Node]float64{}}
			e.measure(&root)
			size += e.added
		}
	}
	return size
}

// An expansion measures a document without expanding its aliases.
type expansion struct {
	anchors map[*yaml.Node]float64
	added   float64
}

func (e *expansion) measure(node *yaml.Node) float64 {
	if node.Kind == yaml.AliasNode {
		e.added += e.anchors[node.Alias]
		return e.anchors[node.Alias]
	}
	size := float64(valueSize + len(node.Value))
	for _, child := range node.Content {
		size += e.measure(child)
	}
	if node.Anchor != "" {
		e.anchors[node] = size
	}
	return size
}

// mayHaveAlias spares nearly every text a parse. It looks for "&name" and then "*name".
func mayHaveAlias(text string) bool {
	const maxSearches = 32
	for searches := 0; searches < maxSearches; {
		before, after, found := strings.Cut(text, "&")
		if !found {
			return false
		}
		text = after
		name := text[:len(text)-len(strings.TrimLeftFunc(text, inAnchor))]
		if name == "" || before != "" && inAnchor(rune(before[len(before)-1])) {
			continue
		}
		if searches++; strings.Contains(text, "*"+name) {
			return true
		}
	}
	return strings.Contains(text, "*")
}

func inAnchor(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-'
}
