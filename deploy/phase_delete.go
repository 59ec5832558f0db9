package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A pruner does the work of the phases Pruning, CleaningUp and Deleting: it
// passes objects of the inventory through the gate.
type pruner struct {
	release desired.Release
	journal *journal
	view    *view
	writer  *writer
	report  *reporter
	workers int
}

// prune removes entries that the revision has dropped. An object that cannot be
// removed is reported and tried again later, and does not fail the revision.
func (p *pruner) prune(ctx context.Context, entries []*state.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	s := p.journal.state
	sameNamed := deletion.SameNamed(s, entries)
	if err := p.view.read(ctx, state.Refs(slices.Concat(sameNamed, entries))); err != nil {
		return err
	}
	if !s.Op.Pruned && !s.Op.Phase.AtRest() {
		p.journal.hint(func(s *state.State) { s.Op.Pruned = true })
		// Pruned decides whether a failure may be cleaned up, so store it before deleting.
		if s.Steps().OnFailure != "" {
			if err := p.journal.save(ctx); err != nil {
				return err
			}
		}
	}
	result, err := p.deleteEntries(ctx, entries, deletion.Staying(s, entries, sameNamed, p.view.live))
	for i, e := range result.stuck {
		if p.report.warnf("%s", result.reasons[i]); e.Standing != state.Overdue && result.transient == nil {
			p.journal.update(func(*state.State) { e.Standing = state.Overdue })
		}
	}
	p.forget(slices.Concat(result.gone, result.deleted))
	return cmp.Or(err, result.transient)
}

// pruneOverdue tries again to remove what a deployed revision could not.
func (p *pruner) pruneOverdue(ctx context.Context) error {
	due, err := dueForPruning(ctx, p.view, p.journal.state)
	if err != nil {
		return err
	}
	return p.prune(ctx, due)
}

// dueForPruning returns the overdue entries, except those that exist and that the same workload still uses.
func dueForPruning(ctx context.Context, v *view, s *state.State) (due []*state.Entry, _ error) {
	for _, e := range s.With(state.Overdue) {
		if e.InUse() {
			if err := v.read(ctx, []object.Ref{e.Ref, e.UsedBy}); err != nil {
				return nil, err
			}
			if user := v.live[e.UsedBy.Key].Object; !v.live[e.Key].Absent() && user != nil && deletion.Runs(user) && slices.Contains(deletion.Uses(user), e.Key) {
				continue
			}
		}
		due = append(due, e)
	}
	return due, nil
}

// pruneEarly removes the dropped objects among obstacles, which block the current objects.
func (p *pruner) pruneEarly(ctx context.Context, obstacles []*unstructured.Unstructured) error {
	return p.prune(ctx, slices.DeleteFunc(p.journal.state.With(state.Dropped, state.Overdue), func(e *state.Entry) bool {
		return !slices.ContainsFunc(obstacles, func(live *unstructured.Unstructured) bool { return bundle.KeyOf(live) == e.Key })
	}))
}

// cleanUp deletes what a failed revision created, and nothing else.
func (p *pruner) cleanUp(ctx context.Context) (outcome, error) {
	s := p.journal.state
	created := slices.DeleteFunc(s.With(state.Current), func(e *state.Entry) bool { return e.Created != s.Op.Revision || !e.Provisional })
	result, err := p.deleteEntries(ctx, created, nil)
	p.journal.hint(func(*state.State) {
		for _, e := range created {
			e.RecordCleanedUp()
		}
	})
	if err = cmp.Or(err, result.transient); err == nil && len(result.stuck) > 0 {
		return failed("%s", printable.List(result.reasons)), nil
	}
	return done, err
}

// deleteAll removes the whole inventory, in the two waves of [deletion.GoesFirst].
func (p *pruner) deleteAll(ctx context.Context) (outcome, error) {
	var stuck []string
	for _, first := range []bool{true, false} {
		wave := slices.DeleteFunc(p.journal.state.All(), func(e *state.Entry) bool { return deletion.GoesFirst(e.Key) != first })
		result, err := p.deleteEntries(ctx, wave, nil)
		if err = cmp.Or(err, result.transient); err != nil {
			return outcome{}, err
		}
		gone, waiting, err := p.awaitGone(ctx, result.deleted)
		if err != nil {
			return outcome{}, err
		}
		p.forget(slices.Concat(result.gone, gone))
		if stuck = append(stuck, result.reasons...); len(waiting) > 0 {
			return waitingFor("%s", printable.List(waiting)), nil
		}
	}
	if len(stuck) > 0 {
		return failed("%s", printable.List(stuck)), nil
	}
	return done, nil
}

// awaitGone returns the deleted objects that are gone, and a line for each of the rest.
func (p *pruner) awaitGone(ctx context.Context, deleted []*state.Entry) (gone []*state.Entry, waiting []string, _ error) {
	if p.journal.state.Steps().NoWait {
		return deleted, nil, nil
	}
	if err := p.view.read(ctx, state.Refs(deleted)); err != nil {
		return nil, nil, err
	}
	for _, e := range deleted {
		switch read := p.view.live[e.Key]; {
		case read.Err != nil:
			return nil, nil, fmt.Errorf("reading %s: %w", e.Key, read.Err)
		case object.Terminating(read.Object):
			waiting = append(waiting, fmt.Sprintf("%s: %v", e.Key, apply.StillDeleting(read.Object)))
		default:
			gone = append(gone, e)
		}
	}
	return gone, waiting, nil
}

