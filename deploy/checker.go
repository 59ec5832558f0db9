package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/safety"
)

// A checker makes the dry runs of preflight. Package preflight says which are
// needed, and what their answers mean.
type checker struct{ *inspector }

// checkObjects dry-runs those of a revision's objects that have to be written. An
// error means that a dry run was neither accepted nor refused.
func (c *checker) checkObjects(ctx context.Context, snap preflight.Snapshot, rev *desired.Revision, objects []*desired.Object, work *preflight.PendingWork) ([]*preflight.Result, error) {
	owned, apis := desired.Keys(rev.Objects), c.view.apis()
	results := make([]*preflight.Result, len(objects))
	errs := each(ctx, c.workers, objects, func(i int, o *desired.Object) (err error) {
		tooEarly := work.TooEarly(o, apis)
		r := snap.Classify(c.request(rev, o), owned[o.Key], tooEarly)
		switch results[i] = r; {
		case r.Op == "" || r.Refusal != "":
		case tooEarly != "":
			err = work.ReadFailure(o, snap.Live[o.Key].Err)
		case object.Terminating(r.Live):
			err = c.checkReplacement(ctx, r, work)
		default:
			err = c.checkWrite(ctx, snap, r, work)
			if snap.Gate.Policy.RefuseUnknownFields && !rev.Old {
				r.RefuseUndeclared(work)
			}
		}
		if err != nil {
			return fmt.Errorf("checking %s: %w", o.Key, err)
		}
		return nil
	})
	return results, cmp.Or(errs...)
}

func (c *checker) checkWrite(ctx context.Context, snap preflight.Snapshot, r *preflight.Result, work *preflight.PendingWork) error {
	err := snap.Live[r.Key].Err
	if err == nil {
		err = c.dryRun.write(ctx, r.Request)
	}
	if err == nil {
		r.Accepted(work, c.dryRun.managers)
		return nil
	} else if snap.Defer(r, work, err) {
		return nil
	}
	switch fields, noVerdict := c.dryRun.immutableFields(ctx, r.Request, err); {
	case noVerdict != nil:
		return noVerdict
	case len(fields) > 0:
		owns, err := lostByRecreating(ctx, c.view, snap.Gate, r.Live)
		if err != nil {
			return err
		}
		if snap.ResolveImmutable(r, work, fields, owns); r.Op == safety.OpRecreate {
			if err := c.dryRun.delete(ctx, r.Live); err != nil {
				r.Refuse(safety.ProblemImmutable, fmt.Sprintf("%s, and it cannot be recreated: %v", r.Reason, err))
			}
		}
	case apierror.RefusedOrUnserved(err):
		r.Refuse(preflight.ReasonFor(err), r.Explain(err))
	default:
		return err
	}
	return nil
}

// checkReplacement checks a new object while an old one of the same name is still
// being deleted. That works because the server validates before it checks the
// name.
func (c *checker) checkReplacement(ctx context.Context, r *preflight.Result, work *preflight.PendingWork) error {
	switch err := c.dryRun.create(ctx, r.Body); {
	case err == nil, preflight.BlockedOnlyByLiveObject(err):
	case apierrors.IsInvalid(err):
		r.Refuse(preflight.ReasonFor(err), r.Explain(err))
	case !apierror.Refused(err) && work.DeferralReason(&r.Object, err) == "":
		return err
	}
	return nil
}

