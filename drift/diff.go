package drift

import (
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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

// A Change is one difference. It is only for display: it holds no value of a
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
	// Redacted says that some or all of the values are replaced by "(redacted)".
	Redacted bool `json:"redacted,omitempty"`
}

func changeAt(p *place, want, live any) Change {
	c := Change{Type: Changed, Path: p.path(), Manager: p.owners.otherManager()}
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

// Redact returns d without the values of the Secrets among objects, wherever they
// appear: a chart may copy a password into an env var or a ConfigMap. A Secret's
// own Diff is already redacted.
func (d Diff) Redact(objects ...*unstructured.Unstructured) Diff {
	if len(d) == 0 {
		return d
	}
	return Redactor(objects...)(d)
}

// Redactor returns [Diff.Redact] for many diffs: it reads the objects once.
func Redactor(objects ...*unstructured.Unstructured) func(Diff) Diff {
	values := redact.Collect(objects...)
	return func(d Diff) Diff { return d.without(values) }
}

func (d Diff) without(values *redact.Values) Diff {
	if len(d) == 0 || values.Empty() {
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

func scrub(v any, values *redact.Values) any {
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
	case int64:
		// A template that does not quote a PIN makes a number of it. Small
		// numbers are ports and counts, whatever a Secret holds.
		if digits := strconv.FormatInt(v, 10); len(digits) > 5 && values.Replace(digits) != digits {
			return redact.Mask
		}
	}
	return v
}
