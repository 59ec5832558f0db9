package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

var stateFormat = envelope.Format{Kind: "state", Version: 1}

// state is what we store of a release besides Helm's records: all that another
// process needs to go on where this one stopped.
type state struct {
	Namespace string `json:"namespace"`
	Owner     string `json:"owner,omitempty"`
	Lock      lock   `json:"lock,omitzero"`

	Settings settings `json:"settings,omitzero"`
	Tokens   tokens   `json:"tokens,omitzero"`
	// The receipt is that of the newest bundle taken from a hub.
	receipt

	// Op is the latest action. It is zero if the release has no revision.
	Op operation `json:"op,omitzero"`
	// Good is the latest revision that was deployed, and GoodInput its input if known.
	Good      int    `json:"good,omitempty"`
	GoodInput string `json:"goodInput,omitempty"`
	// FirstDeployed is carried from one record to the next.
	FirstDeployed time.Time `json:"firstDeployed,omitzero"`
	// Inventory spans attempts and revisions. An object joins it before it is
	// first written, and leaves when it is gone or someone else's.
	Inventory []entry `json:"inventory,omitempty"`
	// Withheld are Jobs whose time to live is yet to be set.
	Withheld []withheld `json:"withheld,omitempty"`

	// Next is the state of a revision whose record is about to be created. A
	// state and a record cannot be written together, so this one takes effect
	// exactly when that record is found to exist.
	Next *state `json:"next,omitempty"`
}

// tokens are the callers' tokens that have been acted on.
type tokens struct {
	Render   string `json:"render,omitempty"`
	Retry    string `json:"retry,omitempty"`
	Rollback string `json:"rollback,omitempty"`
	Test     string `json:"test,omitempty"`
}

// An operation is one action on one revision.
type operation struct {
	safety.Progress
	binding
	protection
	// ID tells this operation's hooks from those of every other.
	ID string `json:"id,omitempty"`
	// Steps, if set, were given with the call, and replace the policy's.
	Steps *safety.Steps `json:"steps,omitempty"`

	// Input is the digest that the revision was rendered from, if known.
	Input string `json:"input,omitempty"`
	// KeepHistory is the option of an uninstall.
	KeepHistory bool `json:"keepHistory,omitempty"`
	// Target is the revision that a rollback restores.
	Target int `json:"target,omitempty"`
	// FailedInput is what an automatic rollback undoes, and Cause is why.
	FailedInput string `json:"failedInput,omitempty"`
	Cause       string `json:"cause,omitempty"`

	// CRDs are the files of crds/ that are yet to be established.
	CRDs bundle.Manifest `json:"crds,omitempty"`
	// Unchecked are the objects and hooks whose dry run had to be put off.
	Unchecked []bundle.Key `json:"unchecked,omitempty"`
	// Recreate are the objects that the plan allowed to be recreated.
	Recreate []bundle.Key `json:"recreate,omitempty"`
	// Immutable are those that have turned out to need it, and were not allowed.
	Immutable []bundle.Key `json:"immutable,omitempty"`
	// Hooks are the runs so far, by [hookID].
	Hooks map[string]HookRun `json:"hooks,omitempty"`
	// Generated are the random values that the hooks' Secrets keep from an earlier run.
	Generated []bundle.Fields `json:"generated,omitempty"`
	// Untidy is the event whose hook has failed, until its delete policies have been applied.
	Untidy bundle.HookEvent `json:"untidy,omitempty"`
	Pruned bool             `json:"pruned,omitempty"`
}

func (op *operation) noteImmutable(key bundle.Key) {
	if !slices.Contains(op.Immutable, key) {
		op.Immutable = append(slices.Clip(op.Immutable), key)
	}
}

// A binding ties the state to one record, so that a revision written by
// another tool is never mistaken for ours.
type binding struct {
	Revision int       `json:"revision"`
	UID      types.UID `json:"uid,omitempty"`
	// ResourceVersion, while it is the record's, saves reading the manifest.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	Manifest        string `json:"manifest"` // its digest
}

// An entry is one object of the inventory.
type entry struct {
	Ref
	UID      types.UID `json:"uid,omitempty"`
	Standing standing  `json:"standing,omitempty"`
	// Keep is the keep policy as recorded. Owners are those that any revision
	// gave it, since the live object may still have an earlier one's.
	Keep   bool        `json:"keep,omitempty"`
	Owners []types.UID `json:"owners,omitempty"`
	// Fleeting marks a Job that deletes itself.
	Fleeting bool `json:"fleeting,omitempty"`
	// Finished is the last revision to have seen such a Job complete.
	Finished int `json:"finished,omitempty"`
	// Provisional marks an object that no deployed revision has had, and
	// Borrowed such an object that was there before.
	Provisional bool `json:"provisional,omitempty"`
	Borrowed    bool `json:"borrowed,omitempty"`
	// Created is the revision that created it, and Applied the last to see to it.
	Created int `json:"created,omitempty"`
	Applied int `json:"applied,omitempty"`

	Verdict verdict `json:"verdict,omitzero"`
	// Corrections counts those made in a row, the last at CorrectedAt.
	Corrections int       `json:"corrections,omitempty"`
	CorrectedAt time.Time `json:"correctedAt,omitzero"`
}

// A standing is an object's place in the release.
type standing string

const (
	current  standing = ""         // the latest revision has it
	dropped  standing = "dropped"  // it goes when the latest revision prunes
	overdue  standing = "overdue"  // pruning it failed, and is tried again
	retained standing = "retained" // the gate kept it
)

// A verdict says that a live object was as desired, and spares asking again.
type verdict struct {
	// Desired is the digest of the desired object.
	Desired string `json:"desired,omitempty"`
	// Live is the live object's fingerprint, or empty if it was not in sync.
	Live string `json:"live,omitempty"`
	// Autoscaled says that the verdict stands only while an autoscaler does.
	Autoscaled bool `json:"autoscaled,omitempty"`
}

// clone copies the collections that are changed in place.
func (s *state) clone() *state {
	c := *s
	c.Inventory, c.Withheld = slices.Clone(s.Inventory), slices.Clone(s.Withheld)
	c.Op.Hooks, c.Op.Unchecked = maps.Clone(s.Op.Hooks), slices.Clone(s.Op.Unchecked)
	return &c
}

// index returns the inventory by key. It is valid until entries are added or removed.
func (s *state) index() map[bundle.Key]*entry {
	index := make(map[bundle.Key]*entry, len(s.Inventory))
	for i := range s.Inventory {
		index[s.Inventory[i].Key] = &s.Inventory[i]
	}
	return index
}

// entries returns those of the given standings, valid as long as an index is.
func (s *state) entries(standings ...standing) []*entry {
	var found []*entry
	for i := range s.Inventory {
		if slices.Contains(standings, s.Inventory[i].Standing) {
			found = append(found, &s.Inventory[i])
		}
	}
	return found
}

func (s *state) encode() ([]byte, error) {
	payload, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	return stateFormat.Wrap(payload), nil
}

func decodeState(data []byte) (*state, error) {
	payload, err := stateFormat.Unwrap(data)
	s := new(state)
	if err == nil && json.Unmarshal(payload, s) != nil {
		err = errors.New("its content is not a state's JSON")
	}
	if err != nil {
		return nil, fmt.Errorf("its state: %w: %w", ErrUnreadable, err)
	}
	return s, nil
}
