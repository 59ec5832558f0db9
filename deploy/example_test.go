package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

// web returns a release of a chart with one Deployment.
func web(yaml string) deploy.Release {
	c, err := chart.FromFS(fstest.MapFS{
		"Chart.yaml":  {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0}")},
		"values.yaml": {Data: []byte("{enabled: true, image: 'web:1'}")},
		"templates/web.yaml": {Data: []byte(`{{ if .Values.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: app, image: {{ .Values.image | quote }} }]}
{{ end }}`)},
	})
	if err != nil {
		log.Fatal(err)
	}
	return deploy.Release{Name: "web", Namespace: "default", Source: render.Source(c, values.YAML("web.yaml", []byte(yaml)))}
}

// running returns a cluster on which web is deployed.
func running(ctx context.Context) (*deploytest.Cluster, *deploy.Deployer) {
	cluster := deploytest.NewCluster(deploytest.Options{})
	deployer := deploy.New(cluster, helmstore.New(cluster), deploy.Options{Clock: cluster})
	if _, err := deployer.Apply(ctx, web("")); err != nil {
		log.Fatal(err)
	}
	return cluster, deployer
}

var webDeployment = deploytest.Ref("apps/v1", "Deployment", "default", "web")

// Reconcile never waits. It says what the release waits for, and when to call again.
func ExampleDeployer_Reconcile() {
	ctx := context.Background()
	cluster, deployer := running(ctx)

	cluster.SetOutcome(webDeployment, deploytest.Pending)
	result, err := deployer.Reconcile(ctx, web("image: web:2"))
	fmt.Println(result.Phase, result.RequeueAfter, err)

	cluster.SetOutcome(webDeployment, deploytest.Ready)
	result, err = deployer.Reconcile(ctx, web("image: web:2"))
	fmt.Println(result.Phase, result.RequeueAfter, err)
	// Output:
	// Waiting 250ms <nil>
	// Deployed 0s <nil>
}

func ExampleDeployer_Plan() {
	ctx := context.Background()
	_, deployer := running(ctx)

	plan, err := deployer.Plan(ctx, web("image: web:2"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(plan)
	// Output:
	// Upgrade default/web (web-1.0.0, revision 2): 1 to update
	//   ~ update Deployment default/web
	//       ~ /spec/template/spec/containers/[name=app]/image: "web:1" -> "web:2"
}

// A plan that looks like a mistake is held until it is given its own token.
func ExampleDeployer_Apply_held() {
	ctx := context.Background()
	_, deployer := running(ctx)

	release := web("enabled: false")
	result, err := deployer.Apply(ctx, release)
	fmt.Println(errors.Is(err, deploy.ErrHeld), result.Plan.Holds)

	release.Approval = result.Plan.Approval
	result, err = deployer.Apply(ctx, release)
	fmt.Println(result.Message, err)
	// Output:
	// true [it renders nothing, and would drop all 1 of the release's objects]
	// revision 2 is deployed <nil>
}

func ExampleDeployer_Apply_rollbackOnFailure() {
	ctx := context.Background()
	cluster, deployer := running(ctx)
	cluster.SetOutcomes(func(workload *unstructured.Unstructured) deploytest.Outcome {
		if workload.GetGeneration() == 2 {
			return deploytest.Failed
		}
		return deploytest.Ready
	})

	release := web("image: web:broken")
	release.Policy.Default.OnFailure = safety.FailureRollback
	result, err := deployer.Apply(ctx, release)
	fmt.Println(result.Phase, result.Revision, errors.Is(err, deploy.ErrFailed))
	// Output: RolledBack 3 true
}

// Tend keeps correcting drift while the input is refused.
func ExampleDeployer_Tend() {
	ctx := context.Background()
	cluster, deployer := running(ctx)
	release := web("")
	release.Policy.Drift = safety.DriftCorrect
	if _, err := deployer.Tend(ctx, release); err != nil {
		log.Fatal(err)
	}

	if err := cluster.Remove(webDeployment); err != nil {
		log.Fatal(err)
	}
	result, err := deployer.Tend(ctx, web("image: [oops"))
	fmt.Println(errors.Is(err, deploy.ErrInvalid), result.Drift)
	// Output: true [Deployment default/web: deleted (corrected)]
}

func ExampleDeployer_Drift() {
	ctx := context.Background()
	cluster, deployer := running(ctx)
	if err := cluster.Scale(webDeployment, 5); err != nil {
		log.Fatal(err)
	}

	result, _ := deployer.Drift(ctx, web("").ID(), deploy.DriftOptions{})
	fmt.Print(result.Drift[0].Diff)

	replicas := drift.Exclusion{Target: drift.Target{Kind: "Deployment"}, Paths: []string{"/spec/replicas"}}
	result, _ = deployer.Drift(ctx, web("").ID(), deploy.DriftOptions{Exclusions: []drift.Exclusion{replicas}})
	fmt.Println(len(result.Drift))
	// Output:
	// ~ /spec/replicas: 5 -> 1 (by kube-controller-manager)
	// 0
}

// Await turns any call that does not wait into one that does.
func ExampleDeployer_Await() {
	ctx := context.Background()
	cluster, deployer := running(ctx)

	result, err := deployer.Await(ctx, func(ctx context.Context) (deploy.Result, error) {
		return deployer.Uninstall(ctx, web("").ID(), deploy.UninstallOptions{})
	})
	fmt.Println(result.Phase, err, cluster.Object(webDeployment) == nil)
	// Output: Uninstalled <nil> true
}

// In pull mode, the hub renders for what the agent reports.
func ExamplePack() {
	ctx, id := context.Background(), web("").ID()
	_, agent := running(ctx)

	report, err := agent.Report(ctx, id, deploy.Result{})
	if err != nil {
		log.Fatal(err)
	}
	sealed, err := deploy.Pack(ctx, web("image: web:2"), deploy.PackOptions{Report: &report, Sequence: 1})
	if err != nil {
		log.Fatal(err) // and publish nothing
	}
	result, err := agent.Receive(ctx, id, sealed)
	fmt.Println(result.Plan.Summary(), err)
	// Output: Upgrade default/web (web-1.0.0, revision 2): 1 to update <nil>
}

func ExampleGuard() {
	ctx := context.Background()
	cluster := deploytest.NewCluster(deploytest.Options{Namespaces: []string{"shop"}})
	freeze := func(_ context.Context, plan *safety.Plan) (string, error) {
		if plan.Action == safety.Upgrade {
			return "upgrades are frozen", nil
		}
		return "", nil
	}
	deployer := deploy.New(cluster, helmstore.New(cluster), deploy.Options{Clock: cluster, Guards: []deploy.Guard{freeze}})
	if _, err := deployer.Apply(ctx, web("image: web:1")); err != nil {
		log.Fatal(err)
	}
	result, err := deployer.Apply(ctx, web("image: web:2"))
	fmt.Println(errors.Is(err, deploy.ErrHeld), result.Plan.Holds)
	// Output: true [upgrades are frozen]
}
