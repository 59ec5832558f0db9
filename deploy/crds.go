package deploy

import (
	"context"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/readiness"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
)

// A crdWaiter waits until the CRDs that a revision has applied are established and served.
type crdWaiter struct {
	view *view
	memo *memo
}

// awaitedCRDs are those that one attempt has applied, and last saw not established.
type awaitedCRDs struct {
	operation string
	attempt   int
	refs      []object.Ref
}

// await waits for the CRDs among objects, which have just been applied.
func (w *crdWaiter) await(ctx context.Context, op *state.Operation, rev *desired.Revision, objects []*desired.Object) (outcome, error) {
	crds := slices.DeleteFunc(desired.Refs(objects), func(ref object.Ref) bool { return !object.IsCRD(ref.Key) })
	if out := w.established(op, crds); out != done || len(readiness.Unserved(rev, objects, w.view.apis())) == 0 {
		return out, nil
	}
	if err := w.view.rediscover(ctx); err != nil {
		return outcome{}, err
	}
	// A CRD that is excluded, or that already existed, may never serve the chart's versions.
	if waiting := readiness.Unserved(rev, objects, w.view.apis()); len(waiting) > 0 && w.view.now().Sub(op.Since) < pollLatest {
		return waitingFor("%s", printable.List(waiting)), nil
	}
	return done, nil
}

// stillWaiting reads only the CRDs that the last call waited for. While they are
// not established, a call need not decode a revision, which can take a second.
func (w *crdWaiter) stillWaiting(ctx context.Context, op *state.Operation) (outcome, error) {
	last := w.memo.crds
	if last.operation != op.ID || last.attempt != op.Attempt {
		return done, nil
	}
	if err := w.view.read(ctx, last.refs); err != nil {
		return outcome{}, err
	}
	if len(present(w.view.live, last.refs)) < len(last.refs) {
		return done, nil // one has to be applied again
	}
	return w.established(op, last.refs), nil
}

// established judges CRDs that have been read, and remembers those to wait for.
func (w *crdWaiter) established(op *state.Operation, crds []object.Ref) outcome {
	awaited := awaitedCRDs{operation: op.ID, attempt: op.Attempt}
	var waiting []string
	for _, ref := range crds {
		if !readiness.Established(w.view.live[ref.Key].Object) {
			awaited.refs, waiting = append(awaited.refs, ref), append(waiting, fmt.Sprintf("%s is not established", ref.Key))
		}
	}
	if w.memo.crds = awaited; len(waiting) > 0 {
		return waitingFor("%s", printable.List(waiting))
	}
	return done
}
