package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// giveUpOnHooks fails the hook that the last attempt was still waiting for.
func (r *run) giveUpOnHooks() {
	for id, run := range r.state.Op.Hooks {
		if run.Phase == HookRunning {
			_, event, _ := strings.Cut(id, "/")
			run.Phase, run.Completed, r.state.Op.Untidy = HookFailed, r.now(), bundle.HookEvent(event)
			r.setHookRun(id, run)
		}
	}
}

// tidyFailure ends the event whose hook has failed. An error that lasts is given
// up on, so that it cannot stand in the way of a retry or a rollback.
func (r *run) tidyFailure(ctx context.Context) error {
	op := &r.state.Op
	if op.Untidy == "" {
		return nil
	}
	t, err := r.desired(ctx)
	if err == nil {
		err = r.tidyHooks(ctx, t.hooksFor(op.Untidy, r.steps()), op.Untidy, true)
	}
	if err != nil {
		if ctx.Err() != nil || r.peeking || errors.Is(err, ErrBusy) || r.now().Sub(op.Since) < pollLatest {
			return err
		}
		r.warnf("%v", err)
	}
	op.Untidy, r.dirty = "", true
	return nil
}

// tidyHooks ends an event: it applies the delete policies, and gives Jobs their time to live.
func (r *run) tidyHooks(ctx context.Context, hooks []*hook, event bundle.HookEvent, afterFailure bool) error {
	op := &r.state.Op
	for _, h := range slices.Backward(hooks) {
		id := hookID(h, event)
		phase := op.Hooks[id].Phase
		if afterFailure && !h.runs() {
			phase = cmp.Or(phase, HookSucceeded) // an earlier call may have got as far as forgetting it
		}
		if phase == HookSucceeded && slices.Contains(h.deleteWhen, bundle.HookSucceeded) || phase == HookFailed && slices.Contains(h.deleteWhen, bundle.HookFailed) {
			if _, known := op.Hooks[id]; known && afterFailure && !h.runs() {
				// It did no work, and the retry may need it: a ServiceAccount, say.
				delete(op.Hooks, id)
				if err := r.save(ctx); err != nil {
					return err
				}
			}
			if err := r.deleteHook(ctx, h, id); refused(err) {
				r.warnf("hook %s cannot be removed: %v", h.shownKey(), err)
			} else if err != nil {
				return fmt.Errorf("removing hook %s: %w", h.shownKey(), err)
			}
		}
	}
	inventory := r.state.index()
	return r.restoreTTLs(ctx, func(key bundle.Key) bool { return inventory[key] == nil })
}

// deleteHook deletes the objects that the operation's attempts have created for a hook.
func (r *run) deleteHook(ctx context.Context, h *hook, id string) error {
	for _, ref := range r.state.Op.addresses(h, id) {
		delete(r.live, ref.Key)
		live, err := r.readOne(ctx, ref)
		if err != nil {
			return err
		}
		if live == nil || !r.state.Op.began(live, id) {
			continue
		}
		delete(r.live, ref.Key)
		d := safety.Deletion{Object: ref.Key, Live: live, Hook: true, Applied: r.inManifest(r.state.index()[ref.Key])}
		if op, _, err := r.delete(ctx, d); err != nil {
			return err
		} else if op == safety.OpDelete {
			r.emit(ctx, EventObjectDeleted, ref.Key, "")
		}
	}
	return nil
}
