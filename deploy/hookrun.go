package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// stampAnnotation ties a hook's object to the run that created it, as
// "<operation>/<hook>/<event>#<attempt>". It is what lets any process tell the
// hook that it is waiting for from a leftover.
const stampAnnotation = "safehelm/hook-run"

// withheld is a hook Job that is created without its ttlSecondsAfterFinished,
// or it could vanish before its outcome is stored.
type withheld struct {
	Ref
	UID types.UID `json:"uid"`
	TTL int64     `json:"ttl"`
}

// runHooks takes the hooks of an event one step further.
func (r *run) runHooks(ctx context.Context, event bundle.Event) (observation, error) {
	if steps := r.steps(); event == bundle.Test && steps.Tests == "" || event != bundle.Test && steps.NoHooks {
		return done, nil
	}
	t, err := r.desired(ctx)
	if err != nil {
		return observation{}, err
	}
	hooks := t.hooksFor(event, r.steps())
	for _, h := range hooks {
		if r.state.Op.Hooks[hookID(h, event)].Phase == HookSucceeded {
			continue
		}
		obs, err := r.runHook(ctx, t, h, event)
		switch {
		case err != nil && (refused(err) || meta.IsNoMatchError(err)) && r.outlook(t, nil).excuse(h.object, err) == "" && !r.mayYetExist(err):
			obs = failed("hook %s: %s", h.shownKey(), explain(h.object, err))
		case err != nil:
			return observation{}, fmt.Errorf("hook %s: %w", h.shownKey(), err)
		}
		if obs.Outcome == safety.Failed {
			// The failure is stored first, or a crash would find no hook and run it again.
			r.step(ctx, obs)
			r.state.Op.Untidy = event
			return observation{}, r.save(ctx)
		}
		return obs, nil
	}
	return done, r.tidyHooks(ctx, hooks, event, false)
}

// mayYetExist reports whether a hook lacks an API that an earlier one may just have defined.
func (r *run) mayYetExist(err error) bool {
	return meta.IsNoMatchError(err) && r.now().Sub(r.state.Op.Since) < pollLatest
}

// runHook starts a hook or looks at it again. It has advanced if it has succeeded.
func (r *run) runHook(ctx context.Context, t *target, h *hook, event bundle.Event) (observation, error) {
	op, id := &r.state.Op, hookID(h, event)
	run := op.ID + "/" + id + "#"
	stamp := run + strconv.Itoa(op.Attempt)
	ref := h.at(stamp)
	delete(r.live, ref.Key)
	live, err := r.readOne(ctx, ref)
	if err != nil {
		return observation{}, err
	}
	if live != nil {
		found := helmmeta.Annotation(live, stampAnnotation)
		// One that outlasted its attempt's timeout may have succeeded since.
		if waiting, failure := hookOutcome(live); found == stamp || strings.HasPrefix(found, run) && waiting == "" && failure == nil && !terminating(live) {
			return r.observeHook(ctx, h, id, live)
		}
	}
	if live, err = r.startHook(ctx, t, h, ref, stamp, live); errors.Is(err, errWait) {
		return waitingFor("the last run of hook %s: %v", ref.Key, err), nil
	} else if err != nil {
		return observation{}, err
	}
	r.setHookRun(id, HookRun{Phase: HookRunning, Started: r.now()})
	r.emit(ctx, EventHookStarted, ref.Key, string(event))
	return r.observeHook(ctx, h, id, live)
}

func (r *run) setHookRun(id string, run HookRun) {
	if r.state.Op.Hooks == nil {
		r.state.Op.Hooks = map[string]HookRun{}
	}
	r.state.Op.Hooks[id], r.dirty = run, true
}

// startHook creates a hook's object, in place of any leftover.
func (r *run) startHook(ctx context.Context, t *target, h *hook, ref Ref, stamp string, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	o := *h.object
	o.Ref, o.body = ref, h.body.DeepCopy()
	o.body.SetName(ref.Name)
	if err := unstructured.SetNestedField(o.body.Object, stamp, "metadata", "annotations", stampAnnotation); err != nil {
		return nil, mark(errRefused, err)
	}
	if isJob(ref.Key) {
		unstructured.RemoveNestedField(o.body.Object, "spec", "ttlSecondsAfterFinished")
	}
	if old != nil {
		e := r.state.index()[ref.Key]
		switch fate, err := r.leftover(h, old, e, r.state.Op.Action != safety.Uninstall && keysOf(t.objects)[ref.Key]); fate {
		case safety.OpRetain:
			s := r.ship(&o, true)
			err := r.send(ctx, s, r.write)
			return s.answer, err
		case safety.OpDelete:
			if err := r.replaceHook(ctx, old, e); err != nil {
				return nil, err
			}
		default:
			return old, err
		}
	}
	if err := r.hold(ctx); err != nil {
		return nil, err
	}
	return r.cluster.Create(ctx, o.body, WriteOptions{Manager: r.opts.FieldManager})
}

// leftover decides what becomes of an object that has a hook's name: it is
// deleted, retained and updated in place, or left as it is. The last is an
// error unless the release's manifest holds it too.
func (r *run) leftover(h *hook, live *unstructured.Unstructured, e *entry, inManifest bool) (safety.Op, error) {
	d := deletionOf(h.Key, live, e)
	d.Hook, d.Applied = true, inManifest && r.stranger(live, e) == ""
	op, reason := r.gate().Judge(d)
	switch {
	case op != safety.OpLeave, d.Applied:
		return op, nil
	case r.policy().TakeOwnership && !h.runs():
		return safety.OpRetain, nil
	}
	return op, markf(errRefused, "an object of its name exists, and %s", reason)
}