func (p *pruner) forget(entries []*state.Entry) {
	if len(entries) > 0 {
		p.journal.update(func(s *state.State) { s.Forget(entries) })
	}
}

// A deleteResult sorts the entries that went through the gate, apart from the retained ones.
type deleteResult struct {
	// gone are the entries that do not exist, or belong to someone else.
	gone []*state.Entry
	// deleted are the entries that were deleted. They may still have finalizers to run.
	deleted []*state.Entry
	// stuck are the entries that could not be read or deleted, and reasons has a line for each.
	stuck   []*state.Entry
	reasons []string
	// transient is the first failure that a retry may fix.
	transient error
}

// deleteEntries deletes what the gate lets through, last in install order
// first, and marks what it retains.
func (p *pruner) deleteEntries(ctx context.Context, entries []*state.Entry, staying map[types.UID]bool) (result deleteResult, _ error) {
	if err := p.view.read(ctx, state.Refs(entries)); err != nil {
		return result, err
	}
	if slices.ContainsFunc(entries, func(e *state.Entry) bool { return p.view.live[e.Key].Object != nil }) {
		if err := p.journal.checkForHelm(ctx); err != nil {
			return result, err
		}
	}
	gate, propagation := deletion.RunGate(p.release, p.journal.state), p.journal.state.Propagation()
	// Workloads are deleted before the objects that they use, so a deleted workload no
	// longer counts as a user.
	usage := newUsageReader(p.view, gate)
	usage.orphans = propagation == metav1.DeletePropagationOrphan
	if err := usage.readOwn(ctx, p.journal.state, entries); err != nil {
		return result, err
	}
	for _, batch := range byKind(deletion.InOrder(entries, p.journal.state.Op.Engine)) {
		results := make([]gateResult, len(batch))
		for i, e := range batch {
			results[i].use, results[i].unknown = usage.of(ctx, deletion.OfEntry(e, p.view.live, staying))
		}
		errs := each(ctx, p.workers, batch, func(i int, e *state.Entry) (err error) {
			f, read := &results[i], p.view.live[e.Key]
			if read.Object == nil || f.unknown != nil {
				return cmp.Or(read.Err, f.unknown)
			}
			if f.op, f.reason, err = p.writer.delete(ctx, gate, f.use.Describe(deletion.OfEntry(e, p.view.live, staying)), propagation); f.op == safety.OpRetain {
				return p.writer.removeOwners(ctx, read.Object, e.Owners)
			}
			return err
		})
		for i, e := range batch {
			if live := p.view.live[e.Key].Object; live != nil && errs[i] != nil {
				delete(usage.going, live.GetUID())
			}
			p.record(ctx, &result, e, results[i], errs[i])
		}
		if err := p.journal.lease.lost; err != nil {
			return result, err
		}
	}
	return result, ctx.Err()
}

// A gateResult is the gate's decision on one object.
type gateResult struct {
	// use is what depends on the object. unknown is the error if that could not be found out.
	use     deletion.Use
	unknown error

	op     safety.Op
	reason string
}

func (p *pruner) record(ctx context.Context, result *deleteResult, e *state.Entry, f gateResult, err error) {
	switch op := f.op; {
	case err != nil:
		result.stuck, result.reasons = append(result.stuck, e), append(result.reasons, fmt.Sprintf("%s cannot be removed: %v", e.Key, err))
		if !apierror.Refused(err) && !slices.Contains(p.view.served.Unavailable, e.Group) {
			result.transient = cmp.Or(result.transient, fmt.Errorf("removing %s: %w", e.Key, err))
		}
	case op == safety.OpRetain:
		if !e.Kept() {
			p.report.warnf("%s is retained: %s", e.Key, f.reason)
			p.report.emit(ctx, EventObjectRetained, e.Key, f.reason)
		}
		if usedBy := f.use.Ref(); !e.Kept() || e.UsedBy != usedBy {
			p.journal.update(func(*state.State) { e.RecordRetained(usedBy) })
		}
	case op == safety.OpDelete:
		if result.deleted = append(result.deleted, e); !object.Terminating(p.view.live[e.Key].Object) {
			p.report.emit(ctx, EventObjectDeleted, e.Key, "")
		}
		p.view.forget(e.Key)
	default:
		result.gone = append(result.gone, e)
	}
}

// removeAllOwners strips the owner references that the release gave its objects.
func (p *pruner) removeAllOwners(ctx context.Context) error {
	entries := slices.DeleteFunc(p.journal.state.With(state.Current, state.Dropped, state.Overdue), func(e *state.Entry) bool { return len(e.Owners) == 0 })
	if err := p.view.read(ctx, state.Refs(entries)); err != nil {
		return err
	}
	return cmp.Or(each(ctx, p.workers, entries, func(_ int, e *state.Entry) error {
		read := p.view.live[e.Key]
		if read.Object != nil && state.OtherOwner(p.release, read.Object, e) == "" {
			read.Err = p.writer.removeOwners(ctx, read.Object, e.Owners)
		}
		if read.Err != nil {
			return fmt.Errorf("removing the owner of %s: %w", e.Key, read.Err)
		}
		return nil
	})...)
}
