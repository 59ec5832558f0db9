package schema

import (
	"maps"
	"slices"
	"strconv"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/safehelm/safehelm/internal/valuetree"
)

type schemas = []*jsonschema.Schema

// reachable returns from and every schema that edges lead to from it, once each.
func reachable(from *jsonschema.Schema, edges func(*jsonschema.Schema) schemas) schemas {
	all, seen := schemas{from}, map[*jsonschema.Schema]bool{from: true, nil: true}
	for i := 0; i < len(all); i++ {
		for _, next := range edges(all[i]) {
			if !seen[next] {
				all, seen[next] = append(all, next), true
			}
		}
	}
	return all
}

// inPlace returns the subschemas, some nil, that may describe the same value as s.
func inPlace(s *jsonschema.Schema) schemas {
	out := slices.Concat(schemas{s.Ref, s.RecursiveRef, s.DynamicRef, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf)
	for _, dependency := range s.Dependencies {
		out = append(out, asSchema(dependency))
	}
	return slices.AppendSeq(out, maps.Values(s.DependentSchemas))
}

// subschemas returns every direct subschema of s, some nil.
func subschemas(s *jsonschema.Schema) schemas {
	tuple, _ := s.Items.(schemas)
	out := slices.Concat(inPlace(s), tuple, s.PrefixItems, schemas{
		s.Not, s.If, s.PropertyNames, s.UnevaluatedProperties, asSchema(s.AdditionalProperties),
		s.Contains, s.Items2020, s.UnevaluatedItems, asSchema(s.Items), asSchema(s.AdditionalItems),
	})
	return slices.AppendSeq(slices.AppendSeq(out, maps.Values(s.Properties)), maps.Values(s.PatternProperties))
}

func asSchema(keyword any) *jsonschema.Schema {
	s, _ := keyword.(*jsonschema.Schema)
	return s
}

// named returns the subschemas that s itself has for key, by name or pattern.
func named(s *jsonschema.Schema, key string) schemas {
	var out schemas
	if property := s.Properties[key]; property != nil {
		out = append(out, property)
	}
	for pattern, property := range s.PatternProperties {
		if pattern.MatchString(key) {
			out = append(out, property)
		}
	}
	return out
}

// descend returns the subschemas that may apply to the entry or item key of a value
// that parents apply to.
func descend(parents schemas, key string) schemas {
	var children schemas
	for _, s := range parents {
		direct := named(s, key)
		if len(direct) == 0 {
			direct = schemas{asSchema(s.AdditionalProperties), s.UnevaluatedProperties}
		}
		if i, err := strconv.ParseUint(key, 10, 31); err == nil {
			tuple, _ := s.Items.(schemas)
			if tuple = slices.Concat(tuple, s.PrefixItems); int(i) < len(tuple) {
				direct = append(direct, tuple[i])
			} else {
				direct = append(direct, asSchema(s.Items), s.Items2020, asSchema(s.AdditionalItems), s.UnevaluatedItems)
			}
		}
		children = append(children, direct...)
	}
	return reachable(nil, func(s *jsonschema.Schema) schemas {
		if s == nil {
			return children
		}
		return inPlace(s)
	})[1:]
}

// describing returns every subschema that may describe the value at pointer,
// in whichever branch.
func (v *validator) describing(pointer string) schemas {
	all := reachable(v.root, inPlace)
	for _, key := range valuetree.Keys(pointer) {
		all = descend(all, key)
	}
	return all
}

// declares reports whether some branch of the schema names the key at pointer.
func (v *validator) declares(pointer string) bool {
	parent := valuetree.Parent(pointer)
	key := valuetree.Keys(pointer[len(parent):])[0]
	return slices.ContainsFunc(v.describing(parent), func(s *jsonschema.Schema) bool { return len(named(s, key)) > 0 })
}
