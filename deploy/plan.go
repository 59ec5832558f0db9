package deploy

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A proposal is a revision that has not begun.
type proposal struct {
	// op has the action, and what the caller knows of its input.
	op       operation
	content  bundle.Content
	approval string
	tokens   tokens

	// Planning fills in the rest.
	target *target
	// namespaces have to be created before the release can be stored.
	namespaces []*object
	record     *Record
	next       *state
	plan       *safety.Plan
}

func (r *run) stepsOf(op operation) safety.Steps {
	if op.Steps != nil {
		return *op.Steps
	}
	return r.policy().For(op.Action)
}

// planRevision checks all that can be checked of a proposal, and writes
// nothing. It succeeds if it can make a plan, even one with problems or holds.
func (r *run) planRevision(ctx context.Context, p *proposal) error {
	defer r.underNewPolicy()()
	p.op.protection = *r.proposed
	c, old := p.content, p.op.Action == safety.Rollback
	docs := documents{manifest: c.Manifest, hooks: c.Hooks, old: old}
	if r.stepsOf(p.op).CRDs != safety.CRDsSkip {
		docs.crds = c.CRDs
	}
	t, err := r.decode(ctx, docs)
	if err != nil {
		return err
	}
	if old {
		t.skipRetired(r.discovery)
	}
	p.target, p.op.Revision = t, r.latest().Number+1
	p.op.Generated = r.keptGenerated(p)
	p.plan = &safety.Plan{
		Name: r.id.Name, Namespace: r.id.Namespace, Action: p.op.Action, Revision: p.op.Revision,
		Chart: c.Chart.Name + "-" + c.Chart.Version, ChartDigest: c.Chart.Digest, Input: c.Input,
		Warnings: slices.Concat(c.Warnings, t.warnings), Problems: t.problems,
	}
	if err := r.inspectAll(ctx, t); err != nil {
		return err
	}
	checkups, err := r.planObjects(ctx, p)
	if err != nil {
		return err
	}
	r.planDeletions(ctx, p.plan, r.leaving(t), t.staying(p.op.Action, r.stepsOf(p.op)))
	r.warnOfKept(p)
	r.draft(p, checkups)
	if err := r.planStorage(ctx, p); err != nil {
		return err
	}
	stakes, err := r.stakes(ctx, p, checkups)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(p.plan.Changes, func(c safety.Change) bool { return len(c.Diff)+len(c.Suppressed) > 0 }) {
		if err := r.recallSecrets(ctx); err != nil {
			return err
		}
	}
	return r.review(ctx, p.plan, stakes, p.approval)
}

// planObjects adds the objects and hooks to the plan.
func (r *run) planObjects(ctx context.Context, p *proposal) ([]*checkup, error) {
	t, plan, steps := p.target, p.plan, r.stepsOf(p.op)
	if steps.CRDs != safety.CRDsUpgrade {
		t.crds = slices.DeleteFunc(t.crds, func(o *object) bool { return r.live[o.Key].object != nil })
	}
	if err := r.planNamespaces(ctx, p); err != nil {
		return nil, err
	}
	pre, _ := eventsOf(p.op.Action)
	hooksFirst := t.hooksFor(pre, steps)
	out, owned := r.outlook(t, hooksFirst), keysOf(t.objects)
	extra := slices.DeleteFunc(slices.Concat(p.namespaces, t.crds), func(o *object) bool { return owned[o.Key] })
	for _, o := range extra {
		out.coming[o.Key] = true
	}
	flawed := map[bundle.Key]bool{}
	for _, problem := range t.problems {
		flawed[problem.Object] = true
	}
	checkups, err := r.examine(ctx, slices.DeleteFunc(slices.Concat(extra, t.objects), func(o *object) bool { return flawed[o.Key] }), out)
	if err != nil {
		return nil, err
	}
	inventory, unstable := r.state.index(), unstableFields(p.content)
	for _, c := range checkups {
		c.addTo(plan, inventory[c.Key], unstable(c.Key))
	}
	plan.Warnings = append(plan.Warnings, r.matcher.Unmatched(append(r.secrets(), answers(checkups)...))...)
	return checkups, r.planHooks(ctx, plan, t, p.op, out)
}

