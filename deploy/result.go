package deploy

import (
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/safety"
)

// A Result describes a release after a call. It is filled in even when the call
// fails, and holds no secret.
type Result struct {
	// Action is the latest action begun, and Phase is its progress. Both are empty
	// for a release that does not exist or could not be read.
	Action   safety.Action `json:"action,omitempty"`
	Phase    safety.Phase  `json:"phase,omitempty"`
	Revision int           `json:"revision,omitempty"`
	// Chart is the chart of Revision, never the chart of refused input.
	Chart ChartInfo `json:"chart,omitzero"`
	// Message says what the release waits for, or what went wrong.
	Message string `json:"message,omitempty"`
	// RequeueAfter is when to call again. It is zero if no work is pending.
	RequeueAfter time.Duration `json:"-"`
	// Conditions are Ready, Reconciling, Stalled and, if they were checked,
	// Drifted and Healthy. [Result.SetConditions] adds their times and generation.
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// Plan is set if this call planned an action, even one that was refused.
	Plan *safety.Plan `json:"plan,omitempty"`
	// Notes are the chart's NOTES.txt, if this call began a revision. The values
	// of the release's Secrets are masked.
	Notes string `json:"notes,omitempty"`
	// Drift lists the objects that are not as desired, or were not until this
	// call corrected them.
	Drift []Drift `json:"drift,omitempty"`
	// Health is set by [Deployer.Tend], and by a Reconcile or Maintain that has
	// read the release's objects anyway.
	Health *Health `json:"health,omitempty"`
	// Warnings are the warnings that are not part of Plan.
	Warnings []string `json:"warnings,omitempty"`
	// Kinds lists the kinds of the release's objects, for a controller to watch. It is
	// nil if the release could not be read.
	Kinds []schema.GroupVersionKind `json:"-"`
	// Written says that the call sent a write to the cluster.
	Written bool `json:"-"`

	id ID
	// taken says that the release has accepted the call's input.
	taken   bool
	awaited awaitedAction
	// readiness and guards are those of the call's release, for [Deployer.Follow].
	readiness readyChecks
	guards    []Guard
	// timeout is that of the release's steps. It is zero if the release could not be read.
	timeout time.Duration
}

// A ChartInfo names the chart of a revision.
type ChartInfo struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion,omitempty"`
}

// SetConditions brings the conditions of a status up to date, for the generation
// that was reconciled. It removes the Drifted and Healthy conditions if this call
// did not check them.
func (res Result) SetConditions(conditions *[]metav1.Condition, generation int64) {
	for _, c := range res.Conditions {
		c.ObservedGeneration = generation
		meta.SetStatusCondition(conditions, c)
	}
	for _, optional := range []string{ConditionDrifted, ConditionHealthy} {
		if meta.FindStatusCondition(res.Conditions, optional) == nil {
			meta.RemoveStatusCondition(conditions, optional)
		}
	}
}

// The types of a result's conditions. kstatus reads Ready, Reconciling and
// Stalled.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
	ConditionDrifted     = "Drifted"
)

// The reasons of Ready, Reconciling and Stalled after an error, one for each kind
// of error. With no error, and after an automatic rollback, the reason is the
// [safety.Phase].
const (
	ReasonInvalidInput    = "InvalidInput"
	ReasonSourceFailed    = "SourceFailed"
	ReasonPreflightFailed = "PreflightFailed"
	ReasonHeld            = "Held"
	ReasonFailed          = "Failed"
	ReasonBusy            = "Busy"
	ReasonNotOwner        = "NotOwner"
	ReasonNotFound        = "NotFound"
	ReasonStale           = "Stale"
	ReasonUnreadable      = "Unreadable"
	ReasonTooLarge        = "TooLarge"
	ReasonError           = "Error"
)

// The reasons of [ConditionDrifted].
const (
	ReasonNoDrift        = "NoDrift"
	ReasonDriftFound     = "DriftFound"
	ReasonDriftCorrected = "DriftCorrected"
	ReasonDriftUnknown   = "DriftUnknown"
)

// maxMessage bounds a message, for the status and the events that will carry it.
const maxMessage = 2048

// An errorClass is how one kind of error shows in conditions.
type errorClass struct {
	kind      error
	reason    string
	retryable bool
}

func classOf(err error) errorClass {
	for _, f := range []errorClass{
		{ErrInvalid, ReasonInvalidInput, false},
		{ErrSource, ReasonSourceFailed, true},
		{ErrKindNotServed, ReasonPreflightFailed, true},
		{ErrPreflight, ReasonPreflightFailed, false},
		{ErrHeld, ReasonHeld, false},
		{ErrFailed, ReasonFailed, false},
		{ErrBusy, ReasonBusy, true},
		{ErrNotOwner, ReasonNotOwner, false},
		{ErrNotFound, ReasonNotFound, false},
		{ErrStale, ReasonStale, false},
		{ErrUnreadable, ReasonUnreadable, false},
		{ErrTooLarge, ReasonTooLarge, false},
	} {
		if errors.Is(err, f.kind) {
			return f
		}
	}
	return errorClass{reason: ReasonError, retryable: true}
}

// conditions describes the result. The reason is the kind of error, or else the phase.
func (res Result) conditions(err error, driftChecked bool) []metav1.Condition {
	reason, working, stalled := string(res.Phase), !res.Phase.AtRest(), false
	if err != nil {
		f := classOf(err)
		reason, working, stalled = f.reason, f.retryable, !f.retryable
		if errors.Is(err, ErrFailed) && res.Phase == safety.RolledBack {
			reason = string(res.Phase)
		}
	}
	conditions := []metav1.Condition{
		condition(ConditionReady, err == nil && res.Phase == safety.Deployed, reason, res.Message),
		condition(ConditionReconciling, working, reason, res.Message),
		condition(ConditionStalled, stalled, reason, res.Message),
	}
	if driftChecked {
		conditions = append(conditions, driftCondition(res.Drift))
	}
	if res.Health != nil {
		conditions = append(conditions, res.Health.Condition())
	}
	return conditions
}

func driftCondition(found []Drift) metav1.Condition {
	where := func(keep func(Drift) bool) (lines []string) {
		for _, d := range found {
			if keep(d) {
				lines = append(lines, d.String())
			}
		}
		return lines
	}
	if lines := where(Drift.Remains); len(lines) > 0 {
		return condition(ConditionDrifted, true, ReasonDriftFound, printable.List(lines))
	}
	if lines := where(func(d Drift) bool { return d.Unknown }); len(lines) > 0 {
		c := condition(ConditionDrifted, false, ReasonDriftUnknown, printable.List(lines))
		c.Status = metav1.ConditionUnknown
		return c
	}
	if lines := where(func(d Drift) bool { return d.Corrected }); len(lines) > 0 {
		return condition(ConditionDrifted, false, ReasonDriftCorrected, printable.List(lines))
	}
	return condition(ConditionDrifted, false, ReasonNoDrift, "")
}

func condition(kind string, holds bool, reason, message string) metav1.Condition {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: printable.Clip(message, maxMessage)}
}
