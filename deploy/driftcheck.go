package deploy

import (
	"cmp"
	"context"
	"slices"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
)

// A driftChecker compares a release's objects with its stored manifest.
type driftChecker struct {
	journal   *journal
	history   *history
	manifests *manifests
	inspector *inspector
	rereader  *rereader
	corrector *corrector
	memo      *memo
	report    *reporter
}

func (c *driftChecker) check(ctx context.Context, check driftCheck) error {
	s := c.journal.state
	if err := c.rereader.read(ctx, s); err != nil {
		return err
	}
	found, toCompare, err := c.memo.drift.carryOver(ctx, c.inspector.view, s, check)
	if err != nil {
		return err
	}
	if err := c.compare(ctx, toCompare, found, check); err != nil {
		return err
	}
	for _, e := range toCompare {
		if d := found.byObject[e.Key].drift; d != nil && !d.Unknown {
			c.report.emit(ctx, EventDriftFound, e.Key, d.String())
		}
	}
	result := &c.report.result
	result.Drift, c.report.driftChecked = found.drifted(s), true
	if check.correct {
		var due []*Drift
		due, result.RequeueAfter = dueCorrections(s, result.Drift, check, c.corrector.now())
		for _, d := range due {
			delete(found.byObject, d.Object)
		}
		err = c.corrector.correct(ctx, due, check)
	}
	c.memo.drift = found
	return err
}

// compare compares entries with the manifest, and adds the results to found.
func (c *driftChecker) compare(ctx context.Context, entries []*state.Entry, found driftFindings, check driftCheck) error {
	if len(entries) == 0 {
		return nil
	}
	s, secrets := c.journal.state, c.report.secrets
	rev, err := c.manifests.current(ctx, s)
	if err != nil {
		return err
	}
	comparisons, err := c.inspector.compareAll(ctx, rev, entries)
	if err != nil {
		return err
	}
	// If a new revision has begun meanwhile, its changes would be reported as
	// drift, with secrets that this call does not know to redact.
	if slices.ContainsFunc(comparisons, func(c comparison) bool { return c.err != nil || c.differs() }) {
		if err := c.history.recheck(ctx, sameLatest); err != nil {
			return err
		}
	}
	if !s.Op.Deployed() {
		if err := c.manifests.recallSecrets(ctx, s); err != nil {
			return err
		}
	}
	hide := drift.Redactor(secrets.all()...)
	for i, compared := range comparisons {
		e, f := entries[i], finding{autoscaled: compared.Options.Autoscaled}
		if compared.Live != nil {
			f.resourceVersion = compared.Live.GetResourceVersion()
		}
		if len(compared.Undeclared) > 0 {
			f.fingerprint, f.expires = drift.Fingerprint(compared.Live), c.inspector.view.now().Add(discoveryAge)
		}
		switch {
		case compared.err != nil:
			f = unknownFinding(e.Key, secrets.message(compared.Explain(compared.err)))
		case compared.differs():
			f.fingerprint = drift.Fingerprint(compared.Live)
			f.drift = &Drift{Object: e.Key, Diff: hide(compared.Diff), Additions: hide(compared.Additions)}
		case check.keepVerdicts && compared.Live != nil:
			c.keepVerdict(e, compared.Request)
			f.fingerprint = cmp.Or(f.fingerprint, e.Verdict.Live)
		default:
			f.unstored = compared.Sent()
		}
		found.byObject[e.Key] = f
	}
	return nil
}

// keepVerdict records that an object is as desired. The state is written for this
// only if the verdict took a dry run, so that other processes need not repeat it.
func (c *driftChecker) keepVerdict(e *state.Entry, req *apply.Request) {
	verdict, record := req.Verdict(req.Live), c.journal.hint
	if req.Sent() && verdict != e.Verdict {
		record = c.journal.update
	}
	record(func(*state.State) { e.UID, e.Verdict = req.Live.GetUID(), verdict })
}
