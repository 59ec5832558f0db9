package coalesce

import (
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// selectSubcharts removes the disabled subcharts from c, whose values are at path.
// As in Helm, each level merges its defaults into the root of its parent's values,
// which is how a subchart's own tags take effect.
func (r *Result) selectSubcharts(c *charttree.Chart, above map[string]any, path []string) error {
	if c.Metadata.Dependencies == nil {
		return nil
	}
	r.reportLostAliases(c, path)
	r.applyAliases(c)
	values := valuetree.Clone(above)
	if err := r.merger(ignore).chart(c, values, ""); err != nil {
		return err
	}

	disabled := map[string]bool{}
	for _, dep := range c.Metadata.Dependencies {
		dep.Enabled = r.enabledByTags(dep, values)
		if enabled, decided := r.enabledByCondition(dep, values, path); decided {
			dep.Enabled = enabled
		}
		disabled[dep.Name] = disabled[dep.Name] || !dep.Enabled
	}
	var subs []*charttree.Chart
	for _, sub := range c.Dependencies() {
		if !disabled[sub.Name()] {
			subs = append(subs, sub)
		}
	}
	// With none left this is nil, which later steps take to mean "declares none".
	var deps []*charttree.Dependency
	for _, dep := range c.Metadata.Dependencies {
		if !disabled[dep.Name] {
			deps = append(deps, dep)
		}
	}
	for _, sub := range subs {
		if err := r.selectSubcharts(sub, values, append(slices.Clip(path), sub.Name())); err != nil {
			return err
		}
	}
	c.Metadata.Dependencies = deps
	c.SetDependencies(subs...)
	return nil
}

// applyAliases gives c one subchart for each declared dependency, after those
// that lie in charts/ undeclared.
func (r *Result) applyAliases(c *charttree.Chart) {
	present := c.Dependencies()
	subs := slices.DeleteFunc(slices.Clone(present), func(sub *charttree.Chart) bool {
		return slices.ContainsFunc(c.Metadata.Dependencies, func(dep *charttree.Dependency) bool { return dep.SatisfiedBy(sub) })
	})
	for _, dep := range c.Metadata.Dependencies {
		i := slices.IndexFunc(present, dep.SatisfiedBy)
		if dep.Alias != "" {
			dep.Name = dep.Alias
		}
		if i >= 0 {
			subs = append(subs, r.renamed(present[i], dep.Name))
		}
	}
	c.SetDependencies(subs...)
}

// renamed copies c only as deeply as Helm does, because what stays shared affects the output.
func (r *Result) renamed(c *charttree.Chart, name string) *charttree.Chart {
	out := *c
	out.Metadata = new(*c.Metadata)
	if r.rules.SeparateAliases {
		out.Metadata = c.Metadata.Detach()
		out.SetDependencies()
		for _, sub := range c.Dependencies() {
			out.AddDependency(new(*sub))
		}
	}
	out.Metadata.Name = name
	return &out
}

// reportLostAliases finds the dependencies of c that another alias of c has
// already renamed, so that they no longer match their subchart.
func (r *Result) reportLostAliases(c *charttree.Chart, path []string) {
	for _, dep := range c.Metadata.Dependencies {
		if len(path) > 0 && dep.Name == dep.Alias && !hasSubchart(c, dep.Name) {
			r.report(Oddity{
				Path:    valuetree.Child(valuetree.Pointer(path...), dep.Alias),
				Message: "reaches no subchart, because this version of Helm applies an alias only within the first alias of its parent",
			})
		}
	}
}

// enabledByTags is false if some tag of dep is false and none is true.
func (r *Result) enabledByTags(dep *charttree.Dependency, values map[string]any) bool {
	var on, off bool
	for _, tag := range dep.Tags {
		if enabled, ok := r.readSwitch(dep, values, []string{"tags", tag}); ok {
			on, off = on || enabled, off || !enabled
		}
	}
	return on || !off
}

// enabledByCondition returns the first condition of dep that is a boolean.
func (r *Result) enabledByCondition(dep *charttree.Dependency, values map[string]any, path []string) (enabled, decided bool) {
	for condition := range strings.SplitSeq(strings.TrimSpace(dep.Condition), ",") {
		if condition == "" {
			continue
		}
		keys := strings.Split(strings.Join(append(slices.Clip(path), condition), "."), ".")
		r.Conditions = append(r.Conditions, valuetree.Pointer(keys...))
		if !decided {
			enabled, decided = r.readSwitch(dep, values, keys)
		}
	}
	return enabled, decided
}

func (r *Result) readSwitch(dep *charttree.Dependency, values map[string]any, keys []string) (enabled, ok bool) {
	value := tableAt(values, keys[:len(keys)-1])[keys[len(keys)-1]]
	enabled, ok = value.(bool)
	if !ok && value != nil {
		r.report(Oddity{Path: valuetree.Pointer(keys...), Message: fmt.Sprintf(
			"is %s, not a boolean, so it does not switch the subchart %s on or off", valuetree.Kind(value), dep.Name)})
	}
	return enabled, ok
}

func tableAt(values map[string]any, keys []string) map[string]any {
	for _, key := range keys {
		values, _ = values[key].(map[string]any)
	}
	return values
}

// importValues replaces the defaults of c, innermost chart first, with those
// of its whole tree, filled in from what it imports.
func (r *Result) importValues(c *charttree.Chart, path string) error {
	for _, sub := range c.Dependencies() {
		if err := r.importValues(sub, valuetree.Child(path, sub.Name())); err != nil {
			return err
		}
	}
	if c.Metadata.Dependencies == nil {
		return nil
	}
	m := merger{keepNulls: true, report: r.report}
	defaults, imported := map[string]any{}, map[string]any{}
	if err := m.chart(c, defaults, path); err != nil {
		return err
	}
	for _, dep := range c.Metadata.Dependencies {
		// Helm restates the imports in this form, which templates can see, and
		// which a second alias of the same chart no longer recognises.
		var restated []any
		for _, spec := range dep.ImportValues {
			from, to, ok := importPaths(spec)
			if !ok {
				continue
			}
			restated = append(restated, map[string]string{"child": from, "parent": to})
			keys := strings.Split(dep.Name+"."+from, ".")
			switch table := tableAt(defaults, keys); {
			case len(table) > 0:
				// As in Helm, a later import to the same place writes into this map.
				m.table(imported, nest(to, table), path)
			case table != nil:
				m.table(imported, nest(to, map[string]any{}), path)
			default:
				r.report(Oddity{Path: path + valuetree.Pointer(keys...), Harmless: true,
					Message: "is named by import-values, but is not a map among the defaults"})
			}
		}
		dep.ImportValues = restated
	}
	c.Values = valuetree.Clone(defaults)
	m.table(c.Values, imported, path)
	return nil
}

func importPaths(spec any) (from, to string, ok bool) {
	switch s := spec.(type) {
	case string:
		return "exports." + s, ".", true
	case map[string]any:
		return fmt.Sprint(s["child"]), fmt.Sprint(s["parent"]), true
	}
	return "", "", false
}

// nest returns table placed at a dotted path.
func nest(path string, table map[string]any) map[string]any {
	if path != "." {
		for _, key := range slices.Backward(strings.Split(path, ".")) {
			table = map[string]any{key: table}
		}
	}
	return table
}
