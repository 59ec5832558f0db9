package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// runHooks takes the hooks of an event one step further.
func (r *run) runHooks(ctx context.Context, event bundle.HookEvent) (observation, error) {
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
		obs, err := r.runHook(ctx, h, event)
		switch {
		case err != nil && r.outlook(t, nil).ownWebhook(err.Error()):
			obs = waitingFor("hook %s: %s", h.shownKey(), explain(h.object, err))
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
func (r *run) runHook(ctx context.Context, h *hook, event bundle.HookEvent) (observation, error) {
	op, id := &r.state.Op, hookID(h, event)
	stamp := op.stamp(id, op.Attempt)
	for i, ref := range op.addresses(h, id) {
		if i > 0 && op.Hooks[id].Phase != HookRunning {
			break
		}
		delete(r.live, ref.Key)
		live, err := r.readOne(ctx, ref)
		if err != nil {
			return observation{}, err
		} else if live == nil {
			continue
		}
		// One that has outlasted its attempt is not cut short: it may be a migration.
		waiting, failure := hookOutcome(live)
		goesOn := op.began(live, id) && failure == nil && !terminating(live) && (waiting == "" || op.Hooks[id].Phase != HookFailed)
		if goesOn || helmmeta.Annotation(live, stampAnnotation) == stamp {
			return r.observeHook(ctx, h, id, live)
		}
	}
	ref := h.at(stamp)
	live, err := r.startHook(ctx, h, ref, stamp)
	if errors.Is(err, errWait) {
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
func (r *run) startHook(ctx context.Context, h *hook, ref Ref, stamp string) (*unstructured.Unstructured, error) {
	o, e := *h.object, r.state.index()[ref.Key]
	o.Ref, o.body = ref, h.body.DeepCopy()
	o.body.SetName(ref.Name)
	if err := unstructured.SetNestedField(o.body.Object, stamp, "metadata", "annotations", stampAnnotation); err != nil {
		return nil, mark(errRefused, err)
	}
	withholdTTL(o.body)
	inManifest := r.inManifest(e)
	if inManifest {
		_ = helmmeta.Own(o.body, r.id.Name, r.id.Namespace) // labels that are not a map fail the write
	}
	if s := r.shipHook(&o, &r.state.Op); s.live != nil {
		switch fate, err := r.leftover(h, s, e, inManifest); {
		case fate == safety.OpDelete:
			if err := r.replaceHook(ctx, s.live, e); err != nil {
				return nil, err
			}
		case fate == safety.OpRetain && (!inManifest || r.state.Op.Phase == safety.PreHooks):
			err := r.send(ctx, s, r.write)
			return s.answer, err
		default: // once the manifest is applied, its version stands
			return s.live, err
		}
	}
	if err := r.hold(ctx); err != nil {
		return nil, err
	}
	return r.cluster.Create(ctx, o.body, WriteOptions{Manager: r.opts.FieldManager})
}

// inManifest reports whether the release keeps the object of an entry, which may be nil.
func (r *run) inManifest(e *entry) bool {
	return e != nil && e.Standing == current && r.state.Op.Action != safety.Uninstall
}

// leftover decides what becomes of an object that has a hook's name: it is
// deleted, retained and updated in place, or left as it is. The last is an
// error if it is someone else's.
func (r *run) leftover(h *hook, s *shipment, e *entry, inManifest bool) (safety.Op, error) {
	d := deletionOf(h.Key, s.live, e)
	d.Hook, d.Applied = true, inManifest && r.stranger(s.live, e) == ""
	op, reason := r.gate().Judge(d)
	switch {
	case h.runs():
	case op == safety.OpLeave && (d.Applied || r.policy().TakeOwnership):
		return safety.OpRetain, nil
	case op == safety.OpDelete && len(drift.Preserve(s.body, s.live, s.opts).Suppressed) > 0:
		if frozen(s.live) {
			return safety.OpLeave, nil
		}
		return safety.OpRetain, nil
	}
	if op == safety.OpLeave && !d.Applied {
		return op, markf(errRefused, "an object of its name exists, and %s", reason)
	}
	return op, nil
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
	r.noteWithheld(h.body, live)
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
