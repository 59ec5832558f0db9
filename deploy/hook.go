package deploy

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A hook is one object of a hook document.
type hook struct {
	*object
	// index is the document's place among the record's hooks, and item the
	// object's within it.
	index, item int
	events      []bundle.HookEvent
	weight      int
	deleteWhen  []bundle.HookPolicy
	logWhen     []bundle.HookPolicy
}

func parseHooks(hooks []bundle.Hook) ([]*hook, error) {
	var parsed []*hook
	for index, h := range hooks {
		objects, err := parse(bundle.Manifest{h.Document})
		if err != nil {
			return nil, err
		}
		for item, o := range objects {
			parsed = append(parsed, &hook{o, index, item, h.Events, h.Weight, h.DeletePolicies, h.LogPolicies})
		}
	}
	return parsed, nil
}

// eventsOf returns the events before and after an action's work.
func eventsOf(action safety.Action) (pre, post bundle.HookEvent) {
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

func eventsInOrder(action safety.Action, steps safety.Steps) []bundle.HookEvent {
	pre, post := eventsOf(action)
	if steps.Tests == "" || action == safety.Uninstall {
		return []bundle.HookEvent{pre, post}
	}
	return []bundle.HookEvent{pre, post, bundle.Test}
}

// hooksFor returns the hooks that run at an event, in Helm's order.
func (t *target) hooksFor(event bundle.HookEvent, steps safety.Steps) []*hook {
	if event == bundle.Test && steps.Tests == "" || event != bundle.Test && steps.NoHooks {
		return nil
	}
	hooks := slices.DeleteFunc(slices.Clone(t.hooks), func(h *hook) bool { return !slices.Contains(h.events, event) })
	slices.SortStableFunc(hooks, func(a, b *hook) int {
		return cmp.Or(cmp.Compare(a.weight, b.weight), cmp.Compare(a.Name, b.Name))
	})
	return hooks
}

// staying returns the objects that a revision holds when it prunes: its
// manifest's, and the hooks that have run before and are not cleaned up.
func (t *target) staying(action safety.Action, steps safety.Steps) map[bundle.Key]bool {
	keys := keysOf(t.objects)
	pre, _ := eventsOf(action)
	for _, h := range t.hooksFor(pre, steps) {
		if !slices.Contains(h.deleteWhen, bundle.HookSucceeded) {
			keys[h.Key] = true
		}
	}
	return keys
}

// hooksOf returns the hooks of all of an operation's events.
func (r *run) hooksOf(t *target, op operation) []*hook {
	var hooks []*hook
	for _, event := range eventsInOrder(op.Action, r.stepsOf(op)) {
		hooks = append(hooks, t.hooksFor(event, r.stepsOf(op))...)
	}
	return hooks
}

// hookID names a hook's run at one event: "3.0/pre-upgrade".
func hookID(h *hook, event bundle.HookEvent) string {
	return fmt.Sprintf("%d.%d/%s", h.index, h.item, event)
}

// stampAnnotation ties a hook's object to the run that created it, as
// "<operation>/<hook>/<event>#<attempt>". It is what lets any process tell the
// hook that it is waiting for from a leftover.
const stampAnnotation = "safehelm/hook-run"

func (op operation) stamp(id string, attempt int) string {
	return fmt.Sprintf("%s/%s#%d", op.ID, id, attempt)
}

// began reports whether any attempt of the operation made live for a hook, or for any if id is empty.
func (op operation) began(live *unstructured.Unstructured, id string) bool {
	run, ours := strings.CutPrefix(helmmeta.Annotation(live, stampAnnotation), op.ID+"/")
	return ours && (id == "" || strings.HasPrefix(run, id+"#"))
}

// addresses returns where the latest attempts have put a hook, the newest
// first. They differ only if its name is generated.
func (op operation) addresses(h *hook, id string) (refs []Ref) {
	for attempt := op.Attempt; attempt > 0 && len(refs) < 10; attempt-- {
		refs = append(refs, h.at(op.stamp(id, attempt)))
	}
	return slices.Compact(refs)
}

func hookIndex(id string) int {
	index, _, _ := strings.Cut(id, ".")
	i, _ := strconv.Atoi(index)
	return max(i, 0)
}

func (op operation) succeeded(h *hook) bool {
	return slices.ContainsFunc(h.events, func(event bundle.HookEvent) bool { return op.Hooks[hookID(h, event)].Phase == HookSucceeded })
}

// runs reports whether a hook does work that can fail, and is not merely created.
func (h *hook) runs() bool { return isJob(h.Key) || isCore(h.Key, "Pod") }

// shownKey is the hook's key, with a star for the part of its name that is generated.
func (h *hook) shownKey() bundle.Key {
	key := h.Key
	if key.Name == "" {
		key.Name = h.body.GetGenerateName() + "*"
	}
	return key
}

// at returns the hook's address for one run. A generated name is derived from
// the run, so that the object can be found again after a crash.
func (h *hook) at(stamp string) Ref {
	ref := h.Ref
	if prefix := h.body.GetGenerateName(); ref.Name == "" {
		const room = 63 - 6 // a Job's name goes into a label
		ref.Name = fmt.Sprintf("%.*s%.3x", room, prefix, sha256.Sum256([]byte(stamp)))
	}
	return ref
}
