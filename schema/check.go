package schema

import (
	"errors"
	"fmt"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/safehelm/safehelm/internal/coalesce"
	"github.com/safehelm/safehelm/internal/keys"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/values"
)

// A check is one call of [Schema.Check].
type check struct {
	*Schema
	values   *values.Values
	user     map[string]any
	resolved *coalesce.Result
	scopes   []*scope
	found    Findings
}

// Check returns everything found in v, laid over the chart's defaults. Nil
// values check the defaults alone. The values pass if [Findings.Err] is nil.
func (s *Schema) Check(v *values.Values) (found Findings) {
	if s == nil || s.chart == nil {
		return Findings{{Severity: SeverityError, Kind: KindUnchecked, Message: ErrUnchecked.Error() + ": the schema was never compiled"}}
	}
	defer func() {
		// What was recovered is left out, since it may hold a value.
		if r := recover(); r != nil {
			found = Findings{unusable(s.chart, "", fmt.Sprintf("the check panicked with a %T", r))}
		}
	}()
	c := &check{Schema: s, values: v, user: v.Map()}
	resolved := c.resolve()
	for _, sc := range c.scopes {
		c.applySchema(sc)
		c.reportDefaults(sc)
	}
	c.suggestForRefusedKeys()
	c.reportUnknownKeys()
	c.reportCounts()
	if resolved {
		c.reportSurprises()
	}
	for _, problem := range v.Warnings() {
		f := findingOf(problem, SeverityWarning, KindSurprise)
		f.Chart = c.owner(f.Path).chart.ChartFullPath()
		c.found = append(c.found, f)
	}
	for i := range c.found {
		c.maskSecretKey(&c.found[i])
	}
	return s.finish(c.found)
}

func (s *Schema) finish(found Findings) Findings {
	for i, f := range found {
		if s.opts.Strict && f.Severity == SeverityWarning {
			found[i].Severity = SeverityError
		}
	}
	return found.sorted()
}

func (c *check) resolve() (ok bool) {
	resolved, err := coalesce.Resolve(c.chart, c.user, c.engine.Rules())
	if refusal, refused := errors.AsType[*coalesce.SubchartError](err); refused {
		c.scopes = []*scope{{chart: c.chart}}
		c.add(refusal.Path, SeverityError, KindInvalid, "holds the values of a subchart, so it must be a map, not "+refusal.Kind).Expected = "a map"
		return false
	}
	c.resolved = resolved
	c.addScopes(&scope{chart: resolved.Chart, values: resolved.Values})
	return true
}

// add records a finding at path. The returned pointer is valid until the next add.
func (c *check) add(path string, severity Severity, kind Kind, message string) *Finding {
	f := c.locate(path)
	f.Severity, f.Kind, f.Message = severity, kind, message
	c.found = append(c.found, f)
	return &c.found[len(c.found)-1]
}

func (c *check) applySchema(sc *scope) {
	v, chart := sc.validator, sc.chart.ChartFullPath()
	if v == nil {
		return
	}
	giveUp := func(reason string) {
		f := unusable(sc.chart, sc.name, reason)
		f.Path = sc.path
		c.found, sc.validator = append(c.found, f), nil
	}
	if v.unusable != "" {
		giveUp(v.unusable)
		return
	}
	for _, f := range v.caveats {
		f.Chart, f.Path, f.Source = chart, sc.path, chart+"/"+f.Source
		c.found = append(c.found, f)
	}
	if len(v.placeholders) > 0 {
		v.eachUnchecked(v.describing(""), sc.values, sc.path, func(path, pattern string) {
			c.add(path, SeverityWarning, KindUnchecked, "is not checked against the pattern "+pattern+", which Go's regexp cannot compile").Chart = chart
		})
	}

	instance := sc.values
	for {
		err := v.validate(instance)
		failed, ok := errors.AsType[*jsonschema.ValidationError](err)
		if !ok {
			if err != nil {
				giveUp(explainCompile(err))
			}
			return
		}
		exempt := c.exempt(sc, explainer{v, instance, true}, failed)
		if len(exempt) == 0 {
			c.reportFaults(sc, explainer{v, instance, false}.faults(failed))
			return
		}
		instance = without(instance, exempt)
	}
}

