package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/readiness"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// An assessment is how far the objects of a revision are from being ready.
type assessment struct {
	// objects are those that exist, in install order.
	objects           []*unstructured.Unstructured
	waiting, failures unreadyObjects
	// ended are the Jobs with a TTL that have completed or failed. completed are those
	// whose completion is not yet in the state.
	ended     []bundle.Key
	completed []*state.Entry
}

// assess reads and judges the current objects. It changes nothing.
func (checks readyChecks) assess(ctx context.Context, v *view, s *state.State) (a assessment, _ error) {
	entries := s.With(state.Current)
	if err := v.read(ctx, state.Refs(entries)); err != nil {
		return a, err
	}
	for _, e := range entries {
		read := v.live[e.Key]
		if read.Err != nil {
			return a, fmt.Errorf("reading %s: %w", e.Key, read.Err)
		}
		if read.Object != nil {
			a.objects = append(a.objects, read.Object)
		}
		waiting, err := checks.judge(ctx, v, s, e, read.Object)
		if err != nil && readiness.FailedBefore(read.Object, e.PriorFailure) {
			waiting, err = fmt.Sprintf("it has not recovered from an earlier failure (%v)", err), nil
		}
		if e.HasTTL && waiting == "" {
			a.ended = append(a.ended, e.Key)
		}
		switch {
		case err != nil:
			a.failures = append(a.failures, unreadyObject{e.Key, read.Object, err.Error()})
		case waiting != "":
			a.waiting = append(a.waiting, unreadyObject{e.Key, read.Object, waiting})
		case e.HasTTL && e.Finished != s.Op.Revision:
			a.completed = append(a.completed, e)
		}
	}
	return a, nil
}

func (checks readyChecks) judge(ctx context.Context, v *view, s *state.State, e *state.Entry, live *unstructured.Unstructured) (waiting string, err error) {
	switch check := checks.of(e.GroupKind()); {
	case object.IsJob(e.Key) && s.Steps().NoWaitForJobs, live == nil && e.Finished == s.Op.Revision:
		return "", nil
	case live == nil:
		return "", errors.New("it was deleted after it was applied")
	case check != nil:
		return check(ctx, live)
	}
	// A claim that binds once a pod uses it is covered by the readiness of that pod's workload.
	if name := readiness.PendingClass(live); name != "" {
		class, err := v.readOne(ctx, object.Ref{Key: bundle.Key{Group: "storage.k8s.io", Kind: "StorageClass", Name: name}, Version: "v1"})
		// An account with rights in one namespace cannot read the class, and must not wait for ever.
		if apierror.Refused(err) || readiness.BindsLate(class) {
			return "", nil
		}
	}
	return readiness.Object(live)
}

func (a assessment) hasEnded(key bundle.Key) bool { return slices.Contains(a.ended, key) }

// obstacles returns the dropped workloads that hold a host port or a volume that
// an unready workload needs. Unless they are pruned first, it never becomes ready.
func (a assessment) obstacles(ctx context.Context, v *view, s *state.State) (obstacles []*unstructured.Unstructured, _ error) {
	dropped := s.With(state.Dropped)
	if len(dropped) == 0 || !slices.ContainsFunc(a.waiting.objects(), readiness.NeedsExclusive) {
		return nil, nil
	}
	if err := v.read(ctx, state.Refs(dropped)); err != nil {
		return nil, err
	}
	for _, e := range dropped {
		live := v.live[e.Key].Object
		if live == nil {
			continue
		}
		inTheWay, claims := readiness.Contended(live, a.waiting.objects())
		for _, key := range claims {
			// When in doubt, the old workload keeps running.
			claim, err := v.readOne(ctx, object.Ref{Key: key, Version: "v1"})
			if err != nil && !apierror.Refused(err) {
				return nil, err
			}
			inTheWay = inTheWay || claim != nil && !readiness.Shareable(claim)
		}
		if inTheWay {
			obstacles = append(obstacles, live)
		}
	}
	return obstacles, nil
}
