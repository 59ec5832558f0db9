// Package cause decides whether harm was asked for or is a mistake. It traces each
// loss that package risk finds to the values or the chart that cause it, and looks
// for the signs of a mistake. It does no I/O of its own.
package cause

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/generated"
	"github.com/safehelm/safehelm/internal/redact"
	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A Revision is an earlier input, as its record has it.
type Revision struct {
	Number int
	// Chart has no digest if another tool wrote the revision.
	Chart  bundle.Chart
	Values map[string]any
	// Documents are its manifest and its hooks.
	Documents bundle.Manifest
}

// An Input is a proposed revision, and what it would replace.
type Input struct {
	Content bundle.Content
	Change  risk.Change
	// Earlier are the revisions that the live objects may come from: the last
	// that was deployed, and then a later one that has not been.
	Earlier []Revision

	// Render and Origin are those of a [bundle.Tracer], or nil.
	Render func(values map[string]any) (bundle.Manifest, error)
	Origin func(pointer string) (source string, line int)
}

// Reverts reports whether the input is that of the last revision that was
// deployed, and would undo a later one that was not.
func (in *Input) Reverts() bool {
	return len(in.Earlier) > 1 && sameChart(in.Earlier[0].Chart, in.Content.Chart) && len(editsBetween(in.Earlier[0].Values, in.Content.Values)) == 0
}

// Explain turns losses into risks, with their causes and signs. It fails only if
// Render does, for a reason other than [bundle.ErrInvalid].
func (in *Input) Explain(losses []risk.Loss) ([]safety.Risk, error) {
	risks := []safety.Risk{}
	if len(losses) == 0 {
		return risks, nil
	}
	if in.Content.Chart.Digest == in.Content.Input && in.Content.Input != "" {
		in = in.ofObjects()
	}
	// With no record to compare with, all the values count as added.
	comparisons := []*comparison{{in: in, edits: editsBetween(nil, in.Content.Values)}}
	var signs []string
	if len(in.Earlier) > 0 {
		comparisons, signs = nil, in.signs(in.Earlier[0])
	}
	for _, earlier := range in.Earlier {
		comparisons = append(comparisons, compare(in, earlier))
	}
	for _, loss := range losses {
		// Compare with the first revision that still has the thing lost.
		c := comparisons[max(slices.IndexFunc(comparisons, func(c *comparison) bool { return c.restored.spares(loss) }), 0)]
		r, matters := c.explain(loss)
		if c.err != nil {
			return nil, c.err
		}
		if !r.Asked {
			r.Signs = slices.Concat(signs, r.Signs)
		}
		if matters {
			risks = append(risks, r)
		}
	}
	return risks, nil
}

func (c *comparison) explain(loss risk.Loss) (r safety.Risk, matters bool) {
	r = safety.Risk{Kind: loss.Kind, Object: loss.Object, Subject: loss.Subject, Message: loss.Message, Causes: []safety.Cause{}}
	switch given := mentions(c.earlier.Values, loss.Value); {
	case loss.Unread && !given:
		// A Secret with the release's name is one that a hook or a controller made for it.
		if loss.Own || strings.Contains(loss.Value, c.in.Content.Name) {
			return r, false
		}
		loss.Routine = true
	case loss.Vanishes && given && c.restored.spares(loss):
		loss.Routine = false
	}
	var causes []edit
	switch {
	case c.regenerates(loss):
		r.Generated = true
		r.Causes = append(r.Causes, safety.Cause{Message: "the chart generates it anew in every render"})
		causes, _ = partition(c.edits, func(e edit) bool { return e.concerns(loss) })
		r.Signs = c.movedKeySigns(causes)
		return r, true
	case c.restored.spares(loss):
		causes, r.Asked = c.causesOf(loss)
	default:
		causes, _ = partition(c.edits, func(e edit) bool { return mentions(e.now.value, loss.Replacement) && c.asks(e, loss) })
		r.Asked = len(causes) > 0
	}
	for _, e := range causes {
		r.Causes = append(r.Causes, c.describe(e, loss))
	}
	if len(causes) == 0 {
		r.Causes = append(r.Causes, c.otherCause(loss))
	}
	if !r.Asked {
		r.Signs = c.movedKeySigns(causes)
	}
	return r, len(causes) > 0 || !loss.Routine
}

func (c *comparison) causesOf(loss risk.Loss) (causes []edit, asked bool) {
	causes, certain := c.trace(loss)
	if !certain {
		return c.infer(loss)
	}
	slices.SortFunc(causes, func(a, b edit) int { return cmp.Compare(a.path, b.path) })
	return causes, slices.ContainsFunc(causes, func(e edit) bool { return c.asks(e, loss) })
}

// asks is [edit.asks], but false for a key that nothing reads or that is wrongly indented.
func (c *comparison) asks(e edit, loss risk.Loss) bool {
	return e.asks(loss) && !c.unread(e) && !slices.ContainsFunc(c.edits, func(gone edit) bool { return moved(gone, e) })
}

