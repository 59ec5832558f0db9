package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

func (w *world) loseState() {
	w.remove("Secret/safehelm.state.v1.web")
	w.restart(deploy.Options{})
}

func TestReplaysAreRefusedAfterTheStateIsLost(t *testing.T) {
	everywhere(t, func(w *world) {
		old, removal := w.pack(1, w.release(configMap("a", "1"))), w.packRemoval(deploy.RemovalOptions{Sequence: 3})
		w.receive(w.pack(2, w.release(configMap("a", "2"))), nil)
		newest := w.pack(4, w.release(configMap("a", "2"))) // it makes no revision
		w.receive(newest, nil)
		rival := w.pack(4, w.release(configMap("a", "other")))
		w.loseState()
		require.Empty(w, w.writesOf(func() {
			for _, stale := range []*bundle.Bundle{old, removal, rival, w.packRemoval(deploy.RemovalOptions{Sequence: 4})} {
				w.receive(stale, deploy.ErrStale)
			}
		}))
		require.EqualValues(w, 4, w.report(deploy.Result{}).Sequence)
		require.Equal(w, 1, w.receive(newest, nil).Revision)
		require.Empty(w, w.writesOf(func() { w.receive(newest, nil) }))

		_, err := w.rollback(deploy.RollbackOptions{Revision: 1})
		require.NoError(w, err)
		w.loseState()
		w.receive(removal, deploy.ErrStale)

		w.receive(w.packRemoval(deploy.RemovalOptions{Sequence: 5, KeepHistory: true}), nil)
		w.loseState()
		w.receive(newest, deploy.ErrStale)
	})
}

func TestABundleRenderedWithNoReportIsHeldByAnInstalledRelease(t *testing.T) {
	w := inMemory(t)
	blind := func(sequence int64, release deploy.Release) *bundle.Bundle {
		sealed, err := deploy.Pack(w.ctx, release, deploy.PackOptions{Sequence: sequence})
		require.NoError(w, err)
		return sealed
	}
	w.receive(blind(1, w.release(configMap("a", "1"))), nil)
	w.receive(blind(2, w.release(configMap("a", "1"))), nil)

	next := w.release(configMap("a", "2"))
	var held deploy.Result
	require.Empty(w, w.writesOf(func() { held = w.receive(blind(3, next), deploy.ErrHeld) }))
	require.Contains(w, held.Message, "rendered as a first install")
	next.Policy.Approvals = []safety.StandingApproval{{ChartDigest: held.Plan.ChartDigest}}
	require.Equal(w, 2, w.receive(blind(3, next), nil).Revision)
}
