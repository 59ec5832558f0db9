package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

// A driftCheck is what one check for drift is to do.
type driftCheck struct {
	exclusions               []drift.Exclusion
	correct, removeAdditions bool
	// insist ignores the backoff of an object that is being fought over.
	insist bool
	// keepVerdicts stores those that took a dry run, to spare other processes one.
	keepVerdicts bool
}

// A finding is the outcome of comparing one version of a live object.
type finding struct {
	resourceVersion string
	// fingerprint is kept only for drift, which is the dearest to find again.
	fingerprint string
	autoscaled  bool
	drift       *Drift
	// unstored is set if it took a dry run, and its verdict was not kept.
	unstored bool
}

func (r *run) checkDrift(ctx context.Context, check driftCheck) error {
	entries := r.state.entries(current)
	if err := r.read(ctx, refsIn(entries)); err != nil {
		return err
	}
	scope, err := json.Marshal([]any{r.state.Op.Manifest, check.exclusions})
	if err != nil {
		return err
	}
	known := r.memo.findings
	if string(scope) != r.memo.scope {
		known = nil
	}
	findings := make(map[bundle.Key]finding, len(entries))
	var doubtful []*entry
	for _, e := range entries {
		if f, ok, err := r.recognise(ctx, e, known[e.Key]); err != nil {
			return err
		} else if ok && (!f.unstored || !check.keepVerdicts) {
			findings[e.Key] = f
		} else {
			doubtful = append(doubtful, e)
		}
	}
	if err := r.compareAll(ctx, doubtful, findings, check); err != nil {
		return err
	}
	for _, e := range entries {
		if f := findings[e.Key]; f.drift != nil {
			r.result.Drift = append(r.result.Drift, *f.drift)
			if f.drift != known[e.Key].drift && !f.drift.Unknown {
				r.emit(ctx, EventDriftFound, e.Key, f.drift.String())
			}
		}
	}
	if check.correct {
		err = r.correct(ctx, check, findings)
	}
	r.memo.findings, r.memo.scope, r.driftChecked = findings, string(scope), true
	return err
}

// recognise returns the finding on an object that is as it was when it was last
// judged, by this process or by any.
func (r *run) recognise(ctx context.Context, e *entry, last finding) (_ finding, ok bool, err error) {
	seen := r.live[e.Key]
	switch {
	case seen.err != nil:
		return r.unknown(e, "%v", seen.err), true, nil //nolint:nilerr // it stops no other object
	case seen.object == nil && e.Fleeting:
		return finding{}, true, nil
	case seen.object == nil:
		return last, last.drift != nil && !last.drift.Unknown && last.resourceVersion == "", nil
	}
	version := seen.object.GetResourceVersion()
	if last.resourceVersion != version {
		switch fingerprint := drift.Fingerprint(seen.object); fingerprint {
		case last.fingerprint:
			last.resourceVersion = version
		case e.Verdict.Live:
			last = finding{resourceVersion: version, autoscaled: e.Verdict.Autoscaled}
		default:
			return finding{}, false, nil
		}
	}
	if last.autoscaled || last.drift != nil && scalable(seen.object) {
		if err := r.readAutoscalers(ctx, e.Namespace, nil); err != nil {
			return finding{}, false, err
		}
		return last, last.autoscaled == r.autoscaled(e.Key), nil
	}
	return last, true, nil
}

// unknown is a finding that matches no version, so the object is compared again next time.
func (r *run) unknown(e *entry, format string, args ...any) finding {
	reason := printable.Line(r.clean(fmt.Sprintf(format, args...)))
	return finding{resourceVersion: "-", drift: &Drift{Object: e.Key, Unknown: true, Reason: reason}}
}