// checkHooks dry-runs the creation of some of an operation's hooks, in the order
// in which they run. The hooks in first run before the objects are applied, and
// the others after.
func (c *checker) checkHooks(ctx context.Context, snap preflight.Snapshot, rev *desired.Revision, op *state.Operation, hooks, first []*desired.Hook, work *preflight.PendingWork) ([]preflight.HookResult, error) {
	var named []object.Ref
	for _, h := range hooks {
		if h.Name != "" {
			named = append(named, h.Ref)
			work.Expect(h.Key)
		}
	}
	if err := c.view.read(ctx, named); err != nil {
		return nil, err
	}
	owned, apis, usage := desired.Keys(rev.Objects), c.view.apis(), newUsageReader(c.view, snap.Gate)
	existing := make([]deletion.ExistingHook, len(hooks))
	for i, h := range hooks {
		existing[i] = deletion.ExistingHook{Hook: h, Request: c.hookRequest(snap.State, rev, op, h.Object), Entry: snap.State.Entry(h.Key), InManifest: owned[h.Key]}
		if err := c.readUse(ctx, &existing[i], usage); err != nil {
			return nil, fmt.Errorf("checking hook %s: %w", h.Key, err)
		}
	}
	results := make([]preflight.HookResult, len(hooks))
	errs := each(ctx, c.workers, hooks, func(i int, h *desired.Hook) (err error) {
		if results[i] = (preflight.HookResult{Hook: h, Unchecked: work.TooEarly(h.Object, apis)}); results[i].Unchecked != "" {
			return nil
		}
		afterWork := !slices.Contains(first, h) || slices.ContainsFunc(hooks[:i], (*desired.Hook).RunsPods)
		err = c.checkHook(ctx, snap, existing[i])
		results[i], err = preflight.JudgeHook(h, work, afterWork, err)
		if err == nil && snap.Gate.Policy.RefuseUnknownFields && !rev.Old {
			err = c.checkHookFields(ctx, &results[i], work)
		}
		if err != nil {
			return fmt.Errorf("checking hook %s: %w", h.Key, err)
		}
		return nil
	})
	return results, cmp.Or(errs...)
}

func (c *checker) checkHook(ctx context.Context, snap preflight.Snapshot, hook deletion.ExistingHook) error {
	h, req := hook.Hook, hook.Request
	if err := snap.Live[h.Key].Err; err != nil {
		return err
	}
	if req.Live != nil {
		switch decision, err := hook.Decide(snap.Gate); decision {
		case safety.OpDelete:
			if err := c.dryRun.delete(ctx, req.Live); err != nil {
				return err
			}
		case safety.OpRetain:
			return c.dryRun.write(ctx, req)
		default:
			return err
		}
	}
	err := c.dryRun.create(ctx, h.Body)
	if apierrors.IsAlreadyExists(err) || req.Live != nil && preflight.BlockedOnlyByLiveObject(err) {
		return nil
	}
	return err
}

// checkHookFields looks for unknown fields in a hook that has passed so far. A
// create silently drops them, so only an apply finds them. Any other refusal of
// that apply, such as of a change to the existing hook, does not matter.
func (c *checker) checkHookFields(ctx context.Context, r *preflight.HookResult, work *preflight.PendingWork) error {
	if r.Unchecked != "" || r.Refusal != "" {
		return nil
	}
	req := &apply.Request{Object: desired.Object{Ref: r.Address(""), Body: r.Body.DeepCopy()}}
	req.Body.SetName(req.Name)
	if err := c.dryRun.apply(ctx, req); err != nil && !apierror.Refused(err) && work.DeferralReason(r.Object, err) == "" {
		return err
	}
	r.RefuseUndeclared(work, req)
	return nil
}

// recheck makes the deferred dry runs of an operation that have become possible,
// so that a problem stops it before more is written. The hooks in first have yet
// to run before its objects are applied.
func (c *checker) recheck(ctx context.Context, snap preflight.Snapshot, rev *desired.Revision, op *state.Operation, first []*desired.Hook) (preflight.Recheck, error) {
	if len(op.Unchecked) == 0 {
		return preflight.Recheck{}, nil
	}
	if err := c.readRevision(ctx, snap.State, rev); err != nil {
		return preflight.Recheck{}, err
	}
	work := snap.PendingWork(rev, first)
	if len(op.CRDs) > 0 {
		for _, o := range rev.CRDs {
			work.Expect(o.Key)
		}
	}
	objects := slices.DeleteFunc(slices.Concat(rev.CRDs, rev.Objects), func(o *desired.Object) bool { return !slices.Contains(op.Unchecked, o.Key) })
	results, err := c.checkObjects(ctx, snap, rev, objects, work)
	if err != nil {
		return preflight.Recheck{}, err
	}
	hooks := slices.DeleteFunc(rev.HooksOf(op.Action, op.StepsUnder(snap.Gate.Policy)), op.HookSucceeded)
	for _, h := range hooks {
		work.Expect(h.Key)
	}
	hooks = slices.DeleteFunc(hooks, func(h *desired.Hook) bool { return !slices.Contains(op.Unchecked, h.ShownKey()) })
	hookResults, err := c.checkHooks(ctx, snap, rev, op, hooks, first, work)
	if err != nil {
		return preflight.Recheck{}, err
	}
	return preflight.Rechecked(op, results, hookResults), nil
}
