package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// Apply is [Deployer.Reconcile], and then waits until the release is at rest.
// It states its input only once, or two callers that wait on one release would
// supersede each other for ever: the one that is overtaken gets [ErrStale].
func (d *Deployer) Apply(ctx context.Context, release Release) (Result, error) {
	taken := ""
	return d.Await(ctx, func(ctx context.Context) (Result, error) {
		if taken != "" {
			return d.do(ctx, release.ID(), func(r *run) error { return r.follow(ctx, taken) })
		}
		result, err := d.Reconcile(ctx, release)
		if err == nil {
			taken = result.taken
		}
		return result, err
	})
}

// follow goes on with the operation that an input has begun.
func (r *run) follow(ctx context.Context, input string) error {
	err := r.openStored(ctx, nil)
	switch op := r.state.Op; {
	case errors.Is(err, ErrNotFound):
		return markf(ErrStale, "another writer has uninstalled it")
	case err != nil:
		return err
	case op.Input != input && op.FailedInput != input:
		return markf(ErrStale, "it was overtaken by another writer's %s of revision %d", op.verb(), op.Revision)
	}
	return r.advance(ctx)
}

// Await repeats a call, such as [Deployer.Uninstall], for as long as its result
// asks for that: through waits, retries, and another writer's lock. The result
// is the last call's, with the latest plan and every warning.
func (d *Deployer) Await(ctx context.Context, call func(context.Context) (Result, error)) (Result, error) {
	var last Result
	var lastErr error
	for {
		result, err := call(ctx)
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
