package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/safehelm/safehelm/safety"
)

// planHooks adds the hooks of an action to the plan.
func (r *run) planHooks(ctx context.Context, plan *safety.Plan, t *target, op operation, out *outlook) error {
	pre, _ := eventsOf(op.Action)
	steps := r.stepsOf(op)
	for _, event := range eventsInOrder(op.Action, steps) {
		checkups, err := r.examineHooks(ctx, &op, t.hooksFor(event, steps), out, func(*hook) bool { return event != pre })
		if err != nil {
			return err
		}
		for _, c := range checkups {
			if problem := c.object.problem(c.problem); c.problem == "" {
				plan.Hooks = append(plan.Hooks, safety.Hook{Event: event, Object: c.shownKey(), Weight: c.weight, Unchecked: c.unchecked})
			} else if !slices.Contains(plan.Problems, problem) {
				plan.Problems = append(plan.Problems, problem)
			}
		}
	}
	return nil
}

// A hookCheckup is what preflight finds of one hook.
type hookCheckup struct {
	*hook
	unchecked string
	problem   string
}

// examineHooks dry-runs the creation of hooks. Late ones run after the
// release's objects are applied.
func (r *run) examineHooks(ctx context.Context, op *operation, hooks []*hook, out *outlook, late func(*hook) bool) ([]*hookCheckup, error) {
	checkups := make([]*hookCheckup, len(hooks))
	var named []Ref
	for i, h := range hooks {
		if checkups[i] = (&hookCheckup{hook: h}); h.Name != "" {
			named, out.coming[h.Key] = append(named, h.Ref), true
		}
	}
	if err := r.read(ctx, named); err != nil {
		return nil, err
	}
	inventory, owned := r.state.index(), keysOf(out.target.objects)
	errs := each(ctx, r, checkups, func(i int, c *hookCheckup) error {
		if c.unchecked = out.blocker(c.object, r.discovery); c.unchecked != "" {
			return nil
		}
		err := r.rehearseHook(ctx, c.hook, r.shipHook(c.object, op), inventory[c.Key], owned[c.Key])
		if err == nil {
			return nil
		}
		switch c.unchecked = out.excuse(c.object, err); {
		case c.unchecked != "":
		case (late(c.hook) || slices.ContainsFunc(hooks[:i], (*hook).runs)) && dependsOnCluster(err):
			c.unchecked = "what runs before it may provide what it lacks: " + explain(c.object, err)
		case refused(err) || meta.IsNoMatchError(err):
			c.problem = explain(c.object, err)
		default:
			return fmt.Errorf("checking hook %s: %w", c.Key, err)
		}
		return nil
	})
	return checkups, cmp.Or(errs...)
}

// dependsOnCluster reports whether a request failed for want of an API or a
// namespace, which an operator or a Job can make.
func dependsOnCluster(err error) bool {
	return meta.IsNoMatchError(err) || namespaceMissing(err)
}

func (r *run) rehearseHook(ctx context.Context, h *hook, s *shipment, e *entry, owned bool) error {
	seen := r.live[h.Key]
	if seen.err != nil {
		return seen.err
	}
	if seen.object != nil {
		switch fate, err := r.leftover(h, s, e, owned); fate {
		case safety.OpDelete:
			if err := r.rehearseDelete(ctx, seen.object); err != nil {
				return err
			}
		case safety.OpRetain:
			return r.send(ctx, s, r.rehearse)
		default:
			return err
		}
	}
	_, err := r.cluster.Create(ctx, h.body, WriteOptions{Manager: r.opts.FieldManager, DryRun: true})
	// The server validates an object before it finds the leftover that will be replaced.
	if apierrors.IsAlreadyExists(err) || seen.object != nil && (onlyTaken(err) || err != nil && strings.Contains(err.Error(), "exceeded quota")) {
		return nil
	}
	return err
}
