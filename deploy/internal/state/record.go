package state

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/safety"
)

// A RecordStatus is Helm's status of a revision. It converts to and from deploy.RecordStatus.
type RecordStatus string

// Helm's statuses.
const (
	StatusDeployed        RecordStatus = "deployed"
	StatusSuperseded      RecordStatus = "superseded"
	StatusFailed          RecordStatus = "failed"
	StatusUninstalling    RecordStatus = "uninstalling"
	StatusUninstalled     RecordStatus = "uninstalled"
	StatusPendingInstall  RecordStatus = "pending-install"
	StatusPendingUpgrade  RecordStatus = "pending-upgrade"
	StatusPendingRollback RecordStatus = "pending-rollback"
)

// Pending reports whether a rollout is under way, or was interrupted.
func (s RecordStatus) Pending() bool {
	return s == StatusPendingInstall || s == StatusPendingUpgrade || s == StatusPendingRollback
}

// Removed reports whether an uninstall has begun or ended.
func (s RecordStatus) Removed() bool { return s == StatusUninstalling || s == StatusUninstalled }

// Overtaken returns the status that an earlier revision is given, so that Helm
// does not think it is still in progress.
func (s RecordStatus) Overtaken() RecordStatus {
	switch {
	case s.Pending():
		return StatusFailed
	case s == StatusUninstalling:
		return StatusUninstalled
	}
	return s
}

// Superseded returns the status that an earlier revision is given once a later one is deployed.
func (s RecordStatus) Superseded() RecordStatus {
	if s == StatusDeployed {
		return StatusSuperseded
	}
	return s
}

// A Revision is the metadata of a Helm record.
type Revision struct {
	Number          int
	Status          RecordStatus
	UID             types.UID
	ResourceVersion string
}

// A Record is the part of a Helm record's content that the state needs.
type Record struct {
	Rendered
	Namespace string
	Receipt   Receipt
	// Manifest is the digest of the manifest.
	Manifest                             string
	FirstDeployed, LastDeployed, Deleted time.Time
}

// Revisions lists the revisions of one release, the oldest first.
type Revisions []Revision

// Latest returns the zero Revision if there is none.
func (r Revisions) Latest() Revision {
	if len(r) == 0 {
		return Revision{}
	}
	return r[len(r)-1]
}

// Earlier returns all but the latest.
func (r Revisions) Earlier() Revisions { return r[:max(len(r)-1, 0)] }

// Index returns the position of a revision, or -1.
func (r Revisions) Index(number int) int {
	return slices.IndexFunc(r, func(rev Revision) bool { return rev.Number == number })
}

// Has reports whether a revision is stored.
func (r Revisions) Has(number int) bool { return r.Index(number) >= 0 }

// LastGood returns the latest revision that was deployed since the release was
// last uninstalled, or 0.
func (r Revisions) LastGood() int {
	superseded := 0
	for _, revision := range slices.Backward(r) {
		switch {
		case revision.Status == StatusDeployed:
			return revision.Number
		case revision.Status.Removed():
			return superseded
		case revision.Status == StatusSuperseded:
			superseded = max(superseded, revision.Number)
		}
	}
	return superseded
}

// MayBeRunning returns the revisions whose objects may exist: the last good
// one, and each later one that may have created objects and deleted none.
func (r Revisions) MayBeRunning() Revisions {
	good, latest := r.LastGood(), r.Latest().Number
	return slices.DeleteFunc(slices.Clone(r), func(rev Revision) bool {
		wrote := rev.Status == StatusDeployed || rev.Status == StatusFailed || rev.Status.Pending()
		return rev.Number < good || !wrote && rev.Number != good && rev.Number != latest
	})
}

// Bind notes the stored identity of the operation's record.
func (op *Operation) Bind(revision Revision) {
	op.UID, op.ResourceVersion = revision.UID, revision.ResourceVersion
}

// TakeOver makes the state describe the latest revision, which another tool wrote.
// The caller then adds to the inventory the objects of [Revisions.MayBeRunning].
func (s *State) TakeOver(revisions Revisions, record Record) {
	// Helm's uninstall leaves our state behind, and it must not apply to a new release
	// of the same name. Only a fresh install changes FirstDeployed.
	if !s.FirstDeployed.IsZero() && s.FirstDeployed.Unix() != record.FirstDeployed.Unix() {
		*s = State{Lock: s.Lock, Receipt: s.Receipt}
	}
	s.MergeReceipt(record.Receipt)
	latest := revisions.Latest()
	s.Namespace, s.FirstDeployed = record.Namespace, record.FirstDeployed
	s.Good, s.GoodInput, s.GoodChart, s.GoodAPIs = revisions.LastGood(), "", "", nil
	s.Op = Operation{
		Progress: foreignProgress(latest, record),
		Binding:  Binding{latest.Number, latest.UID, latest.ResourceVersion, record.Manifest, record.Receipt.Sequence},
		Rendered: record.Rendered,
	}
	if latest.Status == StatusUninstalled {
		s.Inventory = Inventory{}
	}
	// Helm has pruned what its good revision lacks, so an object of such a name is now someone else's.
	for _, e := range s.With(Current, Dropped) {
		e.Standing, e.Verdict, e.Provisional = Dropped, Verdict{}, true
	}
}

// DropRevisions makes the state describe a release that has no record.
func (s *State) DropRevisions() {
	s.Op, s.Good, s.GoodInput, s.GoodChart, s.Inventory = Operation{}, 0, "", "", Inventory{}
}

func foreignProgress(latest Revision, record Record) safety.Progress {
	p := safety.Progress{Action: safety.Upgrade, Phase: safety.Stalled, Attempt: 1, Since: record.LastDeployed}
	switch {
	case latest.Status.Removed():
		p.Action = safety.Uninstall
		if record.Deleted.After(p.Since) {
			p.Since = record.Deleted
		}
	case latest.Number == 1:
		p.Action = safety.Install
	}
	switch latest.Status {
	case StatusDeployed:
		p.Phase = safety.Deployed
	case StatusUninstalled:
		p.Phase = safety.Uninstalled
	default:
		// Its description is left out: Helm writes errors there, with their secrets.
		p.Failure = "another tool left it " + printable.Line(string(latest.Status))
	}
	return p
}
