package deploy

import (
	"context"
	"log/slog"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// An EventType says what an [Event] reports. Each can serve as the reason of a
// Kubernetes event or the label of a metric. Later releases may add more.
type EventType string

// The types of event.
const (
	EventPlanned        EventType = "Planned" // a plan has passed, and its action begins
	EventRisk           EventType = "Risk"    // one of that plan's risks, before any object is written
	EventWarning        EventType = "Warning" // one of that plan's warnings, before any object is written
	EventAdopted        EventType = "Adopted" // another tool's revision matches the input, and is adopted
	EventPhaseChanged   EventType = "PhaseChanged"
	EventWaiting        EventType = "Waiting" // once for each call that ends with work pending
	EventAttemptFailed  EventType = "AttemptFailed"
	EventObjectApplied  EventType = "ObjectApplied"
	EventObjectDeleted  EventType = "ObjectDeleted"
	EventObjectRetained EventType = "ObjectRetained"
	EventHookStarted    EventType = "HookStarted"
	EventHookSucceeded  EventType = "HookSucceeded"
	EventHookFailed     EventType = "HookFailed"
	EventDriftFound     EventType = "DriftFound" // once for each change to the object, in each process
	EventDriftCorrected EventType = "DriftCorrected"
)

// An Event is one step of progress. It holds no secret.
type Event struct {
	_ [0]func() // not comparable, so that a slice field can be added later

	Type     EventType
	Release  ID
	Action   safety.Action
	Phase    safety.Phase
	Revision int
	// Object is zero for an event of the release as a whole.
	Object  bundle.Key
	Message string
}

// maxNote is the longest note that the API server accepts in an event.
const maxNote = 1024

func (e Event) log(ctx context.Context, logger *slog.Logger) {
	level := slog.LevelInfo
	switch e.Type {
	case EventRisk, EventWarning, EventAttemptFailed, EventHookFailed, EventDriftFound:
		level = slog.LevelWarn
	case EventWaiting, EventObjectApplied, EventHookStarted:
		level = slog.LevelDebug
	default:
	}
	attrs := []slog.Attr{
		slog.String("release", e.Release.String()), slog.Int("revision", e.Revision),
		slog.String("action", string(e.Action)), slog.String("phase", string(e.Phase)),
	}
	if e.Object.Name != "" {
		attrs = append(attrs, slog.String("object", e.Object.String()))
	}
	if e.Message != "" {
		attrs = append(attrs, slog.String("detail", e.Message))
	}
	logger.LogAttrs(ctx, level, string(e.Type), attrs...)
}
