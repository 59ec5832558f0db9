package benchmarks

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
)

func heap() float64 {
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// BenchmarkFleet times a pass, on one goroutine, over 1,000 releases of 50
// objects in which nothing has changed. The library's heap is what a new
// Deployer adds in its first pass, and growth is what 100 more passes add to that.
func BenchmarkFleet(b *testing.B) {
	w, releases, namespaces := load(b, 50), make([]deploy.Release, 1000), make([]string, 1000)
	for i := range releases {
		namespaces[i] = fmt.Sprint("tenant-", i)
		releases[i] = w.release("web", namespaces[i], 0)
	}
	cluster := deploytest.NewCluster(deploytest.Options{Namespaces: namespaces, MaxCalls: -1})
	pass := func(b *testing.B, d *deploy.Deployer) {
		for _, release := range releases {
			reconcile(b, d, release)
		}
	}
	pass(b, deploy.New(cluster, helmstore.New(cluster), deploy.Options{}))

	for _, c := range []struct {
		name  string
		cache deploy.Reader
	}{{"uncached", nil}, {"cached", cluster.Cache()}} {
		b.Run(c.name, func(b *testing.B) {
			goroutines, before := runtime.NumGoroutine(), heap()
			d := deploy.New(cluster, helmstore.New(cluster), deploy.Options{Cache: c.cache})
			pass(b, d)
			first, passes := heap(), 0
			for b.Loop() {
				pass(b, d)
				passes++
			}
			for ; passes < 100; passes++ {
				pass(b, d)
			}
			b.ReportMetric(first-before, "heap-MiB")
			b.ReportMetric(heap()-first, "growth-MiB")
			b.ReportMetric(float64(runtime.NumGoroutine()-goroutines), "goroutines-left")
			runtime.KeepAlive(d)
		})
	}
}

// BenchmarkScaling runs in memory, so that the figures are not the server's.
func BenchmarkScaling(b *testing.B) {
	for _, objects := range []int{500, 5000} {
		w := load(b, objects)
		installed := func(b *testing.B, name string) *deploy.Deployer {
			cluster := deploytest.NewCluster(deploytest.Options{MaxCalls: -1})
			d := deploy.New(cluster, helmstore.New(cluster), deploy.Options{})
			reconcile(b, d, w.release(name, "default", 0))
			return d
		}
		b.Run(fmt.Sprint("install/objects=", objects), func(b *testing.B) {
			// Each has a new name, or the cluster would reuse the merges of the small release.
			for n := 0; b.Loop(); n++ {
				installed(b, fmt.Sprint("web", objects, "-", n))
			}
		})
		for name, step := range map[string]int{"no-change": 0, "one-object": 1} {
			b.Run(fmt.Sprint(name, "/objects=", objects), func(b *testing.B) {
				d, version := installed(b, "web"), 0
				reconcile(b, d, w.release("web", "default", 0))
				for b.Loop() {
					version += step
					reconcile(b, d, w.release("web", "default", version))
				}
			})
		}
	}
}
