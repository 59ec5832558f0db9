// Package separator finds the objects that are lost when a template prints
// several with no "---" between them. YAML then reads one map with repeated
// keys, and the last of each wins.
package separator

import (
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/render/bundle"
)

// Overwritten returns the objects in one YAML document that a later one replaces.
func Overwritten(document string) []bundle.Key {
	var root yaml.Node
	if !repeatsMetadata(document) || yaml.Unmarshal([]byte(document), &root) != nil || len(root.Content) == 0 {
		return nil
	}
	var apiVersions, kinds []string
	var keys []bundle.Key
	for name, value := range entries(root.Content[0]) {
		switch name {
		case "apiVersion":
			apiVersions = append(apiVersions, value.Value)
		case "kind":
			kinds = append(kinds, value.Value)
		case "metadata":
			keys = append(keys, identity(value))
		}
	}
	// With fewer kinds, it is one object that repeats its metadata.
	if len(keys) < 2 || len(kinds) != len(keys) || len(apiVersions) == 0 {
		return nil
	}
	for i := range keys {
		keys[i].Kind = kinds[i]
		keys[i].Group = schema.FromAPIVersionAndKind(apiVersions[min(i, len(apiVersions)-1)], kinds[i]).Group
	}
	last := keys[len(keys)-1]
	return slices.DeleteFunc(keys, func(key bundle.Key) bool { return key == last || key.Name == "" })
}

// repeatsMetadata spares nearly every document a parse.
func repeatsMetadata(document string) bool {
	n := strings.Count(document, "\nmetadata:")
	return n > 1 || n == 1 && strings.HasPrefix(document, "metadata:")
}

func identity(metadata *yaml.Node) (key bundle.Key) {
	for name, value := range entries(metadata) {
		switch name {
		case "name":
			key.Name = value.Value
		case "namespace":
			key.Namespace = value.Value
		}
	}
	return key
}

// entries yields those of a map, repeats included.
func entries(node *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
			if !yield(node.Content[i].Value, node.Content[i+1]) {
				return
			}
		}
	}
}
