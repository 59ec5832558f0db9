package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/values"
)

var (
	// ErrInvalid marks values that a check refused. It is [values.ErrInvalid].
	ErrInvalid = values.ErrInvalid
	// ErrUnchecked marks a schema that could not be used, so that the values
	// may be right or wrong. The message names the option that resolves it.
	ErrUnchecked = errors.New("could not check the values")
)

// Severity says whether a finding refuses the values.
type Severity string

// Only an error refuses the values. [Options.Strict] makes each warning an error.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
	SeverityNote    Severity = "note"
)

// Kind says what a finding is about. More kinds may be added.
type Kind string

const (
	// KindInvalid is a value that a schema, or Helm itself, refuses.
	KindInvalid Kind = "invalid"
	// KindUnknownKey is a key that a schema does not allow, or that nothing reads.
	KindUnknownKey Kind = "unknown-key"
	// KindSurprise is input that Helm accepts, but reads differently than it
	// appears.
	KindSurprise Kind = "surprise"
	// KindExempt is a key that a schema refuses, but that Helm's mechanics put there.
	KindExempt Kind = "exempt"
	// KindUnchecked is a schema, or part of one, that could not be applied. As a note,
	// it can also be a key that the check cannot tell to be read or unread.
	KindUnchecked Kind = "unchecked"
)

// A Finding is one thing to know about the values. It never quotes a value.
type Finding struct {
	Severity Severity `json:"severity"`
	Kind     Kind     `json:"kind,omitempty"`
	// Chart is the chart concerned, such as "shop/charts/redis".
	Chart string `json:"chart,omitempty"`
	// Path is a JSON Pointer to the key, from the root of the user's values.
	Path    string `json:"path"`
	Message string `json:"message"`
	// Expected is what the schema asks for, such as "an integer", if it is known.
	Expected string `json:"expected,omitempty"`
	// Source is the layer, or the chart's file, that set the key.
	Source string `json:"source"`
	// Line counts from 1, and is 0 if Source has no lines.
	Line int `json:"line"`
	// Suggestions point to the keys that may have been meant, best first.
	Suggestions []string `json:"suggestions"`
}

// String returns the finding on one line, safe to print:
//
//	prod.yaml:3: error: /crds/replicaCount: is not allowed by the schema; did you mean /replicaCount?
func (f Finding) String() string {
	place := values.Origin{Layer: cmp.Or(f.Source, f.Chart), Line: f.Line}.String()
	parts := slices.DeleteFunc([]string{place, string(f.Severity), f.Path, f.Message}, func(s string) bool { return s == "" })
	text := strings.Join(parts, ": ")
	if len(f.Suggestions) > 0 {
		text += "; did you mean " + strings.Join(f.Suggestions, " or ") + "?"
	}
	return printable.Line(text)
}

// Findings are in a stable order: errors, warnings, then notes, each by path.
// As JSON they are an object, {"findings": [...]}.
type Findings []Finding

// Err returns nil if no finding is an error, and otherwise an [*Error].
func (fs Findings) Err() error {
	if !slices.ContainsFunc(fs, func(f Finding) bool { return f.Severity == SeverityError }) {
		return nil
	}
	return &Error{Findings: fs}
}

// UnknownKeys returns sorted JSON Pointers to the keys of kind [KindUnknownKey].
func (fs Findings) UnknownKeys() []string {
	var paths []string
	for _, f := range fs {
		if f.Kind == KindUnknownKey {
			paths = append(paths, f.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// String returns one line for each finding.
func (fs Findings) String() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = f.String()
	}
	return strings.Join(lines, "\n")
}

type findingsJSON struct {
	Findings []Finding `json:"findings"`
}

// MarshalJSON writes an empty list as [], never as null.
func (fs Findings) MarshalJSON() ([]byte, error) {
	out := append([]Finding{}, fs...)
	for i := range out {
		out[i].Suggestions = append([]string{}, out[i].Suggestions...)
	}
	return json.Marshal(findingsJSON{out})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (fs *Findings) UnmarshalJSON(data []byte) error {
	var in findingsJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	*fs = in.Findings
	return nil
}

// sorted sorts fs and removes duplicates, such as the finding about an inherited global
// that each chart produces.
func (fs Findings) sorted() Findings {
	rank := map[Severity]int{SeverityWarning: 1, SeverityNote: 2}
	compare := func(a, b Finding) int {
		if a.Severity != b.Severity {
			return cmp.Compare(rank[a.Severity], rank[b.Severity])
		}
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Source, b.Source))
	}
	slices.SortFunc(fs, func(a, b Finding) int { return cmp.Or(compare(a, b), cmp.Compare(a.Chart, b.Chart)) })
	return slices.CompactFunc(fs, func(a, b Finding) bool { return compare(a, b) == 0 })
}

// An Error is findings of which at least one is an error. It matches
// [ErrUnchecked] if a schema could not be used, [ErrInvalid] if the values were
// refused, or both.
type Error struct {
	// Findings has the warnings and notes too.
	Findings Findings
}

// Error lists the first twenty errors.
func (e *Error) Error() string {
	const most = 20
	errs := slices.DeleteFunc(slices.Clone(e.Findings), func(f Finding) bool { return f.Severity != SeverityError })
	if len(errs) > most {
		return errs[:most].String() + "\nand more"
	}
	return errs.String()
}

// Is reports whether some error among the findings is of the class target.
func (e *Error) Is(target error) bool {
	return slices.ContainsFunc(e.Findings, func(f Finding) bool {
		class := ErrInvalid
		if f.Kind == KindUnchecked {
			class = ErrUnchecked
		}
		return f.Severity == SeverityError && target == class
	})
}

// FindingsOf returns the findings that err holds, so that the errors of
// [values.Merge], [Compile] and [Findings.Err] can be shown in one way. It
// returns none for an error that a retry may fix.
func FindingsOf(err error) Findings {
	switch e := err.(type) { //nolint:errorlint // This walks the whole tree of errors itself.
	case *Error:
		return slices.Clone(e.Findings)
	case *values.Problem:
		return Findings{findingOf(*e, SeverityError, KindInvalid)}
	case interface{ Unwrap() error }:
		return FindingsOf(e.Unwrap())
	case interface{ Unwrap() []error }:
		var all Findings
		for _, err := range e.Unwrap() {
			all = append(all, FindingsOf(err)...)
		}
		return all
	}
	return nil
}

func findingOf(p values.Problem, severity Severity, kind Kind) Finding {
	return Finding{Severity: severity, Kind: kind, Path: p.Path, Message: p.Message, Source: p.Origin.Layer, Line: p.Origin.Line}
}
