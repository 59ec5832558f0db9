package kube_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/testenv"
)

// BenchmarkCluster sets package kube beside client-go's dynamic client, on 500 Deployments.
func BenchmarkCluster(b *testing.B) {
	env := testenv.Get(b)
	cluster, ns, ctx := connect(b, env.Config()), env.Namespace(b), b.Context()
	var obj *unstructured.Unstructured
	for i := range 500 {
		obj = parse(b, ns, fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web-%d}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, env: [{name: A, value: a}], ports: [{containerPort: 80}]}]}}}}`, i))
		_, err := cluster.Apply(ctx, obj, asHelm)
		require.NoError(b, err)
	}
	kind := obj.GroupVersionKind()
	client := dynamic.NewForConfigOrDie(env.Config()).Resource(kind.GroupVersion().WithResource("deployments")).Namespace(ns)
	run := func(name string, call func() (any, error)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, err := call()
				require.NoError(b, err)
			}
		})
	}
	run("list/kube", func() (any, error) { return cluster.List(ctx, deploy.Query{Kind: kind, Namespace: ns}) })
	run("list/metadata", func() (any, error) {
		return cluster.List(ctx, deploy.Query{Kind: kind, Namespace: ns, MetadataOnly: true})
	})
	run("list/dynamic", func() (any, error) { return client.List(ctx, metav1.ListOptions{}) })
	run("dry-run/kube", func() (any, error) {
		return cluster.Apply(ctx, obj, deploy.WriteOptions{Manager: "helm", DryRun: true})
	})
	run("dry-run/dynamic", func() (any, error) {
		return client.Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "helm", Force: true, DryRun: []string{metav1.DryRunAll}})
	})
}
