package schema

import (
	"slices"

	"github.com/safehelm/safehelm/internal/redact"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// maskSecretKey masks a key in the path of f that may be part of an unquoted password.
// A key that the chart declares, or a near miss of one, is left visible.
func (c *check) maskSecretKey(f *Finding) {
	keys := valuetree.Keys(f.Path)
	for i := range keys {
		path := valuetree.Pointer(keys[:i+1]...)
		if !c.values.Fragment(path) || c.declared(path) || c.misspelt(path, f.Suggestions) {
			continue
		}
		f.Path, f.Suggestions = valuetree.Child(valuetree.Parent(path), redact.Mask), nil
		f.Message += "; the key is not shown because it may be part of a value that needs quotes"
		return
	}
}

func (c *check) declared(path string) bool {
	owner := c.owner(path)
	_, found := valuetree.Lookup(owner.chart.Values, path[len(owner.path):])
	return found || owner.path == path || path == owner.globals()
}

// misspelt reports whether a sibling of about the same length was suggested for path.
func (c *check) misspelt(path string, suggestions []string) bool {
	const maxExtra = 2
	return slices.ContainsFunc(suggestions, func(meant string) bool {
		return valuetree.Parent(meant) == valuetree.Parent(path) && len(path) <= len(meant)+maxExtra
	})
}
