package guides_test

import (
	"errors"
	"fmt"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
)

var deployment = deploytest.Ref("apps/v1", "Deployment", "shop", "notes")

func Example_held() {
	deployer := newDeployer(newCluster(deploytest.Options{}), deploy.Options{})
	must(deployer.Apply(ctx, notes("persistence: {enabled: true}")))
	release := notes("persistance: {enabled: true}")

	result, err := deployer.Reconcile(ctx, release)
	if errors.Is(err, deploy.ErrHeld) {
		fmt.Print(result.Plan)
	}

	release.Approval = result.Plan.Approval
	fmt.Println(must(deployer.Apply(ctx, release)).Message)
	// Output:
	// Upgrade shop/notes (notes-1.0.0, revision 2): 1 to update, 1 to retain
	// risk (storage): Deployment shop/notes stops mounting claim notes
	//   because /persistence/enabled is no longer set; it was true in revision 1
	//   ~ update Deployment shop/notes
	//       - /spec/template/spec/containers/[name=app]/volumeMounts: [{"mountPath":"/data","name":"data"}]
	//       - /spec/template/spec/volumes: [{"name":"data","persistentVolumeClaim":{"claimName":"notes"}}]
	//   = retain PersistentVolumeClaim shop/notes: it holds data
	// warning: prod.yaml:1: /persistance: is not read by the chart; did you mean /persistence?
	// held: the values add /persistance, which nothing reads, and it would drop PersistentVolumeClaim shop/notes
	// held: Deployment shop/notes stops mounting claim notes
	// held: it looks like a mistake: /persistance (prod.yaml:1) is new, and nothing reads it
	// approval token: bd5b6f75a19ef40f1980
	// revision 2 is deployed
}

func Example_stalled() {
	cluster := newCluster(deploytest.Options{Controllers: true})
	deployer := newDeployer(cluster, deploy.Options{})
	cluster.SetOutcome(deployment, deploytest.ImageMissing)
	release := notes("image: notes:2")
	release.Policy.Default.MaxAttempts = 1
	result, _ := deployer.Apply(ctx, release)
	fmt.Println(result.Phase)
	fmt.Println(result.Message)

	release.RetryToken = "2" // any value but the last one used
	result, err := deployer.Reconcile(ctx, release)

	fmt.Println(result.Phase, result.Revision, err)
	// Output:
	// Stalled
	// install of revision 1 failed: timed out after 5m0s: Deployment shop/notes: Available: 0/1: pod notes-ade605a15e-s6qrc: container app: ImagePullBackOff: Back-off pulling image "notes:2": Failed to pull image "notes:2": not found
	// Waiting 1 <nil>
}

func Example_busy() {
	cluster := newCluster(deploytest.Options{})
	cluster.Inject(deploytest.Fault{Match: deploytest.Call.IsWrite, Nth: 3, Err: deploytest.ErrCrashed})
	_, err := newDeployer(cluster, deploy.Options{Identity: "operator-0"}).Apply(ctx, notes(""))
	fmt.Println(errors.Is(err, deploytest.ErrCrashed))

	deployer := newDeployer(cluster.Process(), deploy.Options{Identity: "operator-1"})
	_, err = deployer.Reconcile(ctx, notes(""))
	fmt.Println(err)
	fmt.Println(must(deployer.Apply(ctx, notes(""))).Message)
	// Output:
	// true
	// release shop/notes: busy: operator-0 holds its lock, which expires in 1m0s; wait and try again: the lock is released when that writer finishes, or expires if it has stopped
	// revision 1 is deployed
}

func Example_unhealthy() {
	cluster := newCluster(deploytest.Options{Controllers: true})
	deployer, release := newDeployer(cluster, deploy.Options{}), notes("")
	must(deployer.Apply(ctx, release))
	check(cluster.Remove(deployment))

	health, err := deployer.Health(ctx, release.ID())
	if err == nil && health.Status != deploy.Healthy {
		fmt.Println(health)
	}

	must(deployer.Drift(ctx, release.ID(), deploy.DriftOptions{Correct: true}))
	fmt.Println(cluster.Object(deployment) != nil)
	// Output:
	// Deployment shop/notes: it does not exist
	// true
}
