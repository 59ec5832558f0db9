// Package printable escapes and shortens users' text for a terminal or a log.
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

// MaxRepeats is how often a note is repeated before it is given only once.
const MaxRepeats = 3

// Group shortens lines of the form "subject: note". A note that more than
// [MaxRepeats] lines share is given once, in the place of its first line.
func Group(lines []string) []string {
	counts := map[string]int{}
	for _, line := range lines {
		if _, note, ok := strings.Cut(line, ": "); ok {
			counts[note]++
		}
	}
	var grouped []string
	for _, line := range lines {
		switch subject, note, _ := strings.Cut(line, ": "); {
		case counts[note] < 0: // it has been given
		case counts[note] <= MaxRepeats:
			grouped = append(grouped, line)
		default:
			grouped = append(grouped, subject+" and "+strconv.Itoa(counts[note]-1)+" more: "+note)
			counts[note] = -1
		}
	}
	return grouped
}
