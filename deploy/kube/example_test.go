package kube_test

import (
	"context"
	"fmt"
	"log/slog"

	"k8s.io/client-go/rest"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/kube"
)

func ExampleNew() {
	// An operator has this from rest.InClusterConfig or its manager.
	config := &rest.Config{Host: "https://cluster.example:6443"}

	cluster, err := kube.New(config, kube.Options{
		Warn: func(ctx context.Context, about deploy.Ref, message string) {
			slog.WarnContext(ctx, message, "object", about.String())
		},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(cluster)
	// Output: cluster at cluster.example:6443
}
