package bundle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/kindorder"
)

// FromObjects seals plain objects as a release, for callers that have no
// chart. Objects with Helm's hook annotations become hooks. Their order does
// not matter. Helm shows the release as a chart of its name at version 0.0.0.
func FromObjects(name, namespace string, objects ...*unstructured.Unstructured) (*Bundle, error) {
	if i := slices.Index(objects, nil); i >= 0 {
		return nil, fmt.Errorf("%w: object %d is nil", ErrInvalid, i)
	}
	c := Content{Name: name, Namespace: namespace, Chart: Chart{Name: name, Version: "0.0.0"}}
	// Callers often build their objects from a map, and their order must not upgrade a release.
	objects = slices.SortedStableFunc(slices.Values(objects), func(a, b *unstructured.Unstructured) int {
		return cmp.Or(kindorder.Compare(a.GetKind(), b.GetKind()), KeyOf(a).Compare(KeyOf(b)))
	})
	covered := []any{name, namespace}
	for _, obj := range objects {
		if err := c.add(obj); err != nil {
			return nil, fmt.Errorf("%w: %s: %w", ErrInvalid, KeyOf(obj), err)
		}
		covered = append(covered, obj.Object)
	}
	input, err := json.Marshal(covered)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	c.Input = envelope.Digest(input)
	c.Chart.Digest = c.Input
	return Seal(c)
}

func (c *Content) add(obj *unstructured.Unstructured) error {
	doc, err := NewDocument(c.Name+"/objects", obj)
	if err != nil {
		return err
	}
	annotations := obj.GetAnnotations()
	if _, ok := annotations[hookAnnotation]; !ok {
		c.Manifest = append(c.Manifest, doc)
		return nil
	}
	hook, err := NewHook(doc, obj.GetKind(), obj.GetName(), annotations)
	if err != nil {
		return err
	}
	c.Hooks = append(c.Hooks, hook)
	return nil
}
