package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/readiness"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A hookRunner does the work of the phases PreHooks, PostHooks and Testing.
type hookRunner struct {
	journal   *journal
	manifests *manifests
	inspector *inspector
	writer    *writer
	ttls      *ttlKeeper
	logs      *logReader
	diagnoser *diagnoser
	report    *reporter
	now       func() time.Time
}

// run advances the hooks of an event by one step.
func (r *hookRunner) run(ctx context.Context, event bundle.HookEvent) (outcome, error) {
	s := r.journal.state
	if desired.Skipped(event, s.Steps()) {
		return done, nil
	}
	rev, err := r.manifests.current(ctx, s)
	if err != nil {
		return outcome{}, err
	}
	hooks := rev.HooksAt(event, s.Steps())
	next := slices.IndexFunc(hooks, func(h *desired.Hook) bool { return s.Op.Hooks[state.HookID(h, event)].Phase != state.HookSucceeded })
	if next < 0 {
		return done, r.cleanUp(ctx, rev, event, false)
	} else if len(s.Op.EarlierHooks) > 0 {
		return r.awaitEarlier(ctx)
	}
	out, err := r.runOne(ctx, rev, hooks[next], event)
	if err != nil {
		out, err = r.interpret(rev, hooks[next], err)
	}
	if out.Outcome == safety.Failed {
		out.failedHook = event
	}
	return out, err
}

// interpret decides whether an error fails the hook, or may go away.
func (r *hookRunner) interpret(rev *desired.Revision, h *desired.Hook, err error) (outcome, error) {
	s := r.journal.state
	work := runSnapshot(r.inspector, s).PendingWork(rev, nil)
	justDefined := meta.IsNoMatchError(err) && r.now().Sub(s.Op.Since) < pollLatest // perhaps by the hook before
	switch {
	// The quota of the hook's last run, or of a pruned object, is freed a moment after its deletion.
	case work.OwnWebhookFailed(err), apierror.QuotaExceeded(err):
		return waitingFor("hook %s: %s", h.ShownKey(), h.Explain(err)), nil
	case apierror.RefusedOrUnserved(err) && work.DeferralReason(h.Object, err) == "" && !justDefined:
		return failed("hook %s: %s", h.ShownKey(), h.Explain(err)), nil
	}
	return outcome{}, fmt.Errorf("hook %s: %w", h.ShownKey(), err)
}

// runOne starts a hook, or checks on it. It returns advanced if the hook has succeeded.
func (r *hookRunner) runOne(ctx context.Context, rev *desired.Revision, h *desired.Hook, event bundle.HookEvent) (outcome, error) {
	id := state.HookID(h, event)
	live, err := r.findRun(ctx, h, id)
	if err != nil {
		return outcome{}, err
	} else if live != nil {
		return r.observe(ctx, h, id, live)
	}
	stamp := r.journal.state.Op.Stamp(id)
	ref := h.Address(stamp)
	if live, err = r.start(ctx, rev, h, ref, stamp); errors.Is(err, apply.ErrWait) {
		return waitingFor("the last run of hook %s: %v", ref.Key, err), nil
	} else if err != nil {
		return outcome{}, err
	}
	r.journal.update(func(s *state.State) { s.Op.StartHook(id, r.now()) })
	r.report.emit(ctx, EventHookStarted, ref.Key, string(event))
	return r.observe(ctx, h, id, live)
}

// findRun returns the hook's object if this attempt has started it or is still
// waiting for it, and otherwise nil.
func (r *hookRunner) findRun(ctx context.Context, h *desired.Hook, id string) (*unstructured.Unstructured, error) {
	op := &r.journal.state.Op
	for i, ref := range op.HookAddresses(h, id) {
		if i > 0 && op.Hooks[id].Phase != state.HookRunning {
			break
		}
		live, err := r.inspector.view.readAgain(ctx, ref)
		if err != nil {
			return nil, err
		} else if live == nil {
			continue
		}
		// A hook that is still running from an earlier attempt is left to finish: it may be a migration.
		waiting, failure := readiness.Hook(live)
		goesOn := op.Started(live, id) && failure == nil && !object.Terminating(live) && (waiting == "" || op.Hooks[id].Phase != state.HookFailed)
		if goesOn || helmmeta.Annotation(live, state.StampAnnotation) == op.Stamp(id) {
			return live, nil
		}
	}
	return nil, nil
}

