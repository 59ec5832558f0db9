package deploy_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
)

const workers, batchSize, lockTTL = 8, 64, time.Minute

// withWorkers returns a world whose Deployer writes in parallel, and its rival in another process.
func withWorkers(t *testing.T) (*world, *deploy.Deployer) {
	w := inMemory(t)
	w.restart(deploy.Options{Concurrency: workers, LockTTL: lockTTL})
	return w, deploy.New(w.admin, helmstore.New(w.admin), deploy.Options{Clock: w.clock})
}

// midBatch lets so many ConfigMaps be written, and runs f once every worker has
// another in flight. F runs on a worker.
func (w *world) midBatch(written int64, f func()) {
	var sent atomic.Int64
	resume := make(chan struct{})
	w.memory.Inject(deploytest.Fault{Match: appliesOf("ConfigMap"), Do: func(deploytest.Call) {
		switch n := sent.Add(1) - written; {
		case n == workers:
			defer close(resume)
			f()
		case n > 0 && n < workers:
			select {
			case <-resume:
			case <-time.After(time.Minute): // only so that a failure is no hang
				w.Error("the workers do not write in parallel")
			}
		}
	}})
}

func TestParallelWorkersRenewTheLock(t *testing.T) {
	w, rival := withWorkers(t)
	other := w.release(configMaps(batchSize, "rival")...)
	var rivalErr error
	w.midBatch(8, func() { w.memory.Advance(lockTTL/2 - time.Second) })
	w.midBatch(24, func() { w.memory.Advance(2 * time.Second) })
	w.midBatch(40, func() {
		w.memory.Advance(lockTTL/2 + time.Second) // the lock as first taken has now expired
		_, rivalErr = rival.Reconcile(w.ctx, other)
	})
	w.deploy(w.release(configMaps(batchSize, "ours")...))
	require.ErrorIs(w, rivalErr, deploy.ErrBusy)

	var renewals []int // how many objects had been written at each
	written := 0
	for _, call := range w.memory.Writes() {
		if call.Ref.Kind == "ConfigMap" {
			written++
		} else if strings.HasPrefix(call.Ref.Name, "safehelm.state.") && written > 0 && written < batchSize {
			renewals = append(renewals, written)
		}
	}
	require.Equal(w, batchSize, written)
	require.Len(w, renewals, 2, "one worker renews for all, and only once half is spent")
	for i, before := range []int{24, 40} {
		require.Greater(w, renewals[i], before)
		require.LessOrEqual(w, renewals[i], before+workers, "only the writes in flight come before it")
	}
}

func TestParallelWorkersStopWhenTheLockIsTaken(t *testing.T) {
	const before = 16
	w, rival := withWorkers(t)
	other := w.release(configMaps(batchSize, "rival")...)
	w.midBatch(before, func() {
		w.memory.Advance(lockTTL + time.Second)
		_, err := rival.Apply(w.ctx, other)
		assert.NoError(w, err)
		w.memory.ResetCalls()
	})
	_, err := w.Reconcile(w.ctx, w.release(configMaps(batchSize, "slow")...))
	require.ErrorIs(w, err, deploy.ErrBusy)
	require.True(w, deploy.Retryable(err))

	late := w.memory.Writes()
	require.Len(w, late, workers, "only those in flight land")
	for i := range batchSize {
		name := fmt.Sprint("c", i)
		if !slices.ContainsFunc(late, func(c deploytest.Call) bool { return c.Ref.Name == name }) {
			require.Equal(w, "rival", w.field("ConfigMap/"+name, "data.key"))
		}
	}
	require.Equal(w, []string{"1 failed", "2 deployed"}, w.history())
}
