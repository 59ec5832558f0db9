package deploy

import (
	"context"
	"encoding/json"
	"time"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A driftCheck has the options of one check for drift.
type driftCheck struct {
	exclusions               []drift.Exclusion
	correct, removeAdditions bool
	// ignoreBackoff corrects even an object whose corrections keep being undone.
	ignoreBackoff bool
	// keepVerdicts stores the verdicts that took a dry run, so that other processes need not repeat it.
	keepVerdicts bool
}

// policyDriftCheck returns the check that every reconcile makes, unless the policy turns it off.
func policyDriftCheck(settings state.Settings) (_ driftCheck, on bool) {
	return driftCheck{
		exclusions: settings.Exclusions, keepVerdicts: true,
		correct: settings.Policy.Drift == safety.DriftCorrect, removeAdditions: settings.Policy.RemoveAdditions,
	}, settings.Policy.Drift != safety.DriftOff
}

// A finding is the outcome of comparing one version of a live object.
type finding struct {
	resourceVersion string
	// fingerprint keeps the finding valid when only the object's status changes.
	fingerprint string
	autoscaled  bool
	drift       *Drift
	// unstored is set if the comparison took a dry run, and its verdict is not in the state.
	unstored bool
	// expires is set if fields were left out that a later version of the API may accept.
	expires time.Time
}

// unknownFinding matches no version, so the object is compared again next time.
func unknownFinding(key bundle.Key, reason string) finding {
	return finding{resourceVersion: "-", drift: &Drift{Object: key, Unknown: true, Reason: printable.Line(reason)}}
}

// driftFindings are the findings of one check for drift.
type driftFindings struct {
	// scope is the record and the exclusions that the findings are valid for. Another tool's
	// revision clears the stored verdicts, even if its manifest is the same.
	scope    string
	byObject map[bundle.Key]finding
}

// carryOver reads the current objects. It returns the findings that are still
// valid, from this process or from the stored verdicts, and the entries that must
// be compared again.
func (found driftFindings) carryOver(ctx context.Context, v *view, s *state.State, check driftCheck) (_ driftFindings, toCompare []*state.Entry, _ error) {
	entries := s.With(state.Current)
	if err := v.read(ctx, state.Refs(entries)); err != nil {
		return driftFindings{}, nil, err
	}
	scope, err := json.Marshal([]any{s.Op.UID, s.Op.Manifest, check.exclusions})
	if err != nil {
		return driftFindings{}, nil, err
	}
	next := driftFindings{scope: string(scope), byObject: make(map[bundle.Key]finding, len(entries))}
	if next.scope != found.scope {
		found.byObject = nil
	}
	now := v.now()
	for _, e := range entries {
		if f, ok, err := found.byObject[e.Key].stillHolds(ctx, v, e); err != nil {
			return driftFindings{}, nil, err
		} else if ok && f.suffices(check, now) {
			next.byObject[e.Key] = f
		} else {
			toCompare = append(toCompare, e)
		}
	}
	return next, toCompare, nil
}

// suffices reports whether a check can use a valid finding instead of comparing again.
func (f finding) suffices(check driftCheck, now time.Time) bool {
	if !check.keepVerdicts { // the caller has called Drift explicitly
		return f.expires.IsZero()
	}
	return !f.unstored && (f.expires.IsZero() || now.Before(f.expires))
}

// stillHolds returns f, which may be zero, or the stored verdict, if either describes the live object.
func (f finding) stillHolds(ctx context.Context, v *view, e *state.Entry) (_ finding, ok bool, _ error) {
	read := v.live[e.Key]
	switch {
	case read.Err != nil:
		return unknownFinding(e.Key, v.secrets.message(read.Err.Error())), true, nil //nolint:nilerr // the other objects are still checked
	case read.Object == nil && e.HasTTL:
		return finding{}, true, nil
	case read.Object == nil:
		return f, f.drift != nil && !f.drift.Unknown && f.resourceVersion == "", nil
	}
	// An aggregated API need not set resource versions.
	if version := read.Object.GetResourceVersion(); version == "" || f.resourceVersion != version {
		switch fingerprint := drift.Fingerprint(read.Object); {
		case fingerprint == f.fingerprint:
			f.resourceVersion = version
		case fingerprint == e.Verdict.Live && !e.Verdict.Partial:
			f = finding{resourceVersion: version, autoscaled: e.Verdict.Autoscaled}
		default:
			return finding{}, false, nil
		}
	}
	if f.autoscaled || f.drift != nil && hasReplicas(read.Object) {
		err := v.readAutoscalers(ctx, e.Namespace, nil)
		return f, f.autoscaled == v.isAutoscaled(e.Key), err
	}
	return f, true, nil
}

// drifted returns the objects that differ or are unknown, in install order.
func (found driftFindings) drifted(s *state.State) (drifted []Drift) {
	for i := range s.Entries {
		if d := found.byObject[s.Entries[i].Key].drift; d != nil {
			own := *d // the finding outlives the result, which the caller may change
			own.Diff, own.Additions = cloneDiff(d.Diff), cloneDiff(d.Additions)
			drifted = append(drifted, own)
		}
	}
	return drifted
}
