package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

// A corrector undoes drift.
type corrector struct {
	journal   *journal
	manifests *manifests
	inspector *inspector
	writer    *writer
	report    *reporter
	now       func() time.Time
}

// dueCorrections returns the drift to correct now. If a correction is backing off,
// it sets that drift's Reason, and next is the time until the first such
// correction is due.
func dueCorrections(s *state.State, drifted []Drift, check driftCheck, now time.Time) (due []*Drift, next time.Duration) {
	for i := range drifted {
		d := &drifted[i]
		if d.Unknown || len(d.Diff) == 0 && !check.removeAdditions {
			continue
		}
		if left := s.Entry(d.Object).NextCorrection().Sub(now); left > 0 && !check.ignoreBackoff {
			d.Reason = fmt.Sprintf("%s keeps undoing the correction; the next is in %s", managersOf(*d), left.Round(time.Second))
			next = min(cmp.Or(next, left), left)
		} else {
			due = append(due, d)
		}
	}
	return due, next
}

// managersOf names who has changed an object.
func managersOf(d Drift) string {
	var names []string
	for _, change := range slices.Concat(d.Diff, d.Additions) {
		if change.Manager != "" {
			names = append(names, printable.Line(change.Manager))
		}
	}
	slices.Sort(names)
	return cmp.Or(strings.Join(slices.Compact(names), " or "), "something")
}

// correct undoes drift in install order, and records the outcome in each Drift.
func (c *corrector) correct(ctx context.Context, due []*Drift, check driftCheck) error {
	if len(due) == 0 {
		return nil
	}
	s := c.journal.state
	entries, reports := make([]*state.Entry, len(due)), make(map[bundle.Key]*Drift, len(due))
	for i, d := range due {
		entries[i], reports[d.Object] = s.Entry(d.Object), d
	}
	rev, err := c.manifests.current(ctx, s)
	if err != nil {
		return err
	}
	requests, err := c.inspector.driftRequests(ctx, rev, entries)
	if err != nil {
		return err
	}
	// Taking the lock first gives one ErrBusy, instead of one for each correction.
	if err := c.journal.renewLock(ctx); err != nil {
		return err
	}
	var transient error
	for _, batch := range byKind(requests) {
		errs := each(ctx, c.inspector.workers, batch, func(_ int, req *apply.Request) error { return c.correctOne(ctx, req, check.removeAdditions) })
		for i, req := range batch {
			c.record(ctx, req, reports[req.Key], errs[i], check)
			if errs[i] != nil && !apierror.Refused(errs[i]) {
				transient = cmp.Or(transient, fmt.Errorf("correcting %s: %w", req.Key, errs[i]))
			}
		}
	}
	return transient
}

// correctOne runs on a worker. It succeeds only if the object is then as desired.
func (c *corrector) correctOne(ctx context.Context, req *apply.Request, removeAdditions bool) error {
	if removeAdditions {
		if err := c.writer.removeAdditions(ctx, req); err != nil {
			return err
		}
	}
	if err := c.writer.apply(ctx, req); err != nil {
		return err
	}
	req.Live = req.Answer
	result, err := c.inspector.compare(ctx, req)
	if err == nil && (len(result.Diff) > 0 || removeAdditions && len(result.Additions) > 0) {
		return errkind.Errorf(apierror.ErrRefused, "the correction did not hold")
	}
	return err
}

func (c *corrector) record(ctx context.Context, req *apply.Request, d *Drift, err error, check driftCheck) {
	e := c.journal.state.Entry(req.Key)
	if err == nil || apierror.Refused(err) {
		c.journal.update(func(*state.State) { e.RecordCorrection(c.now()) })
	}
	if err != nil {
		d.Reason = printable.Line(c.report.secrets.message("not corrected: " + req.Explain(err)))
		return
	}
	c.journal.update(func(*state.State) {
		if e.UID = req.Live.GetUID(); check.keepVerdicts {
			e.Verdict = req.Verdict(req.Live)
		}
	})
	d.Corrected, d.AdditionsRemoved = true, check.removeAdditions && len(d.Additions) > 0
	c.report.emit(ctx, EventDriftCorrected, req.Key, d.String())
}
