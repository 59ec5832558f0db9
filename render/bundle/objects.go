package bundle

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/kindorder"
)

// FromObjects seals plain objects as a release, for callers that have no
// chart. Objects with Helm's hook annotations become hooks. Helm shows the
// release as a chart of the release's name at version 0.0.0.
func FromObjects(name, namespace string, objects ...*unstructured.Unstructured) (*Bundle, error) {
	if i := slices.Index(objects, nil); i >= 0 {
		return nil, fmt.Errorf("%w: object %d is nil", ErrInvalid, i)
	}
	c := Content{Name: name, Namespace: namespace, Chart: Chart{Name: name, Version: "0.0.0"}}
	for _, obj := range slices.SortedStableFunc(slices.Values(objects), func(a, b *unstructured.Unstructured) int {
		return kindorder.Compare(a.GetKind(), b.GetKind())
	}) {
		if err := c.add(obj); err != nil {
			return nil, fmt.Errorf("%w: %s: %w", ErrInvalid, KeyOf(obj), err)
		}
	}
	input, err := json.Marshal([]any{name, namespace, c.Manifest, c.Hooks})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	c.Input = envelope.Digest(input)
	c.Chart.Digest = c.Input
	return Seal(c)
}

func (c *Content) add(obj *unstructured.Unstructured) error {
	text, err := yaml.Marshal(obj.Object)
	if err != nil {
		return err
	}
	doc := Document{Template: c.Name + "/objects", YAML: strings.TrimSuffix(string(text), "\n")}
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