// compareAll judges objects against the stored manifest.
func (r *run) compareAll(ctx context.Context, entries []*entry, findings map[bundle.Key]finding, check driftCheck) error {
	if len(entries) == 0 {
		return nil
	}
	shipments, err := r.shipEntries(ctx, entries)
	if err != nil {
		return err
	}
	results := make([]drift.Result, len(entries))
	errs := each(ctx, r, shipments, func(i int, s *shipment) (err error) {
		results[i], err = r.compare(ctx, s, entries[i])
		return err
	})
	if err := ctx.Err(); err != nil {
		return err
	}
	if cmp.Or(errs...) != nil || slices.ContainsFunc(results, differs) {
		if err := r.checkStillLatest(ctx); err != nil {
			return err
		}
	}
	if !r.state.Op.deployed() {
		if err := r.recallSecrets(ctx); err != nil {
			return err
		}
	}
	hide := drift.Redactor(r.secrets()...)
	for i, e := range entries {
		s, result := shipments[i], results[i]
		if errs[i] != nil {
			findings[e.Key] = r.unknown(e, "%s", explain(s.object, errs[i]))
			continue
		}
		f := finding{autoscaled: s.opts.Autoscaled}
		if s.live != nil {
			f.resourceVersion = s.live.GetResourceVersion()
		}
		switch asked := s.answer != nil && s.answer != s.live; {
		case differs(result):
			f.fingerprint = drift.Fingerprint(s.live)
			f.drift = &Drift{Object: e.Key, Diff: hide(result.Diff), Additions: hide(result.Additions)}
		case check.keepVerdicts && s.live != nil:
			e.UID, e.Verdict = s.live.GetUID(), verdict{s.digest, drift.Fingerprint(s.live), s.opts.Autoscaled}
			r.dirty = r.dirty || asked
		default:
			f.unstored = asked
		}
		findings[e.Key] = f
	}
	return nil
}

func differs(result drift.Result) bool { return len(result.Diff)+len(result.Additions) > 0 }

// checkStillLatest fails if a revision has begun since the release was read.
// Its changes would pass for drift, and show secrets that only its record marks.
func (r *run) checkStillLatest(ctx context.Context) error {
	revisions, err := r.store.Revisions(ctx, r.id.location())
	if err != nil {
		return fmt.Errorf("reading its revisions: %w", err)
	}
	if now, read := latestOf(revisions), r.latest(); now.Number != read.Number || now.UID != read.UID {
		return r.busy(0, "another writer changed it while it was being compared")
	}
	return nil
}

// shipEntries returns a shipment for each of some current entries.
func (r *run) shipEntries(ctx context.Context, entries []*entry) ([]*shipment, error) {
	t, err := r.desired(ctx)
	if err != nil {
		return nil, err
	}
	byKey := make(map[bundle.Key]*object, len(t.objects))
	for _, o := range t.objects {
		byKey[o.Key] = o
	}
	shipments := make([]*shipment, len(entries))
	for i, e := range entries {
		if scalable(r.live[e.Key].object) {
			if err := r.readAutoscalers(ctx, e.Namespace, nil); err != nil {
				return nil, err
			}
		}
		// Only a kind that has changed its scope can be missing from the manifest.
		shipments[i] = r.ship(cmp.Or(byKey[e.Key], &object{Ref: e.Ref}), false)
	}
	return shipments, nil
}

// compare runs on a worker. It asks the server only if it cannot be certain itself.
func (r *run) compare(ctx context.Context, s *shipment, e *entry) (drift.Result, error) {
	if _, err := r.discovery.address(s.Ref); err != nil {
		return drift.Result{}, err
	}
	switch {
	case s.body == nil:
		return drift.Result{}, errors.New("it is not in the manifest")
	case s.live != nil && r.stranger(s.live, e) != "":
		return drift.Result{}, fmt.Errorf("it %s", r.stranger(s.live, e))
	case terminating(s.live):
		return drift.Result{}, fmt.Errorf("%w%s", errWait, finalizers(s.live))
	}
	if result := drift.Compare(s.body, s.live, s.opts); result.Certain {
		return result, nil
	}
	if err := r.send(ctx, s, r.probe); err != nil {
		// An edit can be such that the desired fields no longer fit beside it.
		if local := drift.Compare(s.body, s.live, s.opts); len(local.Diff) > 0 && apierrors.IsInvalid(err) {
			return local, nil
		}
		return drift.Result{}, err
	}
	return drift.CompareDryRun(s.body, s.answer, s.live, s.opts), nil
}
