package render

import (
	"slices"

	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/separator"
	"github.com/safehelm/safehelm/render/bundle"
)

// overwritten returns the objects that the templates printed and docs lack,
// because no "---" follows them.
func overwritten(e engine.Engine, files map[string]string, docs []*document) []bundle.Key {
	var lost []bundle.Key
	for _, part := range documentsIn(e, files) {
		lost = append(lost, separator.Overwritten(part.YAML)...)
	}
	if len(lost) == 0 {
		return nil
	}
	for _, doc := range docs {
		objects, _ := doc.Objects() // sealing reports the error
		for _, obj := range objects {
			lost = slices.DeleteFunc(lost, func(key bundle.Key) bool { return key == bundle.KeyOf(obj) })
		}
	}
	slices.SortFunc(lost, bundle.Key.Compare)
	return slices.Compact(lost)
}
