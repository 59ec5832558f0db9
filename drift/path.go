package drift

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxPathLength bounds the work that one path can ask for.
const maxPathLength = 4096

// A path is a parsed exclusion path, or what is left of one at some depth.
type path []step

// A step is one segment of a path. As in any JSON Pointer, it names a member if
// the value is a map, and an item if it is a list.
type step struct {
	glob  []string // the text around each *
	index int      // -1 unless the segment is a list index
	// fromEnd is 1 for the index -1, and so on. See [paths.resolve].
	fromEnd int
	where   map[string]string // the fields of [key=value,...]
}

var (
	escaper   = strings.NewReplacer("~", "~0", "/", "~1")
	unescaper = strings.NewReplacer("~1", "/", "~0", "~")

	badEscape     = regexp.MustCompile(`~([^01]|$)`)
	gluedSelector = regexp.MustCompile(`^([^\[]+)(\[[^=]+=.*\])$`)
)

func parsePath(text string) (path, error) {
	switch {
	case text == "":
		return path{}, nil
	case len(text) > maxPathLength:
		return nil, fmt.Errorf("longer than %d bytes", maxPathLength)
	case text[0] != '/':
		return nil, errors.New(`must start with "/", as in "/spec/replicas"`)
	case badEscape.MatchString(text):
		return nil, errors.New(`"~" must be written "~0", and "/" in a key "~1"`)
	}
	var p path
	for segment := range strings.SplitSeq(text[1:], "/") {
		s, err := parseStep(unescaper.Replace(segment))
		if err != nil {
			return nil, err
		}
		p = append(p, s)
	}
	return p, nil
}

func parseStep(text string) (step, error) {
	s := step{glob: strings.Split(text, "*"), index: -1}
	if n, err := strconv.Atoi(text); err == nil && strconv.Itoa(n) == text {
		s.index, s.fromEnd = max(n, -1), max(-n, 0)
	}
	if parts := gluedSelector.FindStringSubmatch(text); parts != nil {
		return s, fmt.Errorf("a selector is a segment of its own: write %q", parts[1]+"/"+parts[2])
	}
	if !strings.HasPrefix(text, "[") {
		return s, nil
	}
	selector, closed := strings.CutSuffix(text[1:], "]")
	s.where = map[string]string{}
	for term := range strings.SplitSeq(selector, ",") {
		key, value, ok := strings.Cut(term, "=")
		if _, repeated := s.where[key]; !closed || !ok || key == "" || repeated {
			return s, fmt.Errorf(`selector %q must look like "[name=web]", with "~1" for any "/"`, text)
		}
		s.where[key] = value
	}
	return s, nil
}

// literal returns the path of some plain names and wildcards.
func literal(names ...string) path {
	p := make(path, len(names))
	for i, name := range names {
		p[i] = step{glob: strings.Split(name, "*"), index: -1}
	}
	return p
}

func (s step) matchesName(name string) bool {
	last := len(s.glob) - 1
	if last == 0 {
		return name == s.glob[0]
	}
	rest, ok := strings.CutPrefix(name, s.glob[0])
	for _, part := range s.glob[1:last] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && strings.HasSuffix(rest, s.glob[last])
}

func (s step) matchesItem(item any, index int) bool {
	if s.where == nil {
		return s.index >= 0 && s.index == index || slices.Equal(s.glob, []string{"", ""})
	}
	fields, ok := item.(map[string]any)
	for key, want := range s.where {
		if value, has := keyField(fields, key); !has || value != want {
			return false
		}
	}
	return ok
}

// paths are the exclusions that apply at or below a place, relative to that place.
type paths []path

// covers reports whether the place itself is excluded.
func (ps paths) covers() bool {
	return slices.ContainsFunc(ps, func(p path) bool { return len(p) == 0 })
}

// advance takes one step down. A path that has ended covers all below it.
func (ps paths) advance(matches func(step) bool) paths {
	var next paths
	for _, p := range ps {
		if len(p) == 0 {
			return paths{p}
		}
		if matches(p[0]) {
			next = append(next, p[1:])
		}
	}
	return next
}

func (ps paths) member(name string) paths {
	return ps.advance(func(s step) bool { return s.matchesName(name) })
}

func (ps paths) item(item any, index int) paths {
	return ps.advance(func(s step) bool { return s.matchesItem(item, index) })
}

// reach reports whether any path leads to something in value.
func (ps paths) reach(value any) bool {
	if len(ps) == 0 || ps.covers() {
		return len(ps) > 0
	}
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if ps.member(name).reach(member) {
				return true
			}
		}
	case []any:
		for i, item := range value {
			if ps.item(item, i).reach(item) {
				return true
			}
		}
	}
	return false
}
