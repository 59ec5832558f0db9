package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/coalesce"
	"github.com/safehelm/safehelm/internal/valuetree"
)

func (c *check) reportDefaults(sc *scope) {
	file, chart := c.defaults[sc.chart.ValuesFile], sc.chart.ChartFullPath()
	if file == nil {
		return
	}
	for _, remark := range file.dropped {
		c.found = append(c.found, Finding{Severity: SeverityWarning, Kind: KindSurprise, Chart: chart,
			Path: sc.path + remark.Path, Message: remark.Message, Source: chart + "/" + charttree.ValuesName, Line: remark.Line})
	}
}

// reportSurprises reports unexpected results of merging, for keys that have no more
// serious finding.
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
	eachOverride(c.user, c.resolved.Chart.Values, "", func(path string, value, fallback any) {
		if value == nil && !valuetree.Empty(fallback) && c.nullOutcome(path) == "" && c.values.Blank(path) {
			report(path, severityOfRemoving(fallback),
				"has nothing after it, so it is null and removes the chart's default; delete the key, or write null if that is meant")
		} else if message := c.misreading(path, value, fallback); message != "" {
			report(path, SeverityWarning, message)
		} else if _, isList := fallback.([]any); isList && !coversDefault(value, fallback) && c.values.Indexed(path) {
			report(path, SeverityWarning, "is set by index, which discards the rest of the chart's default list; give the whole list")
		}
	})
}

// coversDefault reports whether value sets every path at which fallback is not empty.
func coversDefault(value, fallback any) bool {
	complete := true
	valuetree.Walk(fallback, "", func(path string, lost any) {
		own, _ := valuetree.Lookup(value, path)
		complete = complete && (own != nil || lost == nil || valuetree.Empty(lost))
	})
	return complete
}

// eachOverride visits the user's values that replace a default.
func eachOverride(user, defaults map[string]any, path string, visit func(path string, value, fallback any)) {
	for key, value := range user {
		upper, _ := value.(map[string]any)
		if lower, ok := defaults[key].(map[string]any); ok && upper != nil {
			eachOverride(upper, lower, valuetree.Child(path, key), visit)
		} else if fallback := defaults[key]; fallback != nil {
			visit(valuetree.Child(path, key), value, fallback)
		}
	}
}

// severityOfRemoving warns only if something is switched off, since some people
// leave a key blank on purpose.
func severityOfRemoving(fallback any) Severity {
	if table, _ := fallback.(map[string]any); fallback == true || table["enabled"] == true {
		return SeverityWarning
	}
	return SeverityNote
}

// misreading describes a string written where the default is a boolean, or the reverse.
// Either can switch a feature the wrong way. It returns "" for any other value.
func (c *check) misreading(path string, value, fallback any) string {
	among := func(value any, words ...string) bool {
		text, _ := value.(string)
		return slices.Contains(words, strings.ToLower(text))
	}
	_, isBool := value.(bool)
	_, wantsBool := fallback.(bool)
	switch {
	case wantsBool && among(value, "false", "no", "off") && !slices.Contains(c.resolved.Conditions, path) && !c.schemaAllowsType(path, value):
		return "is a string where the default is a boolean, and a template's \"if\" takes any text for true"
	case isBool && among(fallback, "on", "off", "yes", "no") && !c.schemaAllowsType(path, value):
		return "is a boolean where the default is a word; quote on, off, yes and no to keep them as words"
	}
	return ""
}

// schemaAllowsType reports whether a schema names the type of value for path.
func (c *check) schemaAllowsType(path string, value any) bool {
	sc := c.owner(path)
	return sc.validator != nil && slices.ContainsFunc(sc.validator.describing(path[len(sc.path):]), func(s *jsonschema.Schema) bool {
		return slices.Contains(typeNames(s.Types), valuetree.Kind(value))
	})
}

// severityOf returns a warning only if the user caused the oddity, it discards a
// default, and neither a schema nor a template expects that type.
func (c *check) severityOf(oddity coalesce.Oddity) Severity {
	written, ok := c.userPath(oddity.Path)
	if !ok || oddity.Harmless {
		return SeverityNote
	}
	if !oddity.Replaces {
		return SeverityWarning
	}
	value, _ := valuetree.Lookup(c.user, written)
	if c.schemaAllowsType(oddity.Path, value) || c.keys.Polymorphic(oddity.Path) {
		return SeverityNote
	}
	// People clear a default with an empty value of any type, since Helm merges {} with a map.
	fallback, _ := valuetree.Lookup(c.resolved.Chart.Values, oddity.Path)
	_, isMap := fallback.(map[string]any)
	if _, isList := fallback.([]any); (isMap || isList) && valuetree.Empty(value) {
		return severityOfRemoving(fallback)
	}
	return SeverityWarning
}

// eachNull visits the nulls in table. It skips lists, where a null removes nothing.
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

// nullOutcome describes why the user's null at path removed no default, or returns "".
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
	// A null that survives the merge is often meant as data. It was meant to remove
	// something if the defaults have a value there, or have only the key's siblings.
	siblings, _ := valuetree.Lookup(c.resolved.Chart.Values, valuetree.Parent(path))
	table, _ := siblings.(map[string]any)
	if fallback, declared := valuetree.Lookup(c.resolved.Chart.Values, path); fallback != nil || !declared && len(table) > 0 {
		return fmt.Sprintf("this null has no effect on the defaults of the subchart %s, which lack the key, so it stays as null", owner.name)
	}
	return ""
}
