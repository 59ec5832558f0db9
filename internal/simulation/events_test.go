package simulation

import (
	"fmt"
	"maps"
	"slices"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/safety"
)

// An event is one that a call has emitted.
type event struct {
	deploy.Event
	// recordFailed says that its revision's record was already marked as failed.
	recordFailed bool
}

func (e event) String() string {
	return fmt.Sprintf("%s in %s %s %d: %s %s", e.Type, e.Action, e.Phase, e.Revision, e.Object, e.Message)
}

// observeEvent checks an event as it comes, and tells the model of retained objects and hooks.
func (w *world) observeEvent(p *process, emitted deploy.Event) {
	c, e := p.call, event{emitted, w.revision(emitted.Revision).status == deploy.StatusFailed}
	w.checkShown(c, e.Message)
	w.checkEvent(c, p.previous, e)
	c.events = append(c.events, e)
	hook := string(e.Action) + " " + string(e.Phase) + " " + hookName(e.Object.Name)
	switch runs := e.Object.Kind == "Job" || e.Object.Kind == "Pod"; {
	case e.Type == deploy.EventObjectRetained:
		w.noteRetained(e.Event)
	case e.Type == deploy.EventHookSucceeded && runs:
		c.succeeded = append(c.succeeded, hook)
	case e.Type == deploy.EventHookStarted && w.recorded[hook] && !c.stalled:
		w.fail(hooksRunOnce, "%s started again", hook)
	}
}

// checkEvent compares an event with what the process has sent and emitted before it.
func (w *world) checkEvent(c, previous *call, e event) {
	equal := func(other event) bool {
		return other.Type == e.Type && other.Object == e.Object && other.String() == e.String()
	}
	sent := func(deletion bool) bool {
		return slices.ContainsFunc(c.sent, func(made deploytest.Call) bool {
			return made.Ref.Key == e.Object && (made.Verb == deploytest.Delete) == deletion
		})
	}
	switch {
	case e.Type == deploy.EventObjectDeleted && !sent(true),
		(e.Type == deploy.EventObjectApplied || e.Type == deploy.EventDriftCorrected) && !sent(false):
		w.fail(eventsAreTrue, "%s, with no such write", e)
	case c.stalled: // it may have outlasted a backoff, and be in its next attempt
	case slices.ContainsFunc(c.events, equal):
		w.fail(eventsComeOnce, "%s", e)
	case e.Type == deploy.EventDriftFound && slices.ContainsFunc(previous.events, equal) && w.unchangedSince(previous, c):
		w.fail(eventsComeOnce, "%s, and nothing has changed since the last call", e)
	}
}

// unchangedSince reports whether a call compares the same objects as the previous one, under the same exclusions.
func (w *world) unchangedSince(previous, c *call) bool {
	if c.verb == reconcile && c.settings.ExcludeReplicas != w.stored.ExcludeReplicas {
		return false
	}
	return previous.completed() && !previous.overtaken && len(previous.sent) == 0 && maps.Equal(previous.live, w.live)
}

// checkEvents compares the events of a call with how it ended.
func (w *world) checkEvents(c *call) {
	if !c.completed() || c.behindHelm {
		return // it may have failed to store what it had seen
	}
	for _, e := range c.events {
		// A failed test that is only reported goes on to Committing.
		marksRecord := e.Action != safety.Test && e.Action != safety.Uninstall && e.Phase != safety.Committing
		switch {
		case e.Type == deploy.EventDriftFound:
		case e.Type == deploy.EventWaiting:
			if c.result.RequeueAfter == 0 {
				w.fail(eventsAreTrue, "%s, and no work is pending", e)
			}
		case !c.locked:
			w.fail(eventsAreTrue, "%s, and nothing was stored", e)
		case e.Type == deploy.EventAttemptFailed && marksRecord && !e.recordFailed && !slices.Contains(c.markedFailed, e.Revision):
			w.fail(eventsAreTrue, "%s, and its record does not say so", e)
		}
	}
}