func answers(checkups []*checkup) (objects []*unstructured.Unstructured) {
	for _, c := range checkups {
		if c.answer != nil {
			objects = append(objects, c.answer)
		}
	}
	return objects
}

// planNamespaces finds the namespaces that must exist before anything else does.
func (r *run) planNamespaces(ctx context.Context, p *proposal) error {
	for _, name := range slices.Compact([]string{r.id.location().Namespace, r.id.Namespace}) {
		ref := coreRef("Namespace", "", name)
		i := slices.IndexFunc(p.target.objects, func(o *object) bool { return o.Key == ref.Key })
		if i < 0 && !r.policy().CreateNamespace || name == r.id.location().Namespace && len(r.revisions) > 0 {
			continue
		}
		// An account that may not read its namespace cannot create it either.
		switch live, err := r.readOne(ctx, ref); {
		case live != nil, apierrors.IsForbidden(err):
		case err != nil:
			return err
		case i >= 0:
			p.namespaces = append(p.namespaces, p.target.objects[i])
		default:
			p.namespaces = append(p.namespaces, &object{Ref: ref, body: &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "v1", "kind": "Namespace",
				"metadata": map[string]any{"name": name, "labels": map[string]any{"name": name}}, // as Helm labels it
			}}})
		}
	}
	return nil
}

// unstableFields returns the fields of an object that differ in every render.
func unstableFields(c bundle.Content) func(bundle.Key) []string {
	paths := map[bundle.Key][]string{}
	for _, fields := range c.Unstable {
		paths[fields.Key] = fields.Paths
	}
	return func(key bundle.Key) []string {
		if found, ok := paths[key]; ok || key.Namespace != c.Namespace {
			return found
		}
		key.Namespace = ""
		return paths[key]
	}
}

func (c *checkup) addTo(plan *safety.Plan, e *entry, unstable []string) {
	if c.problem != "" {
		plan.Problems = append(plan.Problems, c.object.problem(c.problem))
		return
	}
	if len(c.undeclared) > 0 {
		plan.Warnings = append(plan.Warnings, undeclaredWarning(c.object))
	}
	change := safety.Change{
		Op: c.op, Object: c.Key, Template: c.document.Template, Reason: c.reason, Unstable: unstable, Unchecked: c.unchecked,
	}
	if c.live != nil && c.op != safety.OpRecreate && (e == nil || e.Verdict.Desired != c.digest) {
		change.Suppressed = drift.Preserve(c.body, c.live, c.opts).Suppressed
	}
	switch {
	case c.op == "":
		if plan.Unchanged++; len(change.Suppressed) == 0 {
			return
		}
		change.Op = safety.OpNone
	case c.op == safety.OpCreate:
	case c.answer != nil:
		change.Diff = drift.Between(c.live, c.answer)
	default:
		change.Diff = drift.Compare(c.body, c.live, c.opts).Diff
	}
	change.Labels = c.body.GetLabels()
	plan.Changes = append(plan.Changes, change)
}

func undeclaredWarning(o *object) string {
	return fmt.Sprintf("%s: the API has no place for %s, so it is left out", o.Key, strings.Join(o.undeclared, ", "))
}

// leaving returns the entries that a target does not have.
func (r *run) leaving(t *target) []*entry {
	wanted := keysOf(t.objects)
	return slices.DeleteFunc(r.state.entries(current, dropped, overdue), func(e *entry) bool { return wanted[e.Key] })
}

// planDeletions adds what the gate would make of entries, which have been read.
// A deletion that the server would refuse is only a warning: the rest can go ahead.
func (r *run) planDeletions(ctx context.Context, plan *safety.Plan, entries []*entry, wanted map[bundle.Key]bool) {
	held := r.uidsOf(wanted)
	var doomed []*entry
	for _, e := range entries {
		seen := r.live[e.Key]
		if seen.absent() {
			continue
		}
		change := safety.Change{Object: e.Key}
		if change.Op, change.Reason = r.judge(e, held); seen.object != nil {
			change.Labels = seen.object.GetLabels()
		}
		if plan.Changes = append(plan.Changes, change); change.Op == safety.OpDelete {
			doomed = append(doomed, e)
		}
	}
	for i, err := range each(ctx, r, doomed, func(_ int, e *entry) error { return r.rehearseDelete(ctx, r.live[e.Key].object) }) {
		if refused(err) {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s cannot be removed for now: %v", doomed[i].Key, err))
		}
	}
}

