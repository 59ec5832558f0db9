package bundle

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"

	goyaml "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/internal/printable"
)

// A Document is one YAML document of a render, or one whole file of crds/. Its
// text is kept as rendered, so that the stored manifest reads as Helm's would.
// It may hold secrets, and packages fmt and slog print only its template.
type Document struct {
	// Template is the file that rendered it: "web/templates/service.yaml".
	Template string `json:"template,omitempty"`
	YAML     string `json:"yaml"`
}

// NewDocument writes obj as a document of the given template.
func NewDocument(template string, obj *unstructured.Unstructured) (Document, error) {
	// Through JSON, since fields may hold any Go type. But not through
	// sigs.k8s.io/yaml, which alters or refuses some control characters.
	data, err := json.Marshal(obj.Object)
	if err != nil {
		return Document{}, err
	}
	var plain unstructured.Unstructured
	if json.Unmarshal(data, &plain.Object) != nil || plain.GetKind() == "" || plain.GetAPIVersion() == "" {
		return Document{}, errNoType
	}
	text, err := goyaml.Marshal(plain.Object)
	if err != nil {
		return Document{}, err
	}
	return Document{Template: template, YAML: strings.TrimSuffix(string(text), "\n")}, nil
}

// Format implements [fmt.Formatter].
func (d Document) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "document from %s (%d bytes)", printable.Line(d.Template), len(d.YAML))
}

// LogValue implements [slog.LogValuer].
func (d Document) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(d)) }

// Objects decodes the document, as Helm's Kubernetes client would: none for a
// document of only comments, several for a list. The caller owns the result.
func (d Document) Objects() ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	// Helm stores each document followed by a newline, which decides how a
	// final block scalar ends.
	for _, part := range splitDocuments(d.YAML + "\n") {
		decoded, err := decode(part)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", printable.Line(d.Template), err)
		}
		objects = append(objects, decoded...)
	}
	return objects, nil
}

var (
	errNotObject = errors.New("a document is not a Kubernetes object")
	errNoType    = fmt.Errorf("%w: it needs apiVersion and kind", errNotObject)
	yamlLine     = regexp.MustCompile(`line \d+`)
)

func decode(text string) ([]*unstructured.Unstructured, error) {
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		// The parser's message can quote the text, which may be a secret.
		if line := yamlLine.FindString(err.Error()); line != "" {
			return nil, fmt.Errorf("a document is not valid YAML at its %s", line)
		}
		return nil, errors.New("a document is not valid YAML")
	}
	var root any
	if err := json.Unmarshal(data, &root); err != nil {
		return nil, errNotObject
	}
	if root == nil {
		return nil, nil
	}
	return flatten(root, "", "")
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
		return nil, errNoType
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

// A Manifest is a release's documents in install order.
type Manifest []Document

// LogValue implements [slog.LogValuer].
func (m Manifest) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(m)) }

const sourcePrefix = "# Source: "

// splitDocuments cuts text at each "---" marker, and drops the marker with the
// blank that follows it on its line.
func splitDocuments(text string) []string {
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

// ParseManifest splits the manifest of a Helm release record into documents.
func ParseManifest(text string) Manifest {
	var m Manifest
	for _, part := range splitDocuments(text) {
		// Only the newline that Text adds is dropped: any others belong to a block scalar.
		doc := Document{YAML: strings.TrimSuffix(strings.TrimLeft(part, "\r\n"), "\n")}
		if rest, ok := strings.CutPrefix(doc.YAML, sourcePrefix); ok {
			doc.Template, doc.YAML, _ = strings.Cut(rest, "\n")
		} else if doc.YAML != "" && len(m) > 0 {
			doc.Template = m[len(m)-1].Template
		}
		if doc != (Document{}) {
			m = append(m, doc)
		}
	}
	return m
}

// Text returns the manifest as Helm stores and prints it, secrets included.
func (m Manifest) Text() string {
	var b strings.Builder
	for _, doc := range m {
		b.WriteString("---\n" + sourcePrefix + printable.Line(doc.Template) + "\n")
		b.WriteString(doc.YAML)
		b.WriteByte('\n')
	}
	return b.String()
}
