package state

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// A HookRun is one run of a hook. The zero value is a hook that has not run.
type HookRun struct {
	Phase     HookPhase `json:"phase,omitempty"`
	Started   time.Time `json:"started,omitzero"`
	Completed time.Time `json:"completed,omitzero"`
}

// A HookPhase is Helm's outcome of a hook. It converts to deploy.HookPhase.
type HookPhase string

// Helm's hook phases.
const (
	HookRunning   HookPhase = "Running"
	HookSucceeded HookPhase = "Succeeded"
	HookFailed    HookPhase = "Failed"
)

// HookID names a hook's run at one event: "3.0/pre-upgrade".
func HookID(h *desired.Hook, event bundle.HookEvent) string {
	return fmt.Sprintf("%d.%d/%s", h.Index, h.Item, event)
}

// HookIndex returns the place among the record's hooks of the one that an ID names.
func HookIndex(id string) int {
	index, _, _ := strings.Cut(id, ".")
	i, _ := strconv.Atoi(index)
	return max(i, 0)
}

// StampAnnotation marks a hook's object with the attempt that created it. Any
// process can then distinguish the hook that it is waiting for from an older
// object of that name.
const StampAnnotation = "safehelm/hook-run"

// HookOwnerAnnotation names the release that created a hook's object, as
// "namespace/name". Helm's own annotations would make it look like part of the
// manifest.
const HookOwnerAnnotation = "safehelm/hook-of"

// Stamp returns the annotation's value for the current attempt at a hook.
func (op *Operation) Stamp(id string) string { return op.stamp(id, op.Attempt) }

func (op *Operation) stamp(id string, attempt int) string {
	return fmt.Sprintf("%s/%s#%d", op.ID, id, attempt)
}

// Started reports whether any attempt of the operation created live for a hook,
// or for any hook if id is empty.
func (op *Operation) Started(live *unstructured.Unstructured, id string) bool {
	run, ours := strings.CutPrefix(helmmeta.Annotation(live, StampAnnotation), op.ID+"/")
	return ours && (id == "" || strings.HasPrefix(run, id+"#"))
}

// HookAddresses returns the objects that the latest attempts have created for a
// hook, the newest first. They differ only if its name is generated.
func (op *Operation) HookAddresses(h *desired.Hook, id string) (refs []object.Ref) {
	for attempt := op.Attempt; attempt > 0 && len(refs) < 10; attempt-- {
		refs = append(refs, h.Address(op.stamp(id, attempt)))
	}
	return slices.Compact(refs)
}

// HookSucceeded reports whether a hook has succeeded at any event.
func (op *Operation) HookSucceeded(h *desired.Hook) bool {
	return slices.ContainsFunc(h.Events, func(event bundle.HookEvent) bool { return op.Hooks[HookID(h, event)].Phase == HookSucceeded })
}

// HasUnfinishedHook reports whether a hook has been started, and not seen to succeed.
func (op *Operation) HasUnfinishedHook() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(op.Hooks)), HookRun.unfinished)
}

// UnfinishedHooks returns the possible Jobs and Pods of the unfinished hooks,
// apart from tests.
func (op *Operation) UnfinishedHooks(hooks []*desired.Hook) (refs []object.Ref) {
	for _, h := range hooks {
		for _, event := range h.Events {
			if id := HookID(h, event); h.RunsPods() && event != bundle.Test && op.Hooks[id].unfinished() {
				refs = append(refs, op.HookAddresses(h, id)...)
			}
		}
	}
	return refs
}

// unfinished includes failed runs, since a hook that timed out may still be running.
func (run HookRun) unfinished() bool { return run.Phase == HookRunning || run.Phase == HookFailed }

// StartHook notes that a hook is running.
func (op *Operation) StartHook(id string, now time.Time) {
	if op.Hooks == nil {
		op.Hooks = map[string]HookRun{}
	}
	op.Hooks[id] = HookRun{Phase: HookRunning, Started: now}
}

// EndHook notes the outcome of a hook that has been started.
func (op *Operation) EndHook(id string, outcome HookPhase, now time.Time) {
	op.Hooks[id] = HookRun{Phase: outcome, Started: op.Hooks[id].Started, Completed: now}
}

// giveUpOnHooks fails the hook that the last attempt was still waiting for.
func (op *Operation) giveUpOnHooks(now time.Time) {
	for id, run := range op.Hooks {
		if run.Phase == HookRunning {
			_, event, _ := strings.Cut(id, "/")
			op.EndHook(id, HookFailed, now)
			op.HookCleanupDue = bundle.HookEvent(event)
		}
	}
}

// DueForDeletion reports whether a hook's delete policies apply to this outcome.
func (run HookRun) DueForDeletion(h *desired.Hook) bool {
	return run.Phase == HookSucceeded && h.DeletedOn(bundle.HookSucceeded) || run.Phase == HookFailed && h.DeletedOn(bundle.HookFailed)
}