// start creates a hook's object, or replaces or updates an existing one.
func (r *hookRunner) start(ctx context.Context, rev *desired.Revision, h *desired.Hook, ref object.Ref, stamp string) (*unstructured.Unstructured, error) {
	s, release := r.journal.state, r.inspector.release
	run := desired.Object{Ref: ref, Document: h.Document, Body: state.WithoutTTL(h.Body).DeepCopy()}
	run.Body.SetName(ref.Name)
	for name, value := range map[string]string{state.StampAnnotation: stamp, state.HookOwnerAnnotation: release.Owner()} {
		if err := unstructured.SetNestedField(run.Body.Object, value, "metadata", "annotations", name); err != nil {
			return nil, errkind.Mark(apierror.ErrRefused, err)
		}
	}
	inManifest := inManifest(s, ref.Key)
	if inManifest {
		_ = helmmeta.Own(run.Body, release.Name, release.Namespace) // labels that are not a map fail the write
	} else if deletion.Protected(ref.GroupKind(), s.Settings.Policy) {
		// An uninstall ignores hooks, so it would not remove the owner reference before
		// the owner is deleted.
		run.Body.SetOwnerReferences(nil)
	}
	if req := r.inspector.hookRequest(s, rev, &s.Op, &run); req.Live != nil {
		hook := deletion.ExistingHook{Hook: h, Request: req, Entry: s.Entry(ref.Key), InManifest: inManifest}
		gate := deletion.RunGate(release, s)
		if err := r.inspector.readUse(ctx, &hook, newUsageReader(r.inspector.view, gate)); err != nil {
			return nil, err
		}
		switch decision, err := hook.Decide(gate); {
		case decision == safety.OpDelete:
			if readiness.Unfinished(req.Live) {
				r.report.warnf("hook %s has not finished, and is deleted so that it can run again", ref.Key)
			}
			if err := r.deleteExisting(ctx, req.Live); err != nil {
				return nil, err
			}
		case decision == safety.OpRetain && (!inManifest || s.Op.Phase == safety.PreHooks):
			err := r.writer.apply(ctx, req)
			return req.Answer, err
		default: // once the manifest is applied, a hook does not overwrite the manifest's object
			return req.Live, err
		}
	}
	return r.writer.create(ctx, run.Body)
}

// inManifest reports whether the release also has a hook's object as an ordinary one.
func inManifest(s *state.State, key bundle.Key) bool {
	return s.CurrentEntry(key) != nil && s.Op.Action != safety.Uninstall
}

func (r *hookRunner) deleteExisting(ctx context.Context, old *unstructured.Unstructured) error {
	if _, _, err := r.delete(ctx, deletion.OfHook(old, r.journal.state.Entry(bundle.KeyOf(old)))); err != nil {
		return err
	}
	live, err := r.inspector.view.get(ctx, object.RefOf(old))
	if live != nil {
		return apply.StillDeleting(live)
	}
	return err
}

func (r *hookRunner) delete(ctx context.Context, d safety.Deletion) (op safety.Op, reason string, _ error) {
	return r.writer.delete(ctx, deletion.RunGate(r.inspector.release, r.journal.state), d, metav1.DeletePropagationBackground)
}

func (r *hookRunner) observe(ctx context.Context, h *desired.Hook, id string, live *unstructured.Unstructured) (outcome, error) {
	key := bundle.KeyOf(live)
	if r.journal.state.Op.Hooks[id].Phase != state.HookRunning {
		r.journal.update(func(s *state.State) { s.Op.StartHook(id, r.now()) })
	}
	r.ttls.note(h.Body, live)
	waiting, failure := readiness.Hook(live)
	if waiting != "" {
		out := r.diagnoser.waitForHook(ctx, live, waiting)
		if out.Outcome == safety.Failed {
			r.noteFailure(ctx, id, key, out)
		}
		return out, nil
	}
	r.inspector.view.invalidate() // it may have changed anything
	if failure != nil {
		out := failed("hook %s: %v%s", key, failure, r.diagnoser.hookCause(ctx, live))
		if log := r.logs.endOfHookLog(ctx, live); log != "" {
			out.Message += "; " + log
		}
		r.noteFailure(ctx, id, key, out)
		return out, nil
	}
	r.journal.update(func(s *state.State) { s.Op.EndHook(id, state.HookSucceeded, r.now()) })
	log := ""
	if slices.Contains(h.LogWhen, bundle.HookSucceeded) {
		log = r.logs.endOfHookLog(ctx, live)
	}
	r.report.emit(ctx, EventHookSucceeded, key, r.report.secrets.message(log))
	if h.RunsPods() { // store the success at once, so that the hook never runs twice
		return advanced, r.journal.save(ctx)
	}
	return advanced, nil
}

