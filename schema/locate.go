package schema

import (
	"slices"
	"sync"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/coalesce"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// A defaultsFile is a chart's values.yaml.
type defaultsFile struct {
	outline func() *valuetree.Outline
	// firstOnly says that the engine reads only the first document.
	firstOnly bool
	// dropped lists what Helm silently ignores in the file.
	dropped []valuetree.Remark
}

func readDefaults(f *charttree.File, firstOnly bool) *defaultsFile {
	d := &defaultsFile{firstOnly: firstOnly, outline: sync.OnceValue(func() *valuetree.Outline { return valuetree.NewOutline(string(f.Data)) })}
	if docs, err := valuetree.Parse(string(f.Data)); err == nil && len(docs) <= 1 {
		return d
	}
	for _, repeat := range d.outline().Repeats() {
		repeat.Message += "; Helm keeps only the last"
		d.dropped = append(d.dropped, repeat)
	}
	if lines := d.outline().DocumentLines(); len(lines) > 1 && firstOnly {
		d.dropped = append(d.dropped, valuetree.Remark{Line: lines[1], Message: "Helm reads only the first document of a chart's defaults"})
	}
	return d
}

func (d *defaultsFile) line(pointer string) int {
	if d.firstOnly {
		return d.outline().LineIn(0, pointer)
	}
	return d.outline().Line(pointer)
}

// A scope is an enabled chart and its place in the values.
type scope struct {
	chart  *charttree.Chart
	parent *scope
	// path is a JSON Pointer, and name the same with dots.
	path, name string
	values     map[string]any
	// validator is nil if the chart has no schema, or it is skipped.
	validator *validator
}

func (sc *scope) globals() string { return sc.path + "/" + coalesce.Global }

// lineage returns the charts from the top down to sc.
func (sc *scope) lineage() []*scope {
	if sc == nil {
		return nil
	}
	return append(sc.parent.lineage(), sc)
}

// addScopes adds sc and the charts beneath it, parents first.
func (c *check) addScopes(sc *scope) {
	if !c.skips(sc.name) {
		sc.validator = c.validatorOf(sc.chart)
	}
	c.scopes = append(c.scopes, sc)
	for _, sub := range sc.chart.Dependencies() {
		values, _ := sc.values[sub.Name()].(map[string]any)
		c.addScopes(&scope{chart: sub, parent: sc, values: values,
			path: valuetree.Child(sc.path, sub.Name()), name: dotted(sc.name, sub.Name())})
	}
}

// owner returns the innermost chart whose values hold path.
func (c *check) owner(path string) *scope {
	for _, sc := range slices.Backward(c.scopes) {
		if valuetree.Within(path, sc.path) {
			return sc
		}
	}
	return c.scopes[0]
}

// settablePaths returns the paths at which the value at path can be set, highest
// precedence first. A subchart's global can also be set in any of its parents.
func (c *check) settablePaths(path string) []string {
	owner := c.owner(path)
	if !valuetree.Within(path, owner.globals()) {
		return []string{path}
	}
	var paths []string
	for _, sc := range owner.lineage() {
		paths = append(paths, sc.globals()+path[len(owner.globals()):])
	}
	return paths
}

// userPath returns where the user set the value at path, if they did.
func (c *check) userPath(path string) (string, bool) {
	for _, candidate := range c.settablePaths(path) {
		if _, ok := valuetree.Lookup(c.user, candidate); ok {
			return candidate, true
		}
	}
	return "", false
}

// locate returns a finding with only its location set: where the user set path, or
// else where a chart's defaults did.
func (c *check) locate(path string) Finding {
	owner := c.owner(path)
	f := Finding{Path: path, Chart: owner.chart.ChartFullPath()}
	if written, ok := c.userPath(path); ok {
		origin, _ := c.values.Origin(written)
		f.Path, f.Source, f.Line = written, origin.Layer, origin.Line
		return f
	}
	for _, candidate := range c.settablePaths(path) {
		for _, sc := range c.owner(candidate).lineage() {
			file := c.defaults[sc.chart.ValuesFile]
			if file == nil {
				continue
			}
			if f.Line = file.line(candidate[len(sc.path):]); f.Line > 0 {
				f.Path, f.Source = candidate, sc.chart.ChartFullPath()+"/"+charttree.ValuesName
				return f
			}
		}
	}
	return f
}
