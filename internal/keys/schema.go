package keys

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// maxNodes bounds the tree, which references can otherwise grow exponentially.
const maxNodes = 200_000

// A schemaDoc is a JSON Schema file of the chart.
type schemaDoc struct {
	name string
	data []byte
	root any // decoded on first use
}

// at returns the part of the document that pointer names, or nil.
func (d *schemaDoc) at(pointer string) any {
	if d.data != nil {
		// A broken schema declares nothing; the validator is what reports it.
		_ = json.Unmarshal(bytes.TrimPrefix(d.data, []byte("\ufeff")), &d.root)
		d.data = nil
	}
	if pointer != "" && pointer[0] != '/' {
		return nil // a named anchor
	}
	part, _ := valuetree.Lookup(d.root, pointer)
	return part
}

// A schemaReader declares the keys that schemas name. It follows every branch of
// allOf, anyOf and the like, and leaves it to the validator to choose among them.
type schemaReader struct {
	*tree
	docs   []*schemaDoc
	active map[schemaRef]*node // references being expanded, and where
	steps  int
}

type schemaRef struct {
	doc      *schemaDoc
	fragment string
}

func (t *tree) declareSchema(s *scope, values *node) {
	if len(s.chart.Schema) == 0 {
		return
	}
	r := schemaReader{tree: t, docs: schemaDocs(s), active: map[schemaRef]*node{}}
	r.expand(values, schemaRef{doc: r.docs[0]}, 0)
}

// schemaDocs lists what a reference may point to, the chart's own schema first.
func schemaDocs(s *scope) (docs []*schemaDoc) {
	if len(s.chart.Schema) > 0 {
		docs = append(docs, &schemaDoc{name: "values.schema.json", data: s.chart.Schema})
	}
	for _, f := range s.chart.Files {
		if f != nil && path.Ext(f.Name) == ".json" {
			docs = append(docs, &schemaDoc{name: f.Name, data: f.Data})
		}
	}
	for _, sub := range s.subs {
		docs = append(docs, schemaDocs(sub)...)
	}
	return docs
}

func (r *schemaReader) expand(n *node, ref schemaRef, depth int) {
	if outer, ok := r.active[ref]; ok {
		n.flowTo(outer)
		return
	}
	r.active[ref] = n
	r.read(n, ref.doc, ref.doc.at(ref.fragment), depth)
	delete(r.active, ref)
}

func (r *schemaReader) read(n *node, doc *schemaDoc, schema any, depth int) {
	if r.steps++; depth > maxDepth || r.steps > maxNodes {
		n.facts |= whole
		return
	}
	if list, ok := schema.([]any); ok {
		for _, s := range list {
			r.read(n, doc, s, depth+1)
		}
	}
	s, ok := schema.(map[string]any)
	if !ok {
		return
	}
	n.kinds |= schemaKinds(s["type"])
	if ref, ok := s["$ref"].(string); ok {
		if target, ok := r.resolve(doc, ref); ok {
			r.expand(n, target, depth+1)
		}
	}
	properties, _ := s["properties"].(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(properties)) {
		c := r.child(n, key)
		if c.facts |= declared; properties[key] == false {
			c.facts |= failsOn
		}
		r.read(c, doc, properties[key], depth+1)
	}
	for _, keyword := range [...]string{"allOf", "anyOf", "oneOf", "then", "else"} {
		if sub, ok := s[keyword]; ok {
			r.read(n, doc, sub, depth+1)
		}
	}
	for _, sub := range wildcards(s) {
		n.facts |= collection
		r.each(n).facts |= declared
		r.read(n.each, doc, sub, depth+1)
	}
}

// wildcards returns the schemas for items and for keys of the user's choosing.
// A bare "additionalProperties: true" is not one: generators write it everywhere.
func wildcards(s map[string]any) (subs []any) {
	for _, keyword := range [...]string{"additionalProperties", "items"} {
		if sub, ok := s[keyword].(map[string]any); ok && len(sub) > 0 {
			subs = append(subs, sub)
		}
	}
	patterns, _ := s["patternProperties"].(map[string]any)
	for _, pattern := range slices.Sorted(maps.Keys(patterns)) {
		subs = append(subs, patterns[pattern])
	}
	return subs
}

// resolve finds a reference among the chart's files, by path and then by $id.
func (r *schemaReader) resolve(from *schemaDoc, ref string) (schemaRef, bool) {
	u, err := url.Parse(ref)
	if err != nil {
		return schemaRef{}, false
	}
	file, _, _ := strings.Cut(ref, "#")
	if file == "" {
		return schemaRef{from, u.Fragment}, true
	}
	name := path.Join(path.Dir(from.name), u.Path)
	i := slices.IndexFunc(r.docs, func(d *schemaDoc) bool { return !u.IsAbs() && d.name == name })
	if i < 0 {
		i = slices.IndexFunc(r.docs, func(d *schemaDoc) bool { return d.at("/$id") == file })
	}
	if i < 0 {
		return schemaRef{}, false
	}
	return schemaRef{r.docs[i], u.Fragment}, true
}

func schemaKinds(types any) (k kind) {
	switch types {
	case "object":
		return kindMap
	case "array":
		return kindList
	case "string":
		return kindString
	case "number", "integer":
		return kindNumber
	case "boolean":
		return kindBool
	}
	list, _ := types.([]any)
	for _, t := range list {
		k |= schemaKinds(t)
	}
	return k
}
