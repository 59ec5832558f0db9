package keys

import (
	"bytes"
	"slices"
	"text/template/parse"
)

// Charts test for keys that they have renamed or dropped, and fail if one is set.
// Such a key counts as known, so that the user sees the chart's own message, but it
// is never suggested.

// onlyFails reports whether all that a part of a template can do is call fail.
// With assigns, it may also assign to variables, as when it gathers its messages.
func onlyFails(m *meter, list *parse.ListNode, assigns bool) bool {
	fails, other := effects(m, list, assigns)
	return fails && !other
}

// effects reports whether list may call fail, and whether it may do anything else.
func effects(m *meter, list *parse.ListNode, assigns bool) (fails, other bool) {
	if list == nil {
		return false, false
	}
	branch := func(n parse.BranchNode) {
		for _, arm := range []*parse.ListNode{n.List, n.ElseList} {
			armFails, armOther := effects(m, arm, assigns)
			fails, other = fails || armFails, other || armOther
		}
	}
	for _, n := range list.Nodes {
		m.steps++
		switch n := n.(type) {
		case *parse.TextNode:
			other = len(bytes.TrimSpace(n.Text)) > 0
		case *parse.ActionNode:
			if calls(n.Pipe.Cmds[len(n.Pipe.Cmds)-1], "fail") {
				fails = true
			} else {
				// A result that goes to $_ is that of a function with an effect, such as set.
				other = len(n.Pipe.Decl) == 0 || n.Pipe.Decl[0].Ident[0] == "$_" || n.Pipe.IsAssign && !assigns
			}
		case *parse.IfNode:
			branch(n.BranchNode)
		case *parse.WithNode:
			branch(n.BranchNode)
		case *parse.RangeNode:
			branch(n.BranchNode)
		default:
			other = true
		}
		if other {
			break
		}
	}
	return fails, other
}

func calls(cmd *parse.CommandNode, function string) bool {
	name, ok := cmd.Args[0].(*parse.IdentifierNode)
	return ok && name.Ident == function
}

// negatesKey reports whether cmd is like "not .Values.acceptLicense". Setting
// such a key prevents a failure, so it is worth suggesting.
func negatesKey(cmd *parse.CommandNode) bool {
	return calls(cmd, "not") && len(cmd.Args) == 2 && cmd.Args[1].Type() != parse.NodePipe
}

// readOnlyToFail reports whether setting this position can do nothing but fail the render.
func (v view) readOnlyToFail() bool {
	return v.has(failsOn) && v.reads() == 0 && !v.has(whole|preset|chartRoot|globals) &&
		!slices.ContainsFunc(v, func(n *node) bool { return n.wildcards() > 0 })
}