// stakes gathers the facts by which the gate tells a plan from a mistake.
func (r *run) stakes(ctx context.Context, p *proposal, checkups []*checkup) (safety.Stakes, error) {
	var stakes safety.Stakes
	// Going back to what was deployed undoes only what a failed revision added.
	reverting := p.op.Action == safety.Rollback || p.op.Input == r.state.GoodInput
	for _, e := range r.state.entries(current, dropped) {
		if !r.live[e.Key].absent() && (!reverting || !e.Provisional) {
			stakes.Running = append(stakes.Running, e.Key)
		}
	}
	for _, o := range p.target.objects {
		stakes.Desired = append(stakes.Desired, o.Key)
	}
	orphans := r.orphans(checkups)
	if len(orphans) > 0 {
		p.plan.Warnings = append(p.plan.Warnings, fmt.Sprintf("namespace %s has no record of it, and yet it has objects: %s; if its records are elsewhere, set StorageNamespace",
			r.id.location().Namespace, some(orphans)))
	}
	if p.content.Offline || len(orphans) > 0 {
		stakes.Regenerated = r.regenerated(p, checkups)
	}
	if len(p.content.UnknownKeys) == 0 || len(r.leaving(p.target)) == 0 {
		return stakes, nil
	}
	number := r.state.Good
	if !r.hasRevision(number) {
		number = r.latest().Number
	}
	deployed, err := r.record(ctx, number)
	if err != nil {
		return stakes, err
	}
	stakes.NewUnknownKeys = slices.DeleteFunc(slices.Clone(p.content.UnknownKeys), func(pointer string) bool {
		_, found := lookUp(deployed.Values, pointer)
		return found
	})
	return stakes, nil
}

// orphans names the objects of a release with no record that no uninstall would have left.
func (r *run) orphans(checkups []*checkup) (names []string) {
	for _, c := range checkups {
		if len(r.revisions) > 0 || c.live == nil || terminating(c.live) {
			continue
		}
		if op, _ := r.gate().Judge(deletionOf(c.Key, c.live, nil)); op == safety.OpDelete {
			names = append(names, c.String())
		}
	}
	return names
}

func sameJSON(a, b any) bool { return reflect.DeepEqual(a, b) }

// planStorage checks that the record and the state can be stored.
func (r *run) planStorage(ctx context.Context, p *proposal) error {
	_, recordErr := r.store.PutRecord(ctx, p.record, PutOptions{DryRun: true})
	intent := r.state.clone()
	intent.Next = p.next
	data, err := intent.encode()
	if err != nil {
		return err
	}
	_, stateErr := r.store.PutState(ctx, r.id.location(), Blob{Data: data, ResourceVersion: r.version}, PutOptions{DryRun: true})
	for _, err := range []error{recordErr, stateErr} {
		switch {
		case err == nil, namespaceMissing(err) && slices.ContainsFunc(p.namespaces, r.holdsRecords):
		case namespaceMissing(err):
			// It is why every object is refused too, and says it best.
			p.plan.Problems = slices.DeleteFunc(p.plan.Problems, func(problem safety.Problem) bool { return problem.Message == err.Error() })
			p.plan.Problems = append(p.plan.Problems, safety.Problem{Message: fmt.Sprintf(
				"namespace %s does not exist; create it, or set CreateNamespace", r.id.location().Namespace)})
			return nil
		case apierrors.IsAlreadyExists(err), apierrors.IsConflict(err), apierrors.IsNotFound(err):
			return r.busy(0, "another writer changed it while it was being checked")
		case errors.Is(err, ErrTooLarge), refused(err):
			p.plan.Problems = append(p.plan.Problems, safety.Problem{Message: "it cannot be stored: " + err.Error()})
			return nil
		default:
			return fmt.Errorf("checking that it can be stored: %w", err)
		}
	}
	return nil
}

func (r *run) holdsRecords(namespace *object) bool {
	return namespace.Name == r.id.location().Namespace
}
