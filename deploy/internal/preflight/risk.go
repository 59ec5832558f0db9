package preflight

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/redact"
	"github.com/safehelm/safehelm/internal/risk"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// Change returns the release before and after a plan, for the rules that find
// risks. hooks has the requests for the hooks that remain after the action.
func (s Snapshot) Change(plan *safety.Plan, rev *desired.Revision, results []*Result, hooks []*apply.Request) risk.Change {
	c := risk.Change{Live: risk.Objects{}, Planned: risk.Objects{}, Retained: map[bundle.Key]bool{}, Recreated: map[bundle.Key]bool{}}
	add := func(key bundle.Key, live, planned *unstructured.Unstructured) {
		if live != nil && !object.Terminating(live) {
			c.Live[key] = live
		}
		if planned != nil {
			c.Planned[key] = planned
		}
	}
	for _, h := range hooks {
		if workload.PodSpec(h.Body) == nil {
			add(h.Key, h.Live, h.Preserve().Object)
		}
	}
	// An object that is too malformed to check has no result, and counts as unchanged.
	for _, o := range rev.Objects {
		add(o.Key, s.Live[o.Key].Object, s.Live[o.Key].Object)
	}
	for _, r := range results {
		add(r.Key, r.Live, r.planned())
		c.Recreated[r.Key] = r.Op == safety.OpRecreate
	}
	for _, change := range plan.Changes {
		dropped := change.Op == safety.OpDelete || change.Op == safety.OpRetain
		// An overdue object was dropped by an earlier plan, not by this one.
		if e := s.State.Entry(change.Object); dropped && e != nil && e.Standing != state.Overdue {
			add(change.Object, s.Live[change.Object].Object, nil)
			c.Retained[change.Object] = change.Op == safety.OpRetain
		}
	}
	return c
}

// planned returns the object as the plan would leave it.
func (r *Result) planned() *unstructured.Unstructured {
	switch {
	case r.Op == "":
		return r.Live
	case r.Answer != nil:
		return r.Answer
	case r.Live == nil, r.Op == safety.OpRecreate:
		return r.Body
	}
	if preserved := r.Preserve(); !preserved.Whole {
		return preserved.Object
	}
	return r.Live
}

// PlannedObjects returns copies of the objects and hooks of an action, without
// the values of the Secrets among seen.
func PlannedObjects(results []*Result, hooks []*desired.Hook, seen []*unstructured.Unstructured) []*unstructured.Unstructured {
	values := redact.Collect(seen...)
	var objects []*unstructured.Unstructured
	for _, r := range results {
		objects = append(objects, values.Object(r.planned()))
	}
	for _, h := range hooks {
		objects = append(objects, values.Object(h.Body))
	}
	return objects
}

// redactRisk passes each text of a risk through clean.
func redactRisk(r *safety.Risk, clean func(*string)) {
	clean(&r.Subject)
	// The plan shows the object's name anyway, even if it is also the user name in a Secret.
	name := r.Object.String() + " "
	message, named := strings.CutPrefix(r.Message, name)
	if clean(&message); named {
		message = name + message
	}
	r.Message = message
	for i := range r.Causes {
		clean(&r.Causes[i].Path)
		clean(&r.Causes[i].Message)
	}
	for i := range r.Signs {
		clean(&r.Signs[i])
	}
}
