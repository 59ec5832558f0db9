package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// This file makes version 5 of the validator give the verdicts of version 6,
// which is the one inside Helm.

// An adaptation is a schema document rewritten for our validator.
type adaptation struct {
	data []byte
	// asDraft7 says that the document names no draft and is written for an old one.
	asDraft7 bool
	// placeholders maps a pattern that matches everything to the one it replaces.
	placeholders map[string]string
}

func adapt(data []byte) (*adaptation, error) {
	doc, err := decodeJSON(data)
	if err != nil {
		return nil, err
	}
	a := &adaptation{placeholders: map[string]string{}}
	fragmentID := false
	eachSchema(doc, func(s map[string]any) {
		id, _ := s["$id"].(string)
		_, fragment, _ := strings.Cut(id, "#")
		fragmentID = fragmentID || fragment != ""
		for _, annotation := range []string{"contentEncoding", "contentMediaType"} {
			if _, ok := s[annotation].(string); ok {
				delete(s, annotation)
			}
		}
		if _, ok := s["regexProperties"].(bool); ok {
			delete(s, "regexProperties") // The validator's own keyword, of no draft.
		}
		a.replacePatterns(s)
	})
	if root, ok := doc.(map[string]any); ok && root["$schema"] == nil {
		// Without a draft, version 5 would assert "format".
		root["$schema"] = jsonschema.Draft2020.URL()
		if a.asDraft7 = fragmentID; a.asDraft7 {
			root["$schema"] = jsonschema.Draft7.URL()
		}
	}
	a.data, err = json.Marshal(doc)
	return a, err
}

func decodeJSON(data []byte) (any, error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return nil, fmt.Errorf("is not JSON: line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
		}
		return nil, err
	}
	var doc any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return doc, decoder.Decode(&doc)
}

// eachSchema visits every object that a $ref could point to, including those under
// unknown keywords.
func eachSchema(node any, visit func(map[string]any)) {
	switch n := node.(type) {
	case []any:
		for _, item := range n {
			eachSchema(item, visit)
		}
	case map[string]any:
		visit(n)
		for keyword, value := range n {
			switch keyword {
			case "const", "enum", "default", "examples":
			case "properties", "patternProperties", "definitions", "$defs", "dependencies", "dependentSchemas":
				named, _ := value.(map[string]any)
				for _, s := range named {
					eachSchema(s, visit)
				}
			default:
				eachSchema(value, visit)
			}
		}
	}
}

// replacePatterns replaces each pattern that Go's regexp cannot compile, such as a
// lookahead, with one that matches everything. Helm refuses such a schema altogether.
func (a *adaptation) replacePatterns(s map[string]any) {
	placeholder := func(pattern string) (string, bool) {
		if _, err := regexp.Compile(pattern); err == nil {
			return "", false
		}
		anything := "|" + regexp.QuoteMeta(pattern)
		a.placeholders[anything] = pattern
		return anything, true
	}
	if pattern, ok := s["pattern"].(string); ok {
		if anything, ok := placeholder(pattern); ok {
			s["pattern"] = anything
		}
	}
	byPattern, _ := s["patternProperties"].(map[string]any)
	for pattern := range maps.Clone(byPattern) {
		if anything, ok := placeholder(pattern); ok {
			delete(byPattern, pattern)
			byPattern[anything] = map[string]any{}
		}
	}
}
