package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/render/source"
	"github.com/safehelm/safehelm/safety"
)

func TestOutput(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), deploytest.NewCluster(deploytest.Options{}), &out))
	assert.Equal(t, `The hub publishes good values.
  cluster  runs revision 1, with 2 replicas
The wipe: replicaCount is indented under metrics.
  hub      publishes nothing: release pki/certs: values.yaml:3: error: /metrics/replicaCount: is not allowed by the schema; did you mean /replicaCount?
  cluster  runs revision 1, with 2 replicas
The values are valid, and render nothing.
  agent    refuses: held for approval: it renders nothing, and would drop all 2 of the release's objects; the approval token is TOKEN
  cluster  runs revision 1, with 2 replicas
The bundle is cut short on its way.
  agent    refuses: invalid bundle: it is cut short
  cluster  runs revision 1, with 2 replicas
The bundle is lost, and someone deletes the Deployment.
  agent    finds drift: Deployment pki/certs: deleted (corrected)
  cluster  runs revision 1, with 2 replicas
The values are put right.
  cluster  runs revision 2, with 3 replicas
The hub orders the removal.
  cluster  runs nothing
`, regexp.MustCompile(`[0-9a-f]{20}`).ReplaceAllString(out.String(), "TOKEN"))
}

func TestTheHubLearnsOfARefusalAndNothingIsWritten(t *testing.T) {
	ctx := t.Context()
	cluster := deploytest.NewCluster(deploytest.Options{Version: "v1.31.7"})
	certs, err := source.LoadFS(ctx, files, "chart", source.Options{})
	require.NoError(t, err)
	box := new(mailbox)
	h := &hub{id: id, chart: certs, box: box}
	turn := func() deploy.Report { // a new agent each time
		a := &agent{id: id, box: box, deployer: deploy.New(cluster, helmstore.New(cluster), deploy.Options{Clock: cluster})}
		_, _ = a.deployer.Await(ctx, a.sync)
		report, err := h.report()
		require.NoError(t, err)
		return report
	}
	assert.Zero(t, turn().Revision)
	require.NoError(t, h.publish(ctx, ""))
	assert.Equal(t, safety.Deployed, turn().Phase)
	config := cluster.Object(deploytest.Ref("v1", "ConfigMap", id.Namespace, id.Name))
	assert.Subset(t, config.Object["data"], map[string]any{"kubernetes": "v1.31.7"}, "it is rendered for the agent's cluster")
	assert.Empty(t, turn().Error)

	cluster.ResetCalls()
	require.NoError(t, h.publish(ctx, "enabled: false"))
	held := turn()
	assert.NotEmpty(t, held.Holds)
	assert.NotEmpty(t, held.Approval)
	box.bundle = []byte{}
	assert.Contains(t, turn().Error, "invalid bundle")
	assert.Empty(t, cluster.Writes())
}
