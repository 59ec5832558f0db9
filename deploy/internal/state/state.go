// Package state is what safehelm stores of a release besides Helm's records:
// all that another process needs to go on where this one stopped. It has the
// stored format and every change that is made to it, and is the only caller of
// the state machine in package safety. It does no I/O, and time is passed in.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/safety"
)

var format = envelope.Format{Kind: "state", Version: 1}

// State is the stored state of one release. Its JSON form is a released format.
// Readers ignore unknown fields, so raise the version for a new field that an
// older build must not ignore.
type State struct {
	Namespace string `json:"namespace"`
	Owner     string `json:"owner,omitempty"`
	Lock      Lock   `json:"lock,omitzero"`

	Settings Settings `json:"settings,omitzero"`
	Tokens   Tokens   `json:"tokens,omitzero"`
	// Receipt identifies the newest bundle that was accepted from a hub.
	Receipt

	// Op is the latest action. It is zero if the release has no revision.
	Op Operation `json:"op,omitzero"`
	// Good is the latest revision that was deployed, and GoodInput and GoodChart its digests if known.
	Good      int    `json:"good,omitempty"`
	GoodInput string `json:"goodInput,omitempty"`
	GoodChart string `json:"goodChart,omitempty"`
	// GoodAPIs are that revision's [Rendered.APIs], while a later one is the latest.
	GoodAPIs map[string]bool `json:"goodAPIs,omitempty"`
	// FirstDeployed is carried from one record to the next.
	FirstDeployed time.Time `json:"firstDeployed,omitzero"`
	Inventory
	// Withheld has the Jobs whose TTL has not been set yet.
	Withheld WithheldTTLs `json:"withheld,omitempty"`

	// Next is the state of a revision whose record is about to be created. A
	// state and a record cannot be written together, so Next takes effect
	// exactly when that record is found to exist.
	Next *State `json:"next,omitempty"`
}

// Tokens are the callers' tokens that have been acted on.
type Tokens struct {
	Render   string `json:"render,omitempty"`
	Retry    string `json:"retry,omitempty"`
	Rollback string `json:"rollback,omitempty"`
	Test     string `json:"test,omitempty"`
}

// Fresh reports whether a token asks for something that has not yet been done.
func Fresh(token, used string) bool { return token != "" && token != used }

// A Receipt is what an agent remembers of a bundle.
type Receipt struct {
	Sequence int64 `json:"sequence,omitempty"`
	// Delivered is the bundle's input digest, or [Removal].
	Delivered string `json:"delivered,omitempty"`
}

// Removal is the Delivered of a bundle that uninstalls.
const Removal = "removal"

// Decode opens a stored state.
func Decode(data []byte) (*State, error) {
	payload, err := format.Unwrap(data)
	s := new(State)
	if err == nil && json.Unmarshal(payload, s) != nil {
		err = errors.New("its content is not a state's JSON")
	}
	if err != nil {
		return nil, fmt.Errorf("its state: %w: %w", errkind.ErrUnreadable, err)
	}
	for each := s; each != nil; each = each.Next {
		each.reindex()
	}
	return s, nil
}

// Encode returns the stored form.
func (s *State) Encode() ([]byte, error) {
	payload, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	return format.Wrap(payload), nil
}

// Clone returns a copy that no change to s affects.
func (s *State) Clone() *State {
	c := *s
	c.Entries, c.Withheld = slices.Clone(s.Entries), slices.Clone(s.Withheld)
	c.Op.Hooks = maps.Clone(s.Op.Hooks)
	return &c
}

// Exists reports whether the release has a revision and is not uninstalled.
func (s *State) Exists() bool { return s.Op.Revision > 0 && s.Op.Phase != safety.Uninstalled }

// Steps returns the steps of the current operation.
func (s *State) Steps() safety.Steps { return s.Op.StepsUnder(s.Settings.Policy) }

// Propagation returns the policy for deleting the release's objects. During a test
// it is that of the rollout before, since a test's steps have none.
func (s *State) Propagation() metav1.DeletionPropagation {
	if s.Op.Action != safety.Test {
		return s.Steps().Propagation
	}
	rollout := Operation{Progress: safety.Progress{Action: s.Op.Rollout.Action}, Steps: s.Op.Rollout.Steps}
	if rollout.Action == "" { // an earlier build ran the test
		rollout.Action = safety.Upgrade
	}
	return rollout.StepsUnder(s.Settings.Policy).Propagation
}
