package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/examples/operator/api"
	"github.com/safehelm/safehelm/safety"
)

const (
	// maxNote is the longest note that the API server accepts in an event.
	maxNote = 1024
	// maxPlan keeps a held plan well within what a resource may hold.
	maxPlan = 16 << 10
	// maxRisks does the same for its risks, of which the lasting ones come first.
	maxRisks = 16
)

// A reporter tells people how releases fare: in status, events and metrics.
type reporter struct {
	status   client.SubResourceWriter
	recorder events.EventRecorder

	events                         *prometheus.CounterVec
	conditions, revisions, objects *prometheus.GaugeVec
}

func newReporter(c client.Client, recorder events.EventRecorder, registry prometheus.Registerer) *reporter {
	metrics := promauto.With(registry)
	return &reporter{
		status: c.Status(), recorder: recorder,
		events: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "safehelm_events_total", Help: "Steps of progress, by their type.",
		}, []string{"namespace", "name", "type"}),
		conditions: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "safehelm_release_condition", Help: "1 if the release's condition is true, and 0 if not.",
		}, []string{"namespace", "name", "type"}),
		objects: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "safehelm_release_objects", Help: "The release's objects, by their health.",
		}, []string{"namespace", "name", "health"}),
		revisions: metrics.NewGaugeVec(prometheus.GaugeOpts{
			Name: "safehelm_release_revision", Help: "The number of the release's latest revision.",
		}, []string{"namespace", "name"}),
	}
}

type resourceKey struct{}

// withResource tells [reporter.observe] which resource a call is for.
func withResource(ctx context.Context, cr *api.ChartRelease) context.Context {
	return context.WithValue(ctx, resourceKey{}, cr)
}

func logFrom(ctx context.Context) *slog.Logger {
	return slog.New(logr.ToSlogHandler(logr.FromContextOrDiscard(ctx)))
}

