package render

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v2"

	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

const hookAnnotation = "helm.sh/hook"

// A document is a rendered document, with what is needed to put it in order.
type document struct {
	bundle.Document
	kind string
	hook *bundle.Hook // nil for the manifest
}

// documentsIn cuts the engine's output into documents, in the order of their templates.
func documentsIn(e engine.Engine, files map[string]string) (parts bundle.Manifest) {
	for _, template := range slices.Sorted(maps.Keys(files)) {
		if strings.HasSuffix(template, "NOTES.txt") {
			continue
		}
		for _, text := range e.Split(files[template]) {
			parts = append(parts, bundle.Document{Template: template, YAML: text})
		}
	}
	return parts
}

// split does the work of Helm's SortManifests, which logs, and whose errors
// quote the output.
func split(e engine.Engine, d decoder, files map[string]string, warn *warnings) ([]*document, error) {
	parts := documentsIn(e, files)
	var docs []*document
	for i, decoded := range d.check(parts) {
		if kind := ordinaryKind(decoded); kind != "" {
			docs = append(docs, &document{Document: parts[i], kind: kind})
		} else if doc, err := readDocument(parts[i].Template, parts[i].YAML, warn); err != nil {
			return nil, err
		} else if doc != nil {
			docs = append(docs, doc)
		}
	}
	return sortByKind(e, docs), nil
}

func sortByKind(e engine.Engine, docs []*document) []*document {
	slices.SortStableFunc(docs, func(a, b *document) int { return e.CompareKinds(a.kind, b.kind) })
	return docs
}

// head is what Helm reads of a document. The inline maps take the rest, so
// that a strict parse fails only for a repeated key.
type head struct {
	Kind     string
	Metadata struct {
		Name        string
		Annotations map[string]string
		Rest        map[string]any `yaml:",inline"`
	}
	Rest map[string]any `yaml:",inline"`
}

// readDocument returns nil for a hook of an unknown event, which Helm drops.
func readDocument(template, text string, warn *warnings) (*document, error) {
	var h head
	if yaml.UnmarshalStrict([]byte(text), &h) != nil {
		h = head{}
		if err := yaml.Unmarshal([]byte(text), &h); err != nil {
			return nil, invalid.Errorf("%s: a rendered document %w", printable.Line(template), yamlFault(err))
		}
		warnOfRepeatedKeys(template, text, warn)
	}
	doc := &document{Document: bundle.Document{Template: template, YAML: text}, kind: h.Kind}
	if _, ok := h.Metadata.Annotations[hookAnnotation]; ok {
		hook, err := bundle.NewHook(doc.Document, h.Kind, h.Metadata.Name, h.Metadata.Annotations)
		if err != nil {
			warn.addf("%s: %s %s is left out, as Helm leaves it out: %v", template, h.Kind, h.Metadata.Name, err)
			return nil, nil
		}
		doc.hook = &hook
	}
	return doc, nil
}

var (
	// The scanner's own messages are fixed text. Any other may quote a secret.
	yamlSyntax = regexp.MustCompile(`^yaml: (line \d+): (.*)$`)
	yamlLine   = regexp.MustCompile(`line \d+`)
)

// yamlFault words a parser's error to follow its subject, and quotes no input.
func yamlFault(err error) error {
	if m := yamlSyntax.FindStringSubmatch(err.Error()); m != nil {
		return fmt.Errorf("is not valid YAML at its %s: %s", m[1], m[2])
	}
	if errors.As(err, new(*yaml.TypeError)) {
		return fmt.Errorf("is not a Kubernetes object at its %s: it must be a map, with text for its kind, name and annotations",
			yamlLine.FindString(err.Error()))
	}
	if strings.HasPrefix(err.Error(), "yaml: unknown anchor") {
		return errors.New(`is not valid YAML: a value starts with "*" and names no anchor; it may need quotes`)
	}
	return errors.New("is not valid YAML")
}
