package probe

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template/parse"
)

const (
	// meter is how a template reaches the [Meter]. Lookup is the only function
	// of Helm 3 that a caller can supply.
	meter = `(lookup "" "" "" "meter").meter`
	// later stands in for now. Two renders in a row would agree on the time to
	// the second, and this differs in every unit.
	later = `(now|dateModify "9625h1m1s")`
)

// metered has the method of the meter that replaces each function whose result
// can be far larger than its arguments.
var metered = map[string]string{
	"until": "Until", "untilStep": "UntilStep", "seq": "Seq", "repeat": "Repeat",
	"indent": "Indent", "nindent": "Nindent", "replace": "Replace", "join": "Join",
	"randAlpha": `Random "randAlpha"`, "randAlphaNum": `Random "randAlphaNum"`, "randAscii": `Random "randAscii"`,
	"randNumeric": `Random "randNumeric"`, "randBytes": "RandBytes",
}

// A rewriter edits parse trees that are then only printed, so it puts source
// text where the parser would put nodes.
type rewriter struct {
	recording bool
	// given says that the text was given to tpl, and so may come from the values.
	given bool
}

// rewrite returns text with calls of the meter in it. Depth is what running the
// text adds to the nesting. Text that does not parse is left for Helm to refuse.
func (r rewriter) rewrite(text string, depth int) string {
	trees, err := parseText(text)
	if err != nil {
		return text
	}
	var out strings.Builder
	for _, name := range slices.Sorted(maps.Keys(trees)) {
		if name == rootName {
			out.WriteString(r.body(trees[name].Root, depth))
		} else {
			fmt.Fprintf(&out, "{{define %q}}%s{{end}}", name, r.body(trees[name].Root, 1))
		}
	}
	return out.String()
}

func (r rewriter) body(root *parse.ListNode, depth int) string {
	if parse.IsEmptyTree(root) {
		return root.String() // it must stay empty, or it would replace a template of its name
	}
	size := textSize(root)
	eachNode(root, r.edit)
	if r.given {
		eachNode(root, measureAction)
	}
	return fmt.Sprintf("{{%[1]s.Enter %[2]d %[3]d}}%[4]s{{%[1]s.Leave %[2]d}}", meter, depth, size, root)
}

func (r rewriter) edit(node parse.Node) {
	switch n := node.(type) {
	case *parse.TextNode:
		if bytes.HasSuffix(n.Text, []byte("{")) { // it would run into the next action's braces
			n.Text = append(n.Text, ` {{- ""}}`...)
		}
	case *parse.IdentifierNode:
		switch n.Ident {
		case "now":
			n.Ident = later
		case "lookup":
			n.Ident = meter + ".Lookup"
		}
	case *parse.PipeNode:
		for i := range n.Cmds {
			r.editCall(n, i)
		}
	case *parse.RangeNode:
		step := fmt.Sprintf("{{%s.Step %d}}", meter, textSize(n.List))
		eachNode(n.List, measureAction)
		n.List.Nodes = slices.Insert(n.List.Nodes, 0, parse.Node(parse.NewIdentifier(step)))
	}
}

func (r rewriter) editCall(pipe *parse.PipeNode, i int) {
	args := pipe.Cmds[i].Args
	call, ok := args[0].(*parse.IdentifierNode)
	if !ok {
		return
	}
	switch name := call.Ident; {
	case name == "tpl" && len(args) > 1:
		text := &parse.CommandNode{Args: []parse.Node{parse.NewIdentifier(meter + ".Template"), args[1]}}
		args[1] = &parse.PipeNode{Cmds: []*parse.CommandNode{text}}
	case (name == "has" || name == "mustHas") && r.recording:
		if list := lastArgument(pipe, i); strings.HasSuffix(list, ".Capabilities.APIVersions") {
			call.Ident = list + ".Contains"
		}
	case metered[name] != "" && (r.given || !isLiteral(args[1:])):
		call.Ident = meter + "." + metered[name]
	}
}

// isLiteral reports whether a chart spells out the count or the separator, as
// in nearly every call of nindent and join. Those calls need no metering.
func isLiteral(args []parse.Node) bool {
	return len(args) == 1 && (args[0].Type() == parse.NodeNumber || args[0].Type() == parse.NodeString)
}

// lastArgument returns LIST of `has ITEM LIST` or `LIST | has ITEM`.
func lastArgument(pipe *parse.PipeNode, i int) string {
	switch args := pipe.Cmds[i].Args; {
	case len(args) == 3:
		return args[2].String()
	case i > 0 && len(pipe.Cmds[i-1].Args) == 1:
		return pipe.Cmds[i-1].String()
	}
	return ""
}

// measureAction passes what an action prints or assigns through the meter, once.
func measureAction(node parse.Node) {
	action, ok := node.(*parse.ActionNode)
	if !ok {
		return
	}
	method, pipe := meter+".Printed", action.Pipe
	if len(pipe.Decl) > 0 {
		method = meter + ".Assigned"
	}
	if last, _ := pipe.Cmds[len(pipe.Cmds)-1].Args[0].(*parse.IdentifierNode); last == nil || last.Ident != method {
		pipe.Cmds = append(pipe.Cmds, &parse.CommandNode{Args: []parse.Node{parse.NewIdentifier(method)}})
	}
}

// textSize returns the most literal text that one run of a list prints, not
// counting the turns of its loops.
func textSize(list *parse.ListNode) int {
	if list == nil {
		return 0
	}
	size := 0
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.TextNode:
			size += len(n.Text)
		case *parse.IfNode:
			size += max(textSize(n.List), textSize(n.ElseList))
		case *parse.WithNode:
			size += max(textSize(n.List), textSize(n.ElseList))
		case *parse.RangeNode:
			size += textSize(n.ElseList)
		}
	}
	return size
}
