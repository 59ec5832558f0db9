package desired

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A Hook is one object of a hook document.
type Hook struct {
	*Object
	// Index is the document's position among the record's hooks, and Item is the
	// object's position in the document.
	Index, Item int
	Events      []bundle.HookEvent
	Weight      int
	DeleteWhen  []bundle.HookPolicy
	LogWhen     []bundle.HookPolicy
}

func parseHooks(hooks []bundle.Hook, decode Decoder) ([]*Hook, error) {
	var parsed []*Hook
	for index, h := range hooks {
		objects, err := parseWith(bundle.Manifest{h.Document}, decode)
		if err != nil {
			return nil, err
		}
		for item, o := range objects {
			parsed = append(parsed, &Hook{o, index, item, h.Events, h.Weight, h.DeletePolicies, h.LogPolicies})
		}
	}
	return parsed, nil
}

// RunsPods reports whether the hook is a Job or a Pod, which has to finish successfully.
func (h *Hook) RunsPods() bool { return object.IsJob(h.Key) || object.IsCore(h.Key, "Pod") }

// DeletedOn reports whether the hook has a delete policy.
func (h *Hook) DeletedOn(policy bundle.HookPolicy) bool { return slices.Contains(h.DeleteWhen, policy) }

// ShownKey is the hook's key, with a star for the part of its name that is generated.
func (h *Hook) ShownKey() bundle.Key {
	key := h.Key
	if key.Name == "" {
		key.Name = h.Body.GetGenerateName() + "*"
	}
	return key
}

// Address returns where one run creates the hook. A generated name is derived
// from the run's stamp, so that the object can be found again after a crash.
func (h *Hook) Address(stamp string) object.Ref {
	ref := h.Ref
	if ref.Name == "" {
		const room = 63 - 6 // a Job's name goes into a label
		ref.Name = fmt.Sprintf("%.*s%.3x", room, h.Body.GetGenerateName(), sha256.Sum256([]byte(stamp)))
	}
	return ref
}

// EventsOf returns the events before and after an action's work.
func EventsOf(action safety.Action) (pre, post bundle.HookEvent) {
	switch action {
	case safety.Install:
		return bundle.PreInstall, bundle.PostInstall
	case safety.Upgrade:
		return bundle.PreUpgrade, bundle.PostUpgrade
	case safety.Rollback:
		return bundle.PreRollback, bundle.PostRollback
	case safety.Uninstall:
		return bundle.PreDelete, bundle.PostDelete
	default:
		return "", ""
	}
}

// EventsInOrder returns all the events of an action.
func EventsInOrder(action safety.Action, steps safety.Steps) []bundle.HookEvent {
	pre, post := EventsOf(action)
	if steps.Tests == "" || action == safety.Uninstall {
		return []bundle.HookEvent{pre, post}
	}
	return []bundle.HookEvent{pre, post, bundle.Test}
}

// Skipped reports whether steps turn off the hooks of an event.
func Skipped(event bundle.HookEvent, steps safety.Steps) bool {
	if event == bundle.Test {
		return steps.Tests == ""
	}
	return steps.NoHooks
}

// HooksAt returns the hooks that run at an event, in Helm's order.
func (r *Revision) HooksAt(event bundle.HookEvent, steps safety.Steps) []*Hook {
	if Skipped(event, steps) {
		return nil
	}
	hooks := slices.DeleteFunc(slices.Clone(r.Hooks), func(h *Hook) bool {
		return !slices.Contains(h.Events, event) || event == bundle.Test && !steps.RunsTest(h.Name)
	})
	slices.SortStableFunc(hooks, func(a, b *Hook) int {
		return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.Name, b.Name))
	})
	return hooks
}

// PreHooks returns the hooks that run before an action's work.
func (r *Revision) PreHooks(action safety.Action, steps safety.Steps) []*Hook {
	pre, _ := EventsOf(action)
	return r.HooksAt(pre, steps)
}

// HooksOf returns the hooks of all of an action's events.
func (r *Revision) HooksOf(action safety.Action, steps safety.Steps) (hooks []*Hook) {
	for _, event := range EventsInOrder(action, steps) {
		hooks = append(hooks, r.HooksAt(event, steps)...)
	}
	return hooks
}

// Staying returns the objects that the revision has when it prunes: those of
// its manifest, and the hooks that have run by then and are not cleaned up.
func (r *Revision) Staying(action safety.Action, steps safety.Steps) map[bundle.Key]bool {
	keys := Keys(r.Objects)
	for _, h := range r.PreHooks(action, steps) {
		if !h.DeletedOn(bundle.HookSucceeded) {
			keys[h.Key] = true
		}
	}
	return keys
}
