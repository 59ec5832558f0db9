package deploytest

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// history plays a random history of one Deployment, and returns all that
// callers and a webhook saw of it.
func history(t *testing.T, seed uint64, beforeEach func()) (seen []any) {
	t.Helper()
	r, cluster := rand.New(rand.NewPCG(seed, 0)), NewCluster(Options{})
	cluster.Admit(func(a Admission) error {
		seen = append(seen, a.Object.DeepCopy())
		return nil
	})
	for range 12 {
		objects, err := bundle.Document{YAML: fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: default},
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: web, image: 'web:%d'}]}}}}`, r.IntN(2))}.Objects()
		require.NoError(t, err)
		obj, ref := objects[0], deploy.RefOf(objects[0])
		cluster.Advance(time.Duration(r.IntN(100)) * time.Second)
		if live := cluster.Object(ref); live != nil {
			switch r.IntN(6) {
			case 0:
				require.NoError(t, cluster.Scale(ref, r.IntN(2)))
			case 1:
				obj.SetResourceVersion(live.GetResourceVersion())
			case 2:
				obj.SetResourceVersion("1")
			case 3:
				cluster.SetOutcome(ref, Outcome(r.IntN(3)))
			}
		}
		beforeEach()
		var answer *unstructured.Unstructured
		answer, err = cluster.Apply(t.Context(), obj, deploy.WriteOptions{Manager: []string{"helm", "helm", "other"}[r.IntN(3)], DryRun: r.IntN(3) == 0})
		seen = append(seen, answer, err)
	}
	return seen
}

func TestARememberedMergeEqualsAFreshOne(t *testing.T) {
	const seeds = 40
	var fresh [seeds][]any
	for seed := range fresh {
		fresh[seed] = history(t, uint64(seed), func() { clear(merges.results) })
	}
	for seed, want := range fresh {
		require.Equal(t, want, history(t, uint64(seed), func() {}), "seed %d", seed)
	}
	require.NotEmpty(t, merges.results)
	require.Less(t, len(merges.results), seeds*12/2, "most merges were reused")
}
