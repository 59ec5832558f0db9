package state

import (
	"errors"
	"reflect"
	"slices"

	apiequality "k8s.io/apimachinery/pkg/api/equality"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/safety"
)

// Settings are the caller's choices that outlast a call.
type Settings struct {
	Exclusions []drift.Exclusion `json:"exclusions,omitempty"`
	Policy     safety.Policy     `json:"policy,omitzero"`
}

// Compile validates the settings, and returns the matcher of their exclusions.
func (s Settings) Compile() (*drift.Matcher, error) {
	matcher, err := drift.Compile(s.Exclusions)
	return matcher, errkind.Mark(errkind.ErrInvalid, errors.Join(err, s.Policy.Validate()))
}

// With returns the settings with more exclusions.
func (s Settings) With(more []drift.Exclusion) Settings {
	for _, exclusion := range more {
		same := func(e drift.Exclusion) bool { return apiequality.Semantic.DeepEqual(e, exclusion) }
		if !slices.ContainsFunc(s.Exclusions, same) {
			s.Exclusions = append(slices.Clip(s.Exclusions), exclusion)
		}
	}
	return s
}

// Equal treats an empty list and a nil one as equal, since storing does not distinguish them.
func (s Settings) Equal(other Settings) bool {
	return reflect.DeepEqual(s, other) || apiequality.Semantic.DeepEqual(s, other)
}

// Configure replaces the settings. Verdicts that were reached under other
// exclusions no longer count.
func (s *State) Configure(settings Settings) {
	if !apiequality.Semantic.DeepEqual(s.Settings.Exclusions, settings.Exclusions) {
		for i := range s.Entries {
			s.Entries[i].Verdict.Live = ""
		}
	}
	// Objects that were created with no OnFailure may be serving by now. So a new
	// OnFailure cleans up only the objects that are created from here on.
	if s.Steps().OnFailure == "" && s.Op.StepsUnder(settings.Policy).OnFailure != "" {
		for i := range s.Entries {
			s.Entries[i].Created = 0
		}
	}
	// The state outlives the call in memory, and the caller may reuse its slices.
	s.Settings = Settings{Policy: *settings.Policy.DeepCopy()}
	for _, exclusion := range settings.Exclusions {
		s.Settings.Exclusions = append(s.Settings.Exclusions, *exclusion.DeepCopy())
	}
}
