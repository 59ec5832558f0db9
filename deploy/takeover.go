package deploy

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/safety"
)

// takeOver derives the state of a latest revision that another tool wrote. It
// writes nothing.
func (r *run) takeOver(ctx context.Context) error {
	s, latest := r.state, r.latest()
	s.Op, s.Good, s.GoodInput = operation{}, 0, ""
	if latest.Number == 0 {
		s.Inventory = nil
		return nil
	}
	record, err := r.record(ctx, latest.Number)
	if err != nil {
		return err
	}
	// Helm's uninstall leaves our state behind, and none of it may hold for a namesake.
	// This time passes from each revision to the next, until Helm installs afresh.
	if !s.FirstDeployed.IsZero() && s.FirstDeployed.Unix() != record.FirstDeployed.Unix() {
		*s = state{Lock: s.Lock, receipt: s.receipt}
	}
	r.foreign, s.Namespace, s.Good = true, cmp.Or(record.Namespace, latest.Location.Namespace), lastGood(r.revisions)
	s.FirstDeployed = record.FirstDeployed
	s.Op = operation{
		Progress: foreignProgress(record),
		binding:  binding{latest.Number, latest.UID, latest.ResourceVersion, manifestDigest(record)},
	}
	if latest.Status == StatusUninstalled {
		s.Inventory = nil
		return nil
	}
	if s.Namespace != r.id.Namespace {
		return nil
	}
	return r.importInventory(ctx)
}

func foreignProgress(record *Record) safety.Progress {
	p := safety.Progress{Action: safety.Upgrade, Phase: safety.Stalled, Attempt: 1, Since: record.LastDeployed}
	switch {
	case removed(record.Status):
		p.Action = safety.Uninstall
		if record.Deleted.After(p.Since) {
			p.Since = record.Deleted
		}
	case record.Number == 1:
		p.Action = safety.Install
	}
	switch record.Status {
	case StatusDeployed:
		p.Phase = safety.Deployed
	case StatusUninstalled:
		p.Phase = safety.Uninstalled
	default:
		// Its description is left out: Helm writes errors there, with their secrets.
		p.Failure = "another tool left it " + printable.Line(string(record.Status))
	}
	return p
}

// lastGood returns the latest revision that was deployed since the release was
// last uninstalled, or 0.
func lastGood(revisions []Revision) int {
	superseded := 0
	for _, revision := range slices.Backward(revisions) {
		switch {
		case revision.Status == StatusDeployed:
			return revision.Number
		case removed(revision.Status):
			return superseded
		case revision.Status == StatusSuperseded:
			superseded = max(superseded, revision.Number)
		}
	}
	return superseded
}

// importInventory adds the objects of every revision from the last good one
// on, since a failed revision may have created some and deleted none.
func (r *run) importInventory(ctx context.Context) error {
	s := r.state
	// Helm has pruned what its good revision lacks, so a namesake is someone else's.
	for _, e := range s.entries(current, dropped) {
		e.Standing, e.Verdict, e.Provisional = dropped, verdict{}, true
	}
	for _, revision := range r.revisions {
		latest := revision.Number == s.Op.Revision
		if revision.Number < s.Good || !latest && revision.Status != StatusDeployed && !pending(revision.Status) &&
			revision.Status != StatusFailed && revision.Number != s.Good {
			continue
		}
		record, err := r.record(ctx, revision.Number)
		if err != nil {
			return err
		}
		t, err := r.decodeRecord(ctx, record)
		if err != nil {
			return err
		}
		s.enlist(t.objects)
		if revision.Number == s.Good {
			s.confirm()
		}
	}
	return nil
}

// checkHelm fails while another tool may still be at work on the latest revision.
func (r *run) checkHelm() error {
	latest := r.latest()
	if !r.foreign || !pending(latest.Status) && latest.Status != StatusUninstalling {
		return nil
	}
	if left := r.opts.TakeOverAfter - r.now().Sub(r.state.Op.Since); left > 0 {
		return r.busy(left, "another tool has revision %d %s; if that does not change, it is taken over in %s",
			latest.Number, latest.Status, left.Round(time.Second))
	}
	return nil
}
