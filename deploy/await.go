package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/safety"
)

// Apply is [Deployer.Reconcile], and then waits as [Deployer.Await] does. It
// reads the source only until the release has taken it.
func (d *Deployer) Apply(ctx context.Context, release Release) (Result, error) {
	taken := false
	return d.Await(ctx, func(ctx context.Context) (Result, error) {
		if taken {
			return d.Maintain(ctx, release.ID())
		}
		result, err := d.Reconcile(ctx, release)
		taken = err == nil
		return result, err
	})
}

// Await repeats a call, such as [Deployer.Uninstall], for as long as its result
// asks for that: through waits, retries, and another writer's lock. The result
// is the last call's, with the latest plan and every warning.
//
// If another writer supersedes what the call has begun, Await fails with
// [ErrStale] and does not fight back: a waiting uninstall, say, leaves a new
// install alone. For that, call must pass on the context that it is given.
func (d *Deployer) Await(ctx context.Context, call func(context.Context) (Result, error)) (Result, error) {
	var last Result
	var lastErr error
	var awaited pursuit
	for {
		result, err := call(context.WithValue(ctx, pursuitKey{}, awaited))
		if err == nil {
			awaited = result.pursuit
		} else if result.Plan != nil && result.written {
			awaited = pursuit{} // the call may have superseded it itself
		}
		if err != nil && ctx.Err() != nil && last.RequeueAfter > 0 {
			last.written = last.written || result.written
			return last, gaveUp(ctx.Err(), last, lastErr)
		}
		result.Plan = cmp.Or(result.Plan, last.Plan)
		result.Warnings = slices.Concat(last.Warnings, slices.DeleteFunc(result.Warnings, func(w string) bool { return slices.Contains(last.Warnings, w) }))
		result.written = result.written || last.written
		if e, ok := errors.AsType[*Error](err); ok {
			e.Written = result.written
		}
		if result.RequeueAfter == 0 || result.Phase.AtRest() && !errors.Is(err, ErrBusy) {
			return result, err
		}
		if slept := d.opts.Clock.Sleep(ctx, result.RequeueAfter); slept != nil {
			return result, gaveUp(slept, result, err)
		}
		last, lastErr = result, err
	}
}

// gaveUp says what a release was waiting for when its caller stopped.
func gaveUp(cause error, result Result, last error) error {
	why := errors.New(result.Message)
	if e, ok := errors.AsType[*Error](last); ok && errors.Is(e, ErrBusy) {
		why = e.Err
	}
	return &Error{Release: result.id, Retryable: true, Written: result.written, Err: fmt.Errorf("%w: %w", cause, why)}
}

// A pursuit is the action that [Deployer.Await] is seeing through. It travels
// in the context, so that it is checked against the very state that is then locked.
type pursuit struct {
	// by tells a release from its namesake in another cluster.
	by        *Deployer
	at        Location
	revision  int
	input     string
	uninstall bool
}

type pursuitKey struct{}

func (r *run) pursuit() pursuit {
	op := r.state.Op
	return pursuit{by: r.Deployer, at: r.id.location(), revision: op.Revision, input: op.Input, uninstall: op.Action == safety.Uninstall}
}

// checkPursuit fails if the action that is awaited is no longer the release's.
func (r *run) checkPursuit(ctx context.Context) error {
	p, _ := ctx.Value(pursuitKey{}).(pursuit)
	switch op, now := r.state.Op, r.pursuit(); {
	case p.by != now.by, p.at != now.at, p.revision == 0, p == now:
		return nil
	case p.uninstall && (now.uninstall || !r.exists()):
		return nil
	case op.Automatic && !now.uninstall && op.Revision == p.revision+1 && op.FailedInput == p.input:
		return nil // it failed, and this is its rollback
	case !r.exists():
		return markf(ErrStale, "revision %d was overtaken by another writer's uninstall", p.revision)
	case p.uninstall:
		return markf(ErrStale, "the uninstall was overtaken by another writer's %s", op.verb())
	default:
		return markf(ErrStale, "revision %d was overtaken by another writer's %s", p.revision, op.verb())
	}
}
