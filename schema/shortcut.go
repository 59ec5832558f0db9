package schema

import (
	"maps"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// rememberPassing stores the chart's defaults if the schema accepts them.
func (v *validator) rememberPassing(defaults map[string]any) {
	for _, s := range v.byLocation {
		// These references could resolve to the modified root that [validator.validate] uses.
		if s.RecursiveRef != nil || s.DynamicRef != nil {
			return
		}
	}
	if len(v.root.Properties) > 0 && v.root.Validate(defaults) == nil {
		v.passing = defaults
	}
}

// validate validates instance. Most of a large chart's values are its defaults, so it
// skips the subschema of a top-level key that equals a default known to be valid.
// The root's other keywords still apply to that key.
func (v *validator) validate(instance map[string]any) error {
	if v.passing == nil {
		return v.root.Validate(instance)
	}
	root, anything := *v.root, &jsonschema.Schema{Always: new(true)}
	root.Properties = maps.Clone(root.Properties)
	for key := range root.Properties {
		if passed, ok := v.passing[key]; ok && valuetree.Equal(passed, instance[key]) {
			root.Properties[key] = anything
		}
	}
	return root.Validate(instance)
}