// exempt returns the keys to hide from the schema, and adds a note for each.
func (c *check) exempt(sc *scope, e explainer, failed *jsonschema.ValidationError) map[string]string {
	exempt := c.exemptions(sc, e.instance, e.faults(failed))
	for path, reason := range exempt {
		message := fmt.Sprintf("is not in the schema of %s, but %s", sc.chart.ChartFullPath(), reason)
		c.add(sc.path+path, SeverityNote, KindExempt, message).Chart = sc.chart.ChartFullPath()
	}
	return exempt
}

func (c *check) reportFaults(sc *scope, faults []fault) {
	// When a branch fails, "unevaluatedProperties" also reports that branch's valid keys.
	declaredElsewhere := func(f fault) bool { return f.unevaluated && sc.validator.declares(f.path) }
	if rest := slices.DeleteFunc(slices.Clone(faults), declaredElsewhere); len(rest) > 0 {
		faults = rest
	}
	for _, fault := range faults {
		f := c.add(sc.path+fault.path, SeverityError, KindInvalid, fault.message())
		f.Chart, f.Expected = sc.chart.ChartFullPath(), fault.expected()
		_, written := valuetree.Lookup(c.user, f.Path)
		switch {
		case fault.class == refusedKey && written:
			f.Kind = KindUnknownKey
		case fault.class == missingKey && f.Source != "":
			f.Message += ", but this null removes it"
		case fault.class == missingKey:
			parent := c.locate(valuetree.Parent(f.Path))
			f.Source, f.Line = parent.Source, parent.Line
		}
	}
}

func (c *check) suggestForRefusedKeys() {
	suggestions := c.keys.Suggest(c.written(), c.found.UnknownKeys())
	for i, f := range c.found {
		if f.Kind == KindUnknownKey {
			c.found[i].Suggestions = suggestions[f.Path]
		}
	}
}

// reportUnknownKeys adds the keys that nothing reads, unless a schema has
// already accounted for them.
func (c *check) reportUnknownKeys() {
	refused, exempt := c.pathsOf(KindUnknownKey), c.pathsOf(KindExempt)
	for _, unknown := range c.keys.Unknown(c.written()) {
		// An exempt key passes even in strict mode, unless it looks like a mistake.
		if refused.covers(unknown.Path) || exempt.covers(unknown.Path) && (len(unknown.Suggestions) == 0 || unknown.Verdict == keys.Undecided) {
			continue
		}
		// The key analysis applies every alias. If Helm drops one, the subchart's own name is the valid key.
		if c.removesDefault(unknown.Path) || c.owner(unknown.Path).path == unknown.Path {
			continue
		}
		severity, kind, message := SeverityWarning, KindUnknownKey, "is not read by the chart"
		switch unknown.Verdict {
		case keys.Unread:
		case keys.SuspectInFreeForm:
			message = "is in a map that takes any key, but looks like a mistake"
		case keys.SuspectInUntracked:
			message = "is not named by the chart, and looks like a mistake"
		case keys.Undecided:
			severity, kind = SeverityNote, KindUnchecked
			message = "is not named by the chart, which uses its values in a way that this check cannot follow, so the key may have no effect"
		}
		f := c.add(unknown.Path, severity, kind, message)
		origin, _ := c.values.Origin(unknown.Path)
		f.Path, f.Source, f.Line, f.Suggestions = unknown.Path, origin.Layer, origin.Line, unknown.Suggestions
	}
}

func (c *check) written() keys.Written {
	return keys.Written{Values: c.user, Line: func(pointer string) int {
		origin, _ := c.values.Origin(pointer)
		return origin.Line
	}}
}

type pathSet map[string]bool

func (c *check) pathsOf(kind Kind) pathSet {
	paths := pathSet{}
	for _, f := range c.found {
		if f.Kind == kind {
			paths[f.Path] = true
		}
	}
	return paths
}

// covers reports whether the set has path or a key above it.
func (set pathSet) covers(path string) bool {
	for ; path != "" && len(set) > 0; path = valuetree.Parent(path) {
		if set[path] {
			return true
		}
	}
	return false
}
