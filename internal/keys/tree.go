package keys

import (
	"maps"
	"slices"
	"strings"
)

// A node is one position in a chart's values.
type node struct {
	parent   *node
	key      string // its key in parent, or empty for parent.each
	children map[string]*node
	each     *node   // stands for any key of a map and any item of a list
	flowsTo  []*node // other positions at which a value given here is read

	facts fact
	kinds kind // by the defaults and the schemas
	reads int  // how often the templates name it, other than to fail
}

// A fact is something the chart says or does about a node.
type fact uint32

const (
	declared    fact = 1 << iota // the defaults or a schema name it
	defaulted                    // the defaults or Chart.yaml name it
	whole                        // everything beneath it is used
	dumped                       // a template is known to write all of it out
	printed                      // it is used as a scalar
	collection                   // its keys are the user's to choose
	unsure                       // keys beneath it may be read in ways that the analysis cannot follow
	chartRoot                    // it is the .Values of a chart
	globals                      // it is the .Values.global of a chart
	off                          // the defaults switch it off
	polymorphic                  // a template asks what type it has
	counted                      // a template counts up to it
	preset                       // its default is a scalar or list that an "if" takes for true
	failsOn                      // a template tests it in order to fail, or a schema forbids it
	helmTags                     // it holds the tags that switch subcharts
	apiObject                    // it stands for a Kubernetes type, whose fields are its children
	apiField                     // it is one of those fields
	commented                    // only a comment in values.yaml names it
)

// A kind is a set of JSON types.
type kind uint8

const (
	kindMap kind = 1 << iota
	kindList
	kindString
	kindNumber
	kindBool

	kindScalar = kindString | kindNumber | kindBool
)

func kindOf(v any) kind {
	switch v.(type) {
	case nil:
		return 0
	case map[string]any:
		return kindMap
	case []any:
		return kindList
	case string:
		return kindString
	case bool:
		return kindBool
	default:
		return kindNumber
	}
}

// A tree creates nodes, and lists them with parents before children.
type tree struct{ nodes []*node }

func (t *tree) root() *node { return t.nodes[0] }

func (t *tree) node(parent *node, key string) *node {
	n := &node{parent: parent, key: key}
	t.nodes = append(t.nodes, n)
	return n
}

func (t *tree) child(n *node, key string) *node {
	c := n.children[key]
	if c == nil {
		if n.children == nil {
			n.children = map[string]*node{}
		}
		c = t.node(n, key)
		n.children[key] = c
	}
	return c
}

func (t *tree) each(n *node) *node {
	if n.each == nil {
		n.each = t.node(n, "")
	}
	return n.each
}

// dotted returns the node at a path such as "a.b" in Chart.yaml, and counts each key as read.
func (t *tree) dotted(n *node, path string) *node {
	for key := range strings.SplitSeq(path, ".") {
		if key != "" {
			n = t.child(n, key)
			n.reads++
		}
	}
	return n
}

// wildcards counts the wildcards that the node's path ends in.
func (n *node) wildcards() (count int) {
	for ; n.parent != nil && n.parent.each == n; n = n.parent {
		count++
	}
	return count
}

// flowTo records that a value given at n is also read at to.
func (n *node) flowTo(to *node) {
	if n != to && !slices.Contains(n.flowsTo, to) {
		n.flowsTo = append(n.flowsTo, to)
	}
}

// propagate completes the tree after an analysis. It passes whole and dumped down to
// children, and extends each flow to every node that applies at its target.
func (t *tree) propagate() {
	for _, n := range t.nodes {
		if n.parent != nil {
			n.facts |= n.parent.facts & (whole | dumped)
		}
		// Many charts dump or walk all their values for a checksum or a record. That
		// does not make every key meaningful.
		if n.facts&chartRoot == 0 {
			continue
		}
		if n.each != nil && (n.each.facts&whole != 0 || n.each.each != nil) {
			n.facts, n.each = n.facts|unsure, nil
		}
		if n.facts&whole != 0 {
			n.facts = n.facts&^(whole|dumped) | unsure
		}
	}
	for _, n := range t.nodes {
		for _, target := range n.flowsTo {
			for _, m := range target.view() {
				n.flowTo(m)
			}
		}
	}
}

// view returns all that applies at the node's own position.
func (n *node) view() view {
	switch {
	case n.parent == nil:
		return view{}.with(n)
	case n.parent.each == n:
		return n.parent.view().each()
	default:
		v, _ := n.parent.view().child(n.key)
		return v
	}
}

// A view is all the nodes that apply to one position in the user's values: the node
// of that name first, then wildcards and the nodes that these flow to.
type view []*node

func (v view) with(n *node) view {
	if n == nil || slices.Contains(v, n) {
		return v
	}
	v = append(v, n)
	for _, other := range n.flowsTo {
		v = v.with(other)
	}
	return v
}

func (v view) named(key string) (c view) {
	for _, n := range v {
		c = c.with(n.children[key])
	}
	return c
}

// child returns the view of a key, and whether the chart knows it by name.
func (v view) child(key string) (c view, named bool) {
	c = v.named(key)
	named = len(c) > 0
	for _, n := range v {
		c = c.with(n.each)
	}
	return c, named
}

func (v view) at(path []string) view {
	for _, key := range path {
		v, _ = v.child(key)
	}
	return v
}

func (v view) each() (c view) {
	for _, n := range v {
		c = c.with(n.each)
	}
	return c
}

func (v view) names() []string {
	var names []string
	for _, n := range v {
		names = slices.AppendSeq(names, maps.Keys(n.children))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (v view) has(f fact) bool {
	return slices.ContainsFunc(v, func(n *node) bool { return n.facts&f != 0 })
}

func (v view) kinds() (k kind) {
	for _, n := range v {
		k |= n.kinds
	}
	return k
}

func (v view) reads() (reads int) {
	for _, n := range v {
		reads += n.reads
	}
	return reads
}

func (v view) hasNames() bool {
	return slices.ContainsFunc(v, func(n *node) bool { return len(n.children) > 0 })
}

// onlyInSchema reports whether nothing but a schema names this position. Such a key
// is usually one that the chart has dropped.
func (v view) onlyInSchema() bool {
	return !slices.ContainsFunc(v, func(n *node) bool {
		return n.facts&^collection != declared || n.reads > 0 || len(n.flowsTo) > 0
	})
}

// freeForm reports whether any key is allowed beneath this position, because it is
// used whole or the chart says nothing about its content.
func (v view) freeForm() bool {
	switch k := v.kinds(); {
	case v.has(chartRoot):
		return false
	case v.has(whole):
		return true
	case v.has(globals) || v.hasNames() || len(v.each()) > 0:
		return false
	case k != 0:
		return k&^kindScalar != 0
	default:
		return !v.has(printed)
	}
}

// takesAnyKey reports whether this position is a map whose keys the user chooses.
func (v view) takesAnyKey() bool {
	return (v.freeForm() || v.has(collection)) && v.kinds()&^kindMap == 0 && !v.has(apiObject)
}
