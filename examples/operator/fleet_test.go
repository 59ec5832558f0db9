package main

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/examples/operator/api"
	"github.com/safehelm/safehelm/safety"
)

func TestStandbyFinishesTheUpgradeOfAKilledLeader(t *testing.T) {
	w := newWorld(t)
	leader := w.start("-lease", "10s")
	w.create(w.resource(""))
	w.await(1, "Deployed")
	original := w.deployment(t)

	standby := w.start("-lease", "10s")
	w.eventually(func(t *assert.CollectT) {
		require.NotEmpty(t, standby.take(func(r request) bool { return r.on("leases") }))
	})
	leader.fatal.Store(new(func(r request) bool { return r.writes() && r.on("deployments") }))
	w.hold("web:2")
	w.edit("spec: {values: {image: 'web:2', greeting: new, migrate: true}}")
	w.await(2, "PreHooks")
	assert.Empty(t, standby.take(onRelease), "only the leader may act")
	w.chartsDown.Store(true) // the standby has never seen the chart
	w.mend()

	// The leader dies with the lock, between the ConfigMap and the Deployment.
	w.eventually(func(t *assert.CollectT) { require.False(t, leader.running()) })
	written := w.settings(t)
	require.Equal(t, "new", written["greeting"])
	require.Equal(t, "web:1", w.image(t))

	w.eventually(func(t *assert.CollectT) { require.Equal(t, "web:2", w.image(t)) })
	w.eventually(func(t *assert.CollectT) {
		require.Equal(t, safety.Deployed, get(t, w, new(api.ChartRelease)).Status.Phase)
	})
	w.chartsDown.Store(false)
	w.await(2, "Deployed")

	assert.Equal(t, map[string]string{"1": "superseded", "2": "deployed"}, w.records())
	assert.Equal(t, original.UID, w.deployment(t).UID)
	assert.Equal(t, written["nonce"], w.deployment(t).Spec.Template.Annotations["nonce"], "the revision was rendered twice")
	assert.Empty(t, standby.take(func(r request) bool { return r.Method == http.MethodDelete || r.writes() && r.on("jobs") }),
		"nothing may be deleted, and the hook must not run again")
}

func TestReleaseMovesBetweenShards(t *testing.T) {
	w := newWorld(t)
	labelled, unlabelled := w.start(), w.start("-shard=")
	revision := w.series("safehelm_release_revision", "")
	// Both lead at once.
	w.awaitMetric(labelled, `leader_election_master_status{name="safehelm-operator-`+w.namespace+`"}`, "1")
	w.awaitMetric(unlabelled, `leader_election_master_status{name="safehelm-operator"}`, "1")

	w.create(w.resource(noWait))
	w.await(1, "Deployed")
	w.awaitMetric(labelled, revision, "1")
	assert.Empty(t, unlabelled.take(onRelease))
	before := w.deployment(t)

	w.edit("metadata: {labels: null}")
	w.awaitMetric(labelled, revision, "")
	w.awaitMetric(unlabelled, revision, "1")
	assert.Equal(t, before.Generation, w.deployment(t).Generation)
	assert.Equal(t, map[string]string{"1": "deployed"}, w.records())

	labelled.take(onRelease)
	w.patch(w.deployment(t), editImage)
	w.awaitMetric(unlabelled, w.series("safehelm_events_total", "DriftCorrected"), "1")
	w.edit("spec: {values: {image: 'web:2'}}")
	cr := w.await(2, "Deployed")
	require.NoError(t, w.client.Delete(t.Context(), cr))
	w.awaitGone(cr)
	assert.Empty(t, w.records())
	assert.Empty(t, labelled.take(onRelease))
}
