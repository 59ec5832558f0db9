package schema

import (
	"maps"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// uncheckedIn returns the patterns of s itself that were replaced by placeholders.
func (v *validator) uncheckedIn(s *jsonschema.Schema) []string {
	var patterns []string
	for _, re := range append(slices.Collect(maps.Keys(s.PatternProperties)), s.Pattern) {
		if re != nil && v.placeholders[re.String()] != "" {
			patterns = append(patterns, v.placeholders[re.String()])
		}
	}
	return patterns
}

// uncheckedBelow is uncheckedIn for all that the given schemas lead to.
func (v *validator) uncheckedBelow(roots ...*jsonschema.Schema) []string {
	var patterns []string
	for _, root := range roots {
		if root != nil {
			for _, s := range reachable(root, subschemas) {
				patterns = append(patterns, v.uncheckedIn(s)...)
			}
		}
	}
	return patterns
}

// relaxNegations loosens "not", "if", "maxContains" and "oneOf" where they contain a
// placeholder. A pattern that matches everything would make them refuse valid values.
func (v *validator) relaxNegations() {
	if len(v.placeholders) == 0 {
		return
	}
	v.dropped = map[*jsonschema.Schema][]string{}
	for _, s := range v.byLocation {
		v.dropped[s] = v.uncheckedBelow(s.Not, s.If, s.Contains, s.PropertyNames)
	}
	uncertain := map[*jsonschema.Schema]bool{}
	for _, s := range v.byLocation {
		uncertain[s] = len(v.uncheckedBelow(s)) > 0
	}
	for _, s := range v.byLocation {
		if uncertain[s.Not] {
			s.Not = nil
		}
		if uncertain[s.If] {
			s.If, s.Then, s.Else, s.UnevaluatedProperties, s.UnevaluatedItems = nil, nil, nil, nil, nil
		}
		if uncertain[s.Contains] {
			s.MaxContains = -1
		}
		if slices.ContainsFunc(s.OneOf, func(branch *jsonschema.Schema) bool { return uncertain[branch] }) {
			anyOf := &jsonschema.Schema{Location: s.Location, AnyOf: s.OneOf,
				MinProperties: -1, MaxProperties: -1, MinItems: -1, MaxItems: -1, MinLength: -1, MaxLength: -1}
			s.AllOf, s.OneOf = append(s.AllOf, anyOf), nil
		}
	}
}

// eachUnchecked reports each value under pointer that a replaced pattern applies to.
// all holds the subschemas that apply at pointer.
func (v *validator) eachUnchecked(all schemas, value any, pointer string, report func(pointer, pattern string)) {
	if len(all) == 0 {
		return
	}
	for _, s := range all {
		patterns := v.dropped[s]
		switch value.(type) {
		case string, map[string]any:
			patterns = slices.Concat(patterns, v.uncheckedIn(s))
		}
		for _, pattern := range patterns {
			report(pointer, pattern)
		}
	}
	switch node := value.(type) {
	case map[string]any:
		for key, child := range node {
			v.eachUnchecked(descend(all, key), child, valuetree.Child(pointer, key), report)
		}
	case []any:
		for i, child := range node {
			key := strconv.Itoa(i)
			v.eachUnchecked(descend(all, key), child, pointer+"/"+key, report)
		}
	}
}
