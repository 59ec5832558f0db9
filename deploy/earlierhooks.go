package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/readiness"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A revision can begin while a hook of an earlier one, such as a migration, is
// still running. The new hooks could replace that hook, delete its service account
// or race with it, so they wait. The wait ends at the timeout, or a hung hook
// would block the input that fixes it.

// planEarlierHooks finds the hooks that op has to wait for, and says in the plan what becomes of each.
func (p *planner) planEarlierHooks(ctx context.Context, s *state.State, op *state.Operation, prop *proposal) error {
	hooks := prop.revision.HooksOf(op.Action, op.StepsUnder(s.Settings.Policy))
	if len(hooks) == 0 {
		return nil
	}
	refs, err := p.mayBeRunning(ctx, s, hooks)
	if err == nil {
		err = p.view.read(ctx, refs)
	}
	if err != nil {
		return err
	}
	seen := map[bundle.Key]bool{}
	for _, ref := range refs {
		live := p.view.live[ref.Key].Object
		if seen[ref.Key] || !readiness.Unfinished(live) {
			continue
		}
		seen[ref.Key] = true
		replaced := slices.ContainsFunc(hooks, func(h *desired.Hook) bool { return h.Key == ref.Key })
		var warning string
		switch working := hookRunning(ctx, p.view.reader, live); {
		case working && replaced:
			warning, op.EarlierHooks = "is still running; it is awaited, and killed if it outlasts the timeout", append(op.EarlierHooks, ref)
		case working:
			warning, op.EarlierHooks = "is still running; the new hooks wait for it until the timeout", append(op.EarlierHooks, ref)
		case replaced:
			warning = "has not finished, and is replaced since none of its containers is running"
		default:
			continue
		}
		prop.plan.Warnings = append(prop.plan.Warnings, fmt.Sprintf("hook %s %s", ref.Key, warning))
	}
	return nil
}

// mayBeRunning returns the Jobs and Pods that have the name of one of hooks, and
// those that the current operation has not seen succeed.
func (p *planner) mayBeRunning(ctx context.Context, s *state.State, hooks []*desired.Hook) ([]object.Ref, error) {
	refs := slices.Clone(s.Op.EarlierHooks)
	for _, h := range hooks {
		if h.RunsPods() && h.Name != "" {
			refs = append(refs, h.Ref)
		}
	}
	if !s.Op.HasUnfinishedHook() {
		return refs, nil
	}
	current, err := p.manifests.current(ctx, s)
	if errors.Is(err, ErrUnreadable) { // a damaged record must not block a new revision
		return refs, nil
	} else if err != nil {
		return nil, err
	}
	return append(refs, s.Op.UnfinishedHooks(current.Hooks)...), nil
}

func hookRunning(ctx context.Context, reader Reader, hook *unstructured.Unstructured) bool {
	var pods []*unstructured.Unstructured
	if object.IsJob(bundle.KeyOf(hook)) {
		pods, _ = listSelected(ctx, reader, "Pod", hook) // without them, the Job's status decides
	}
	return readiness.HookRunning(hook, pods)
}

// awaitEarlier waits for the earlier hooks that the plan found running. It returns
// advanced once they have ended or the timeout has passed.
func (r *hookRunner) awaitEarlier(ctx context.Context) (outcome, error) {
	s := r.journal.state
	for _, ref := range s.Op.EarlierHooks {
		live, err := r.inspector.view.readAgain(ctx, ref)
		if err != nil {
			return outcome{}, err
		} else if !readiness.Unfinished(live) {
			continue
		}
		out := waitingFor("hook %s of an earlier revision is still running; delete it to go on at once", ref.Key)
		if s.After(safety.Observation{Outcome: safety.Pending}, r.now()) == s.Op.Progress {
			return out, nil
		}
		r.report.warnf("hook %s of an earlier revision has outlasted the timeout", ref.Key)
	}
	r.inspector.view.invalidate() // they may have changed anything
	r.journal.update(func(s *state.State) { s.Op.EarlierHooks = nil })
	// Store this now, or the next call could mistake our own hook for the earlier one.
	return advanced, r.journal.save(ctx)
}