func (r *hookRunner) noteFailure(ctx context.Context, id string, key bundle.Key, out outcome) {
	r.journal.update(func(s *state.State) { s.Op.EndHook(id, state.HookFailed, r.now()) })
	r.report.emit(ctx, EventHookFailed, key, r.report.secrets.message(out.Message))
}

// cleanUpFailure applies the hooks' delete policies after a hook has failed. It
// gives up on a persistent error, which would otherwise block a retry or a
// rollback.
func (r *hookRunner) cleanUpFailure(ctx context.Context) error {
	s := r.journal.state
	event := s.Op.HookCleanupDue
	if event == "" {
		return nil
	}
	rev, err := r.manifests.current(ctx, s)
	if err == nil {
		err = r.cleanUp(ctx, rev, event, true)
	}
	if err != nil {
		if ctx.Err() != nil || errors.Is(err, ErrBusy) || r.now().Sub(s.Op.Since) < pollLatest {
			return err
		}
		r.report.warnf("%v", err)
	}
	r.journal.update(func(s *state.State) { s.Op.HookCleanupDue = "" })
	return nil
}

// cleanUp runs after an event's hooks. It applies their delete policies, and sets
// the TTL of Jobs.
func (r *hookRunner) cleanUp(ctx context.Context, rev *desired.Revision, event bundle.HookEvent, afterFailure bool) error {
	s := r.journal.state
	usage := newUsageReader(r.inspector.view, deletion.RunGate(r.inspector.release, s))
	if s.Op.Action != safety.Uninstall {
		usage.coming = desired.Bodies(rev.Objects)
	}
	for _, h := range slices.Backward(rev.HooksAt(event, s.Steps())) {
		id := state.HookID(h, event)
		run, known := s.Op.Hooks[id]
		// Forget the success of a hook without pods, such as a ServiceAccount, so that a
		// retry creates it again.
		forget := afterFailure && !h.RunsPods()
		if forget && !known {
			run.Phase = state.HookSucceeded // an earlier call may have forgotten it, and stopped before deleting it
		}
		if !run.DueForDeletion(h) {
			continue
		}
		if forget && known {
			r.journal.update(func(s *state.State) { delete(s.Op.Hooks, id) })
			if err := r.journal.save(ctx); err != nil {
				return err
			}
		}
		if err := r.deleteRuns(ctx, h, id, usage); apierror.Refused(err) {
			r.report.warnf("hook %s cannot be removed: %v", h.ShownKey(), err)
		} else if err != nil {
			return fmt.Errorf("removing hook %s: %w", h.ShownKey(), err)
		}
	}
	return r.ttls.restore(ctx, func(key bundle.Key) bool { return s.Entry(key) == nil })
}

// deleteRuns deletes the objects that the operation's attempts have created for a hook.
func (r *hookRunner) deleteRuns(ctx context.Context, h *desired.Hook, id string, usage *usageReader) error {
	s, v := r.journal.state, r.inspector.view
	for _, ref := range s.Op.HookAddresses(h, id) {
		live, err := v.readAgain(ctx, ref)
		if err != nil {
			return err
		} else if live == nil || !s.Op.Started(live, id) {
			continue
		}
		v.forget(ref.Key)
		use, err := usage.ofHook(ctx, live)
		if err != nil {
			return err
		}
		d := use.Describe(deletion.OfHook(live, nil))
		d.Applied = inManifest(s, ref.Key)
		switch op, reason, err := r.delete(ctx, d); {
		case err != nil:
			return err
		case op == safety.OpDelete:
			r.report.emit(ctx, EventObjectDeleted, ref.Key, "")
		case op == safety.OpRetain && use != deletion.Use{}:
			r.report.warnf("hook %s is retained: %s", ref.Key, reason)
			if err := r.writer.removeOwners(ctx, live, ownerUIDs(h.Body)); err != nil {
				return err
			}
		}
	}
	return nil
}

func ownerUIDs(obj *unstructured.Unstructured) (uids []types.UID) {
	for _, owner := range obj.GetOwnerReferences() {
		uids = append(uids, owner.UID)
	}
	return uids
}
