package schema

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/safehelm/safehelm/internal/coalesce"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/values"
)

func (c *check) reportDefaults(sc *scope) {
	file, chart := c.defaults[valuesFile(sc.chart)], sc.chart.ChartFullPath()
	if file == nil {
		return
	}
	for _, flaw := range file.flaws {
		c.found = append(c.found, Finding{Severity: SeverityWarning, Kind: KindSurprise, Chart: chart,
			Path: sc.path + flaw.Path, Message: flaw.Message, Source: chart + "/" + defaultsName, Line: flaw.Line})
	}
}

// reportSurprises adds what merging did that the user would not expect, for
// the keys that have no graver finding.
func (c *check) reportSurprises() {
	invalid, unknown := c.pathsOf(KindInvalid), c.pathsOf(KindUnknownKey)
	report := func(path string, severity Severity, message string) {
		if written, _ := c.userPath(path); !invalid[path] && !invalid[written] && !unknown.covers(written) {
			c.add(path, severity, KindSurprise, message)
		}
	}
	for _, oddity := range c.resolved.Oddities {
		report(oddity.Path, c.severityOf(oddity), oddity.Message)
	}
	eachNull(c.user, "", func(path string) {
		if message := c.nullOutcome(path); message != "" {
			report(path, SeverityWarning, message)
		}
	})
}

// severityOf warns only of what the user did, lost something by, and was not
// invited to do by a schema.
func (c *check) severityOf(oddity coalesce.Oddity) Severity {
	written, ok := c.userPath(oddity.Path)
	if !ok || oddity.Harmless {
		return SeverityNote
	}
	value, _ := valuetree.Lookup(c.user, written)
	invites := func(s *jsonschema.Schema) bool { return slices.Contains(typeNames(s.Types), valuetree.Kind(value)) }
	if sc := c.owner(oddity.Path); oddity.Replaces && sc.validator != nil &&
		slices.ContainsFunc(sc.validator.describing(oddity.Path[len(sc.path):]), invites) {
		return SeverityNote
	}
	return SeverityWarning
}

// eachNull leaves out lists, where a null is only data.
func eachNull(table map[string]any, path string, visit func(path string)) {
	for key, value := range table {
		switch child := value.(type) {
		case nil:
			visit(valuetree.Child(path, key))
		case map[string]any:
			eachNull(child, valuetree.Child(path, key), visit)
		}
	}
}

// removesDefault reports whether the user's value at path is a null with a default to remove.
func (c *check) removesDefault(path string) bool {
	value, _ := valuetree.Lookup(c.user, path)
	fallback, _ := valuetree.Lookup(c.scopes[0].chart.Values, path)
	return value == nil && fallback != nil
}

// nullOutcome says how the user's null at path failed to remove a default, if it did.
func (c *check) nullOutcome(path string) string {
	owner := c.owner(path)
	value, stays := valuetree.Lookup(c.resolved.Values, path)
	if value != nil {
		return "this null has no effect: Helm fills the key in again"
	}
	if rest, global := strings.CutPrefix(path, owner.globals()+"/"); global {
		for _, sc := range c.scopes {
			if value, _ := valuetree.Lookup(sc.values[coalesce.Global], "/"+rest); value != nil && valuetree.Within(sc.path, owner.path) {
				return fmt.Sprintf("this null has no effect on the subchart %s, which keeps its default; set %s/%s to null too", sc.name, sc.globals(), rest)
			}
		}
		return ""
	}
	if !stays || owner.parent == nil {
		return ""
	}
	// A null that stays is often meant as data. It was meant to remove something
	// if the defaults have a value there, or lack the key but have its siblings.
	siblings, _ := valuetree.Lookup(c.resolved.Chart.Values, valuetree.Parent(path))
	table, _ := siblings.(map[string]any)
	if fallback, declared := valuetree.Lookup(c.resolved.Chart.Values, path); fallback != nil || !declared && len(table) > 0 {
		return fmt.Sprintf("this null has no effect on the defaults of the subchart %s, which lack the key, so it stays as null", owner.name)
	}
	return ""
}

var exponent = regexp.MustCompile(`[0-9](\.[0-9]+)?e\+[0-9]+`)

// CheckOutput returns what shows only once the chart has been rendered with v:
// the numbers that a template printed in exponent form, as Helm prints any of
// a million or more that was read from a file.
func (s *Schema) CheckOutput(v *values.Values, rendered ...string) Findings {
	large := map[string][]string{}
	valuetree.Walk(v.Map(), "", func(path string, value any) {
		if n, ok := value.(float64); ok && (n >= 1e6 || n <= -1e6) {
			text := strings.TrimPrefix(fmt.Sprint(n), "-")
			large[text] = append(large[text], path)
		}
	})
	var found Findings
	for _, text := range rendered {
		if len(large) == 0 || !strings.Contains(text, "e+") {
			continue
		}
		for _, printed := range exponent.FindAllString(text, -1) {
			for _, path := range large[printed] {
				origin, _ := v.Origin(path)
				found = append(found, Finding{Severity: SeverityWarning, Kind: KindSurprise, Chart: s.chart.Name(),
					Path: path, Source: origin.Layer, Line: origin.Line,
					Message: "a template prints this number in exponent form, like 1e+06; quote it to keep its digits"})
			}
			delete(large, printed)
		}
	}
	return s.finish(found)
}
