package decide

import (
	"fmt"
	"slices"
	"time"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/safety"
)

// A Caller describes a call that wants to write to a release.
type Caller struct {
	// Owner, PreviousOwners and TakeOverAfter are the Deployer's options.
	Owner          string
	PreviousOwners []string
	TakeOverAfter  time.Duration
	// HasInput is set if the call brings input, and so may claim a release that has no owner.
	HasInput bool
	// Awaited, if not empty, are the operations that the caller is waiting for.
	// There are two if a call failed while it replaced one with the other.
	Awaited []state.Identity
}

// Admit returns why the caller may not write to the release now, or nil.
func Admit(s *state.State, class Class, latest state.Revision, caller Caller, now time.Time) error {
	if len(caller.Awaited) > 0 && !slices.ContainsFunc(caller.Awaited, func(id state.Identity) bool { return continues(s, id) }) {
		return overtaken(s, caller.Awaited[len(caller.Awaited)-1])
	}
	switch mayTake := s.Owner == caller.Owner || slices.Contains(caller.PreviousOwners, s.Owner); {
	case mayTake:
	case s.Owner != "":
		return fmt.Errorf("%w, %.80q", errkind.ErrNotOwner, s.Owner)
	case s.Exists() && !caller.HasInput:
		return errkind.Errorf(errkind.ErrNotOwner, "it was deployed by another tool, and %.80q has not taken it over", caller.Owner)
	}
	if err := s.Lock.Check("", now); err != nil {
		return err
	}
	// Helm ignores our lock, so only the revision's age shows that Helm has stopped.
	if left := caller.TakeOverAfter - now.Sub(s.Op.Since); class == ForeignPending && left > 0 {
		return errkind.Busy(left, "another tool has revision %d %s; if that does not change, it is taken over in %s, or sooner with a lower TakeOverAfter",
			latest.Number, latest.Status, left.Round(time.Second))
	}
	return nil
}

// continues reports whether the current operation is the awaited one, or its automatic rollback.
func continues(s *state.State, awaited state.Identity) bool {
	op := &s.Op
	if awaited.Uninstall {
		return op.Action == safety.Uninstall || !s.Exists()
	}
	rollsItBack := op.Automatic && op.Revision == awaited.Revision+1 && op.FailedInput == awaited.Input
	return op.Identity() == awaited || rollsItBack
}

func overtaken(s *state.State, awaited state.Identity) error {
	verb := "uninstall"
	if s.Exists() {
		verb = s.Op.Verb()
	}
	if awaited.Uninstall {
		return errkind.Errorf(errkind.ErrStale, "the uninstall was overtaken by another writer's %s", verb)
	}
	return errkind.Errorf(errkind.ErrStale, "revision %d was overtaken by another writer's %s", awaited.Revision, verb)
}

// InOrder refuses a hub's bundle unless it is the last one accepted, or newer.
// Input that came from no hub has sequence zero, and passes.
func InOrder(s *state.State, offered state.Receipt) error {
	switch last := s.Receipt; {
	case offered.Sequence == 0:
	case offered.Sequence < last.Sequence:
		return fmt.Errorf("%w: its sequence is %d, and %d has been applied", errkind.ErrStale, offered.Sequence, last.Sequence)
	case offered.Sequence == last.Sequence && !offered.Same(last):
		return fmt.Errorf("%w: another bundle with its sequence, %d, has been applied", errkind.ErrStale, offered.Sequence)
	case offered.Same(last) && last.Delivered == state.Removal && s.Exists() && s.Op.Action != safety.Uninstall:
		return fmt.Errorf("%w: this removal has been taken, and the release has been deployed again since", errkind.ErrStale)
	}
	return nil
}
