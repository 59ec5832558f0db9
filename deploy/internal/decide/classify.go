// Package decide says what a call does with a release: which tool wrote its latest
// revision, whether the caller may write to it, and whether to plan, adopt, resume
// or retry. Every function is pure.
package decide

import (
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/safety"
)

// A Class is how the stored state relates to the latest of Helm's records.
type Class string

// The classes.
const (
	// Absent means that there is no record.
	Absent Class = "Absent"
	// Ours means that the state describes the latest record.
	Ours Class = "Ours"
	// Begun means that the state's Next describes it: the writer stopped just after
	// creating the record.
	Begun Class = "Begun"
	// Foreign means that another tool wrote or changed the latest record.
	Foreign Class = "Foreign"
	// ForeignPending is Foreign, and the other tool may still be running.
	ForeignPending Class = "ForeignPending"
	// HalfUninstalled means that our uninstall stopped with only the records or the
	// state left to clean up.
	HalfUninstalled Class = "HalfUninstalled"
	// NeedsRecord means that the class depends on the record's content.
	NeedsRecord Class = "NeedsRecord"
)

// Classify returns the class of a release. The latest record is expensive to read,
// so pass nil first, and call again with the record only after [NeedsRecord].
func Classify(s *state.State, latest state.Revision, record *state.Record) Class {
	uninstalling := s.Op.Action == safety.Uninstall && s.Op.Phase != safety.Uninstalled
	if latest.Number == 0 && uninstalling {
		return HalfUninstalled
	} else if latest.Number == 0 {
		return Absent
	}
	if s.Next != nil {
		if bound, known := binds(&s.Next.Op, latest, record); !known {
			return NeedsRecord
		} else if bound {
			return Begun
		}
	}
	switch bound, known := binds(&s.Op, latest, record); {
	case !known:
		return NeedsRecord
	case bound && s.Op.Phase == safety.Uninstalled && latest.Status == state.StatusUninstalling:
		return HalfUninstalled
	case bound:
		return Ours
	case latest.Status.Pending(), latest.Status == state.StatusUninstalling:
		return ForeignPending
	}
	return Foreign
}

// binds reports whether the latest revision is the one that op works on.
func binds(op *state.Operation, latest state.Revision, record *state.Record) (bound, known bool) {
	switch {
	case latest.Number != op.Revision, op.UID != "" && op.UID != latest.UID:
		return false, true
	case op.ResourceVersion == latest.ResourceVersion:
		return true, true
	case latest.Status.Removed() && op.Action != safety.Uninstall, op.Deployed() && latest.Status != state.StatusDeployed:
		return false, true
	case record == nil:
		return false, false
	}
	// An operation that was stored before its record has no resource version to
	// compare. Only the timestamp distinguishes its record from one that Helm made
	// from the same chart.
	ours := op.ResourceVersion != "" || record.LastDeployed.Unix() == op.Since.Unix()
	return ours && record.Manifest == op.Manifest, true
}
