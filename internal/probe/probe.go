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
)

// A Probe has a chart's parsed templates. It is safe for concurrent use.
type Probe struct {
	files map[*charttree.File]*source
}

// Parse reads the templates of c and its subcharts. One that does not parse
// fails only the trials that include it.
func Parse(c *charttree.Chart) *Probe {
	p := &Probe{files: map[*charttree.File]*source{}}
	for c := range c.All {
		for _, f := range c.Templates {
			p.files[f] = parseSource(f.Name, string(f.Data))
		}
	}
	return p
}

// A source is a template file, or a text for tpl, with calls of the meter added.
type source struct {
	root    *parse.Tree
	defines map[string]*parse.Tree
	// functions has the names of those that it calls.
	functions map[string]bool
	err       error
}

// The functions that only the added calls use.
const (
	stepFunction  = "_step"
	printFunction = "_print"
)

func parseSource(name, text string) *source {
	const rootName = "\x00root" // no define has it
	s := &source{defines: map[string]*parse.Tree{}, functions: map[string]bool{}}
	tree := parse.New(rootName)
	tree.Mode = parse.SkipFuncCheck
	if _, s.err = tree.Parse(text, "", "", s.defines); s.err != nil {
		return s
	}
	for _, t := range s.defines {
		t.ParseName = name
		s.instrument(t.Root)
	}
	s.root = s.defines[rootName]
	delete(s.defines, rootName)
	return s
}

// instrument has each turn of a loop, each template and each printed value pass the meter.
func (s *source) instrument(list *parse.ListNode) {
	if list == nil {
		return
	}
	for i, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			if len(n.Pipe.Decl) == 0 && !endsInText(n.Pipe) {
				n.Pipe.Cmds = append(n.Pipe.Cmds, command(printFunction))
			}
			s.noteCalls(n.Pipe)
		case *parse.TemplateNode:
			list.Nodes[i] = s.action(asInclude(n))
		case *parse.IfNode:
			s.instrumentBranch(&n.BranchNode)
		case *parse.WithNode:
			s.instrumentBranch(&n.BranchNode)
		case *parse.RangeNode:
			s.instrumentBranch(&n.BranchNode)
			n.List.Nodes = slices.Insert(n.List.Nodes, 0, s.action(command(stepFunction)))
		}
	}
}

func (s *source) instrumentBranch(n *parse.BranchNode) {
	s.noteCalls(n.Pipe)
	s.instrument(n.List)
	s.instrument(n.ElseList)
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

func (s *source) action(call *parse.CommandNode) parse.Node {
	pipe := &parse.PipeNode{Cmds: []*parse.CommandNode{call}}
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
	last, ok := pipe.Cmds[len(pipe.Cmds)-1].Args[0].(*parse.IdentifierNode)
	return ok && slices.Contains([]string{"include", "tpl", "nindent", "indent", "quote", "printf", "trimSuffix"}, last.Ident)
}
