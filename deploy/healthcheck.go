package deploy

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/health"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A healthChecker judges the objects that a view has read. It reads none itself.
type healthChecker struct {
	state  *state.State
	view   *view
	checks readyChecks
	memo   *memo
}

// lastHealth is what was wrong with a release when it was last judged.
type lastHealth struct {
	// basis is a digest of all that the verdicts depend on, or "" if there is none.
	basis     string
	unhealthy map[bundle.Key]judged
}

// judged is the health of one object, at each step from the check to the result.
type judged struct {
	checked, explained, redacted health.Verdict
}

func (c *call) healthChecker() healthChecker {
	return healthChecker{state: c.journal.state, view: c.view, checks: c.opts.Readiness, memo: c.memo}
}

func (c *cachedCall) healthChecker() healthChecker {
	return healthChecker{state: c.memo.state, view: c.view, checks: c.checks, memo: &c.memo}
}

var healthStatuses = [...]HealthStatus{
	health.Healthy: Healthy, health.Progressing: Progressing, health.Unknown: HealthUnknown, health.Unhealthy: Unhealthy,
}

// ifAlreadyRead returns the release's health if the call has already read its
// objects, and otherwise nil. It does so only when deployed or waiting, because in
// other phases the call may have deleted objects since it read them.
func (h healthChecker) ifAlreadyRead(ctx context.Context, diagnoser *diagnoser) *Health {
	unread := func(e *state.Entry) bool {
		_, read := h.view.live[e.Key]
		return !read
	}
	if op := &h.state.Op; !op.Deployed() && op.Phase != safety.Waiting || slices.ContainsFunc(h.state.With(state.Current), unread) {
		return nil
	}
	return h.check(ctx, diagnoser.recent)
}

// check reuses the last verdicts if no object has changed. Judging and redacting
// would otherwise be most of the work of a cached call.
func (h healthChecker) check(ctx context.Context, diagnose func(context.Context, []*unstructured.Unstructured) explanations) *Health {
	entries := h.state.With(state.Current)
	last, next := h.memo.health, lastHealth{basis: h.basisOf(entries), unhealthy: map[bundle.Key]judged{}}
	unchanged := next.basis != "" && next.basis == last.basis
	var unready []*unstructured.Unstructured
	for _, e := range entries {
		j := last.unhealthy[e.Key]
		if !unchanged {
			j = judged{checked: h.judge(ctx, e)}
		}
		if j.checked.Status != health.Healthy {
			next.unhealthy[e.Key], unready = j, append(unready, h.view.live[e.Key].Object)
		}
	}
	found, worst := diagnose(ctx, unready), health.Healthy
	objects := make([]ObjectHealth, len(entries))
	for i, e := range entries {
		j, c := next.unhealthy[e.Key], found[e.Key]
		if v := j.checked.Because(c.Reason, c.Message); v != j.explained {
			j.explained, j.redacted = v, h.redact(v)
			next.unhealthy[e.Key] = j
		}
		objects[i] = ObjectHealth{Object: e.Key, Status: healthStatuses[j.redacted.Status], Reason: j.redacted.Reason, Message: j.redacted.Message, Log: c.log}
		worst = max(worst, j.redacted.Status)
	}
	h.memo.health = next
	return &Health{Status: healthStatuses[worst], Revision: h.state.Op.Revision, Phase: h.state.Op.Phase, Objects: objects}
}

// basisOf returns "" if a verdict can change while its object does not. A caller's
// check may depend on anything, and the check of a Pod reads the clock.
func (h healthChecker) basisOf(entries []*state.Entry) string {
	basis := fmt.Appendln(nil, h.state.Op.ID, h.state.Op.UID, h.state.Op.Phase)
	for _, e := range entries {
		live := h.view.live[e.Key].Object
		if live == nil || h.checks.of(e.GroupKind()) != nil || object.IsCore(e.Key, "Pod") {
			return ""
		}
		version := live.GetResourceVersion()
		if version == "" { // an aggregated API need not set it
			return ""
		}
		basis = append(append(basis, version...), ' ')
	}
	return envelope.Digest(basis)
}

func (h healthChecker) redact(v health.Verdict) health.Verdict {
	clean := func(text string) string { return printable.Line(h.view.secrets.message(text)) }
	v.Reason, v.Message = clean(v.Reason), clean(v.Message)
	return v
}

func (h healthChecker) judge(ctx context.Context, e *state.Entry) (v health.Verdict) {
	read := h.view.live[e.Key]
	switch check := h.checks.of(e.GroupKind()); {
	case read.Err != nil:
	case read.Object == nil:
		return health.OfMissing(h.state, e)
	case object.Terminating(read.Object):
		return health.Deleting()
	case check == nil:
		return health.Of(read.Object, !h.state.Op.Phase.AtRest())
	default:
		// A check that panics must not fail the reconcile of a deployed release.
		read.Err = try(func() error { v = health.OfCheck(check(ctx, read.Object)); return nil })
	}
	if read.Err != nil {
		return health.Verdict{Status: health.Unknown, Message: read.Err.Error()}
	}
	return v
}
