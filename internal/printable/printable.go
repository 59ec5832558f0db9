// Package printable keeps users' text from acting on a terminal or a log.
package printable

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s on one line, with whatever is not printable escaped as in Go.
func Line(s string) string {
	if utf8.ValidString(s) && !strings.ContainsFunc(s, unsafe) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unsafe(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// Text is like [Line], but keeps line breaks and tabs.
func Text(s string) string {
	lines := strings.Split(strings.ReplaceAll(s, "\r\n", "\n"), "\n")
	for i, line := range lines {
		cells := strings.Split(line, "\t")
		for j, cell := range cells {
			cells[j] = Line(cell)
		}
		lines[i] = strings.Join(cells, "\t")
	}
	return strings.Join(lines, "\n")
}

// Clip shortens s to at most limit bytes, ending in an ellipsis if it had to.
func Clip(s string, limit int) string {
	const ellipsis = "…"
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:max(limit-len(ellipsis), 0)], "") + ellipsis
}

func unsafe(r rune) bool { return !unicode.IsGraphic(r) }

// List joins the first few items, and counts the rest.
func List(items []string) string {
	const shown = 5
	if len(items) > shown {
		return strings.Join(items[:shown], "; ") + "; and " + strconv.Itoa(len(items)-shown) + " more"
	}
	return strings.Join(items, "; ")
}
