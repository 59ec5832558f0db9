package safety

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

// TextOptions are the options of [Plan.Text].
type TextOptions struct {
	// Color adds ANSI colours.
	Color bool
}

// String returns the plan's readable form, with no colour.
func (p *Plan) String() string { return p.Text(TextOptions{}) }

// Text returns the plan's risks, its diff against the live objects, and its
// hooks, warnings, problems and holds. Every line ends in a line break.
func (p *Plan) Text(opts TextOptions) string {
	w := planWriter{color: opts.Color}
	w.line(bold, "%s", p.Summary())
	for _, r := range p.Risks {
		w.risk(r)
	}
	common := p.commonUnchecked()
	for _, c := range p.Changes {
		if w.change(c); common[c.Unchecked] == 0 {
			w.note("not checked yet", c.Unchecked)
		}
	}
	for _, h := range p.Hooks {
		if w.line(cyan, "  > hook %s (%s)", h.Object, h.Event); common[h.Unchecked] == 0 {
			w.note("not checked yet", h.Unchecked)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(common)) {
		w.line(plain, "not checked yet, for each of %d objects: %s", common[why], why)
	}
	var problems []string
	for _, problem := range p.Problems {
		problems = append(problems, problem.String())
	}
	w.grouped(yellow, "warning", p.Warnings)
	w.grouped(red, "problem", problems)
	for _, hold := range p.Holds {
		w.line(red, "held: %s", hold)
	}
	if p.Approval != "" {
		w.line(bold, "approval token: %s", p.Approval)
	}
	return w.String()
}

// commonUnchecked counts the objects for each reason that is too common to repeat under every one.
func (p *Plan) commonUnchecked() map[string]int {
	counts := map[string]int{}
	for _, c := range p.Changes {
		counts[c.Unchecked]++
	}
	for _, h := range p.Hooks {
		counts[h.Unchecked]++
	}
	maps.DeleteFunc(counts, func(why string, n int) bool { return why == "" || n <= printable.MaxRepeats })
	return counts
}

// Summary returns one line: the action, and the number of objects for each
// operation.
func (p *Plan) Summary() string {
	release := printable.Line(p.Namespace + "/" + p.Name)
	counts := map[Op]int{}
	for _, c := range p.Changes {
		counts[c.Op]++
	}
	var parts []string
	for _, op := range []Op{OpCreate, OpUpdate, OpAdopt, OpRecreate, OpDelete, OpRetain, OpLeave} {
		if counts[op] > 0 {
			parts = append(parts, fmt.Sprintf("%d to %s", counts[op], op))
		}
	}
	if counts[OpUnknown] > 0 {
		parts = append(parts, fmt.Sprintf("%d unknown", counts[OpUnknown]))
	}
	if len(p.Problems) > 0 {
		parts = append(parts, fmt.Sprintf("%d refused", len(p.Problems)))
	}
	if p.Action == "" {
		summary := fmt.Sprintf("%s already has this input at revision %d", release, p.Revision)
		if len(parts) > 0 {
			summary += ", with " + strings.Join(parts, ", ")
		}
		return summary
	}
	if p.Unchanged > 0 || len(parts) == 0 {
		parts = append(parts, fmt.Sprintf("%d unchanged", p.Unchanged))
	}
	return fmt.Sprintf("%s %s (%s, revision %d): %s", p.Action, release, printable.Line(p.Chart), p.Revision, strings.Join(parts, ", "))
}

// String returns the problem on one line, with its object and template.
func (p Problem) String() string {
	switch {
	case p.Object == bundle.Key{}:
		return p.Message
	case p.Template == "":
		return fmt.Sprintf("%s: %s", p.Object, p.Message)
	}
	return fmt.Sprintf("%s (%s): %s", p.Object, printable.Line(p.Template), p.Message)
}

// ANSI graphic renditions.
const (
	plain  = ""
	bold   = "1"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

type planWriter struct {
	strings.Builder
	color bool
}

func (w *planWriter) line(style, format string, args ...any) {
	text := printable.Line(fmt.Sprintf(format, args...))
	if w.color && style != plain {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	w.WriteString(text + "\n")
}

// grouped writes a note that many objects share only once.
func (w *planWriter) grouped(style, label string, lines []string) {
	for _, line := range printable.Group(lines) {
		w.line(style, "%s: %s", label, line)
	}
}

func (w *planWriter) note(label, text string) {
	if text != "" {
		w.line(plain, "      %s: %s", label, text)
	}
}

// maxCauses bounds the causes that are printed for one risk.
const maxCauses = 5

func (w *planWriter) risk(r Risk) {
	style := yellow
	if r.Held {
		style = red
	}
	w.line(style, "%s", r.headline())
	for _, cause := range r.Causes[:min(len(r.Causes), maxCauses)] {
		w.line(plain, "  because %s", cause.Message)
	}
	if more := len(r.Causes) - maxCauses; more > 0 {
		w.line(plain, "  and %d more", more)
	}
}

func (w *planWriter) change(c Change) {
	sign, style := "=", cyan
	switch c.Op {
	case OpCreate:
		sign, style = "+", green
	case OpUpdate, OpAdopt:
		sign, style = "~", yellow
	case OpRecreate:
		sign, style = "!", red
	case OpDelete:
		sign, style = "-", red
	case OpUnknown:
		sign = "?"
	case OpRetain, OpLeave, OpNone:
	}
	switch {
	case c.Op == OpNone:
		w.line(style, "  %s %s", sign, c.Object)
	case c.Reason != "":
		w.line(style, "  %s %s %s: %s", sign, c.Op, c.Object, c.Reason)
	default:
		w.line(style, "  %s %s %s", sign, c.Op, c.Object)
	}
	w.WriteString(c.Diff.Text(drift.TextOptions{Color: w.color, Indent: "      "}))
	if len(c.Suppressed) > 0 {
		w.line(plain, "      not applied, because an exclusion keeps the live value:")
		w.WriteString(c.Suppressed.Text(drift.TextOptions{Indent: "        "}))
	}
	w.note("differs in every render", c.unstableText())
}

func (c Change) unstableText() string {
	if slices.Contains(c.Unstable, "") {
		return "the whole object"
	}
	return strings.Join(c.Unstable, ", ")
}