func (c *comparison) unread(e edit) bool {
	return slices.ContainsFunc(c.in.Content.UnknownKeys, func(key string) bool {
		// A key that may be part of a password is masked, so it matches any new key in that map.
		if parent, masked := strings.CutSuffix(key, "/"+redact.Mask); masked {
			return !e.was.set && valuetree.Parent(e.path) == parent
		}
		return valuetree.Within(e.path, key)
	})
}

func sameChart(was, now bundle.Chart) bool {
	if was.Digest != "" {
		return was.Digest == now.Digest
	}
	return was.Name == now.Name && was.Version == now.Version
}

// regenerates reports whether one random value replaces another.
func (c *comparison) regenerates(loss risk.Loss) bool {
	if loss.Replacement == "" || !generated.Entry(c.in.Content, loss.Object, loss.Subject) {
		return false
	}
	supplied := mentions(c.earlier.Values, loss.Value) || mentions(c.earlier.Chart.Defaults, loss.Value)
	return !supplied && (len(c.edits) == 0 || !c.without(c.edits).spares(loss))
}

// movedKeySigns returns a sign for each cause that is gone and has reappeared nearby.
func (c *comparison) movedKeySigns(causes []edit) (signs []string) {
	for _, gone := range c.edits {
		added, found := reappearance(gone, c.edits)
		blamed := found && slices.ContainsFunc(causes, func(e edit) bool { return e.path == gone.path || e.path == added.path })
		// A key that nothing reads is a sign already.
		if blamed && !c.unread(added) {
			signs = append(signs, fmt.Sprintf("%s is gone, and %s has appeared", gone.path, c.in.locate(added.path)))
		}
	}
	return signs
}

func (c *comparison) otherCause(loss risk.Loss) safety.Cause {
	was, now := c.earlier.Chart, c.in.Content.Chart
	switch {
	case c.restored == nil:
		return safety.Cause{Message: "the cluster differs from the input, and no record says why"}
	case c.restored.has(loss):
		return safety.Cause{Message: fmt.Sprintf("it has been changed in the cluster since revision %d", c.earlier.Number)}
	case was.Name != now.Name || was.Version != now.Version:
		return safety.Cause{Message: fmt.Sprintf("the chart is now %s-%s; it was %s-%s in revision %d", now.Name, now.Version, was.Name, was.Version, c.earlier.Number)}
	}
	return safety.Cause{Message: fmt.Sprintf("chart %s-%s renders it differently than in revision %d", now.Name, now.Version, c.earlier.Number)}
}

func (c *comparison) describe(e edit, loss risk.Loss) safety.Cause {
	// YAML reads the unquoted password {abc} as a map with the key abc.
	if parent := valuetree.Parent(e.path); e.now.value == nil && e.was.value == nil && risk.NamesCredential(edit{path: parent}.key()) {
		e.path = parent
	}
	cause := safety.Cause{Path: e.path}
	if e.now.set && c.in.Origin != nil {
		cause.Source, cause.Line = c.in.Origin(e.path)
	}
	now, was := shown(e, e.now.value, loss), shown(e, e.was.value, loss)
	switch {
	case !e.now.set:
		cause.Message = e.path + " is no longer set"
	case e.placeholder():
		cause.Message = c.in.locate(e.path) + " is now a placeholder that nothing has filled in"
	case e.isCorruption(loss):
		cause.Message = c.in.locate(e.path) + " is now its old value, spelt or encoded differently"
	case now != "":
		cause.Message = c.in.locate(e.path) + " is now " + now
	case e.was.set:
		cause.Message = c.in.locate(e.path) + " has changed"
	default:
		cause.Message = c.in.locate(e.path) + " is now set"
	}
	if e.was.set && was != "" {
		cause.Message += fmt.Sprintf("; it was %s in revision %d", was, c.earlier.Number)
	}
	return cause
}

var plainName = regexp.MustCompile(`^[\w.-]{1,63}$`)

// shown returns a value as a message may quote it, or "" if it could be a secret.
func shown(e edit, value any, loss risk.Loss) string {
	switch text := fmt.Sprint(value); {
	case value == nil:
		return "null"
	case value == true, value == false:
		return text
	case value == "":
		return "empty"
	case loss.Kind == safety.RiskCredential, risk.NamesCredential(e.key()), !plainName.MatchString(text):
		return ""
	case e.concerns(loss), e.renames(), e.switchesOff():
		return text
	}
	return ""
}

// locate returns a path with the place where it is written, if that is known.
func (in *Input) locate(pointer string) string {
	if in.Origin == nil {
		return pointer
	}
	switch source, line := in.Origin(pointer); {
	case line > 0:
		return fmt.Sprintf("%s (%s:%d)", pointer, source, line)
	case source != "":
		return fmt.Sprintf("%s (%s)", pointer, source)
	}
	return pointer
}
