package state

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

// An Entry is one object of the inventory.
type Entry struct {
	object.Ref
	UID      types.UID `json:"uid,omitempty"`
	Standing Standing  `json:"standing,omitempty"`
	// Keep is set if the recorded object has Helm's keep policy. Owners has the owner
	// references that any revision gave it, since the live object may still have those
	// of an earlier one.
	Keep   bool        `json:"keep,omitempty"`
	Owners []types.UID `json:"owners,omitempty"`
	// OfStatefulSet marks a claim that is in no manifest, and that an uninstall was asked to delete.
	OfStatefulSet bool `json:"ofStatefulSet,omitempty"`
	// HasTTL marks a Job that deletes itself.
	HasTTL bool `json:"fleeting,omitempty"`
	// Finished is the last revision to have seen such a Job complete.
	Finished int `json:"finished,omitempty"`
	// Provisional marks an object that no deployed revision has had. PreExisting marks
	// a provisional object that the release did not create.
	Provisional bool `json:"provisional,omitempty"`
	PreExisting bool `json:"borrowed,omitempty"`
	// Created is the revision that created the object, and so may clean it up. Applied
	// is the last revision that wrote it or found it as desired.
	Created int `json:"created,omitempty"`
	Applied int `json:"applied,omitempty"`
	// PriorFailure marks any failure that the object reported before the rollout began.
	PriorFailure string `json:"priorFailure,omitempty"`

	// UsedBy is the workload that keeps an overdue object from being pruned. A build
	// that does not know this field prunes the object.
	UsedBy object.Ref `json:"usedBy,omitzero"`

	Verdict Verdict `json:"verdict,omitzero"`
	// Corrections counts consecutive corrections of drift. CorrectedAt is the time of the last.
	Corrections int       `json:"corrections,omitempty"`
	CorrectedAt time.Time `json:"correctedAt,omitzero"`
}

// A Standing says whether an object is part of the latest revision, and if not,
// why it still exists.
type Standing string

// The standings.
const (
	Current  Standing = ""         // the latest revision has it
	Dropped  Standing = "dropped"  // it is deleted when the latest revision prunes
	Overdue  Standing = "overdue"  // pruning it failed or it is in use, and it is tried again
	Retained Standing = "retained" // the gate kept it
)

// A Verdict records that a live object was as desired, so that it need not be compared again.
type Verdict struct {
	// Desired is the digest of the desired object.
	Desired string `json:"desired,omitempty"`
	// Live is the live object's fingerprint, or empty if it was not in sync.
	Live string `json:"live,omitempty"`
	// Autoscaled says that the verdict is valid only while the object has an autoscaler.
	Autoscaled bool `json:"autoscaled,omitempty"`
	// Partial says that fields were left out because the server did not know them. It
	// may know them later, so the dry run has to be repeated.
	Partial bool `json:"partial,omitempty"`
}

func (e *Entry) namedBy(key bundle.Key) bool { return key.Kind == e.Kind && key.Name == e.Name }

// An Origin says where an object that has just been applied came from.
type Origin int

// The origins.
const (
	Updated Origin = iota // it was already the release's
	Created               // the apply created it
	Adopted               // someone else had created it
)

// RecordApplied notes that a revision has written the object, or found it as desired.
func (e *Entry) RecordApplied(revision int, uid types.UID, verdict Verdict, origin Origin) {
	switch {
	case origin == Adopted:
		e.RecordAdopted()
	case origin == Created && e.UID == "":
		e.Created = revision
	}
	e.UID, e.Applied, e.Verdict = uid, revision, verdict
}

// RecordAdopted notes that someone else created the object, so that the
// clean-up after a failure leaves it.
func (e *Entry) RecordAdopted() { e.Created, e.PreExisting = 0, e.Provisional }

// RecordRetained notes that the gate has kept the object: for good, or for as
// long as a workload uses it if usedBy is not zero.
func (e *Entry) RecordRetained(usedBy object.Ref) {
	if e.Standing, e.Verdict, e.UsedBy = Retained, (Verdict{}), usedBy; e.InUse() {
		e.Standing = Overdue
	}
}

// InUse reports whether the gate keeps the object only while a workload uses it.
func (e *Entry) InUse() bool { return e.UsedBy != object.Ref{} }

// Kept reports whether the gate has kept the object, for either reason.
func (e *Entry) Kept() bool { return e.Standing == Retained || e.InUse() }

// RecordCleanedUp notes that a failed revision's object has been deleted. It
// stays current, since a retry creates it again.
func (e *Entry) RecordCleanedUp() {
	e.Standing, e.Applied, e.Verdict, e.UsedBy = Current, 0, Verdict{}, object.Ref{}
}

const (
	// freeCorrections in a row are made at once. More suggest that another
	// controller keeps undoing them.
	freeCorrections = 3
	// correctionsExpire is how long an object must stay as it is for the count to start again.
	correctionsExpire = 10 * time.Minute
)

// NextCorrection returns the earliest time at which drift is corrected again.
func (e *Entry) NextCorrection() time.Time {
	if e.Corrections < freeCorrections {
		return e.CorrectedAt
	}
	return e.CorrectedAt.Add(min(30*time.Second<<min(e.Corrections-freeCorrections, 7), time.Hour))
}

// RecordCorrection counts an attempt to correct drift.
func (e *Entry) RecordCorrection(now time.Time) {
	if now.Sub(e.NextCorrection()) > correctionsExpire {
		e.Corrections = 0
	}
	e.Corrections, e.CorrectedAt = e.Corrections+1, now
}

// OtherOwner returns "" if a live object is the release's. Otherwise it says who
// owns it, as a phrase such as "belongs to no release". The entry may be nil.
func OtherOwner(release desired.Release, live *unstructured.Unstructured, e *Entry) string {
	switch owner := helmmeta.Owner(live); {
	case owner == release.Owner():
		return ""
	case owner != "":
		return "belongs to release " + printable.Line(owner)
	case e != nil && (e.UID == live.GetUID() || !e.Provisional && e.Standing != Retained):
		return "" // someone has replaced it, or taken its annotations off
	}
	if tool := object.Text(live.Object, "metadata", "labels", helmmeta.ManagedByLabel); tool != "" && tool != helmmeta.ManagedBy {
		return "belongs to no release (it is managed by " + printable.Line(tool) + ")"
	}
	return "belongs to no release"
}