// observe is the deployer's Observer.
func (r *reporter) observe(ctx context.Context, e deploy.Event) {
	r.events.WithLabelValues(e.Release.Namespace, e.Release.Name, string(e.Type)).Inc()
	severity := corev1.EventTypeNormal
	switch e.Type {
	case deploy.EventWaiting, deploy.EventPhaseChanged, deploy.EventObjectApplied, deploy.EventHookStarted:
		return // too many to be read
	case deploy.EventWarning:
		return // announce records them all in one
	case deploy.EventRisk, deploy.EventAttemptFailed, deploy.EventHookFailed, deploy.EventDriftFound:
		severity = corev1.EventTypeWarning
	default:
	}
	// The recorder takes events that differ only in their note for repeats.
	var related runtime.Object
	note := e.Message
	if key := e.Object; key.Name != "" {
		related = &corev1.ObjectReference{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
		if !strings.Contains(note, key.String()) {
			note = strings.TrimSuffix(key.String()+": "+note, ": ")
		}
	}
	cr := ctx.Value(resourceKey{}).(*api.ChartRelease)
	r.recorder.Eventf(cr, related, severity, string(e.Type), string(e.Action), "%s", clip(note, maxNote))
}

// publish puts the outcome of a call into the status, if that changes it.
func (r *reporter) publish(ctx context.Context, cr *api.ChartRelease, result deploy.Result, failure error) error {
	before := cr.DeepCopy()
	status := &cr.Status
	status.ObservedGeneration, status.Approval, status.Plan = cr.Generation, "", ""
	result.SetConditions(&status.Conditions, cr.Generation)
	if result.Phase != "" {
		status.Revision, status.Phase, status.Chart = result.Revision, result.Phase, result.Chart
	}
	if errors.Is(failure, deploy.ErrHeld) {
		status.Approval, status.Plan = result.Plan.Approval, clip(result.Plan.String(), maxPlan)
	}
	if result.Plan != nil || before.Status.Approval != "" {
		status.Risks = risksOf(result.Plan)
	}
	r.measure(cr)
	r.measureHealth(cr, result.Health)
	if equality.Semantic.DeepEqual(before.Status, cr.Status) {
		return nil
	}
	r.announce(before, cr, result, failure) // first, because no later call repeats a plan's warnings
	r.announceHealth(before, cr)
	// The lock keeps the outcome off a resource that was edited, or moved to another shard, meanwhile.
	return client.IgnoreNotFound(r.status.Patch(ctx, cr, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
}

// risksOf returns a line for each of the first risks of a plan, which may be nil.
func risksOf(plan *safety.Plan) (lines []string) {
	if plan == nil || len(plan.Problems) > 0 {
		return nil
	}
	for _, risk := range plan.Risks[:min(len(plan.Risks), maxRisks)] {
		lines = append(lines, clip(risk.String(), maxNote))
	}
	return lines
}

// announce records what the Observer cannot know: that a release has come to
// rest or its input was refused, and the warnings that came with that.
func (r *reporter) announce(before, cr *api.ChartRelease, result deploy.Result, failure error) {
	was := meta.FindStatusCondition(before.Status.Conditions, deploy.ConditionReady)
	ready := meta.FindStatusCondition(result.Conditions, deploy.ConditionReady)
	switch {
	case was != nil && was.Reason == ready.Reason && was.Message == ready.Message, errors.Is(failure, deploy.ErrBusy):
	case failure != nil:
		r.recorder.Eventf(cr, nil, corev1.EventTypeWarning, ready.Reason, "Reconcile", "%s", clip(ready.Message, maxNote))
	case ready.Status == metav1.ConditionTrue:
		r.recorder.Eventf(cr, nil, corev1.EventTypeNormal, ready.Reason, "Reconcile", "%s", clip(ready.Message, maxNote))
	}
	// The Observer hears of the risks only of a plan that goes ahead.
	if cr.Status.Approval != before.Status.Approval && cr.Status.Approval != "" && len(cr.Status.Risks) > 0 {
		r.recorder.Eventf(cr, nil, corev1.EventTypeWarning, string(deploy.EventRisk), "Reconcile", "%s", clip(strings.Join(cr.Status.Risks, "\n"), maxNote))
	}
	warnings := result.Warnings
	if result.Plan != nil {
		warnings = slices.Concat(result.Plan.Warnings, warnings)
	}
	if len(warnings) > 0 {
		r.recorder.Eventf(cr, nil, corev1.EventTypeWarning, "Warnings", "Reconcile", "%s", clip(strings.Join(warnings, "\n"), maxNote))
	}
}

func (r *reporter) measure(cr *api.ChartRelease) {
	r.revisions.WithLabelValues(cr.Namespace, cr.Name).Set(float64(cr.Status.Revision))
	for _, condition := range []string{deploy.ConditionReady, deploy.ConditionReconciling, deploy.ConditionStalled, deploy.ConditionDrifted, deploy.ConditionHealthy} {
		value := 0.0
		if meta.IsStatusConditionTrue(cr.Status.Conditions, condition) {
			value = 1
		}
		r.conditions.WithLabelValues(cr.Namespace, cr.Name, condition).Set(value)
	}
}

func (r *reporter) measureHealth(cr *api.ChartRelease, health *deploy.Health) {
	counts := map[deploy.HealthStatus]float64{deploy.Healthy: 0, deploy.Progressing: 0, deploy.HealthUnknown: 0, deploy.Unhealthy: 0}
	if health != nil {
		for _, o := range health.Objects {
			counts[o.Status]++
		}
	}
	for status, n := range counts {
		r.objects.WithLabelValues(cr.Namespace, cr.Name, string(status)).Set(n)
	}
}

// announceHealth records that a release has become unhealthy.
func (r *reporter) announceHealth(before, cr *api.ChartRelease) {
	was := meta.FindStatusCondition(before.Status.Conditions, deploy.ConditionHealthy)
	now := meta.FindStatusCondition(cr.Status.Conditions, deploy.ConditionHealthy)
	if now != nil && now.Reason == string(deploy.Unhealthy) && (was == nil || was.Reason != now.Reason) {
		r.recorder.Eventf(cr, nil, corev1.EventTypeWarning, now.Reason, "Reconcile", "%s", clip(now.Message, maxNote))
	}
}

// forget drops the metrics of a release that is gone, or is another shard's.
func (r *reporter) forget(release client.ObjectKey) {
	// Releases of other shards and tools come here too, and a partial match scans every series.
	if r.revisions.DeleteLabelValues(release.Namespace, release.Name) {
		labels := prometheus.Labels{"namespace": release.Namespace, "name": release.Name}
		r.events.DeletePartialMatch(labels)
		r.conditions.DeletePartialMatch(labels)
		r.objects.DeletePartialMatch(labels)
	}
}

// clip shortens text to at most limit bytes.
func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len("…")], "") + "…"
}
