package bundle

import (
	"fmt"
	"log/slog"
	"strings"

	goyaml "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/yamldoc"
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
		return Document{}, yamldoc.ErrNoType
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
	return d.objectsOf(yamldoc.Decode(d.YAML))
}

func (d Document) objectsOf(decoded yamldoc.Decoded) ([]*unstructured.Unstructured, error) {
	if decoded.Err != nil {
		return nil, fmt.Errorf("%s: %w", printable.Line(d.Template), decoded.Err)
	}
	return decoded.Objects, nil
}

// A Manifest is a release's documents in install order.
type Manifest []Document

// LogValue implements [slog.LogValuer].
func (m Manifest) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(m)) }

const sourcePrefix = "# Source: "

// ParseManifest splits the manifest of a Helm release record into documents.
func ParseManifest(text string) Manifest {
	var m Manifest
	for _, part := range yamldoc.Split(text) {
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
