package guides_test

import (
	"context"
	"log"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
)

const databaseCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`

var (
	ctx        = context.Background()
	notesChart = must(chart.FromDir("testdata/notes"))
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func newCluster(opts deploytest.Options) *deploytest.Cluster {
	opts.Namespaces = []string{"shop", "flux-system"}
	cluster := deploytest.NewCluster(opts)
	check(cluster.SeedYAML(databaseCRD))
	return cluster
}

func newDeployer(cluster *deploytest.Cluster, opts deploy.Options) *deploy.Deployer {
	opts.Clock = cluster
	return deploy.New(cluster, helmstore.New(cluster), opts)
}

// notes returns the release of the notes chart with these values.
func notes(yaml string) deploy.Release {
	return deploy.Release{Name: "notes", Namespace: "shop", Source: render.Source(notesChart, values.YAML("prod.yaml", []byte(yaml)))}
}
