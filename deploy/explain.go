package deploy

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/diagnosis"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

// An unreadyObject is an object that is not ready, or has failed.
type unreadyObject struct {
	key bundle.Key
	// live is nil if the object is gone.
	live    *unstructured.Unstructured
	message string
}

type unreadyObjects []unreadyObject

func (all unreadyObjects) objects() (objects []*unstructured.Unstructured) {
	for _, h := range all {
		objects = append(objects, h.live)
	}
	return objects
}

// explain lists the objects with their causes. Faults come first, since the list
// may be cut short, and the end of one log comes last.
func (all unreadyObjects) explain(found explanations) string {
	var faults, delays []string
	var log string
	for _, h := range all {
		c, line := found[h.key], fmt.Sprintf("%s: %s", h.key, h.message)
		if c.Message != "" {
			line += ": " + c.Message
		}
		if c.Reason == "" {
			delays = append(delays, line)
		} else {
			faults = append(faults, line)
		}
		if log == "" && c.log != "" {
			log = fmt.Sprintf("; the log of %s ends:\n%s", h.key, c.log)
		}
	}
	text := printable.List(append(faults, delays...))
	if log == "" {
		return text
	}
	return printable.Clip(text, maxMessage-maxPrefix-len(log)) + log
}

// maxPrefix is the room for what a message later gains, such as "timed out after 5m0s: ".
const maxPrefix = 200

// fail returns the failure of some objects.
func (d *diagnoser) fail(ctx context.Context, failures unreadyObjects) outcome {
	return failed("%s", failures.explain(d.current(ctx, failures.objects())))
}

// wait returns the outcome of waiting for some of a rollout's objects, which are
// in install order. It is a failure if the steps say to fail fast, and waiting cannot help.
func (d *diagnoser) wait(ctx context.Context, unready unreadyObjects, objects []*unstructured.Unstructured) outcome {
	s, failFast := d.state, d.state.Steps().FailFast
	timedOut := s.After(waitingFor("").Observation, d.now()) != s.Op.Progress
	var found explanations
	if !timedOut {
		found = d.recent(ctx, unready.objects())
	}
	// Read the causes again before failing an attempt, since a cached one may be out of date.
	if timedOut || failFast && len(unready.incurable(found, objects)) > 0 {
		found = d.current(ctx, unready.objects())
		if incurable := unready.incurable(found, objects); failFast && len(incurable) > 0 {
			return failed("%s", incurable.explain(found))
		}
	}
	return waitingFor("%s", unready.explain(found))
}

func (all unreadyObjects) incurable(found explanations, objects []*unstructured.Unstructured) unreadyObjects {
	members := make([]diagnosis.Member, len(objects))
	for i, live := range objects {
		key := bundle.KeyOf(live)
		unready := slices.ContainsFunc(all, func(h unreadyObject) bool { return h.key == key })
		members[i] = diagnosis.Member{Live: live, Unready: unready, Cause: found[key].Cause}
	}
	keys := diagnosis.Incurable(members)
	return slices.DeleteFunc(slices.Clone(all), func(h unreadyObject) bool { return !slices.Contains(keys, h.key) })
}

// waitForHook is [diagnoser.wait] for a hook. A hook fails fast only if its pod
// cannot start, so that a migration is never abandoned halfway.
func (d *diagnoser) waitForHook(ctx context.Context, live *unstructured.Unstructured, waiting string) outcome {
	out := d.wait(ctx, unreadyObjects{{bundle.KeyOf(live), live, waiting}}, []*unstructured.Unstructured{live})
	out.Message = "hook " + out.Message
	return out
}

// hookCause returns why the pod of a failed hook ended, as the end of a sentence, or "".
func (d *diagnoser) hookCause(ctx context.Context, live *unstructured.Unstructured) string {
	c := d.diagnose(ctx, live)
	c.Log = diagnosis.Log{} // a hook's failure quotes all its containers
	if c, _ = d.quote(ctx, c); c.Reason == "" {
		return ""
	}
	return ": " + c.Message
}