func (r *run) replaceHook(ctx context.Context, old *unstructured.Unstructured, e *entry) error {
	d := deletionOf(bundle.KeyOf(old), old, e)
	d.Hook = true
	if _, _, err := r.delete(ctx, d); err != nil {
		return err
	}
	live, err := r.get(ctx, RefOf(old))
	if live != nil {
		return fmt.Errorf("%w%s", errWait, finalizers(live))
	}
	return err
}

// hookOutcome is Helm's: Jobs and Pods have to finish, and the rest to exist.
// A CRD has to be established too.
func hookOutcome(live *unstructured.Unstructured) (waiting string, err error) {
	switch key, phase := bundle.KeyOf(live), text(live, "status", "phase"); {
	case isJob(key):
		return jobOutcome(live)
	case isCRD(key) && trueCondition(live, "Established") == nil:
		return "it is not established", nil
	case !isCore(key, "Pod"), phase == "Succeeded":
		return "", nil
	case phase == "Failed":
		return "", errors.New(cmp.Or(text(live, "status", "message"), "it has failed"))
	}
	return "it has not finished", nil
}

func (r *run) observeHook(ctx context.Context, h *hook, id string, live *unstructured.Unstructured) (observation, error) {
	key, run := bundle.KeyOf(live), r.state.Op.Hooks[id]
	if run.Phase != HookRunning {
		run = HookRun{Phase: HookRunning, Started: r.now()}
		r.setHookRun(id, run)
	}
	if ttl, ok := field(h.body.Object, "spec", "ttlSecondsAfterFinished").(int64); ok && isJob(key) {
		if w := (withheld{RefOf(live), live.GetUID(), ttl}); !slices.Contains(r.state.Withheld, w) {
			r.state.Withheld, r.dirty = append(r.state.Withheld, w), true
		}
	}
	waiting, failure := hookOutcome(live)
	if waiting != "" {
		return waitingFor("hook %s: %s", key, waiting), nil
	}
	// It may have changed anything.
	clear(r.live)
	r.autoscalers, r.refreshed = nil, false
	run.Phase, run.Completed = HookSucceeded, r.now()
	if failure != nil {
		run.Phase = HookFailed
		r.setHookRun(id, run)
		obs := failed("hook %s: %v%s", key, failure, r.hookLogs(ctx, live))
		r.emit(ctx, EventHookFailed, key, r.clean(obs.Message))
		return obs, nil
	}
	r.setHookRun(id, run)
	logs := ""
	if slices.Contains(h.logWhen, bundle.HookSucceeded) {
		logs = strings.TrimPrefix(r.hookLogs(ctx, live), "; ")
	}
	r.emit(ctx, EventHookSucceeded, key, r.clean(logs))
	if h.runs() {
		return observation{Outcome: safety.Advanced}, r.save(ctx)
	}
	return observation{Outcome: safety.Advanced}, nil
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
func (r *run) tidyHooks(ctx context.Context, hooks []*hook, event bundle.Event, afterFailure bool) error {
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
			if err := r.deleteHook(ctx, h, op.ID+"/"+id+"#"); refused(err) {
				r.warnf("hook %s cannot be removed: %v", h.shownKey(), err)
			} else if err != nil {
				return fmt.Errorf("removing hook %s: %w", h.shownKey(), err)
			}
		}
	}
	return r.restoreTTLs(ctx)
}

// deleteHook deletes the objects that the attempts of one run have created.
func (r *run) deleteHook(ctx context.Context, h *hook, run string) error {
	var refs []Ref
	for attempt := r.state.Op.Attempt; attempt > 0 && len(refs) < 10; attempt-- {
		refs = append(refs, h.at(run+strconv.Itoa(attempt)))
	}
	for _, ref := range slices.Compact(refs) {
		delete(r.live, ref.Key)
		live, err := r.readOne(ctx, ref)
		if err != nil {
			return err
		}
		if live == nil || !strings.HasPrefix(helmmeta.Annotation(live, stampAnnotation), run) {
			continue
		}
		delete(r.live, ref.Key)
		if op, _, err := r.delete(ctx, safety.Deletion{Object: ref.Key, Live: live, Hook: true}); err != nil {
			return err
		} else if op == safety.OpDelete {
			r.emit(ctx, EventDeleted, ref.Key, "")
		}
	}
	return nil
}

func (r *run) restoreTTLs(ctx context.Context) error {
	for len(r.state.Withheld) > 0 {
		w := r.state.Withheld[0]
		if err := r.hold(ctx); err != nil {
			return err
		}
		// The UID keeps the patch from a later Job of the same name.
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{"ttlSecondsAfterFinished":%d}}`, w.UID, w.TTL)
		_, err := r.cluster.Patch(ctx, w.Ref, patch, WriteOptions{Manager: editor})
		if err != nil && !refused(err) && !apierrors.IsConflict(err) {
			return fmt.Errorf("setting the time to live of %s: %w", w.Key, err)
		}
		r.state.Withheld, r.dirty = r.state.Withheld[1:], true
	}
	return nil
}
