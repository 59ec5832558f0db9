package preflight

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/redact"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// IdlePlan returns the plan of a release that already has the caller's input.
func (s Snapshot) IdlePlan() *safety.Plan {
	op := &s.State.Op
	plan := s.NewPlan("", op.Revision)
	plan.Input, plan.Unchanged = op.Input, len(s.State.With(state.Current))
	if op.Phase != safety.Deployed {
		plan.Warnings = []string{fmt.Sprintf("revision %d is %s; applying goes on from there", op.Revision, op.Phase)}
	}
	return plan
}

// AddObjects adds the results of objects to a plan.
func (s Snapshot) AddObjects(plan *safety.Plan, results []*Result, unstable desired.Unstable) {
	for _, r := range results {
		if r.Refusal != "" {
			plan.Problems = append(plan.Problems, r.Problem(r.RefusalReason, r.Refusal))
			continue
		}
		if len(r.Undeclared) > 0 {
			plan.Warnings = append(plan.Warnings, r.UndeclaredWarning())
		}
		if r.Op == "" {
			plan.Unchanged++
		}
		if change, shown := s.changeOf(r); shown {
			change.Unstable = unstable.Of(r.Key)
			plan.Changes = append(plan.Changes, change)
		}
	}
}

func (s Snapshot) changeOf(r *Result) (_ safety.Change, shown bool) {
	change := safety.Change{Op: r.Op, Object: r.Key, Template: r.Document.Template, Reason: r.Reason, Unchecked: r.Unchecked}
	if e := s.State.Entry(r.Key); r.Live != nil && r.Op != safety.OpRecreate && (e == nil || e.Verdict.Desired != r.Digest) {
		change.Suppressed = r.Preserve().Suppressed
	}
	switch {
	case r.Op == "" && len(change.Suppressed) == 0:
		return change, false
	case r.Op == "":
		change.Op = safety.OpNone
	case r.Op == safety.OpCreate:
	case r.Answer != nil:
		change.Diff = drift.Between(r.Live, r.Answer)
	default:
		change.Diff = r.Compare().Diff
	}
	change.Labels = r.Body.GetLabels()
	return change, true
}

// AddHooks adds the results of the hooks of one event to a plan.
func AddHooks(plan *safety.Plan, event bundle.HookEvent, results []HookResult) {
	for _, r := range results {
		if problem := r.Problem(r.RefusalReason, r.Refusal); r.Refusal == "" {
			plan.Hooks = append(plan.Hooks, safety.Hook{Event: event, Object: r.ShownKey(), Weight: r.Weight, Unchecked: r.Unchecked})
		} else if !slices.Contains(plan.Problems, problem) {
			plan.Problems = append(plan.Problems, problem)
		}
	}
}

// AddDeletions adds the gate's decision on each entry to a plan, and returns the
// live objects that would be deleted. The entries must have been read. staying has
// the objects that the revision keeps.
func (s Snapshot) AddDeletions(plan *safety.Plan, entries []*state.Entry, staying map[bundle.Key]bool) (deleted []*unstructured.Unstructured) {
	uids := s.Live.UIDs(staying)
	for _, e := range entries {
		read := s.Live[e.Key]
		if read.Absent() {
			continue
		}
		change := safety.Change{Object: e.Key}
		change.Op, change.Reason = s.Gate.Judge(s.Usage.Describe(deletion.OfEntry(e, s.Live, uids)))
		if read.Err != nil {
			change.Reason += ": " + read.Err.Error()
		}
		if read.Object != nil {
			change.Labels = read.Object.GetLabels()
		}
		if plan.Changes = append(plan.Changes, change); change.Op == safety.OpDelete {
			deleted = append(deleted, read.Object)
		}
	}
	return deleted
}

// NowDeletable returns the retained entries that the gate no longer protects, or
// that are gone. The entries must have been read.
func (s Snapshot) NowDeletable(retained []*state.Entry) (keys []bundle.Key) {
	for _, e := range retained {
		if op, _ := s.Gate.Judge(deletion.OfEntry(e, s.Live, nil)); op == safety.OpDelete || s.Live[e.Key].Absent() {
			keys = append(keys, e.Key)
		}
	}
	return keys
}

// HasDiff reports whether a plan shows any value of an object.
func HasDiff(plan *safety.Plan) bool {
	return slices.ContainsFunc(plan.Changes, func(c safety.Change) bool { return len(c.Diff)+len(c.Suppressed) > 0 })
}

// Redact takes the values of the Secrets among objects out of a plan, and
// shortens each of its texts to one line of at most limit bytes.
func Redact(plan *safety.Plan, objects []*unstructured.Unstructured, limit int) {
	diff, values := drift.Redactor(objects...), redact.Collect(objects...)
	line := func(text *string) { *text = printable.Clip(printable.Line(values.Replace(*text)), limit) }
	for i := range plan.Changes {
		c := &plan.Changes[i]
		c.Diff, c.Suppressed = diff(c.Diff), diff(c.Suppressed)
		line(&c.Reason)
		line(&c.Unchecked)
	}
	for i := range plan.Risks {
		redactRisk(&plan.Risks[i], line)
	}
	for i := range plan.Hooks {
		line(&plan.Hooks[i].Unchecked)
	}
	for i := range plan.Warnings {
		line(&plan.Warnings[i])
	}
	for i := range plan.Problems {
		line(&plan.Problems[i].Message)
	}
}

// Refusal returns why a plan cannot go ahead, or nil.
func Refusal(plan *safety.Plan) error {
	switch {
	case len(plan.Problems) > 0:
		return problemsError(plan.Problems)
	case len(plan.Holds) > 0:
		return fmt.Errorf("%w: %s; the approval token is %s", errkind.ErrHeld, printable.List(plan.Holds), plan.Approval)
	}
	return nil
}

// ProblemsText joins the first few problems.
func ProblemsText(problems []safety.Problem) string {
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = problem.String()
	}
	return printable.List(lines)
}
