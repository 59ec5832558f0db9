package deploytest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing/fstest"
	"time"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
)

// migrating returns a release with a ConfigMap, and a Job that runs before it.
func migrating() deploy.Release {
	c, err := chart.FromFS(fstest.MapFS{
		"Chart.yaml":              {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0}")},
		"templates/settings.yaml": {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}")},
		"templates/migrate.yaml": {Data: []byte(`
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: migrate}]}}}`)},
	})
	if err != nil {
		log.Fatal(err)
	}
	return deploy.Release{Name: "web", Namespace: "default", Source: render.Source(c)}
}

// deployerOn takes its time from the cluster, so that no test sleeps.
func deployerOn(cluster *deploytest.Cluster) *deploy.Deployer {
	return deploy.New(cluster, helmstore.New(cluster), deploy.Options{Clock: cluster})
}

// A hook Job runs past its timeout, and then succeeds.
func Example() {
	cluster := deploytest.NewCluster(deploytest.Options{})
	reconcile := func() {
		result, err := deployerOn(cluster).Reconcile(context.Background(), migrating())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s\n", result.Phase, result.Message)
	}
	job := deploytest.Ref("batch/v1", "Job", "default", "migrate")

	cluster.SetOutcome(job, deploytest.Pending)
	reconcile()
	cluster.Advance(time.Hour)
	reconcile()
	cluster.SetOutcome(job, deploytest.Ready)
	cluster.Advance(time.Minute)
	reconcile()
	fmt.Println(cluster.Deleted()[0])
	// Output:
	// PreHooks: hook Job default/migrate: it has not finished
	// Backoff: attempt 1 failed: timed out after 5m0s: hook Job default/migrate: it has not finished
	// Deployed: revision 1 is deployed
	// Job default/migrate
}

// One process dies at its fourth write, and another finishes the install.
func ExampleCluster_Process() {
	ctx := context.Background()
	cluster := deploytest.NewCluster(deploytest.Options{})
	cluster.Inject(deploytest.Fault{Match: deploytest.Call.IsWrite, Nth: 4, Err: deploytest.ErrCrashed})
	_, err := deployerOn(cluster).Apply(ctx, migrating())
	fmt.Println(errors.Is(err, deploytest.ErrCrashed))

	result, err := deployerOn(cluster.Process()).Apply(ctx, migrating())
	fmt.Println(result.Message, err)
	// Output:
	// true
	// revision 1 is deployed <nil>
}

// A process dies after the server has served its write, and before it hears so.
func ExampleCluster_Inject() {
	ctx := context.Background()
	cluster := deploytest.NewCluster(deploytest.Options{})
	if err := cluster.SeedYAML("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: web}}"); err != nil {
		log.Fatal(err)
	}
	ref := deploytest.Ref("v1", "ConfigMap", "shop", "web")

	cluster.Inject(deploytest.Fault{Match: deploytest.Call.IsWrite, After: true, Err: deploytest.ErrCrashed})
	fmt.Println(cluster.Delete(ctx, ref, deploy.DeleteOptions{}))

	_, err := cluster.Process().Get(ctx, ref)
	fmt.Println(err)
	fmt.Println(cluster.Writes())
	// Output:
	// deploytest: the process has crashed
	// configmaps "web" not found
	// [delete ConfigMap shop/web]
}
