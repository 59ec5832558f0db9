package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/render/source"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const screen = `Install safehelm-quickstart/shop (shop-1.0.0, revision 1): 4 to create
   cluster  revision 1, 3 objects, replicas: 1, image: registry.k8s.io/pause:3.9

1. The wipe: replicaCount is indented under metrics by mistake.
   refused  prod.yaml:3: error: /metrics/replicaCount: is not allowed by the schema; did you mean /replicaCount?
   cluster  revision 1, 3 objects, replicas: 1, image: registry.k8s.io/pause:3.9

2. The exclusion: /spec/replicas is excluded. An autoscaler sets it to 5.
   upgrade  to a new image: revision 2 is deployed
   cluster  revision 2, 3 objects, replicas: 5, image: registry.k8s.io/pause:3.10
   Then someone changes the image by hand.
   drift    /spec/template/spec/containers/[name=app]/image, by kubectl-edit
   cluster  revision 2, 3 objects, replicas: 5, image: registry.k8s.io/pause:3.10

3. The global: --set global.cluster=eu-1, which no schema here declares.
   upgrade  revision 3 is deployed
   cluster  the subchart's ConfigMap has cluster: "eu-1"
   The subchart's schema still catches a typo.
   refused  --set: error: /routes/prefx: is not allowed by the schema; did you mean /routes/prefix?

4. The emptied file: prod.yaml puts the data on a volume claim.
   upgrade  revision 4 is deployed
   Then a script truncates it. Empty values are valid, and delete no object.
   held     Deployment safehelm-quickstart/shop stops mounting claim orders
   because  /dataClaim is no longer set; it was orders in revision 4
   cluster  revision 4, 3 objects, replicas: 5, image: registry.k8s.io/pause:3.10

Uninstall safehelm-quickstart/shop (shop-1.0.0, revision 4): 3 to delete
`

func output(t *testing.T, kubeconfig string) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, run(t.Context(), kubeconfig, &out), out.String())
	return out.String()
}

func TestInMemory(t *testing.T) {
	assert.Equal(t, screen, output(t, ""))
}

func TestOnARealServer(t *testing.T) {
	kubeconfig := testenv.Get(t).Kubeconfig(t)
	assert.Equal(t, screen, output(t, kubeconfig))

	again := strings.Replace(screen, "4 to create", "3 to create", 1) // the namespace is there
	assert.Equal(t, again, output(t, kubeconfig))

	cluster, err := connect(kubeconfig)
	require.NoError(t, err)
	shop, err := source.LoadFS(t.Context(), files, "chart", source.Options{})
	require.NoError(t, err)
	interrupted := &tour{chart: shop, deployer: deploy.New(cluster, helmstore.New(cluster), deploy.Options{})}
	_, err = interrupted.apply(t.Context(), newImage)
	require.NoError(t, err)
	assert.Equal(t, again, output(t, kubeconfig), "after a run that left its release behind")
}

func TestMissingKubeconfig(t *testing.T) {
	err := run(t.Context(), filepath.Join(t.TempDir(), "absent"), new(strings.Builder))
	assert.ErrorContains(t, err, "absent")
}
