package decide

import (
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/safety"
)

// WritesMore reports whether a change of settings may have the release write
// fields that it has been leaving alone, with no new revision.
func WritesMore(before state.Settings, s *state.State) bool {
	was, is := before.Policy, s.Settings.Policy
	if !s.Op.Deployed() {
		return DropsExclusion(before, s.Settings)
	}
	return is.Drift == safety.DriftCorrect &&
		(was.Drift != is.Drift || is.RemoveAdditions && !was.RemoveAdditions || DropsExclusion(before, s.Settings))
}

// DropsExclusion reports whether before has an exclusion that after lacks.
func DropsExclusion(before, after state.Settings) bool {
	return len(after.With(before.Exclusions).Exclusions) > len(after.Exclusions)
}
