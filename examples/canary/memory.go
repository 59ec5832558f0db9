package main

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
)

// leakyImage starts well, and crashes after some minutes.
const leakyImage = "app:2"

func inMemory(name string) cluster {
	c := deploytest.NewCluster(deploytest.Options{Namespaces: []string{"shop"}, Controllers: true})
	return cluster{name, deploy.New(c, helmstore.New(c), deploy.Options{Clock: c}), func() {
		c.Advance(10 * time.Minute)
		isLeaky := func(obj *unstructured.Unstructured) bool {
			return strings.Contains(fmt.Sprint(obj.Object["spec"]), leakyImage)
		}
		if !isLeaky(c.Object(deploytest.Ref("apps/v1", "Deployment", "shop", "app"))) {
			return
		}
		c.SetOutcomes(func(workload *unstructured.Unstructured) deploytest.Outcome {
			if isLeaky(workload) {
				return deploytest.Failed
			}
			return deploytest.Ready
		})
	}}
}
