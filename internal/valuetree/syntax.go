package valuetree

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	linePrefix = regexp.MustCompile(`^line (\d+): `)
	// The parser proper counts lines from zero, and its scanner from one.
	parserProblem = regexp.MustCompile(`^(did not find expected (key|node content|'-' indicator|',' or|<document start>)|found (undefined tag|duplicate %|incompatible YAML))`)
	anchorProblem = regexp.MustCompile(`^(?:unknown )?anchor '(.*)' (referenced|value contains itself)`)
)

// syntaxError restates the decoder's error with the right line, and without
// the text that some of its messages quote: an unquoted password that starts
// with "*" comes back as the name of an unknown anchor.
func syntaxError(text string, err error) *Remark {
	message, line := strings.TrimPrefix(err.Error(), "yaml: "), 0
	if m := linePrefix.FindStringSubmatch(message); m != nil {
		message = message[len(m[0]):]
		line, _ = strconv.Atoi(m[1])
		if parserProblem.MatchString(message) {
			line++
		}
	}
	switch anchor := anchorProblem.FindStringSubmatch(message); {
	case anchor != nil:
		line = lineWhere(text, func(s string) bool { return strings.Contains(s, "*"+anchor[1]) })
		message = `an alias names no finished anchor; quote text that starts with "*"`
	case strings.HasPrefix(message, "cannot decode"), strings.HasPrefix(message, "unmarshal errors"):
		message = "a value does not fit its !! tag"
	case strings.HasPrefix(message, "invalid map key"):
		line = lineWhere(text, func(s string) bool { return strings.Contains(s, ": {{") || strings.Contains(s, "- {{") })
		message = `a key is a map or a list; quote text that starts with "{{"`
	case strings.Contains(message, " escape "), strings.Contains(message, "hexdecimal"):
		line, message = max(line, 1), `a backslash in double quotes starts no valid escape; write it twice, or use single quotes`
	case strings.Contains(message, "UTF-8"), strings.Contains(message, "invalid Unicode character") && line == 0:
		line = lineWhere(text, func(s string) bool { return !utf8.ValidString(s) })
		message = "the text is not UTF-8; save it in that encoding"
	case strings.HasPrefix(message, "control characters"):
		line = lineWhere(text, func(s string) bool { return strings.ContainsFunc(s, isControl) })
	case strings.Contains(message, "cannot start any token") && indentedWithTab(text, max(line, 1)):
		line, message = max(line, 1), "the line is indented with a tab; use spaces"
	case strings.HasPrefix(message, "found "), strings.Contains(message, " not "):
		// The decoder leaves out the number of the first line.
		line = max(line, 1)
		if at, cause := pastedIn(text); at > 0 && at <= line {
			line, message = at, cause
		}
	}
	return &Remark{Line: line, Message: "invalid YAML: " + message}
}

var noBreakSpace = regexp.MustCompile(`^[ -]*([\w./-]+:)?\x{a0}`)

// pastedIn finds the first line with text that is not YAML, such as a merge
// conflict marker. The parser takes most of these for a plain string, and fails
// some lines later.
func pastedIn(text string) (line int, cause string) {
	line = lineWhere(text, func(s string) bool {
		switch {
		case strings.HasPrefix(s, "<<<<<<< "):
			cause = "the line starts a merge conflict; resolve it"
		case strings.HasPrefix(s, "```"):
			cause = "the line is a Markdown fence; remove it"
		case strings.HasPrefix(s, "// "):
			cause = `a comment starts with "#", not "//"`
		case noBreakSpace.MatchString(s):
			cause = "the line has a no-break space where YAML needs a plain one"
		}
		return cause != ""
	})
	return line, cause
}

func isControl(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }

func indentedWithTab(text string, line int) bool {
	lines := strings.SplitN(text, "\n", line+1)
	return line <= len(lines) && strings.HasPrefix(strings.TrimLeft(lines[line-1], " "), "\t")
}

// lineWhere returns the number of the first line that matches, or 0.
func lineWhere(text string, match func(line string) bool) int {
	number := 0
	for line := range strings.Lines(text) {
		if number++; match(line) {
			return number
		}
	}
	return 0
}
