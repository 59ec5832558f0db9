package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"weak"

	"github.com/safehelm/safehelm/deploy/internal/state"
)

// Apply installs or upgrades a release, and blocks until the rollout ends. It
// calls [Deployer.Reconcile] and waits as [Deployer.Await] does. Once the input
// has been accepted, the source is not read again.
func (d *Deployer) Apply(ctx context.Context, release Release) (Result, error) {
	return d.Await(ctx, d.Follow(release.ID(), func(ctx context.Context) (Result, error) { return d.Reconcile(ctx, release) }))
}

// Follow returns a function for [Deployer.Await] that calls begin until begin
// succeeds, and [Deployer.Maintain] afterwards. The input and tokens are thus sent
// only once. A token sent on every poll would act again whenever another writer
// had used a different one.
func (d *Deployer) Follow(id ID, begin func(context.Context) (Result, error)) func(context.Context) (Result, error) {
	var begun *Deployer
	return func(ctx context.Context) (Result, error) {
		if begun != nil {
			return begun.Maintain(ctx, id)
		}
		result, err := begin(ctx)
		if err == nil {
			begun = d.WithReadiness(result.readiness).WithGuards(result.guards...)
		}
		return result, err
	}
}

// Await repeats a call, such as [Deployer.Uninstall], for as long as the result
// has a RequeueAfter: through waits, retries, and another writer's lock. The
// result is the last call's, with the latest plan and every warning. It also
// waits, for up to the release's timeout, for an API server that is starting or
// has gone down.
//
// If another writer supersedes the action, Await fails with [ErrStale] instead of
// starting over, so a waiting uninstall never removes a new install. To detect
// this, call must pass on the context that it is given. An error that call itself
// makes is returned unchanged.
func (d *Deployer) Await(ctx context.Context, call func(context.Context) (Result, error)) (Result, error) {
	var last Result
	var lastErr error
	var awaited awaitedAction
	var down outage
	for {
		result, err := call(context.WithValue(ctx, awaitedKey{}, awaited))
		if len(result.awaited.operations) > 0 {
			awaited = result.awaited
		}
		if err != nil && ctx.Err() != nil && last.RequeueAfter > 0 {
			last.Written = last.Written || result.Written
			return last, canceledError(ctx.Err(), last, lastErr)
		}
		result.Plan, result.Notes = cmp.Or(result.Plan, last.Plan), cmp.Or(result.Notes, last.Notes)
		result.Warnings = slices.Concat(last.Warnings, slices.DeleteFunc(result.Warnings, func(w string) bool { return slices.Contains(last.Warnings, w) }))
		result.Written = result.Written || last.Written
		if e, ok := errors.AsType[*Error](err); ok {
			e.Written = result.Written
		}
		if after := down.retryAfter(result, err, d.now()); after > 0 {
			result.RequeueAfter = after
		} else if result.RequeueAfter == 0 || result.Phase.AtRest() && !errors.Is(err, ErrBusy) {
			return result, err
		}
		if slept := d.opts.Clock.Sleep(ctx, result.RequeueAfter); slept != nil {
			return result, canceledError(slept, result, err)
		}
		last, lastErr = result, err
	}
}

// canceledError returns the error of an Await whose context has ended. It says what the
// release was waiting for.
func canceledError(cause error, result Result, last error) error {
	why := errors.New(result.Message)
	if e, ok := errors.AsType[*Error](last); ok && errors.Is(e, ErrBusy) {
		why = e.Err
	}
	return &Error{Release: result.id, Retryable: true, Written: result.Written, Err: fmt.Errorf("%w: %w", cause, why)}
}

// awaitedAction identifies the operation that [Deployer.Await] waits for. It is
// passed in the context, so that the call can check it against the same state that
// it then locks.
type awaitedAction struct {
	// by distinguishes releases of the same name in different clusters. The pointer is
	// weak so that printing a Result cannot reach the cluster's credentials.
	by weak.Pointer[Deployer]
	at Location
	// operations is empty after a call that failed before it began any.
	operations []state.Identity
}

type awaitedKey struct{}

// awaitedIn returns the operations of a release that the caller is waiting for, if any.
func awaitedIn(ctx context.Context, d *Deployer, id ID) []state.Identity {
	if a, _ := ctx.Value(awaitedKey{}).(awaitedAction); a.by == d.origin && a.at == id.location() {
		return a.operations
	}
	return nil
}

func newAwaitedAction(d *Deployer, id ID, operations ...state.Identity) awaitedAction {
	return awaitedAction{by: d.origin, at: id.location(), operations: operations}
}
