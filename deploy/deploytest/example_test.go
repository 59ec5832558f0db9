package deploytest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
)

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
