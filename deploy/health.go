package deploy

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A HealthStatus says whether a release or an object works now. It is also the
// reason of [ConditionHealthy].
type HealthStatus string

// The statuses, from best to worst. A release has the status of its worst object.
const (
	Healthy       HealthStatus = "Healthy"
	Progressing   HealthStatus = "Progressing" // it is not ready, and no fault is known
	HealthUnknown HealthStatus = "Unknown"     // it could not be read
	Unhealthy     HealthStatus = "Unhealthy"
)

// ConditionHealthy is true while a release is [Healthy], even if its latest input
// was refused.
const ConditionHealthy = "Healthy"

// Health says whether the objects of a release's latest revision work now. It holds no secret.
type Health struct {
	Status HealthStatus `json:"status"`
	// Revision is the latest revision, and Phase is its progress. Objects that have
	// not been applied yet are judged in their current state.
	Revision int          `json:"revision"`
	Phase    safety.Phase `json:"phase"`
	// Objects are in install order, without hooks and the files of crds/.
	Objects []ObjectHealth `json:"objects"`
}

// ObjectHealth is the health of one object.
type ObjectHealth struct {
	_ [0]func() // not comparable, so that a slice field can be added later

	Object bundle.Key   `json:"object"`
	Status HealthStatus `json:"status"`
	// Reason is one word for why it is [Unhealthy]: Kubernetes' own, such as
	// ImagePullBackOff, or else Missing, Terminating, Unavailable or Failed.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Log is the end of the log of a container that has crashed.
	Log string `json:"log,omitempty"`
}

// String returns one line, with the objects that are not healthy, the worst first.
func (h *Health) String() string {
	var lines []string
	for _, status := range []HealthStatus{Unhealthy, HealthUnknown, Progressing} {
		for _, o := range h.Objects {
			if o.Status == status {
				lines = append(lines, o.Object.String()+": "+o.Message)
			}
		}
	}
	if len(lines) == 0 {
		return "every object is healthy"
	}
	return printable.List(lines)
}

// Condition returns [ConditionHealthy], without a time or a generation.
func (h *Health) Condition() metav1.Condition {
	c := condition(ConditionHealthy, h.Status == Healthy, string(h.Status), h.String())
	if h.Status == HealthUnknown {
		c.Status = metav1.ConditionUnknown
	}
	return c
}

// Health says whether a release works now, whichever tool wrote it, or fails with
// [ErrNotFound]. An unhealthy release is not an error. Health writes nothing and
// needs no lock.
//
// With [Options.Cache] the objects are read from the cache, so the answer may lag.
// The only requests are then for the pods and events of objects that are not
// ready.
func (d *Deployer) Health(ctx context.Context, id ID) (*Health, error) {
	if found := d.healthFromCache(ctx, id); found != nil {
		return found, nil
	}
	var found *Health
	_, err := d.do(ctx, id, func(c *call) error {
		if err := c.load(ctx); err != nil {
			return err
		}
		s := c.journal.state
		if !s.Exists() {
			return ErrNotFound
		} else if err := c.view.read(ctx, state.Refs(s.With(state.Current))); err != nil {
			return err
		}
		found = c.healthChecker().check(ctx, c.diagnoser.current)
		return ctx.Err()
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

// healthFromCache returns nil if the cache is stale, or lacks an object.
func (d *Deployer) healthFromCache(ctx context.Context, id ID) (found *Health) {
	c := newCachedCall(ctx, d, id, withoutInput)
	if c == nil || !c.memo.state.Exists() {
		return nil
	}
	// After a panic or any other failure, the uncached call repeats the work and reports it.
	_ = try(func() error {
		entries := c.memo.state.With(state.Current)
		if !c.stateIsCurrent(ctx) || c.view.read(ctx, state.Refs(entries)) != nil || c.reader.failed.Load() {
			return nil //nolint:nilerr // the cluster is asked instead
		}
		// An object may be missing only from the cache: it may be new, or lack Helm's label.
		if !slices.ContainsFunc(entries, func(e *state.Entry) bool { return c.view.live[e.Key].Object == nil && !e.HasTTL }) {
			found = c.healthChecker().check(ctx, c.diagnoser.recent)
			d.memos.put(id.location(), c.memo)
		}
		return nil
	})
	return found
}

// withHealth adds the health to a result of [Deployer.Tend] that has none yet.
func (d *Deployer) withHealth(ctx context.Context, release Release, result Result) Result {
	// With drift checks off, a reconcile must read no object from the cluster.
	costly := release.Policy.Drift == safety.DriftOff && d.opts.Cache == nil
	if result.Health != nil || costly || result.Revision == 0 || result.Action == safety.Uninstall {
		return result
	}
	if found, err := d.Health(ctx, release.ID()); err == nil {
		result.Health, result.Conditions = found, append(result.Conditions, found.Condition())
	}
	return result
}
