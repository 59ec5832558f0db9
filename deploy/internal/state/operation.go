package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// An Operation is one action on one revision. Its lists are replaced and never
// changed in place, so that copies can share them.
type Operation struct {
	safety.Progress
	Binding
	Protection
	Rendered
	// ID distinguishes this operation's hooks from those of other operations.
	ID string `json:"id,omitempty"`
	// SavedPlan is the ID of the saved plan that began it, if one did.
	SavedPlan string `json:"savedPlan,omitempty"`
	// Steps, if set, were given with the call, and replace the policy's.
	Steps *safety.Steps `json:"steps,omitempty"`
	// Rollout is set while the action is Test, and describes the operation that
	// deployed the revision.
	Rollout Rollout `json:"rollout,omitzero"`

	// Input is the digest that the revision was rendered from, if known.
	Input string `json:"input,omitempty"`
	// Chart is the digest of its chart, if known. Helm's record has no place for that.
	Chart string `json:"chart,omitempty"`
	// KeepHistory and DeleteHooks are options of an uninstall.
	KeepHistory bool `json:"keepHistory,omitempty"`
	DeleteHooks bool `json:"deleteHooks,omitempty"`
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
	// Immutable are the objects that turned out to need recreating, which the plan did not allow.
	Immutable []bundle.Key `json:"immutable,omitempty"`
	// Hooks are the runs so far, by [HookID].
	Hooks map[string]HookRun `json:"hooks,omitempty"`
	// EarlierHooks are the hooks of earlier revisions that must end before this
	// operation's hooks start.
	EarlierHooks []object.Ref `json:"earlierHooks,omitempty"`
	// Generated are the random values that the hooks' Secrets keep from an earlier run.
	Generated []bundle.Fields `json:"generated,omitempty"`
	// HookCleanupDue is the event whose hook has failed, until the hooks'
	// delete policies have been applied.
	HookCleanupDue bundle.HookEvent `json:"untidy,omitempty"`
	// Pruned is set once part of the last good revision has been deleted.
	Pruned bool `json:"pruned,omitempty"`
}

// A Binding ties the state to one record, so that a revision written by
// another tool is never mistaken for ours.
type Binding struct {
	Revision int       `json:"revision"`
	UID      types.UID `json:"uid,omitempty"`
	// ResourceVersion is the record's. While it matches, the record need not be read.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Manifest is the digest of the record's manifest.
	Manifest string `json:"manifest"`
	// Recorded is the sequence of the receipt on the record.
	Recorded int64 `json:"recorded,omitempty"`
}

// Protection is the part of a policy that decides what is retained. An action
// keeps the one that its plan was reviewed under, or a change of policy could
// turn a retention into a deletion that no hold or guard has seen.
type Protection struct {
	Retain []string     `json:"retain,omitempty"`
	Delete []bundle.Key `json:"delete,omitempty"`
}

// A Rollout is the action and the steps of an operation that a test has replaced.
type Rollout struct {
	Action safety.Action `json:"action"`
	Steps  *safety.Steps `json:"steps,omitempty"`
}

// An Identity distinguishes an operation from one that supersedes it.
type Identity struct {
	Revision  int
	Input     string
	Uninstall bool
}

// NewOperation returns an operation at its first phase. Steps may be nil.
func NewOperation(action safety.Action, steps *safety.Steps, now time.Time) Operation {
	return Operation{Progress: safety.Start(action, now), Steps: steps.DeepCopy()}
}

// Identity returns the operation's identity.
func (op *Operation) Identity() Identity {
	return Identity{op.Revision, op.Input, op.Action == safety.Uninstall}
}

// StepsUnder returns the operation's own steps, or else the policy's.
func (op *Operation) StepsUnder(policy safety.Policy) safety.Steps {
	if op.Steps != nil {
		return *op.Steps
	}
	return policy.For(op.Action)
}

// Deployed reports whether the operation has ended with its revision deployed.
func (op *Operation) Deployed() bool {
	return op.Phase == safety.Deployed || op.Phase == safety.RolledBack
}

// Verb is the action, for use within a sentence.
func (op *Operation) Verb() string { return strings.ToLower(string(op.Action)) }

// NoteImmutable records that an object cannot be updated in place.
func (op *Operation) NoteImmutable(key bundle.Key) {
	if !slices.Contains(op.Immutable, key) {
		op.Immutable = append(slices.Clip(op.Immutable), key)
	}
}

// RecordStatus is what Helm is to see of the operation. Between attempts it is
// "failed", because a pending revision would lock Helm out.
func (op *Operation) RecordStatus() RecordStatus {
	switch {
	case op.Phase == safety.Uninstalled:
		return StatusUninstalled
	case op.Action == safety.Uninstall:
		return StatusUninstalling
	case op.Action == safety.Test, op.Phase == safety.Committing, op.Deployed():
		return StatusDeployed
	case op.Phase == safety.Backoff, op.Phase == safety.Stalled, op.Phase == safety.RollingBack, op.Phase == safety.CleaningUp:
		return StatusFailed
	case op.Action == safety.Install:
		return StatusPendingInstall
	case op.Action == safety.Rollback:
		return StatusPendingRollback
	}
	return StatusPendingUpgrade
}

// Description is the line that `helm history` shows.
func (op *Operation) Description(steps safety.Steps) string {
	switch status := op.RecordStatus(); {
	case status == StatusFailed:
		return printable.Clip(printable.Line(fmt.Sprintf("%s failed: %s", op.Action, op.Failure)), 1024)
	case status.Pending(), status == StatusUninstalling:
		return fmt.Sprintf("%s in progress", op.Action)
	case op.Action == safety.Rollback:
		return cmp.Or(steps.Description, fmt.Sprintf("Rollback to %d", op.Target))
	}
	return cmp.Or(steps.Description, fmt.Sprintf("%s complete", op.Action))
}

// Summary says how an operation that is at rest has ended.
func (op *Operation) Summary() string {
	switch {
	case op.Phase == safety.Uninstalled:
		return "it is uninstalled"
	case op.Phase == safety.RolledBack:
		return fmt.Sprintf("the upgrade failed and was rolled back to revision %d: %s", op.Target, op.Cause)
	case op.Phase == safety.Stalled && op.Automatic:
		return fmt.Sprintf("the upgrade failed (%s), and so did the rollback: %s", op.Cause, op.Failure)
	case op.Phase == safety.Stalled:
		return fmt.Sprintf("%s of revision %d failed: %s", op.Verb(), op.Revision, op.Failure)
	case op.Failure != "":
		return fmt.Sprintf("revision %d is deployed, and a test failed: %s", op.Revision, op.Failure)
	}
	return fmt.Sprintf("revision %d is deployed", op.Revision)
}
