package deploytest_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
)

func newCluster() *deploytest.Cluster { return deploytest.NewCluster(deploytest.Options{}) }

func settings(name string) deploy.Ref { return deploytest.Ref("v1", "ConfigMap", "default", name) }

// put applies an empty ConfigMap.
func put(ctx context.Context, cluster deploy.Cluster, name string) error {
	_, err := cluster.Apply(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"namespace": "default", "name": name},
	}}, asHelm)
	return err
}

func TestAFaultStrikesUntilRemoved(t *testing.T) {
	cluster, ctx := newCluster(), t.Context()
	remove := cluster.Inject(deploytest.Fault{})
	assert.True(t, apierrors.IsInternalError(put(ctx, cluster, "a")))
	_, err := cluster.Discover(ctx, deploy.DiscoverOptions{})
	assert.True(t, apierrors.IsInternalError(err))
	assert.Nil(t, cluster.Object(settings("a")))
	require.NoError(t, put(ctx, cluster.Process(), "b"), "another process has no faults")
	remove()
	require.NoError(t, put(ctx, cluster, "a"))
}

func TestACrashAtEachWrite(t *testing.T) {
	names := []string{"a", "b", "c"}
	for nth := 1; nth <= len(names); nth++ {
		for after, stored := range map[bool]int{false: nth - 1, true: nth} {
			cluster, ctx := newCluster(), t.Context()
			cluster.Inject(deploytest.Fault{Match: deploytest.Call.IsWrite, Nth: nth, After: after, Err: deploytest.ErrCrashed})
			_, err := cluster.Get(ctx, settings("a"))
			require.True(t, apierrors.IsNotFound(err), "a read is not counted")
			for i, name := range names {
				assert.Equal(t, i+1 >= nth, errors.Is(put(ctx, cluster, name), deploytest.ErrCrashed))
				assert.Equal(t, i < stored, cluster.Object(settings(name)) != nil)
			}
			assert.True(t, cluster.Crashed())
			assert.Len(t, cluster.Writes(), stored)
			assert.Len(t, cluster.Calls(), 1+nth)
			require.ErrorIs(t, cluster.Sleep(ctx, time.Second), deploytest.ErrCrashed)
			require.NoError(t, put(ctx, cluster.Process(), "c"))
		}
	}
}

func TestALostReplyReturnsNothing(t *testing.T) {
	cluster, lost := newCluster(), errors.New("connection reset")
	cluster.Inject(deploytest.Fault{After: true, Err: lost})
	obj, err := cluster.Create(t.Context(), parse(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"), asHelm)
	require.ErrorIs(t, err, lost)
	assert.Nil(t, obj)
	assert.NotNil(t, cluster.Object(settings("a")))
	assert.Equal(t, lost, cluster.Writes()[0].Err)
}

func TestARivalGetsInBetween(t *testing.T) {
	cluster, ctx := newCluster(), t.Context()
	require.NoError(t, put(ctx, cluster, "a"))
	read := cluster.Object(settings("a"))
	cluster.Inject(deploytest.Fault{Nth: 1, Do: func(call deploytest.Call) {
		require.NoError(t, cluster.Edit(call.Ref, "rival", func(obj *unstructured.Unstructured) { obj.SetLabels(map[string]string{"a": "b"}) }))
	}})
	_, err := cluster.Update(ctx, read, asHelm)
	assert.True(t, apierrors.IsConflict(err), err)
}

func TestTheNthOfConcurrentCallsIsOneCall(t *testing.T) {
	cluster := newCluster()
	cluster.Inject(deploytest.Fault{Nth: 7})
	var failed atomic.Int64
	var wg sync.WaitGroup
	for i := range 20 {
		wg.Go(func() {
			if put(t.Context(), cluster, strconv.Itoa(i)) != nil {
				failed.Add(1)
			}
		})
	}
	wg.Wait()
	assert.EqualValues(t, 1, failed.Load())
	assert.Len(t, cluster.Writes(), 19)
}

func TestTheLogKeepsTheLatestCalls(t *testing.T) {
	for limit, want := range map[int]string{-1: "[]", 0: "[apply ConfigMap default/a apply ConfigMap default/b]", 1: "[apply ConfigMap default/b]"} {
		cluster := deploytest.NewCluster(deploytest.Options{MaxCalls: limit})
		require.NoError(t, put(t.Context(), cluster, "a"))
		require.NoError(t, put(t.Context(), cluster, "b"))
		assert.Equal(t, want, fmt.Sprint(cluster.Calls()))
		cluster.ResetCalls()
		assert.Empty(t, cluster.Calls())
	}
}

func TestAdmission(t *testing.T) {
	cluster, ctx := newCluster(), t.Context()
	remove := cluster.Admit(func(a deploytest.Admission) error {
		if a.Object == nil || cluster.Object(a.Ref) != nil {
			return errors.New("frozen")
		}
		a.Object.SetLabels(map[string]string{"injected": "yes"})
		return nil
	})
	require.NoError(t, put(ctx, cluster, "a"))
	obj := cluster.Object(settings("a"))
	assert.Equal(t, map[string]string{"injected": "yes"}, obj.GetLabels())
	assert.Empty(t, obj.GetManagedFields(), "nobody owns what a webhook adds")
	require.ErrorContains(t, put(ctx, cluster, "a"), "denied the request: frozen")
	require.ErrorContains(t, cluster.Delete(ctx, settings("a"), deploy.DeleteOptions{DryRun: true}), "frozen")
	require.NoError(t, cluster.Edit(settings("a"), "test", func(*unstructured.Unstructured) {}), "the test's own writes pass")
	remove()
	require.NoError(t, cluster.Delete(ctx, settings("a"), deploy.DeleteOptions{}))
}
