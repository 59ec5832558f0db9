// Package coalesce works out which subcharts are enabled and what values each
// chart sees, with the results of Helm's ProcessDependenciesWithMerge and
// CoalesceValues.
//
// Those functions cannot be called: where a map meets a scalar they print the
// value, which may be a secret, through the global logger. Here each such event
// is an [Oddity] that holds no value. Helm's quirks are kept on purpose, and
// property tests hold this package to them.
package coalesce

import (
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// Global is the key whose values every subchart inherits.
const Global = "global"

// A Result is a chart and its values, ready for Helm's engine.
type Result struct {
	// Chart has only its enabled subcharts, named by their aliases.
	Chart *chart.Chart
	// Values is what the top chart's templates see as .Values. It shares nothing
	// with the chart or the user's values.
	Values map[string]any
	// Conditions points to every condition that a parent names.
	Conditions []string
	// Oddities may repeat, and come in no particular order.
	Oddities []Oddity
}

// An Oddity is something that Helm passes over with at most a log line.
type Oddity struct {
	Path    string
	Message string
	// Harmless says that nothing was lost, as when a list replaces an empty map.
	Harmless bool
	// Replaces says that the value stands, in place of a default of another sort.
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

// Resolve applies aliases, tags, conditions and import-values to c, which it
// changes and must be the caller's own copy, and lays user over the defaults.
// It does not change user. Its only error is a [*SubchartError].
func Resolve(c *chart.Chart, user map[string]any) (*Result, error) {
	r := &Result{Chart: c}
	if err := r.selectSubcharts(c, user, nil); err != nil {
		return nil, err
	}
	if err := r.importValues(c, ""); err != nil {
		return nil, err
	}
	r.Values = valuetree.Clone(user)
	if err := (merger{report: r.report}).chart(c, r.Values, ""); err != nil {
		return nil, err
	}
	return r, nil
}

// Preview is [Resolve] for a chart that must not change. It copies only what
// Resolve writes to, so the result's chart is for reading, not for rendering.
func Preview(shared *chart.Chart, user map[string]any) (*Result, error) {
	return Resolve(skeleton(shared), user)
}

func skeleton(c *chart.Chart) *chart.Chart {
	out := *c
	out.Metadata = new(*c.Metadata)
	out.Metadata.Dependencies = slices.Clone(c.Metadata.Dependencies)
	for i, dep := range out.Metadata.Dependencies {
		out.Metadata.Dependencies[i] = new(*dep)
	}
	out.SetDependencies()
	for _, sub := range c.Dependencies() {
		out.AddDependency(skeleton(sub))
	}
	return &out
}

func (r *Result) report(o Oddity) { r.Oddities = append(r.Oddities, o) }

// A merger fills values in from those of lower rank.
type merger struct {
	// keepNulls leaves a null in place for a later pass, instead of letting it
	// remove the value beneath it.
	keepNulls bool
	report    func(Oddity)
}

func ignore(Oddity) {}

func (m merger) keepingNulls() merger { return merger{keepNulls: true, report: m.report} }

// chart fills values, which are at path, from the defaults of c and its subcharts.
func (m merger) chart(c *chart.Chart, values map[string]any, path string) error {
	for key, fallback := range valuetree.Clone(c.Values) {
		switch value, set := values[key]; {
		case !set:
			values[key] = fallback
		case value == nil && !m.keepNulls:
			// At the top of a chart, a null goes even if the default is null too.
			delete(values, key)
		case hasSubchart(c, key):
			m.keepingNulls().value(value, fallback, path, key)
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

// value fills value from fallback if both are maps. Otherwise value stands.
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
				// Helm writes through, which shows where import-values shares a map.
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

func hasSubchart(c *chart.Chart, name string) bool {
	return slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == name })
}
