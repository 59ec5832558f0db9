package drift

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/redact"
)

// A ChangeType says how the live value differs from the desired one.
type ChangeType string

// The ways in which a value can differ.
const (
	// Changed values are on both sides.
	Changed ChangeType = "changed"
	// Missing values are desired and not live.
	Missing ChangeType = "missing"
	// Extra values are live and not desired.
	Extra ChangeType = "extra"
	// Reordered lists have the same items in another order. The change's
	// values are lists of the items' keys.
	Reordered ChangeType = "reordered"
)

// A Change is one difference. It is for showing: it holds no value of a
// Secret, and cannot be applied.
type Change struct {
	Type ChangeType `json:"type"`
	// Path is written as in an [Exclusion], with list items by key where they
	// have one. It is empty for the whole object.
	Path string `json:"path"`
	// Desired and Live are JSON data, and nil on the side that has no value.
	Desired any `json:"desired,omitempty"`
	Live    any `json:"live,omitempty"`
	// Manager is the other field manager that wrote the live value, if known.
	// Kubernetes does not record who removed a field.
	Manager string `json:"manager,omitempty"`
	// Redacted says that "(redacted)" stands for some or all of the values.
	Redacted bool `json:"redacted,omitempty"`
}

func changeAt(p *place, want, live any) Change {
	c := Change{Type: Changed, Path: p.path(), Manager: p.owners.rival()}
	switch {
	case !present(live):
		c.Type = Missing
	case !present(want):
		c.Type = Extra
	}
	c.Desired, c.Live = p.secrecy.show(want, &c.Redacted), p.secrecy.show(live, &c.Redacted)
	return c
}

// A Diff is the differences in one object, in a stable order.
type Diff []Change

// Redact returns d without the values of the Secrets among objects, wherever
// they appear: a chart may copy a password into an env var or a ConfigMap.
// The Secret that a Diff is about needs no such call.
func (d Diff) Redact(objects ...*unstructured.Unstructured) Diff {
	if len(d) == 0 {
		return d
	}
	values := redact.Collect(objects...)
	if len(values) == 0 {
		return d
	}
	out := make(Diff, len(d))
	for i, c := range d {
		desired, live := scrub(c.Desired, values), scrub(c.Live, values)
		c.Redacted = c.Redacted || !equal(desired, c.Desired) || !equal(live, c.Live)
		c.Desired, c.Live = desired, live
		c.Path = selectorValue.ReplaceAllStringFunc(c.Path, func(term string) string {
			value := unescaper.Replace(term[1:])
			if clean := values.Replace(value); clean != value {
				c.Redacted = true
				return "=" + escaper.Replace(clean)
			}
			return term
		})
		out[i] = c
	}
	return out
}

// selectorValue matches the only part of a path that is a value, not a key.
var selectorValue = regexp.MustCompile(`=[^,\]/]+`)

func scrub(v any, values redact.Values) any {
	switch v := v.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for name, member := range v {
			out[name] = scrub(member, values)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = scrub(item, values)
		}
		return out
	case string:
		if v != redact.Mask {
			return values.Replace(v)
		}
	}
	return v
}

// TextOptions qualify the readable form of a [Diff].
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
			line("", '~', path+": order "+brief(c.Live)+" -> "+brief(c.Desired)+by)
		case wasText && isText && before != after && strings.Contains(strings.TrimSpace(before+after), "\n"):
			line("", '~', path+":"+by)
			changedLines(before, after, func(sign byte, s string) { line("    ", sign, printable.Clip(s, maxShown)) })
		default:
			line("", '~', path+": "+brief(c.Live)+" -> "+brief(c.Desired)+by)
		}
	}
	return b.String()
}

const (
	maxShown      = 200 // bytes of a value
	maxShownLines = 20  // on each side of a text
)

func brief(v any) string {
	if v == redact.Mask {
		return redact.Mask
	}
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(v) != nil {
		return fmt.Sprint(v)
	}
	return printable.Clip(strings.TrimSuffix(b.String(), "\n"), maxShown)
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
