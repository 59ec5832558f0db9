package reviewed

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/safety"
)

// A Base is the release that a plan was made against.
type Base struct {
	// Revision and UID are those of the latest record, if there is one.
	Revision int       `json:"revision,omitempty"`
	UID      types.UID `json:"uid,omitempty"`
	// Uninstalled is set from the moment that an uninstall of it begins.
	Uninstalled bool `json:"uninstalled,omitempty"`
	// Settings are the stored ones.
	Settings state.Settings `json:"settings,omitzero"`
}

// Saved is the part of a saved plan that is compared when it is applied. Its JSON
// form is part of that format.
type Saved struct {
	// ID marks the operation that the plan begins.
	ID      string       `json:"id"`
	Base    Base         `json:"base"`
	Plan    *safety.Plan `json:"plan"`
	Changes Changes      `json:"changes"`
}

// Next returns the step that applies a saved plan to a release in state s: Plan if
// it is yet to begin, Resume if it has, and Nothing for an uninstall that has
// ended. The parameter own has the plan's own settings.
func (p *Saved) Next(s *state.State, now Base, own state.Settings) (decide.Step, error) {
	op, uninstall := &s.Op, p.Plan.Action == safety.Uninstall
	sameRecord := now.Revision == p.Base.Revision && now.UID == p.Base.UID
	switch {
	case uninstall && (now.Revision == 0 || sameRecord) && decide.Uninstall(s) != decide.Plan:
		return decide.Uninstall(s), nil
	case op.SavedPlan == p.ID, op.Automatic && !sameRecord && op.Revision == p.Plan.Revision+1 && op.FailedInput == p.Plan.Input:
		return decide.Resume, nil
	case now.Revision != p.Base.Revision:
		return "", staleError("it was made against %s, and there is now %s", revision(p.Base.Revision), revision(now.Revision))
	case !sameRecord:
		return "", staleError("it was made against another release of this name, or in another cluster")
	case now.Uninstalled != p.Base.Uninstalled:
		return "", staleError("an uninstall of revision %d has begun since it was made", now.Revision)
	// A plan stores its settings just before its record, and may have been interrupted between the two.
	case now.Revision > 0 && !now.Settings.Equal(p.Base.Settings) && !now.Settings.Equal(own):
		return "", staleError("the release's exclusions or policy have changed since it was made")
	}
	return decide.Plan, nil
}

func staleError(format string, args ...any) error {
	return errkind.Errorf(errkind.ErrStale, "the plan is stale: %s", fmt.Sprintf(format, args...))
}

func revision(number int) string {
	if number == 0 {
		return "no release"
	}
	return fmt.Sprint("revision ", number)
}

// Compare sets a plan's review token. It adds a problem for each difference from
// the saved plan, or if approval is the review token of another plan. record is
// the UID of the release's latest record. It returns the stakes for [Review].
func Compare(plan *safety.Plan, changes Changes, record types.UID, saved *Saved, stakes safety.Stakes, approval string) safety.Stakes {
	if len(plan.Problems) > 0 {
		return stakes // its changes are incomplete
	}
	if plan.ReviewToken = changes.token(plan, record); saved != nil {
		if plan.Problems = saved.Changes.differences(changes); len(plan.Problems) > 0 {
			return stakes
		}
		// Take the risks and holds from the saved plan, since finding them may have needed the chart.
		plan.Risks, plan.ReviewToken = slices.Clone(saved.Plan.Risks), saved.Plan.ReviewToken
		stakes.Objections = slices.Concat(stakes.Objections, saved.Plan.Holds)
	}
	plan.Problems = checkToken(plan, approval)
	return stakes
}

// Unverifiable returns an error if all that makes a plan stale is objects that
// could not be read. They may be as they were reviewed, so it is worth trying again.
func Unverifiable(plan *safety.Plan, live observed.Objects) (err error) {
	for _, p := range plan.Problems {
		unread := live[p.Object].Err
		if p.Reason != safety.ProblemStale || unread == nil {
			return nil
		}
		err = fmt.Errorf("reading %s: %w", p.Object, unread)
	}
	return err
}

// Review calls [safety.Gate.Review], and accepts the plan's review token in place
// of its approval token.
func Review(gate safety.Gate, plan *safety.Plan, stakes safety.Stakes, approval string) {
	if gate.Review(plan, stakes, approval); approval != "" && approval == plan.ReviewToken {
		gate.Review(plan, stakes, plan.Approval)
	}
	seen := map[string]bool{} // a saved plan's holds are found again
	plan.Holds = slices.DeleteFunc(plan.Holds, func(hold string) (repeated bool) {
		repeated, seen[hold] = seen[hold], true
		return repeated
	})
}
