package preflight

import (
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// KeptGenerated returns the generated values of hooks, such as an encryption
// key, that Helm would not have replaced. Helm never deletes a hook whose
// policies omit before-hook-creation, and it follows a failed install with an
// upgrade, where we install again.
func (s Snapshot) KeptGenerated(action safety.Action, rev *desired.Revision, unstable desired.Unstable) (kept []bundle.Fields) {
	installsAgain := action == safety.Install && s.State.Exists() && s.State.Op.Action != safety.Uninstall
	for _, h := range rev.Hooks {
		lasting := len(h.DeleteWhen) > 0 && !h.DeletedOn(bundle.BeforeHookCreation)
		installOnly := !slices.Contains(h.Events, bundle.PreUpgrade) && !slices.Contains(h.Events, bundle.PostUpgrade)
		if paths := unstable.Generated(h.Key); len(paths) > 0 && (lasting || installsAgain && installOnly) && !h.DeletedOn(bundle.HookSucceeded) {
			kept = append(kept, bundle.Fields{Key: h.Key, Paths: paths})
		}
	}
	return kept
}

// KeptWarnings names the hooks that will not be as this render has them.
func (s Snapshot) KeptWarnings(kept []bundle.Fields) (warnings []string) {
	for _, hook := range kept {
		switch live := s.Live[hook.Key].Object; {
		case live == nil:
		case object.Immutable(live):
			warnings = append(warnings, fmt.Sprintf("hook %s is immutable and has generated values, so it is left as it is; delete it to have it made again", hook.Key))
		default:
			warnings = append(warnings, fmt.Sprintf("hook %s keeps its generated values, and any copy of them in another object will differ", hook.Key))
		}
	}
	return warnings
}

// Regenerated returns the Secrets in which requests would replace a generated value.
func Regenerated(requests []*apply.Request, unstable desired.Unstable) (keys []bundle.Key) {
	for _, req := range requests {
		if req.Replaces(unstable.Generated(req.Key)) && !slices.Contains(keys, req.Key) {
			keys = append(keys, req.Key)
		}
	}
	return keys
}
