package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/safety"
)

func TestOutput(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), deploytest.NewCluster(deploytest.Options{}), &out))
	assert.Equal(t, `The hub publishes a removal, and then good values.
  cluster  replicas: 2, issuer: true
The wipe: replicaCount is indented under metrics.
  hub      publishes nothing: release pki/certs: values.yaml:3: error: /metrics/replicaCount: is not allowed by the schema; did you mean /replicaCount?
  cluster  replicas: 2, issuer: true
The values are valid, and render nothing.
  agent    refuses: release pki/certs: held for approval: it renders nothing, and would drop all 2 of the release's objects; the approval token is TOKEN
  cluster  replicas: 2, issuer: true
The bundle is cut short on its way.
  agent    refuses: untrusted message: its signed envelope is damaged or cut short
  cluster  replicas: 2, issuer: true
Another hub orders a removal.
  agent    refuses: untrusted message: it was signed by another key, or has been altered since
  cluster  replicas: 2, issuer: true
The old removal comes again.
  agent    refuses: release pki/issuers: stale input: its sequence is 1, and 2 has been applied
           and release pki/certs: stale input: its sequence is 1, and 2 has been applied
  cluster  replicas: 2, issuer: true
The bundle is lost, and someone deletes the Deployment.
  agent    finds drift: Deployment pki/certs: deleted (corrected)
  cluster  replicas: 2, issuer: true
The values are put right.
  cluster  replicas: 3, issuer: true
The hub orders the removal.
  cluster  replicas: 0, issuer: false
`, regexp.MustCompile(`[0-9a-f]{20}`).ReplaceAllString(out.String(), "TOKEN"))
}

func TestTheHubLearnsOfARefusalAndNothingIsWritten(t *testing.T) {
	ctx := t.Context()
	cluster := deploytest.NewCluster(deploytest.Options{Version: "v1.31.7"})
	h, err := newHub(ctx)
	require.NoError(t, err)
	turn := func() deploy.Report { // a new agent each time
		a := newAgent(h, cluster)
		_, _ = a.deployer.Await(ctx, a.sync)
		reports, err := h.reports()
		require.NoError(t, err)
		return reports[0]
	}
	assert.Zero(t, turn().Revision)
	require.NoError(t, h.publish(ctx, ""))
	assert.Equal(t, safety.Deployed, turn().Phase)
	config := cluster.Object(deploytest.Ref("v1", "ConfigMap", certsID.Namespace, certsID.Name))
	assert.Subset(t, config.Object["data"], map[string]any{"kubernetes": "v1.31.7"}, "it is rendered for the agent's cluster")
	assert.Empty(t, turn().Error)

	cluster.ResetCalls()
	require.NoError(t, h.publish(ctx, "enabled: false"))
	held := turn()
	assert.NotEmpty(t, held.Holds)
	assert.NotEmpty(t, held.Approval)
	h.box.bundle = []byte{}
	assert.Contains(t, turn().Error, "not signed")
	assert.Empty(t, cluster.Writes())
}
