package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A checkup is what preflight finds of one object.
type checkup struct {
	*shipment
	// op is empty if there is nothing to write.
	op        safety.Op
	reason    string
	unchecked string
	problem   string
	// immutable says that the object cannot be updated in place.
	immutable bool
}

// examine dry-runs the objects that have to be written. An error means that
// the cluster gave no verdict.
func (r *run) examine(ctx context.Context, objects []*object, out *outlook) ([]*checkup, error) {
	inventory, owned := r.state.index(), keysOf(out.target.objects)
	checkups := make([]*checkup, len(objects))
	for i, o := range objects {
		checkups[i] = &checkup{shipment: r.ship(o, true)}
	}
	errs := each(ctx, r, checkups, func(_ int, c *checkup) error {
		if c.classify(r, inventory[c.Key], owned[c.Key], out); c.op == "" || c.problem != "" {
			return nil
		} else if c.unchecked != "" {
			return r.validateSuccessor(ctx, c, out)
		}
		err := r.live[c.Key].err
		if err == nil {
			err = r.send(ctx, c.shipment, r.rehearse)
		}
		if err = r.interpret(ctx, c, inventory[c.Key], err, out); err != nil {
			return fmt.Errorf("checking %s: %w", c.Key, err)
		}
		return nil
	})
	return checkups, cmp.Or(errs...)
}

// validateSuccessor checks what it can of an object whose namesake is still being
// deleted: the server validates a new object before it finds that the name is taken.
func (r *run) validateSuccessor(ctx context.Context, c *checkup, out *outlook) error {
	if !terminating(c.live) || out.blocker(c.object, r.discovery) != "" {
		return nil
	}
	switch _, err := r.cluster.Create(ctx, c.body, WriteOptions{Manager: r.opts.FieldManager, DryRun: true}); {
	case apierrors.IsInvalid(err) && !onlyTaken(err):
		c.problem = explain(c.object, err)
	case err != nil && !refused(err) && !apierrors.IsAlreadyExists(err) && out.excuse(c.object, err) == "":
		return fmt.Errorf("checking %s: %w", c.Key, err)
	}
	return nil
}

// classify decides what can be decided without asking the server.
func (c *checkup) classify(r *run, e *entry, owned bool, out *outlook) {
	c.op, c.unchecked = safety.OpUpdate, out.blocker(c.object, r.discovery)
	if c.live == nil {
		c.op = safety.OpCreate
		return
	}
	if whose := r.stranger(c.live, e); whose != "" && owned {
		if c.op, c.reason = safety.OpAdopt, "it "+whose; !r.policy().TakeOwnership {
			c.problem = "it exists and " + whose + "; set TakeOwnership to adopt it"
		}
	}
	switch lost := lostVersions(c.shipment); {
	case terminating(c.live):
		c.op, c.unchecked = safety.OpCreate, "it is being deleted"
	case len(lost) > 0:
		c.problem = fmt.Sprintf("it would drop version %s, in which objects are stored; migrate them and remove it from status.storedVersions first",
			printable.Line(strings.Join(lost, ", ")))
	case c.op == safety.OpUpdate && c.unchecked == "" && (r.settled(c.shipment, e) || c.inSync()):
		c.op = ""
	}
}

// interpret reads the outcome of a dry run.
func (r *run) interpret(ctx context.Context, c *checkup, e *entry, err error, out *outlook) error {
	if err == nil {
		// A Job may yet add the fields that were left out to their CRD.
		if c.op == safety.OpUpdate && c.live != nil && c.writesNothing(r) && (len(c.undeclared) == 0 || !out.jobsFirst) {
			c.op = ""
		}
		return nil
	}
	if c.unchecked = out.excuse(c.object, err); c.unchecked != "" {
		return nil
	}
	if errors.Is(err, errWait) {
		c.unchecked = err.Error()
		return nil
	}
	if out.jobsFirst && namespaceMissing(err) && c.Namespace != r.id.Namespace {
		c.unchecked = "its namespace does not exist, unless a hook creates it"
		return nil
	}
	fields, probeErr := r.immutable(ctx, c.shipment, err)
	switch {
	case probeErr != nil:
		return probeErr
	case len(fields) > 0:
		c.immutable = true
		r.planRecreate(ctx, c, e, immutableMessage(fields), out)
	case refused(err) || meta.IsNoMatchError(err):
		c.problem = explain(c.object, err)
	default:
		return err
	}
	return nil
}

