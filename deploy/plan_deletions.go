package deploy

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/reviewed"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// deletions are the objects that an action drops.
type deletions struct {
	entries []*state.Entry
	// staying are the objects that the action keeps, and written are their preflight results.
	staying     map[bundle.Key]bool
	written     []*preflight.Result
	propagation metav1.DeletionPropagation
}

// planDeletions adds the gate's decision on each dropped object to the plan. A
// deletion that the server would refuse is only a warning, since the rest can go
// ahead.
func (p *planner) planDeletions(ctx context.Context, snap preflight.Snapshot, plan *safety.Plan, dropped deletions) (err error) {
	if err := p.view.read(ctx, state.Refs(dropped.entries)); err != nil {
		return err
	}
	reader := newUsageReader(p.view, snap.Gate)
	if snap.Usage, err = usageAfter(ctx, reader, snap, dropped); err != nil {
		return err
	}
	deleted := snap.AddDeletions(plan, dropped.entries, dropped.staying)
	if len(deleted) > 0 {
		plan.Warnings = append(plan.Warnings, reader.warnings()...)
	}
	errs := each(ctx, p.checker.workers, deleted, func(_ int, live *unstructured.Unstructured) error { return p.checker.dryRun.delete(ctx, live) })
	for i, err := range errs {
		if apierror.Refused(err) {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("%s cannot be removed for now: %v", bundle.KeyOf(deleted[i]), err))
		}
	}
	return nil
}

// usageAfter returns what will depend on the dropped objects once the action has
// made its writes. It takes them in the order in which they would be deleted.
func usageAfter(ctx context.Context, reader *usageReader, snap preflight.Snapshot, dropped deletions) (deletion.Usage, error) {
	reader.orphans = dropped.propagation == metav1.DeletePropagationOrphan
	if err := reader.readOwn(ctx, snap.State, dropped.entries); err != nil {
		return nil, err
	}
	for _, uid := range snap.Earlier.Deleted() {
		reader.going[uid] = true
	}
	for _, r := range dropped.written {
		if r.Op != "" {
			reader.coming = append(reader.coming, cmp.Or(r.Answer, r.Body))
			if r.Live != nil {
				reader.replaced[r.Live.GetUID()] = true
			}
		}
	}
	usage, staying := deletion.Usage{}, snap.Live.UIDs(dropped.staying)
	for _, e := range deletion.InOrder(dropped.entries, snap.State.Op.Engine) {
		use, err := reader.knownOf(ctx, deletion.OfEntry(e, snap.Live, staying))
		if err != nil {
			return nil, err
		}
		usage[e.Key] = use
	}
	return usage, nil
}

// planOnlyDeletions completes and reviews a plan that does no more than delete entries.
func (p *planner) planOnlyDeletions(ctx context.Context, snap preflight.Snapshot, plan *safety.Plan, entries []*state.Entry, approval string) error {
	if err := p.planDeletions(ctx, snap, plan, deletions{entries: entries, propagation: snap.State.Propagation()}); err != nil {
		return err
	}
	return p.review(ctx, snap.Gate, plan, reviewed.Render{}, safety.Stakes{}, approval)
}
