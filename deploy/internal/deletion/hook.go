package deletion

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/safety"
)

// An ExistingHook is a live object that has the name of a hook that is about to start.
type ExistingHook struct {
	Hook *desired.Hook
	// Request would write the hook over the live object.
	Request *apply.Request
	// Entry is the object's inventory entry, or nil. InManifest says that the revision
	// also has it as an ordinary object.
	Entry      *state.Entry
	InManifest bool
	Use        Use
	// Recorded says that one of the release's records has the object. It matters only if Use.By is set.
	Recorded bool
}

// Decide says what to do with the existing object: [safety.OpDelete] replaces it,
// [safety.OpRetain] updates it in place, and [safety.OpLeave] leaves it alone.
// OpLeave comes with an error if the object is someone else's.
func (l ExistingHook) Decide(gate safety.Gate) (safety.Op, error) {
	release, live := desired.Release{Name: gate.Name, Namespace: gate.Namespace}, l.Request.Live
	if other := l.owner(); other != "" && other != release.Owner() && !gate.Policy.TakeOwnership {
		return safety.OpLeave, errkind.Errorf(apierror.ErrRefused,
			"an object of its name is a hook of release %s; rename one of the two, or set TakeOwnership", printable.Line(other))
	}
	d := OfHook(live, l.Entry)
	d.Applied = l.InManifest && state.OtherOwner(release, live, l.Entry) == ""
	if l.canUpdate() {
		d = l.Use.Describe(d)
	}
	op, reason := gate.Judge(d)
	switch {
	case l.Hook.RunsPods():
	case op == safety.OpLeave && (d.Applied || gate.Policy.TakeOwnership):
		return safety.OpRetain, nil
	case op == safety.OpDelete && len(l.Request.Preserve().Suppressed) > 0: // replacing it would lose excluded values
		if object.Immutable(live) {
			return safety.OpLeave, nil
		}
		return safety.OpRetain, nil
	}
	if op == safety.OpLeave && !d.Applied {
		return op, errkind.Errorf(apierror.ErrRefused, "an object of its name exists, and %s", reason)
	}
	return op, nil
}

// owner returns the release whose hook the live object is, or "" if that is
// unknown. Helm does not mark hooks. An unmarked one that no record of this
// release has is assumed to belong to the release whose workload uses it.
func (l ExistingHook) owner() string {
	live := l.Request.Live
	if helmmeta.Owner(live) != "" || helmmeta.Annotation(live, helmmeta.HookAnnotation) == "" {
		return "" // it is not a bare hook, so the gate checks its owner
	}
	marked := helmmeta.Annotation(live, state.HookOwnerAnnotation)
	if marked == "" && l.Use.By != nil && !l.Recorded {
		return helmmeta.Owner(l.Use.By)
	}
	return marked
}

// canUpdate reports whether the hook can be written in place. If not, it is
// replaced even while it is in use, since it is created again at once.
func (l ExistingHook) canUpdate() bool {
	secretType := func(obj *unstructured.Unstructured) string { return cmp.Or(object.Text(obj.Object, "type"), "Opaque") }
	return !object.Immutable(l.Request.Live) && secretType(l.Request.Live) == secretType(l.Request.Body)
}

// MayBeHookOf reports whether a live object is a hook that is not marked as another release's.
func MayBeHookOf(release desired.Release, live *unstructured.Unstructured) bool {
	marked := helmmeta.Annotation(live, state.HookOwnerAnnotation)
	return helmmeta.Annotation(live, helmmeta.HookAnnotation) != "" && (marked == "" || marked == release.Owner())
}
