package safety

import (
	"fmt"
	"strings"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/printable"
)

// maxMarkdownDiffs leaves room for the rest of a plan in a GitHub comment,
// which holds 65,536 characters.
const maxMarkdownDiffs = 50_000

// Markdown returns the plan for a pull request: its risks first, then whatever
// stops it, then its changes. Text from a chart, its values or the cluster is
// formatted as code, so it cannot add a link, a mention or markup. Diffs past
// 50,000 bytes in all are left out, with a note.
func (p *Plan) Markdown() string {
	w := markdownWriter{room: maxMarkdownDiffs}
	fmt.Fprintf(&w, "## %s\n", code(p.Summary()))
	section(&w, "Risks", p.Risks, w.risk)
	section(&w, "Problems", p.Problems, func(problem Problem) { w.item(0, "", problem.String()) })
	section(&w, "Held for approval", p.Holds, func(hold string) { w.item(0, "", hold) })
	section(&w, "Warnings", p.Warnings, func(warning string) { w.item(0, "", warning) })
	section(&w, "Changes", p.Changes, w.change)
	section(&w, "Hooks", p.Hooks, func(h Hook) {
		w.item(0, "", fmt.Sprintf("%s (%s)", h.Object, h.Event))
		w.item(1, "not checked yet: ", h.Unchecked)
	})
	if p.ReviewToken != "" {
		fmt.Fprintf(&w, "\nTo approve exactly these changes: %s\n", code(p.ReviewToken))
	} else if p.Approval != "" {
		fmt.Fprintf(&w, "\nApproval token: %s\n", code(p.Approval))
	}
	return w.String()
}

type markdownWriter struct {
	strings.Builder
	// room is how many more bytes of diffs may be written.
	room int
}

func section[T any](w *markdownWriter, title string, items []T, write func(T)) {
	if len(items) > 0 {
		fmt.Fprintf(w, "\n### %s\n\n", title)
	}
	for _, item := range items {
		write(item)
	}
}

// item writes a list item, unless its text is empty. Only the label is Markdown.
func (w *markdownWriter) item(depth int, label, text string) {
	if text != "" {
		fmt.Fprintf(w, "%s- %s%s\n", strings.Repeat("  ", depth), label, code(text))
	}
}

func (w *markdownWriter) risk(r Risk) {
	label := ""
	if r.Held {
		label = "**held** "
	}
	w.item(0, label, r.headline())
	for _, cause := range r.Causes[:min(len(r.Causes), maxCauses)] {
		w.item(1, "because ", cause.Message)
	}
	if more := len(r.Causes) - maxCauses; more > 0 {
		fmt.Fprintf(w, "  - and %d more\n", more)
	}
}

func (w *markdownWriter) change(c Change) {
	if c.Op == OpNone {
		w.item(0, "", c.Object.String())
	} else {
		w.item(0, "", fmt.Sprintf("%s %s", c.Op, c.Object))
	}
	w.item(1, "", c.Reason)
	w.item(1, "differs in every render: ", c.unstableText())
	w.item(1, "not checked yet: ", c.Unchecked)
	w.diff("", c.Diff)
	w.diff("  Not applied, because an exclusion keeps the live value:\n\n", c.Suppressed)
}

func (w *markdownWriter) diff(title string, d drift.Diff) {
	switch text := d.Text(drift.TextOptions{Indent: "  "}); {
	case len(d) == 0:
	case len(text) > w.room:
		fmt.Fprintf(w, "  - **a diff of %d lines is left out, for its size**\n", strings.Count(text, "\n"))
	default:
		w.room -= len(text)
		fmt.Fprintf(w, "\n%s  %sdiff\n%s  %[2]s\n\n", title, backticks(text, 3), text)
	}
}

// code returns text as a code span on one line.
func code(text string) string {
	text = printable.Line(text)
	if strings.Contains(text, "`") {
		text = " " + text + " "
	}
	return backticks(text, 1) + text + backticks(text, 1)
}

// backticks returns a run of at least n that is longer than any in text.
func backticks(text string, n int) string {
	run := 0
	for _, r := range text {
		if run++; r != '`' {
			run = 0
		}
		n = max(n, run+1)
	}
	return strings.Repeat("`", n)
}
