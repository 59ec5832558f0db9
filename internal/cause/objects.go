package cause

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/render/bundle"
)

// ofObjects returns the input of a release made by [bundle.FromObjects], with its
// objects in the place of values. The author wrote the objects, so an edit of them
// can ask for a change as values do.
func (in Input) ofObjects() *Input {
	docs := slices.Clone(in.Content.Manifest)
	for _, hook := range in.Content.Hooks {
		docs = append(docs, hook.Document)
	}
	in.Content.Values, in.Render, in.Origin = valuesOf(docs), documentsOf, nil
	in.Earlier = slices.Clone(in.Earlier)
	for i := range in.Earlier {
		in.Earlier[i].Values = valuesOf(in.Earlier[i].Documents)
	}
	return &in
}

func valuesOf(docs bundle.Manifest) map[string]any {
	values := map[string]any{}
	for _, doc := range docs {
		objects, _ := doc.Objects() // what cannot be parsed was never applied
		for _, obj := range objects {
			name := obj.GetKind() + " " + obj.GetName()
			if values[name] != nil {
				name += " in " + obj.GetNamespace()
			}
			values[name] = obj.Object
		}
	}
	return values
}

func documentsOf(values map[string]any) (docs bundle.Manifest, _ error) {
	for _, value := range values {
		fields, _ := value.(map[string]any)
		doc, err := bundle.NewDocument("", &unstructured.Unstructured{Object: fields})
		if err != nil {
			return nil, fmt.Errorf("%w: %w", bundle.ErrInvalid, err)
		}
		docs = append(docs, doc)
	}
	return docs, nil
}
