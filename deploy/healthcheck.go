package deploy

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/health"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/safety"
)

// A healthChecker judges the objects that a view has read. It reads none itself.
type healthChecker struct {
	state  *state.State
	view   *view
	checks readyChecks
}

func (c *call) healthChecker() healthChecker {
	return healthChecker{state: c.journal.state, view: c.view, checks: c.opts.Readiness}
}

func (c *cachedCall) healthChecker() healthChecker {
	return healthChecker{state: c.memo.state, view: c.view, checks: c.checks}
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

func (h healthChecker) check(ctx context.Context, diagnose func(context.Context, []*unstructured.Unstructured) explanations) *Health {
	entries := h.state.With(state.Current)
	verdicts := make([]health.Verdict, len(entries))
	var unready []*unstructured.Unstructured
	for i, e := range entries {
		if verdicts[i] = h.judge(ctx, e); verdicts[i].Status != health.Healthy {
			unready = append(unready, h.view.live[e.Key].Object)
		}
	}
	found, worst := diagnose(ctx, unready), health.Healthy
	clean := func(text string) string { return printable.Line(h.view.secrets.message(text)) }
	objects := make([]ObjectHealth, len(entries))
	for i, e := range entries {
		c := found[e.Key]
		v := verdicts[i].Because(c.Reason, c.Message)
		objects[i] = ObjectHealth{Object: e.Key, Status: healthStatuses[v.Status], Reason: clean(v.Reason), Message: clean(v.Message), Log: c.log}
		worst = max(worst, v.Status)
	}
	return &Health{Status: healthStatuses[worst], Revision: h.state.Op.Revision, Phase: h.state.Op.Phase, Objects: objects}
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
