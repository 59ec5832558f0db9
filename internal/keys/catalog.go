package keys

import (
	"slices"

	"github.com/safehelm/safehelm/internal/spelling"
)

// A place is a position that can be suggested.
type place struct {
	parent   *place
	key      string
	wildcard bool
	view     view
}

// A catalog finds places by their folded key, and by their parent's key and
// their own run together, as in imageTag for image.tag.
type catalog map[string][]*place

// newCatalog lists each node under its shortest paths only. That also breaks the
// cycles that merges and recursive schemas make.
func newCatalog(root view) catalog {
	c := catalog{}
	firstSeen := map[*node]int{}
	level, size := []*place{{view: root}}, 0
	for depth := 0; len(level) > 0 && size < maxNodes; depth++ {
		var next []*place
		for _, p := range level {
			if seen, ok := firstSeen[p.view[0]]; ok && seen < depth || size > maxNodes {
				continue
			}
			firstSeen[p.view[0]] = depth
			c.add(p)
			children := p.children()
			size += len(children)
			next = append(next, children...)
		}
		level = next
	}
	return c
}

func (c catalog) add(p *place) {
	if p.parent == nil || p.wildcard {
		return
	}
	key := spelling.Fold(p.key)
	c[key] = append(c[key], p)
	if parent := spelling.Fold(p.parent.key); parent != "" {
		c[parent+key] = append(c[parent+key], p)
	}
}

func (p *place) children() (children []*place) {
	for _, key := range p.view.names() {
		children = append(children, &place{parent: p, key: key, view: p.view.named(key)})
	}
	// Listing a Kubernetes type for each list of them is slow, and the search beside a key finds its fields.
	if v := p.view.each(); len(v) > 0 && (len(v[0].children) > 0 || !v.has(apiObject)) {
		children = append(children, &place{parent: p, wildcard: true, view: v})
	}
	return children
}

// path returns the keys of the place, filling its wildcards from the written path.
// It fails if the two paths differ before a wildcard.
func (p *place) path(written []string) ([]string, bool) {
	if p.parent == nil {
		return nil, true
	}
	path, ok := p.parent.path(written)
	switch n := len(path); {
	case !ok || !p.wildcard:
		return append(path, p.key), ok
	case n < len(written)-1 && slices.Equal(path, written[:n]):
		return append(path, written[n]), true
	default:
		return nil, false
	}
}
