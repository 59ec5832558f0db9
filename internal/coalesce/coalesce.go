// Package coalesce works out which subcharts are enabled and what values each
// chart sees, with the results of Helm's ProcessDependencies and
// CoalesceValues.
//
// Those functions cannot be called: where a map meets a scalar they print the
// value, which may be a secret, through the global logger. Here each such event is
// an [Oddity] that holds no value. Helm's quirks are kept on purpose, and property
// tests compare this package with Helm.
package coalesce

import (
	"fmt"
	"maps"
	"slices"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// Global is the key whose values every subchart inherits.
const Global = "global"

// Rules are what differs between versions of Helm. The zero value is Helm 3.
type Rules struct {
	// DropNullDefaults leaves out each default that is null.
	DropNullDefaults bool
	// SeparateAliases gives each alias of a chart its own declared dependencies.
	// Without it, only the first alias has the aliases within it applied.
	SeparateAliases bool
}

// A Result is a chart and its values, ready for an engine.
type Result struct {
	// Chart has only its enabled subcharts, named by their aliases. It is for reading.
	Chart *charttree.Chart
	// Values is what the top chart's templates see as .Values. It shares nothing
	// with the chart or the user's values.
	Values map[string]any
	// Conditions points to every condition that a parent names.
	Conditions []string
	// Oddities may repeat, and come in no particular order.
	Oddities []Oddity

	rules Rules
}

// An Oddity is a likely mistake in the values that Helm ignores or only logs.
type Oddity struct {
	Path    string
	Message string
	// Harmless says that nothing was lost, as when a list replaces an empty map.
	Harmless bool
	// Replaces says that the value replaces a default of another type.
	Replaces bool
}

// A SubchartError says that the values of a subchart are not a map.
type SubchartError struct {
	Path string
	// Kind is what they are instead, such as "a boolean".
	Kind string
}

func (e *SubchartError) Error() string {
	return printable.Line(fmt.Sprintf("%s: the values of a subchart must be a map, not %s", e.Path, e.Kind))
}

// Resolve applies aliases, tags, conditions and import-values to a copy of c, and
// lays user over the defaults. It changes neither argument. Its only error is
// a [*SubchartError].
func Resolve(c *charttree.Chart, user map[string]any, rules Rules) (*Result, error) {
	r := &Result{Chart: c.Skeleton(), rules: rules}
	if err := r.selectSubcharts(r.Chart, user, nil); err != nil {
		return nil, err
	}
	if err := r.importValues(r.Chart, ""); err != nil {
		return nil, err
	}
	r.Values = valuetree.Clone(user)
	if err := r.merger(r.report).chart(r.Chart, r.Values, ""); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *Result) merger(report func(Oddity)) merger {
	return merger{dropNullDefaults: r.rules.DropNullDefaults, report: report}
}

func (r *Result) report(o Oddity) { r.Oddities = append(r.Oddities, o) }

// A merger fills in values from the layers that they override.
type merger struct {
	// keepNulls leaves a null in place for a later pass, instead of letting it
	// remove the value beneath it.
	keepNulls bool
	// dropNullDefaults has no effect while nulls are kept.
	dropNullDefaults bool
	report           func(Oddity)
}

func ignore(Oddity) {}

func (m merger) keepingNulls() merger { return merger{keepNulls: true, report: m.report} }

// chart fills values, which are at path, from the defaults of c and its subcharts.
func (m merger) chart(c *charttree.Chart, values map[string]any, path string) error {
	dropNulls := m.dropNullDefaults && !m.keepNulls
	for key, fallback := range valuetree.Clone(c.Values) {
		switch value, set := values[key]; {
		case !set && dropNulls:
			if fallback != nil {
				values[key] = withoutNulls(fallback)
			}
		case !set:
			values[key] = fallback
		case value == nil && !m.keepNulls:
			// At the top of a chart, a null goes even if the default is null too.
			delete(values, key)
		case hasSubchart(c, key):
			m.keepingNulls().value(value, fallback, path, key)
		case dropNulls && isTable(value):
			m.value(value, withoutNulls(fallback), path, key)
		default:
			m.value(value, fallback, path, key)
		}
	}
	for _, sub := range c.Dependencies() {
		subPath := valuetree.Child(path, sub.Name())
		own, ok := tableOrNew(values, sub.Name())
		if !ok {
			return &SubchartError{Path: subPath, Kind: valuetree.Kind(values[sub.Name()])}
		}
		values[sub.Name()] = own
		m.inheritGlobals(own, values, subPath, path)
		if err := m.chart(sub, own, subPath); err != nil {
			return err
		}
	}
	return nil
}

// value fills value from fallback if both are maps. Otherwise it leaves value alone.
func (m merger) value(value, fallback any, path, key string) {
	upper, upperIsMap := value.(map[string]any)
	lower, lowerIsMap := fallback.(map[string]any)
	switch {
	case upperIsMap && lowerIsMap:
		m.table(upper, lower, valuetree.Child(path, key))
	case upperIsMap != lowerIsMap && value != nil && fallback != nil:
		m.report(Oddity{
			Path:     valuetree.Child(path, key),
			Message:  fmt.Sprintf("is %s, and replaces a default that is %s", valuetree.Kind(value), valuetree.Kind(fallback)),
			Harmless: valuetree.Empty(fallback),
			Replaces: true,
		})
	}
}

// table fills upper from lower, whose maps it takes over.
func (m merger) table(upper, lower map[string]any, path string) {
	if upper == nil || lower == nil {
		return
	}
	for key, value := range upper {
		if value == nil {
			if lower[key] != nil && !m.keepNulls {
				delete(upper, key)
				delete(lower, key)
			} else {
				// Helm modifies the lower map too, which is visible when import-values shares it.
				lower[key] = nil
			}
		}
	}
	for key, fallback := range lower {
		if value, set := upper[key]; set {
			m.value(value, fallback, path, key)
		} else {
			upper[key] = fallback
		}
	}
}

// inheritGlobals lays the parent's globals over the child's. As in Helm, only
// two levels are copied, and the charts share any map that lies deeper.
func (m merger) inheritGlobals(child, parent map[string]any, childPath, parentPath string) {
	childPath += "/" + Global
	own, ok := tableOrNew(child, Global)
	if !ok {
		m.report(Oddity{Path: childPath, Message: "is not a map, so this subchart inherits no globals"})
		return
	}
	inherited, ok := tableOrNew(parent, Global)
	if !ok {
		m.report(Oddity{Path: parentPath + "/" + Global, Message: "is not a map, so no subchart inherits it", Harmless: parent[Global] == nil})
		return
	}
	for key, value := range inherited {
		existing, set := own[key]
		upper, upperIsMap := value.(map[string]any)
		lower, lowerIsMap := existing.(map[string]any)
		switch {
		case set && upperIsMap != lowerIsMap:
			m.report(Oddity{Path: valuetree.Child(childPath, key), Message: fmt.Sprintf(
				"is %s, which does not reach %s because it is %s there", valuetree.Kind(value), valuetree.Parent(childPath), valuetree.Kind(existing))})
		case upperIsMap:
			merged := make(map[string]any, len(upper))
			maps.Copy(merged, upper)
			m.keepingNulls().table(merged, lower, valuetree.Child(childPath, key))
			own[key] = merged
		default:
			own[key] = value
		}
	}
	child[Global] = own
}

// tableOrNew returns the map at key, or a new one if key is absent.
func tableOrNew(values map[string]any, key string) (map[string]any, bool) {
	value, set := values[key]
	table, ok := value.(map[string]any)
	if table == nil {
		table = map[string]any{}
	}
	return table, ok || !set
}

func isTable(value any) bool {
	_, ok := value.(map[string]any)
	return ok
}

// withoutNulls deletes the nulls from a map and the maps in it, but not from lists.
func withoutNulls(value any) any {
	table, _ := value.(map[string]any)
	maps.DeleteFunc(table, func(_ string, member any) bool { return withoutNulls(member) == nil })
	return value
}

func hasSubchart(c *charttree.Chart, name string) bool {
	return slices.ContainsFunc(c.Dependencies(), func(sub *charttree.Chart) bool { return sub.Name() == name })
}
