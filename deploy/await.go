package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
// An error of call's own is returned as it is.
func (d *Deployer) Await(ctx context.Context, call func(context.Context) (Result, error)) (Result, error) {
	var last Result
	var lastErr error
	var awaited pursuit
	for {
		result, err := call(context.WithValue(ctx, pursuitKey{}, awaited))
		if len(result.pursuit.actions) > 0 {
			awaited = result.pursuit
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
