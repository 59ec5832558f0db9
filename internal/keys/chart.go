package keys

import (
	"bytes"
	"strings"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/coalesce"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// maxDepth bounds every descent into values and schemas.
const maxDepth = 64

// A scope is a chart at one place in the values. A chart that is depended on
// under two aliases has two.
type scope struct {
	chart     *charttree.Chart
	name      string // the alias, if it has one
	dir       string // the prefix of its templates' names
	subs      []*scope
	missing   []string // dependencies that are declared but not there
	templated []*file  // the files that contain template actions
}

type file struct{ name, content string }

// newScope resolves aliases as Helm does. It ignores conditions and tags, because
// values for a subchart that is switched off are not a mistake.
func newScope(c *charttree.Chart, name, dir string) *scope {
	s := &scope{chart: c, name: name, dir: dir}
	for _, f := range c.Files {
		if f != nil && bytes.Contains(f.Data, []byte("{{")) {
			s.templated = append(s.templated, &file{f.Name, string(f.Data)})
		}
	}
	add := func(sub *charttree.Chart, name string) {
		s.subs = append(s.subs, newScope(sub, name, dir+"/charts/"+name))
	}
	claimed := map[*charttree.Chart]bool{}
	for _, dep := range dependencies(c) {
		sub := findDependency(c, dep)
		if sub == nil {
			s.missing = append(s.missing, valuesKey(dep))
			continue
		}
		claimed[sub] = true
		add(sub, valuesKey(dep))
	}
	for _, sub := range c.Dependencies() {
		if sub != nil && !claimed[sub] {
			add(sub, sub.Name())
		}
	}
	return s
}

func dependencies(c *charttree.Chart) (deps []*charttree.Dependency) {
	if c.Metadata == nil {
		return nil
	}
	for _, dep := range c.Metadata.Dependencies {
		if dep != nil {
			deps = append(deps, dep)
		}
	}
	return deps
}

func findDependency(c *charttree.Chart, dep *charttree.Dependency) *charttree.Chart {
	for _, sub := range c.Dependencies() {
		if sub != nil && sub.Metadata != nil && dep.SatisfiedBy(sub) {
			return sub
		}
	}
	return nil
}

func valuesKey(dep *charttree.Dependency) string {
	if dep.Alias != "" {
		return dep.Alias
	}
	return dep.Name
}

func (s *scope) isLibrary() bool {
	return s.chart.Metadata != nil && strings.EqualFold(s.chart.Metadata.Type, "library")
}

// all yields the scope and all beneath it.
func (s *scope) all(yield func(*scope) bool) {
	for queue := []*scope{s}; len(queue) > 0 && yield(queue[0]); {
		queue = append(queue[1:], queue[0].subs...)
	}
}

// visit calls f for the scope and all beneath it, subcharts first, with the
// node of each one's .Values.
func (s *scope) visit(t *tree, values *node, f func(*scope, *node)) {
	for _, sub := range s.subs {
		sub.visit(t, t.child(values, sub.name), f)
	}
	f(s, values)
}

// newTree returns a tree with the structure that Helm itself gives to values.
func newTree(top *scope) *tree {
	t := &tree{}
	top.visit(t, t.node(nil, ""), func(s *scope, values *node) {
		values.facts |= chartRoot | declared | defaulted
		values.kinds |= kindMap
		global := t.child(values, coalesce.Global)
		global.facts |= globals
		for _, sub := range s.subs {
			global.flowTo(t.child(t.child(values, sub.name), coalesce.Global))
		}
	})
	return t
}

// declareChart records what Chart.yaml and values.yaml say.
func (t *tree) declareChart(s *scope, values *node) {
	t.declare(values, s.chart.Values, 0)
	for _, name := range s.missing {
		t.child(values, name).facts |= whole
		t.child(values, coalesce.Global).facts |= whole
	}
	for _, dep := range dependencies(s.chart) {
		for path := range strings.SplitSeq(dep.Condition, ",") {
			if path = strings.TrimSpace(path); path != "" {
				t.declare(t.dotted(values, path), true, 0)
			}
		}
		for _, tag := range dep.Tags {
			tags := t.child(t.root(), "tags")
			tags.facts |= helmTags
			t.declare(t.child(tags, tag), true, 0)
		}
		for _, imported := range dep.ImportValues {
			from, to := importPaths(imported)
			if from != "" {
				t.copyDeclared(t.dotted(values, to), t.dotted(t.child(values, valuesKey(dep)), from), 0)
			}
		}
	}
}

func importPaths(imported any) (child, parent string) {
	switch v := imported.(type) {
	case string:
		return "exports." + v, ""
	case map[string]string:
		return v["child"], v["parent"]
	case map[string]any:
		child, _ = v["child"].(string)
		parent, _ = v["parent"].(string)
	}
	return child, parent
}

func (t *tree) declare(n *node, value any, depth int) {
	n.facts |= declared | defaulted
	n.kinds |= kindOf(value)
	if kindOf(value)&^kindMap != 0 && !valuetree.Empty(value) {
		n.facts |= preset
	}
	if depth > maxDepth {
		n.facts |= whole
		return
	}
	switch v := value.(type) {
	case map[string]any:
		if v["enabled"] == false {
			n.facts |= off
		}
		for key, child := range v {
			t.declare(t.child(n, key), child, depth+1)
		}
	case []any:
		for _, item := range v {
			t.declare(t.each(n), item, depth+1)
		}
	}
}

// copyDeclared gives dst the defaults of src. Helm imports defaults only, so
// what the subchart reads there does not carry over.
func (t *tree) copyDeclared(dst, src *node, depth int) {
	if depth > maxDepth || len(t.nodes) > maxNodes {
		dst.facts |= whole
		return
	}
	dst.facts |= declared | defaulted
	dst.kinds |= src.kinds
	for _, key := range (view{src}).names() {
		if c := src.children[key]; c.facts&defaulted != 0 && c != dst {
			t.copyDeclared(t.child(dst, key), c, depth+1)
		}
	}
}
