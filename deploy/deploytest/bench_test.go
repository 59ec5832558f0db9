package deploytest_test

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
)

// shapes returns a Deployment, a Service, a ConfigMap, a Secret and a ServiceAccount.
func shapes(t testing.TB) (objects []*unstructured.Unstructured) {
	for _, text := range []string{
		`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 2, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: 'web:1', ports: [{containerPort: 80}],
    env: [{name: A, value: a}, {name: B, value: b}], resources: {limits: {cpu: 1}}, readinessProbe: {httpGet: {port: 80}}}]}}}}`,
		`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {a: b, c: d}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: web}, data: {a: YQ==}}`,
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}`,
	} {
		obj := parse(t, text)
		obj.SetLabels(map[string]string{"app.kubernetes.io/managed-by": "Helm"})
		obj.SetAnnotations(map[string]string{"meta.helm.sh/release-name": "web", "meta.helm.sh/release-namespace": "default"})
		objects = append(objects, obj)
	}
	return objects
}

// fleet applies 1,000 releases of 50 objects, all in one namespace, which is the worst case for a list.
func fleet(b *testing.B) *deploytest.Cluster {
	cluster, objects := deploytest.NewCluster(deploytest.Options{MaxCalls: -1}), shapes(b)
	for release := range 1000 {
		for i := range 50 {
			obj := objects[i%len(objects)]
			obj.SetName(fmt.Sprintf("web-%d-%d", release, i))
			obj.SetLabels(map[string]string{"app.kubernetes.io/managed-by": "Helm", "release": strconv.Itoa(release)})
			if _, err := cluster.Apply(b.Context(), obj, asHelm); err != nil {
				b.Fatal(err)
			}
		}
	}
	return cluster
}

func measure(b *testing.B, name string, call func(i int) (any, error)) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for i := 0; b.Loop(); i++ {
			if _, err := call(i); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkFleet(b *testing.B) {
	var cluster *deploytest.Cluster
	b.Run("Install", func(b *testing.B) {
		for b.Loop() {
			cluster = fleet(b)
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.HeapAlloc>>20), "MiB-held")
	})
	if cluster == nil {
		cluster = fleet(b)
	}
	ctx, ref := b.Context(), deploytest.Ref("apps/v1", "Deployment", "default", "web-7-0")
	query := deploy.Query{Kind: ref.GroupVersionKind(), Namespace: "default", Labels: map[string]string{"app.kubernetes.io/managed-by": "Helm", "release": "7"}}
	listed, err := cluster.List(ctx, query)
	require.NoError(b, err)
	require.Len(b, listed, 10)
	measure(b, "Get", func(int) (any, error) { return cluster.Get(ctx, ref) })
	measure(b, "List", func(int) (any, error) { return cluster.List(ctx, query) })
	measure(b, "CachedGet", func(int) (any, error) { return cluster.Cache().Get(ctx, ref) })
	measure(b, "CachedList", func(int) (any, error) { return cluster.Cache().List(ctx, query) })
}

// BenchmarkApply gives each write a value that no earlier one had.
func BenchmarkApply(b *testing.B) {
	for _, obj := range shapes(b)[:3] {
		cluster := deploytest.NewCluster(deploytest.Options{MaxCalls: -1})
		measure(b, obj.GetKind()+"/Create", func(i int) (any, error) {
			obj.SetName("web-" + strconv.Itoa(i))
			return cluster.Clone().Apply(b.Context(), obj, asHelm)
		})
		measure(b, obj.GetKind()+"/Change", func(i int) (any, error) {
			obj.SetLabels(map[string]string{"version": strconv.Itoa(i)})
			return cluster.Apply(b.Context(), obj, asHelm)
		})
	}
}

// BenchmarkSimulation is one run of many: a new cluster, then an install and an
// upgrade of five objects, each write after its dry run.
func BenchmarkSimulation(b *testing.B) {
	first, second := shapes(b), shapes(b)
	for _, obj := range second {
		obj.SetLabels(map[string]string{"version": "2"})
	}
	b.ReportAllocs()
	for b.Loop() {
		cluster := deploytest.NewCluster(deploytest.Options{})
		for _, objects := range [][]*unstructured.Unstructured{first, second} {
			for _, dryRun := range []bool{true, false} {
				for _, obj := range objects {
					if _, err := cluster.Apply(b.Context(), obj, deploy.WriteOptions{Manager: "helm", DryRun: dryRun}); err != nil {
						b.Fatal(err)
					}
				}
			}
		}
	}
}
