package guides_test

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/safety"
)

func reviewUninstalls(_ context.Context, plan *safety.Plan) (reason string, err error) {
	if plan.Action == safety.Uninstall {
		return "every uninstall needs a second person", nil
	}
	return "", nil
}

func noClaims(_ context.Context, plan *safety.Plan) (reason string, err error) {
	for _, obj := range plan.Objects {
		if obj.GetKind() == "PersistentVolumeClaim" {
			return "", fmt.Errorf("%w: claim %s: this cluster has no storage", deploy.ErrDenied, obj.GetName())
		}
	}
	return "", nil
}

func Example_guard() {
	cluster := newCluster(deploytest.Options{})

	opts := deploy.Options{Guards: []deploy.Guard{reviewUninstalls, noClaims}}

	deployer := newDeployer(cluster, opts)
	_, err := deployer.Apply(ctx, notes("persistence: {enabled: true}"))
	fmt.Println(errors.Is(err, deploy.ErrDenied), cluster.Writes())

	must(deployer.Apply(ctx, notes("")))
	result, _ := deployer.Uninstall(ctx, notes("").ID(), deploy.UninstallOptions{})
	fmt.Print(result.Plan)
	fmt.Println(must(deployer.Uninstall(ctx, notes("").ID(), deploy.UninstallOptions{Approval: result.Plan.Approval})).Phase)
	// Output:
	// true []
	// Uninstall shop/notes (notes-1.0.0, revision 1): 1 to delete
	//   - delete Deployment shop/notes
	// held: every uninstall needs a second person
	// approval token: 82f3744cc08a1eae1310
	// Uninstalled
}

var database = schema.GroupKind{Group: "example.com", Kind: "Database"}

func databaseRisks(live, planned *unstructured.Unstructured) []safety.Risk {
	bucket := func(db *unstructured.Unstructured) string {
		name, _, _ := unstructured.NestedString(db.Object, "spec", "bucket")
		return name
	}
	if planned != nil && bucket(planned) == bucket(live) {
		return nil
	}
	return []safety.Risk{{
		Kind:    safety.RiskStorage,
		Message: fmt.Sprintf("Database %s stops using bucket %s", live.GetName(), bucket(live)),
	}}
}

func Example_riskRule() {
	opts := deploy.Options{RiskRules: map[schema.GroupKind]safety.RiskRule{database: databaseRisks}}

	deployer := newDeployer(newCluster(deploytest.Options{}), opts)
	must(deployer.Apply(ctx, notes("database: {enabled: true, bucket: orders}")))

	plan, _ := deployer.Plan(ctx, notes("database: {enabled: true}"))
	fmt.Print(plan)

	plan, err := deployer.Plan(ctx, notes("database: {enabled: false, bucket: orders}"))
	fmt.Println(plan.Risks[0].Asked, err)
	// Output:
	// Upgrade shop/notes (notes-1.0.0, revision 2): 1 to update, 1 unchanged
	// risk (storage): Database notes stops using bucket orders
	//   because /database/bucket is no longer set
	//   ~ update Database shop/notes
	//       ~ /spec/bucket: "orders" -> "scratch"
	// held: Database notes stops using bucket orders
	// approval token: e5526526c3ed478bc8f3
	// true <nil>
}

func databaseReady(_ context.Context, live *unstructured.Unstructured) (waiting string, err error) {
	switch state, _, _ := unstructured.NestedString(live.Object, "status", "state"); state {
	case "Online":
		return "", nil
	case "Corrupt":
		return "", errors.New("its data is corrupt")
	default:
		return "it is not online yet", nil
	}
}

func Example_healthCheck() {
	opts := deploy.Options{Readiness: map[schema.GroupKind]deploy.ReadyCheck{database: databaseReady}}

	cluster := newCluster(deploytest.Options{})
	deployer, release := newDeployer(cluster, opts), notes("database: {enabled: true}")
	must(deployer.Tend(ctx, release))

	for _, state := range []string{"Starting", "Online", "Corrupt"} {
		check(cluster.SetStatus(deploytest.Ref("example.com/v1", "Database", "shop", "notes"), map[string]any{"state": state}))
		result := must(deployer.Tend(ctx, release))
		fmt.Printf("%s: %s and %s\n", state, result.Phase, result.Health.Status)
	}
	// Output:
	// Starting: Waiting and Progressing
	// Online: Deployed and Healthy
	// Corrupt: Deployed and Unhealthy
}
