package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// delete is the only place where an object is deleted, dry runs aside. It asks the gate, and
// deletes exactly what the gate saw: if the object changes meanwhile, perhaps
// to be kept or to join another release, it asks again.
func (r *run) delete(ctx context.Context, d safety.Deletion) (op safety.Op, reason string, err error) {
	for conflicts := 0; ; conflicts++ {
		if op, reason = r.gate().Judge(d); op != safety.OpDelete || terminating(d.Live) {
			return op, reason, nil
		}
		if err := r.hold(ctx); err != nil {
			return op, "", err
		}
		ref := RefOf(d.Live)
		err = r.cluster.Delete(ctx, ref, DeleteOptions{
			UID: d.Live.GetUID(), ResourceVersion: d.Live.GetResourceVersion(), Propagation: r.propagation(d),
		})
		if apierrors.IsNotFound(err) {
			return op, "", nil
		} else if !apierrors.IsConflict(err) || conflicts == maxConflicts {
			return op, "", err
		}
		uid := d.Live.GetUID()
		if d.Live, err = r.get(ctx, ref); err != nil || d.Live == nil {
			return op, "", err
		} else if d.Live.GetUID() != uid {
			return safety.OpLeave, "someone has just replaced it", nil
		}
	}
}

// rehearseDelete returns the server's refusal to delete an object, or nil. Any
// other failure is left to the real deletion to meet.
func (r *run) rehearseDelete(ctx context.Context, live *unstructured.Unstructured) error {
	if err := r.cluster.Delete(ctx, RefOf(live), DeleteOptions{DryRun: true}); refused(err) && !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

func (r *run) propagation(d safety.Deletion) metav1.DeletionPropagation {
	if d.Hook {
		return metav1.DeletePropagationBackground
	}
	return r.steps().Propagation
}

// deletionOf describes an object to the gate. The entry may be nil.
func deletionOf(key bundle.Key, live *unstructured.Unstructured, e *entry) safety.Deletion {
	d := safety.Deletion{Object: key, Live: live}
	if e != nil {
		d.UID, d.Keep, d.Borrowed = e.UID, e.Keep, e.Borrowed
	}
	return d
}

// recreationOf describes an object that is to be made again, which is no loss to whoever lent it.
func recreationOf(s *shipment, e *entry) safety.Deletion {
	d := deletionOf(s.Key, s.live, e)
	d.Borrowed = false
	return d
}

// uidsOf returns the UIDs of the live objects that have been read among keys.
func (r *run) uidsOf(keys map[bundle.Key]bool) map[types.UID]bool {
	uids := make(map[types.UID]bool, len(keys))
	for key := range keys {
		if live := r.live[key].object; live != nil {
			uids[live.GetUID()] = true
		}
	}
	return uids
}

// deletion describes an entry that has been read. Held are the UIDs of the objects that stay.
func (r *run) deletion(e *entry, held map[types.UID]bool) safety.Deletion {
	d := deletionOf(e.Key, r.live[e.Key].object, e)
	d.Applied = d.Live != nil && held[d.Live.GetUID()]
	return d
}

func (r *run) judge(e *entry, held map[types.UID]bool) (safety.Op, string) {
	op, reason := r.gate().Judge(r.deletion(e, held))
	if err := r.live[e.Key].err; err != nil {
		reason += ": " + err.Error()
	}
	return op, reason
}

// A sweep is the outcome of passing entries through the gate.
type sweep struct {
	// finished are gone, or someone else's.
	finished []*entry
	// deleted were deleted, and may still have finalizers to run.
	deleted []*entry
	// stuck could not be read or deleted, each for its reason.
	stuck   []*entry
	reasons []string
	// err is the first failure that a retry may cure.
	err error
}

// sweep passes entries through the gate, last in install order first, and
// deletes what it lets through. What it retains is marked so.
func (r *run) sweep(ctx context.Context, entries []*entry, held map[types.UID]bool) (sweep, error) {
	if err := r.read(ctx, refsIn(entries)); err != nil {
		return sweep{}, err
	}
	if slices.ContainsFunc(entries, func(e *entry) bool { return r.live[e.Key].object != nil }) {
		if err := r.watchForHelm(ctx); err != nil {
			return sweep{}, err
		}
	}
	entries = slices.Clone(entries)
	slices.SortStableFunc(entries, func(a, b *entry) int { return compareKinds(b.Key, a.Key) })
	var s sweep
	for _, batch := range byKind(entries, func(e *entry) string { return e.Kind }) {
		ops, reasons := make([]safety.Op, len(batch)), make([]string, len(batch))
		errs := each(ctx, r, batch, func(i int, e *entry) (err error) {
			if seen := r.live[e.Key]; seen.object == nil {
				return seen.err
			}
			if ops[i], reasons[i], err = r.delete(ctx, r.deletion(e, held)); ops[i] == safety.OpRetain {
				return r.disown(ctx, e)
			}
			return err
		})
		for i, e := range batch {
			r.noteSwept(ctx, &s, e, ops[i], reasons[i], errs[i])
		}
		if err := r.lease.lost; err != nil {
			return s, err
		}
	}
	return s, ctx.Err()
}

func (r *run) noteSwept(ctx context.Context, s *sweep, e *entry, op safety.Op, reason string, err error) {
	switch {
	case err != nil:
		s.stuck, s.reasons = append(s.stuck, e), append(s.reasons, fmt.Sprintf("%s cannot be removed: %v", e.Key, err))
		if s.err == nil && !refused(err) && !slices.Contains(r.discovery.Unavailable, e.Group) {
			s.err = fmt.Errorf("removing %s: %w", e.Key, err)
		}
	case op == safety.OpRetain:
		if e.Standing != retained {
			e.Standing, e.Verdict, r.dirty = retained, verdict{}, true
			r.warnf("%s is retained: %s", e.Key, reason)
			r.emit(ctx, EventObjectRetained, e.Key, reason)
		}
	case op == safety.OpDelete:
		if s.deleted = append(s.deleted, e); !terminating(r.live[e.Key].object) {
			r.emit(ctx, EventObjectDeleted, e.Key, "")
		}
		delete(r.live, e.Key)
	default:
		s.finished = append(s.finished, e)
	}
}

// disown strips the owner references that the release gave an object, or the
// garbage collector would delete what the gate has kept. It runs on a worker.
func (r *run) disown(ctx context.Context, e *entry) error {
	live := r.live[e.Key].object
	for conflicts := 0; live != nil; conflicts++ {
		owners := live.GetOwnerReferences()
		kept := slices.DeleteFunc(slices.Clone(owners), func(ref metav1.OwnerReference) bool { return slices.Contains(e.Owners, ref.UID) })
		if len(kept) == len(owners) {
			return nil
		}
		patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"ownerReferences": kept, "resourceVersion": live.GetResourceVersion()}})
		if err != nil {
			return err
		}
		if err := r.hold(ctx); err != nil {
			return err
		}
		if _, err = r.cluster.Patch(ctx, RefOf(live), patch, WriteOptions{Manager: editor}); !apierrors.IsConflict(err) || conflicts == maxConflicts {
			return err
		}
		if live, err = r.get(ctx, RefOf(live)); err != nil {
			return err
		}
	}
	return nil
}

// finalizers names what keeps an object from going, as the end of a sentence.
func finalizers(live *unstructured.Unstructured) string {
	if names := live.GetFinalizers(); len(names) > 0 {
		return ", and waits for finalizer " + printable.Line(strings.Join(names, ", "))
	}
	return ""
}
