package drift

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/redact"
)

// TextOptions are the options of [Diff.Text].
type TextOptions struct {
	// Color adds ANSI colours.
	Color bool
	// Indent starts every line.
	Indent string
}

// String returns the readable form, with no colour or indent.
func (d Diff) String() string { return d.Text(TextOptions{}) }

// Text returns a line for each change, read from live to desired: "+" for what
// would be added, "-" for what would be removed and "~" for what would change.
// A changed text of several lines is followed by the lines that differ. Long
// values are cut short, and control characters escaped. Every line ends in a
// line break.
func (d Diff) Text(opts TextOptions) string {
	var b strings.Builder
	line := func(indent string, sign byte, s string) {
		s = string(sign) + " " + printable.Line(s)
		if opts.Color {
			s = map[byte]string{'+': "\x1b[32m", '-': "\x1b[31m", '~': "\x1b[33m"}[sign] + s + "\x1b[0m"
		}
		b.WriteString(opts.Indent + indent + s + "\n")
	}
	for _, c := range d {
		path, by := c.Path, ""
		if path == "" {
			path = "(whole object)"
		}
		if c.Manager != "" {
			by = " (by " + c.Manager + ")"
		}
		before, wasText := c.Live.(string)
		after, isText := c.Desired.(string)
		switch {
		case c.Type == Missing:
			line("", '+', path+": "+brief(c.Desired)+by)
		case c.Type == Extra:
			line("", '-', path+": "+brief(c.Live)+by)
		case c.Type == Reordered:
			line("", '~', path+": order "+contrast(c.Live, c.Desired)+by)
		case wasText && isText && before != after && strings.Contains(strings.TrimSpace(before+after), "\n"):
			line("", '~', path+":"+by)
			changedLines(before, after, func(sign byte, s string) { line("    ", sign, printable.Clip(s, maxShown)) })
		default:
			line("", '~', path+": "+contrast(c.Live, c.Desired)+by)
		}
	}
	return b.String()
}

const (
	maxShown      = 200 // bytes of a value
	maxShownLines = 20  // on each side of a text
)

func brief(v any) string { return printable.Clip(spell(v), maxShown) }

// contrast shows two values, skipping a long common start that would hide how they differ.
func contrast(from, to any) string {
	a, b := spell(from), spell(to)
	common := 0
	for common < min(len(a), len(b)) && a[common] == b[common] {
		common++
	}
	if skip := common - maxShown/4; skip > maxShown/2 {
		a, b = "…"+strings.ToValidUTF8(a[skip:], ""), "…"+strings.ToValidUTF8(b[skip:], "")
	}
	return printable.Clip(a, maxShown) + " -> " + printable.Clip(b, maxShown)
}

func spell(v any) string {
	if v == redact.Mask {
		return redact.Mask
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(v) != nil {
		return fmt.Sprint(v)
	}
	return strings.TrimSuffix(b.String(), "\n")
}

// changedLines emits the lines that only one text has. If both have the same
// lines in another order, it emits all between their common start and end.
func changedLines(before, after string, emit func(sign byte, line string)) {
	a, b := strings.Split(before, "\n"), strings.Split(after, "\n")
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	if gone, come := subtract(a, b), subtract(b, a); len(gone)+len(come) > 0 {
		a, b = gone, come
	}
	for i, lines := range [][]string{a, b} {
		for _, line := range lines[:min(len(lines), maxShownLines)] {
			emit("-+"[i], line)
		}
		if len(lines) > maxShownLines {
			emit("-+"[i], fmt.Sprintf("… and %d more lines", len(lines)-maxShownLines))
		}
	}
}

func subtract(lines, others []string) (rest []string) {
	count := map[string]int{}
	for _, line := range others {
		count[line]++
	}
	for _, line := range lines {
		if count[line]--; count[line] < 0 {
			rest = append(rest, line)
		}
	}
	return rest
}
