package schema

import (
	"slices"

	"github.com/safehelm/safehelm/internal/coalesce"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// An Exemption lets a key pass that a schema refuses, because Helm's own
// mechanics put it there. All apply unless [Options.Revoke] names them, and
// they combine with "|".
type Exemption uint32

const (
	// ExemptGlobal is for a "global" that the schema does not declare.
	ExemptGlobal Exemption = 1 << iota
	// ExemptInherited is for a parent's globals that a subchart's closed "global" lacks.
	ExemptInherited
	// ExemptCondition is for the booleans that switch subcharts on and off.
	ExemptCondition

	// AllExemptions is every one of them, and any that is added later.
	AllExemptions = ^Exemption(0)
)

// exemptions returns the keys that cause faults, were added by Helm itself, and are not
// declared by the chart's schema. It maps each path to the reason for exempting it.
func (c *check) exemptions(sc *scope, instance map[string]any, faults []fault) map[string]string {
	exempt := map[string]string{}
	for _, f := range faults {
		path := ""
		for _, key := range valuetree.Keys(f.path) {
			path = valuetree.Child(path, key)
			if exempt[path] != "" {
				break
			}
			value, present := valuetree.Lookup(instance, path)
			if !present {
				break
			}
			reason := c.exemptionReason(sc.path+path, value, path == f.path && f.class == refusedKey)
			if reason != "" && !sc.validator.declares(path) {
				exempt[path] = reason
				break
			}
		}
	}
	return exempt
}

// exemptionReason returns why the key at path is exempt, or "" if it is not.
func (c *check) exemptionReason(path string, value any, refused bool) string {
	owner := c.owner(path)
	_, isMap := value.(map[string]any)
	granted := func(e Exemption) bool { return c.opts.Revoke&e == 0 }
	switch {
	case granted(ExemptGlobal) && path == owner.globals() && isMap:
		return "Helm offers globals to every chart"
	case granted(ExemptCondition) && c.onlyConditions(path, value):
		return "it switches a subchart on or off"
	case granted(ExemptInherited) && refused && c.inherited(owner, path):
		return "it is inherited from a parent chart"
	}
	return ""
}

func (c *check) onlyConditions(path string, value any) bool {
	if !slices.ContainsFunc(c.resolved.Conditions, func(condition string) bool { return valuetree.Within(condition, path) }) {
		return false
	}
	table, _ := value.(map[string]any)
	for key, child := range table {
		if !c.onlyConditions(valuetree.Child(path, key), child) {
			return false
		}
	}
	_, isBool := value.(bool)
	return len(table) > 0 || isBool && slices.Contains(c.resolved.Conditions, path)
}

// inherited reports whether the global at path came down from a parent.
func (c *check) inherited(owner *scope, path string) bool {
	if owner.parent == nil || !valuetree.Within(valuetree.Parent(path), owner.globals()) {
		return false
	}
	_, inParent := valuetree.Lookup(owner.parent.values[coalesce.Global], path[len(owner.globals()):])
	// Helm shares deeply nested globals, so a key given only to the subchart
	// can turn up in the parent too.
	written, _ := c.userPath(path)
	return inParent && written != path
}

// without returns a copy of instance that lacks the exempt keys.
func without(instance map[string]any, exempt map[string]string) map[string]any {
	instance = valuetree.Clone(instance)
	for path := range exempt {
		parent := valuetree.Parent(path)
		value, _ := valuetree.Lookup(instance, parent)
		table, _ := value.(map[string]any)
		delete(table, valuetree.Keys(path[len(parent):])[0])
	}
	return instance
}
