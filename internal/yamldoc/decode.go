// Package yamldoc decodes Kubernetes objects from YAML, as Helm's client would.
// That takes longer than rendering them, so a [Cache] lets the steps of one
// call share the work.
package yamldoc

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	goyaml "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

var (
	errNotObject = errors.New("a document is not a Kubernetes object")
	// ErrNoType marks an object without apiVersion and kind.
	ErrNoType = fmt.Errorf("%w: it needs apiVersion and kind", errNotObject)
	yamlLine  = regexp.MustCompile(`line \d+`)
)

// Decoded is what a text holds. Its error quotes none of the text.
type Decoded struct {
	Objects []*unstructured.Unstructured
	Err     error
	// Simple says that the text is exactly one object, which is no list and repeats no key.
	Simple bool
	// abridged says that an object lacks its spec and status.
	abridged bool
}

// Decode returns no objects for a text of only comments, and several for a list.
func Decode(text string) Decoded { return decodeParts(text, decodePart) }

func decodeParts(text string, decode func(part string) Decoded) (all Decoded) {
	// Helm stores each document followed by a newline, which decides how a
	// final block scalar ends.
	parts := Split(text + "\n")
	for _, part := range parts {
		d := decode(part)
		if d.Err != nil {
			return Decoded{Err: d.Err}
		}
		all = Decoded{Objects: append(all.Objects, d.Objects...), Simple: d.Simple && len(parts) == 1, abridged: all.abridged || d.abridged}
	}
	return all
}

// decodePart spares an ordinary document the way through JSON text, which takes a third of the time.
func decodePart(text string) Decoded {
	var parsed any
	if goyaml.UnmarshalStrict([]byte(text), &parsed) != nil {
		return throughJSON(text)
	}
	root, ok := jsonData(parsed, maxDepth)
	if !ok {
		return throughJSON(text)
	}
	d := objectsIn(root)
	fields, _ := root.(map[string]any)
	kind, _ := fields["kind"].(string)
	d.Simple = len(d.Objects) == 1 && !strings.HasSuffix(kind, "List")
	return d
}

// throughJSON is Kubernetes' own way, and defines the result.
func throughJSON(text string) Decoded {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		// The parser's message can quote the text, which may be a secret.
		if line := yamlLine.FindString(err.Error()); line != "" {
			return Decoded{Err: fmt.Errorf("a document is not valid YAML at its %s", line)}
		}
		return Decoded{Err: errors.New("a document is not valid YAML")}
	}
	var root any
	if err := json.Unmarshal(data, &root); err != nil {
		return Decoded{Err: errNotObject}
	}
	return objectsIn(root)
}

// maxDepth is well within what JSON decoders accept.
const maxDepth = 1000

// jsonData converts parsed YAML as [throughJSON] would. It gives up on what is
// rare, such as a key that is no string.
func jsonData(value any, depth int) (_ any, ok bool) {
	if depth == 0 {
		return nil, false
	}
	switch v := value.(type) {
	case nil, bool:
		return value, true
	case string:
		return value, utf8.ValidString(v)
	case int:
		return int64(v), true
	case float64: // a whole one becomes an integer
		var number any
		data, err := json.Marshal(v)
		ok := err == nil && json.Unmarshal(data, &number) == nil
		return number, ok
	case []any:
		for i, item := range v {
			if v[i], ok = jsonData(item, depth-1); !ok {
				return nil, false
			}
		}
		return value, true
	case map[any]any:
		fields := make(map[string]any, len(v))
		for key, item := range v {
			name, isText := key.(string)
			if fields[name], ok = jsonData(item, depth-1); !ok || !isText || !utf8.ValidString(name) {
				return nil, false
			}
		}
		return fields, true
	}
	return nil, false
}

func objectsIn(root any) (d Decoded) {
	if root != nil {
		d.Objects, d.Err = flatten(root, "", "")
	}
	return d
}

// flatten expands lists. The items of a typed list may leave their type to it.
func flatten(value any, apiVersion, kind string) ([]*unstructured.Unstructured, error) {
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, errNotObject
	}
	obj := &unstructured.Unstructured{Object: fields}
	if kind != "" && obj.GetKind() == "" && obj.GetAPIVersion() == "" {
		obj.SetAPIVersion(apiVersion)
		obj.SetKind(kind)
	}
	if obj.GetKind() == "" || obj.GetAPIVersion() == "" {
		return nil, ErrNoType
	}
	itemKind, listKind := strings.CutSuffix(obj.GetKind(), "List")
	items, hasItems := fields["items"].([]any)
	// A custom kind may end in List too, but it has a name and no items.
	if !listKind || !hasItems && obj.GetName() != "" && itemKind != "" {
		return []*unstructured.Unstructured{obj}, nil
	}
	if !hasItems && fields["items"] != nil {
		return nil, fmt.Errorf("%w: the items of a list must be a sequence", errNotObject)
	}
	var objects []*unstructured.Unstructured
	for _, item := range items {
		inner, err := flatten(item, obj.GetAPIVersion(), itemKind)
		if err != nil {
			return nil, err
		}
		objects = append(objects, inner...)
	}
	return objects, nil
}

// Split cuts text at each "---" marker, and drops the marker with the
// blank that follows it on its line.
func Split(text string) []string {
	var parts []string
	start, at := 0, 0
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, "---"); ok {
			switch {
			case rest == "" || rest == "\n":
				parts, start = append(parts, text[start:at]), at+len("---")
			case strings.IndexByte(" \t\r", rest[0]) >= 0:
				parts, start = append(parts, text[start:at]), at+len("--- ")
			}
		}
		at += len(line)
	}
	return append(parts, text[start:])
}