// writesNothing reports whether the dry run has shown that the write can be
// spared. Where the chart has dropped a field that others also own, the write
// changes no value, and yet must be made for the field to go when they drop it.
func (c *checkup) writesNothing(r *run) bool {
	if len(drift.Between(c.live, c.answer)) > 0 {
		return false
	}
	ours := func(obj *unstructured.Unstructured) (fields any) {
		for _, entry := range items(obj.Object, "metadata", "managedFields") {
			if r.ours(entry) {
				return entry["fieldsV1"]
			}
		}
		return nil
	}
	return sameJSON(ours(c.live), ours(c.answer))
}

func (r *run) planRecreate(ctx context.Context, c *checkup, e *entry, why string, out *outlook) {
	if r.policy().Recreates(c.Key) {
		op, reason := r.gate().Judge(recreationOf(c.shipment, e))
		if op == safety.OpDelete {
			c.op, c.reason = safety.OpRecreate, why
			if err := r.rehearseDelete(ctx, c.live); err != nil {
				c.problem = fmt.Sprintf("%s, and it cannot be recreated: %v", why, err)
			}
			return
		}
		why += ", and it is not recreated because " + reason
	}
	if out.hooksFirst {
		c.unchecked = why + ", unless a hook deletes it first"
		return
	}
	c.problem = why
}

// explain words a refusal for a line that already names the object.
func explain(o *object, err error) string {
	if meta.IsNoMatchError(err) {
		return fmt.Sprintf("the cluster does not serve %s in %s", o.Kind, o.GroupVersionKind().GroupVersion())
	}
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.Status().Details == nil || len(status.Status().Details.Causes) == 0 {
		return err.Error()
	}
	var causes []string
	for _, cause := range status.Status().Details.Causes {
		causes = append(causes, strings.TrimPrefix(cause.Field+": "+cause.Message, ": "))
	}
	return strings.Join(causes, "; ")
}

// recheck dry-runs what preflight had to put off and can now be checked, so
// that a fault stops the action before any more is written.
func (r *run) recheck(ctx context.Context, t *target, op *operation, hooksFirst []*hook) ([]safety.Problem, error) {
	if len(op.Unchecked) == 0 {
		return nil, nil
	}
	objects := slices.DeleteFunc(slices.Concat(t.crds, t.objects), func(o *object) bool { return !slices.Contains(op.Unchecked, o.Key) })
	hooks := slices.DeleteFunc(r.hooksOf(t, *op), func(h *hook) bool {
		return !slices.Contains(op.Unchecked, h.shownKey()) || op.succeeded(h)
	})
	if err := r.inspectAll(ctx, t); err != nil {
		return nil, err
	}
	out := r.outlook(t, hooksFirst)
	for _, o := range t.crds {
		out.coming[o.Key] = len(op.CRDs) > 0
	}
	checkups, err := r.examine(ctx, objects, out)
	if err != nil {
		return nil, err
	}
	for _, h := range r.hooksOf(t, *op) {
		out.coming[h.Key] = out.coming[h.Key] || !op.succeeded(h)
	}
	hookCheckups, err := r.examineHooks(ctx, op, hooks, out, func(h *hook) bool { return !slices.Contains(hooksFirst, h) })
	if err != nil {
		return nil, err
	}
	var problems []safety.Problem
	unchecked := op.Unchecked[:0:0]
	note := func(key bundle.Key, o *object, stillUnchecked, problem string) {
		if problem != "" {
			problems = append(problems, o.problem(problem))
		}
		if problem != "" || stillUnchecked != "" {
			unchecked = append(unchecked, key)
		}
	}
	for _, c := range checkups {
		if c.op == safety.OpRecreate && !slices.Contains(op.Recreate, c.Key) {
			c.problem = c.reason + ", and recreating it was not part of the plan; a retry token plans afresh"
		}
		if c.immutable && c.problem != "" {
			op.noteImmutable(c.Key)
		}
		note(c.Key, c.object, c.unchecked, c.problem)
	}
	for _, c := range hookCheckups {
		note(c.shownKey(), c.object, c.unchecked, c.problem)
	}
	op.Unchecked = unchecked
	return problems, nil
}

// inspectAll reads the target's objects and those of the inventory.
func (r *run) inspectAll(ctx context.Context, t *target) error {
	objects := slices.Concat(t.crds, t.objects)
	if err := r.read(ctx, append(refsOf(objects), refsIn(r.state.entries(current, dropped, overdue))...)); err != nil {
		return err
	}
	return r.inspect(ctx, t, objects)
}

func problemsText(problems []safety.Problem) string {
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = problem.String()
	}
	return some(lines)
}
