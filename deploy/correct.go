package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

const (
	// freeCorrections in a row are made at once. More look like a fight with
	// another controller, which nobody wins.
	freeCorrections = 3
	// truce is how long an object must stay as it is for a fight to be forgotten.
	truce = 10 * time.Minute
)

// correctionDelay is how long after its last correction an object is left alone.
func (e *entry) correctionDelay() time.Duration {
	if e.Corrections < freeCorrections {
		return 0
	}
	return min(30*time.Second<<min(e.Corrections-freeCorrections, 7), time.Hour)
}

// correct undoes the drift in the result, in install order.
func (r *run) correct(ctx context.Context, check driftCheck, findings map[bundle.Key]finding) error {
	inventory, reports := r.state.index(), map[bundle.Key]*Drift{}
	var due []*entry
	for i := range r.result.Drift {
		d := &r.result.Drift[i]
		if e := inventory[d.Object]; d.Unknown || len(d.Diff) == 0 && !check.removeAdditions {
			continue
		} else if left := e.CorrectedAt.Add(e.correctionDelay()).Sub(r.now()); left > 0 && !check.insist {
			d.Reason = fmt.Sprintf("%s keeps undoing the correction; the next is in %s", rivals(*d), left.Round(time.Second))
			r.result.RequeueAfter = min(cmp.Or(r.result.RequeueAfter, left), left)
		} else {
			due, reports[d.Object] = append(due, e), d
		}
	}
	if len(due) == 0 {
		return nil
	}
	shipments, err := r.shipEntries(ctx, due)
	if err != nil {
		return err
	}
	if err := r.hold(ctx); err != nil {
		return err
	}
	var transient error
	for _, batch := range byKind(shipments, func(s *shipment) string { return s.Kind }) {
		errs := each(ctx, r, batch, func(_ int, s *shipment) error { return r.correctOne(ctx, s, check.removeAdditions) })
		for i, s := range batch {
			delete(findings, s.Key)
			r.noteCorrection(ctx, s, inventory[s.Key], reports[s.Key], errs[i], check)
			if errs[i] != nil && !refused(errs[i]) {
				transient = cmp.Or(transient, fmt.Errorf("correcting %s: %w", s.Key, errs[i]))
			}
		}
	}
	return transient
}

// correctOne runs on a worker. It succeeds only if the object is then as desired.
func (r *run) correctOne(ctx context.Context, s *shipment, removeAdditions bool) error {
	for conflicts := 0; removeAdditions && s.live != nil; conflicts++ {
		trimmed := drift.WithoutAdditions(s.body, s.live, s.opts)
		if trimmed == nil {
			break
		}
		if err := r.hold(ctx); err != nil {
			return err
		}
		updated, err := r.cluster.Update(ctx, trimmed, WriteOptions{Manager: editor})
		if err == nil {
			s.live = updated
		}
		if err == nil || apierrors.IsInvalid(err) { // it may be valid again once the desired fields are back
			break
		} else if !apierrors.IsConflict(err) || conflicts == maxConflicts {
			return err
		}
		if err := r.reread(ctx, s); err != nil {
			return err
		}
	}
	if err := r.send(ctx, s, r.write); err != nil {
		return err
	}
	s.live = s.answer
	result := drift.Compare(s.body, s.live, s.opts)
	if !result.Certain {
		if err := r.send(ctx, s, r.probe); err != nil {
			return err
		}
		result = drift.CompareDryRun(s.body, s.answer, s.live, s.opts)
	}
	if len(result.Diff) > 0 || removeAdditions && len(result.Additions) > 0 {
		return mark(errRefused, errors.New("the correction did not hold"))
	}
	return nil
}

func (r *run) noteCorrection(ctx context.Context, s *shipment, e *entry, d *Drift, err error, check driftCheck) {
	now := r.now()
	if now.Sub(e.CorrectedAt) > e.correctionDelay()+truce {
		e.Corrections = 0
	}
	if err == nil || refused(err) {
		e.Corrections, e.CorrectedAt, r.dirty = e.Corrections+1, now, true
	}
	if err != nil {
		d.Reason = printable.Line(r.clean("not corrected: " + explain(s.object, err)))
		return
	}
	if e.UID = s.live.GetUID(); check.keepVerdicts {
		e.Verdict = s.verdict(s.live)
	}
	d.Corrected, d.AdditionsRemoved = true, check.removeAdditions && len(d.Additions) > 0
	r.emit(ctx, EventDriftCorrected, s.Key, d.String())
}

// rivals names who has changed an object.
func rivals(d Drift) string {
	var names []string
	for _, change := range slices.Concat(d.Diff, d.Additions) {
		if change.Manager != "" {
			names = append(names, printable.Line(change.Manager))
		}
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(slices.Compact(names), " or "), "something")
}
