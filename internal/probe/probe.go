// Package probe runs a chart's templates in a trial pass, whose output is never
// deployed. Helm's engines can be neither watched nor stopped, so the trial runs
// the templates itself, with functions that count their work. It shows whether
// the render stays within the limits, which APIs it asks about, and which fields
// change from one render to the next.
package probe

import (
	"slices"
	"strconv"
	"text/template/parse"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/templates"
)

// A Probe has a chart's templates, ready for trials. It is safe for concurrent use.
type Probe struct {
	files map[*charttree.File]*source
}

// New prepares a chart's templates. One that does not parse fails only the trials that include it.
func New(files templates.Files) *Probe {
	p := &Probe{files: map[*charttree.File]*source{}}
	for f, parsed := range files {
		p.files[f] = instrument(parsed)
	}
	return p
}

// A source is a template file, or a text for tpl, with calls of the meter added.
type source struct {
	templates.Parsed
	// functions has the names of those that it calls.
	functions map[string]bool
}

// The functions that only the added calls use.
const (
	stepFunction  = "_step"
	printFunction = "_print"
	rangeFunction = "_range"
)

// instrument has each turn of a loop, each template and each printed value pass
// the meter. The trees are shared, so it copies the nodes that it changes.
func instrument(parsed templates.Parsed) *source {
	s := &source{Parsed: parsed, functions: map[string]bool{}}
	if s.Err != nil {
		return s
	}
	s.Root, s.Defines = s.tree(parsed.Root), map[string]*parse.Tree{}
	for name, define := range parsed.Defines {
		s.Defines[name] = s.tree(define)
	}
	return s
}

func (s *source) tree(original *parse.Tree) *parse.Tree {
	tree := *original
	tree.Root = s.list(tree.Root)
	return &tree
}

func (s *source) list(original *parse.ListNode) *parse.ListNode {
	if original == nil {
		return nil
	}
	list := &parse.ListNode{Nodes: make([]parse.Node, len(original.Nodes))}
	for i, node := range original.Nodes {
		list.Nodes[i] = s.node(node)
	}
	return list
}

func (s *source) node(original parse.Node) parse.Node {
	switch n := original.(type) {
	case *parse.ActionNode:
		if len(n.Pipe.Decl) == 0 && !endsInText(n.Pipe) {
			return s.action(append(slices.Clip(n.Pipe.Cmds), command(printFunction))...)
		}
		s.noteCalls(n.Pipe)
	case *parse.TemplateNode:
		return s.action(asInclude(n))
	case *parse.IfNode:
		return &parse.IfNode{BranchNode: s.branch(n.BranchNode)}
	case *parse.WithNode:
		return &parse.WithNode{BranchNode: s.branch(n.BranchNode)}
	case *parse.RangeNode:
		loop, over := n.BranchNode, *n.Pipe
		over.Cmds = append(slices.Clip(over.Cmds), command(rangeFunction))
		loop.Pipe = &over
		loop = s.branch(loop)
		loop.List.Nodes = slices.Insert(loop.List.Nodes, 0, s.action(command(stepFunction)))
		return &parse.RangeNode{BranchNode: loop}
	}
	return original
}

func (s *source) branch(n parse.BranchNode) parse.BranchNode {
	s.noteCalls(n.Pipe)
	n.List, n.ElseList = s.list(n.List), s.list(n.ElseList)
	return n
}

func (s *source) noteCalls(node parse.Node) {
	switch n := node.(type) {
	case *parse.IdentifierNode:
		s.functions[n.Ident] = true
	case *parse.ChainNode:
		s.noteCalls(n.Node)
	case *parse.PipeNode:
		for _, call := range n.Cmds {
			for _, arg := range call.Args {
				s.noteCalls(arg)
			}
		}
	}
}

func (s *source) action(calls ...*parse.CommandNode) parse.Node {
	pipe := &parse.PipeNode{Cmds: calls}
	s.noteCalls(pipe)
	return &parse.ActionNode{NodeType: parse.NodeAction, Pipe: pipe}
}

func command(function string, args ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{Args: append([]parse.Node{parse.NewIdentifier(function)}, args...)}
}

func asInclude(n *parse.TemplateNode) *parse.CommandNode {
	var dot parse.Node = &parse.NilNode{}
	if n.Pipe != nil {
		dot = n.Pipe
	}
	return command("include", &parse.StringNode{Text: n.Name, Quoted: strconv.Quote(n.Name)}, dot)
}

// endsInText spares the commonest actions a check that only lists and maps need.
func endsInText(pipe *parse.PipeNode) bool {
	switch last := pipe.Cmds[len(pipe.Cmds)-1].Args[0].(type) {
	case *parse.StringNode:
		return true
	case *parse.IdentifierNode:
		return slices.Contains([]string{"include", "tpl", "nindent", "indent", "quote", "printf", "trimSuffix"}, last.Ident)
	}
	return false
}
