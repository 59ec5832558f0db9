package simulation

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// TestSabotage shows that the simulation can fail. Each case takes one guard
// away from the Deployer, and expects some seed to break the promise behind it.
func TestSabotage(t *testing.T) {
	for name, c := range map[string]struct {
		saboteur saboteur
		want     promise
		// from is where the search begins. It only saves time.
		from uint64
	}{
		"the gate cannot see keep":         {saboteur{hideKeep: true}, keptStays, 3},
		"deletions have no precondition":   {saboteur{blindDelete: true}, foreignStays, 7},
		"the lock is taken with no check":  {saboteur{blindLock: true}, oneWriter, 7},
		"applies have no resource version": {saboteur{blindApply: true}, exclusionStands, 92},
		"dry runs pass everything":         {saboteur{noDryRun: true}, refusalWritesNothing, 26},
		"holds approve themselves":         {saboteur{}, massNeedsToken, 5},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for seed := c.from; seed < c.from+1000; seed++ {
				s := newSimulation(t.Context(), seed)
				s.autoApprove = c.want == massNeedsToken
				s.sabotage = func(cluster deploy.Cluster) deploy.Cluster {
					c.saboteur.Cluster = cluster
					return c.saboteur
				}
				if s.run(); s.broken != nil && s.broken.promise == c.want {
					t.Logf("seed %d: %v", seed, s.broken)
					return
				}
			}
			require.Fail(t, "no seed caught it")
		})
	}
}

// A saboteur stands between a Deployer and its cluster.
type saboteur struct {
	deploy.Cluster
	hideKeep, blindDelete, blindLock, blindApply, noDryRun bool
}

func (s saboteur) Get(ctx context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	obj, err := s.Cluster.Get(ctx, ref)
	if s.hideKeep && err == nil {
		obj = obj.DeepCopy()
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", keepAnnotation)
	}
	return obj, err
}

func (s saboteur) Delete(ctx context.Context, ref deploy.Ref, opts deploy.DeleteOptions) error {
	if s.blindDelete {
		opts.UID, opts.ResourceVersion = "", ""
	}
	return s.Cluster.Delete(ctx, ref, opts)
}

func (s saboteur) Update(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	if s.blindLock && bundle.KeyOf(obj) == stateKey {
		obj = unversioned(obj)
	}
	return s.Cluster.Update(ctx, obj, opts)
}

func (s saboteur) Apply(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	if s.noDryRun && opts.DryRun {
		return obj, nil
	}
	if s.blindApply {
		obj = unversioned(obj)
	}
	return s.Cluster.Apply(ctx, obj, opts)
}

func unversioned(obj *unstructured.Unstructured) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	obj.SetResourceVersion("")
	return obj
}
