package keys

import (
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// A frame is one run of one template.
type frame struct {
	heap   *heap
	runner *runner
	vars   []variable
}

type variable struct {
	name  string
	value value
}

// An output collects what a template writes. A single piece keeps its value, because
// named templates return data as YAML. Several pieces become unknown text.
type output struct {
	value  value
	pieces int
}

func (f *frame) write(out *output, piece value) {
	if piece == nil {
		return
	}
	if out.pieces++; out.pieces == 1 {
		out.value = piece
		return
	}
	f.heap.markPrinted(piece)
	if out.pieces == 2 {
		f.heap.markPrinted(out.value)
		out.value = unknown()
	}
}

func (f *frame) list(list *parse.ListNode, dot value) value {
	if list == nil || f.heap.meter.spent() {
		return nil
	}
	var out output
	outer := len(f.vars)
	f.heap.meter.nesting++
	for _, n := range list.Nodes {
		f.write(&out, f.statement(n, dot))
	}
	f.heap.meter.nesting--
	f.vars = f.vars[:outer]
	return out.value
}

// statement returns what n writes.
func (f *frame) statement(n parse.Node, dot value) value {
	f.heap.meter.steps++
	switch n := n.(type) {
	case *parse.TextNode:
		return shortText(n.Text)
	case *parse.ActionNode:
		v := f.pipeline(n.Pipe, dot)
		if len(n.Pipe.Decl) == 0 {
			return v
		}
	case *parse.IfNode:
		return f.branch(&n.BranchNode, dot)
	case *parse.WithNode:
		return f.branch(&n.BranchNode, dot)
	case *parse.RangeNode:
		return f.loop(n, dot)
	case *parse.TemplateNode:
		return f.runner.include(n.Name, f.pipeline(n.Pipe, dot))
	}
	return nil
}

// shortText keeps text only if it is short enough to be a key or a name.
func shortText(b []byte) value {
	if len(b) > maxKeyLength {
		return unknown()
	}
	if s := strings.TrimSpace(string(b)); s != "" {
		return text(s)
	}
	return nil
}

// branch runs both arms of an if or a with.
func (f *frame) branch(n *parse.BranchNode, dot value) value {
	outer, failing := len(f.vars), f.heap.failing
	if !failing && onlyFails(f.heap.meter, n.List, false) {
		_, other := effects(f.heap.meter, n.ElseList, false)
		f.heap.failing = !other
	}
	condition, inner := f.pipeline(n.Pipe, dot), dot
	if n.NodeType == parse.NodeWith {
		inner = condition
	}
	other := slices.Clone(f.vars)
	out := f.list(n.List, inner)
	f.vars, other = other, f.vars
	out = f.heap.union(out, f.list(n.ElseList, dot))
	f.join(other)
	f.vars, f.heap.failing = f.vars[:outer], failing
	return out
}

// join merges the variables of another branch into the current ones.
func (f *frame) join(other []variable) {
	f.heap.meter.steps += len(other) / 8
	for i, v := range other {
		if !slices.Equal(f.vars[i].value, v.value) {
			f.vars[i].value = f.heap.union(f.vars[i].value, v.value)
		}
	}
}

// loop runs a range. It unrolls one over a known list, which is how charts follow a
// dotted path. Otherwise it runs the body once for each kind of entry.
func (f *frame) loop(n *parse.RangeNode, dot value) (out value) {
	over := f.commands(n.Pipe, dot)
	var runs [][]entry // sequences of rounds, of which any may happen
	var others value
	for _, t := range over {
		if items, ok := exactList(value{t}); ok && len(items) > 0 {
			runs = append(runs, numbered(items))
		} else {
			others = append(others, t)
		}
	}
	before := slices.Clone(f.vars)
	for i, run := range runs {
		after := f.vars
		f.vars = slices.Clone(before)
		var written output
		for _, e := range run {
			f.write(&written, f.round(n, e))
		}
		if out = f.heap.union(out, written.value); i > 0 {
			f.join(after)
		}
	}
	if len(runs) > 0 && len(others) == 0 {
		return out
	}
	f.join(before)
	return f.heap.union(out, f.unknownRounds(n, f.heap.entries(others, collection), dot))
}

func numbered(items []value) []entry {
	entries := make([]entry, len(items))
	for i, item := range items {
		entries[i] = entry{value{{form: formNumber, text: strconv.Itoa(i)}}, item}
	}
	return entries
}

func (f *frame) unknownRounds(n *parse.RangeNode, entries []entry, dot value) value {
	if len(entries) == 0 {
		entries = []entry{{unknown(), unknown()}}
	}
	var out output
	before := slices.Clone(f.vars)
	for _, e := range entries {
		f.write(&out, f.round(n, e))
		f.join(before)
		copy(before, f.vars)
	}
	f.write(&out, f.list(n.ElseList, dot))
	f.join(before)
	if out.value == nil {
		return nil
	}
	return f.heap.union(out.value, unknown())
}

func (f *frame) round(n *parse.RangeNode, e entry) value {
	outer := len(f.vars)
	switch decl := n.Pipe.Decl; len(decl) {
	case 1:
		f.bind(decl[0], e.value, n.Pipe.IsAssign)
	case 2:
		f.bind(decl[0], e.key, n.Pipe.IsAssign)
		f.bind(decl[1], e.value, n.Pipe.IsAssign)
	}
	out := f.list(n.List, e.value)
	f.vars = f.vars[:outer]
	return out
}

func (f *frame) bind(name *parse.VariableNode, v value, assign bool) {
	if !assign {
		f.vars = append(f.vars, variable{name.Ident[0], v})
	} else if i := f.lookup(name); i >= 0 {
		f.vars[i].value = v
	}
}

func (f *frame) lookup(name *parse.VariableNode) int {
	for i, v := range slices.Backward(f.vars) {
		if v.name == name.Ident[0] {
			return i
		}
	}
	return -1
}

func (f *frame) pipeline(pipe *parse.PipeNode, dot value) value {
	if pipe == nil {
		return nil
	}
	v := f.commands(pipe, dot)
	for _, name := range pipe.Decl {
		f.bind(name, v, pipe.IsAssign)
	}
	return v
}

func (f *frame) commands(pipe *parse.PipeNode, dot value) (v value) {
	for i, cmd := range pipe.Cmds {
		args := make([]value, 0, len(cmd.Args))
		failing := f.heap.failing
		f.heap.failing = failing && !negatesKey(cmd)
		for _, arg := range cmd.Args[1:] {
			args = append(args, f.term(arg, dot, nil))
		}
		f.heap.failing = failing
		if i > 0 {
			args = append(args, v)
		}
		v = f.term(cmd.Args[0], dot, args)
	}
	return v
}

// term evaluates an operand, or a function or method with its arguments.
func (f *frame) term(n parse.Node, dot value, args []value) value {
	if f.heap.meter.steps++; f.heap.meter.spent() {
		return nil
	}
	switch n := n.(type) {
	case *parse.DotNode:
		return dot
	case *parse.FieldNode:
		return f.chain(dot, n.Ident, args)
	case *parse.ChainNode:
		return f.chain(f.term(n.Node, dot, nil), n.Field, args)
	case *parse.VariableNode:
		if i := f.lookup(n); i >= 0 {
			return f.chain(f.vars[i].value, n.Ident[1:], args)
		}
	case *parse.PipeNode:
		return f.pipeline(n, dot)
	case *parse.IdentifierNode:
		return f.runner.functions.call(n.Ident, args)
	case *parse.StringNode:
		return text(n.Text)
	case *parse.NumberNode:
		if n.IsInt {
			return value{{form: formNumber, text: strconv.FormatInt(n.Int64, 10)}}
		}
	}
	return unknown()
}

func (f *frame) chain(v value, fields []string, args []value) value {
	for i, name := range fields {
		switch {
		case i == len(fields)-1 && len(args) > 0:
			return f.runner.functions.method(v, name, args[0])
		case name != "AsMap": // a method of .Values, which returns it
			v = f.heap.field(v, name)
		}
	}
	return v
}
