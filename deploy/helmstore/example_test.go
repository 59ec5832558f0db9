package helmstore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
)

func ExampleNew() {
	ctx := context.Background()
	cluster := deploytest.NewCluster(deploytest.Options{Namespaces: []string{"shop"}}) // or kube.New
	store := helmstore.New(cluster)

	first := deploy.Revision{Location: deploy.Location{Namespace: "shop", Name: "web"}, Number: 1, Status: deploy.StatusDeployed}
	if _, err := store.PutRecord(ctx, &deploy.Record{Revision: first, Namespace: "shop"}, deploy.PutOptions{}); err != nil {
		log.Fatal(err)
	}
	revisions, err := store.Revisions(ctx, deploy.Location{}) // of every release
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range revisions {
		fmt.Println(r.Location.Name, r.Number, r.Status)
	}
	fmt.Println(cluster.Writes())
	// Output:
	// web 1 deployed
	// [create Secret shop/sh.helm.release.v1.web.v1]
}
