package deploy_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
)

// countObjects counts the objects that a cluster sends whole, the store's apart.
type countObjects struct {
	deploy.Cluster
	n atomic.Int64
	// listedCRDs is set by a list of CRDs that names none.
	listedCRDs atomic.Bool
}

func (c *countObjects) Get(ctx context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	if ref.Kind != "Secret" {
		c.n.Add(1)
	}
	return c.Cluster.Get(ctx, ref)
}

func (c *countObjects) List(ctx context.Context, query deploy.Query) ([]*unstructured.Unstructured, error) {
	objects, err := c.Cluster.List(ctx, query)
	if query.Kind.Kind == "CustomResourceDefinition" && query.Fields["metadata.name"] == "" {
		c.listedCRDs.Store(true)
	}
	if !query.MetadataOnly {
		c.n.Add(int64(len(objects)))
	}
	return objects, err
}

// countingObjects restarts the Deployer, and returns a check for drift that counts what it was sent.
func (w *world) countingObjects(release deploy.Release) func() (sent int, drifted []deploy.Drift) {
	cluster := &countObjects{Cluster: w.cluster}
	w.cluster = cluster
	w.restart(deploy.Options{})
	return func() (int, []deploy.Drift) {
		cluster.n.Store(0)
		result := w.reconcile(release)
		return int(cluster.n.Load()), result.Drift
	}
}

func labelledConfigMaps(instance, value string) (docs []string) {
	for i := range 5 {
		docs = append(docs, with(configMap(fmt.Sprint(instance, i), value), "metadata: {labels: {app.kubernetes.io/managed-by: Helm, instance: "+instance+"}}"))
	}
	return docs
}

func TestOtherReleasesObjectsAreNotReadAgain(t *testing.T) {
	everywhere(t, func(w *world) {
		release := w.release(labelledConfigMaps("web", "1")...)
		w.deploy(release)
		w.create(labelledConfigMaps("other", "1")...)
		check := w.countingObjects(release)
		for _, want := range []int{10, 5, 5} {
			sent, drifted := check()
			require.Equal(w, want, sent)
			require.Empty(w, drifted)
		}
		require.Equal(w, requests{reads: 3}, w.requestsOf(func() { check() }))

		w.edit("ConfigMap/web1", "kubectl-edit", "metadata: {labels: {instance: null}}")
		for range 2 {
			_, drifted := check()
			require.Len(w, drifted, 1)
			require.Equal(w, "/metadata/labels/instance", drifted[0].Diff[0].Path)
		}
	})
}

func TestALargeObjectIsReadAgainOnlyWhenItHasChanged(t *testing.T) {
	everywhere(t, func(w *world) {
		release := w.release(labelledConfigMaps("web", strings.Repeat("x", 20<<10))...)
		w.deploy(release)
		check := w.countingObjects(release)
		expect := func(wantSent, wantDrifted int) {
			w.Helper()
			sent, drifted := check()
			require.Equal(w, wantSent, sent)
			require.Len(w, drifted, wantDrifted)
		}
		expect(5, 0)
		require.Equal(w, requests{reads: 3}, w.requestsOf(func() { expect(0, 0) }))

		w.edit("ConfigMap/web1", "kubectl-edit", "data: {key: other}")
		expect(1, 1)
		expect(0, 1)
		w.remove("ConfigMap/web2")
		expect(1, 2)
	})
}

func TestCRDsAreReadByName(t *testing.T) {
	everywhere(t, func(w *world) {
		large := "{type: object, description: " + strings.Repeat("x", 100<<10) + "}"
		var docs []string
		for i, schema := range []string{anySpec, large, large, large, large} {
			docs = append(docs, crd(fmt.Sprintf("g%d.NS.example", i), schema, "v1"))
		}
		release := w.release(docs...)
		w.deploy(release)
		check := w.countingObjects(release)
		check()
		require.Equal(w, requests{reads: 2 + 5}, w.requestsOf(func() {
			sent, drifted := check()
			require.Equal(w, 1, sent, "only the small one")
			require.Empty(w, drifted)
		}))
		require.False(w, w.cluster.(*countObjects).listedCRDs.Load())
	})
}

// rewriteReads changes each object that is read.
type rewriteReads struct {
	deploy.Cluster
	rewrite func(*unstructured.Unstructured)
}

func (c *rewriteReads) Get(ctx context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	obj, err := c.Cluster.Get(ctx, ref)
	if err == nil {
		c.rewrite(obj)
	}
	return obj, err
}

func (c *rewriteReads) List(ctx context.Context, query deploy.Query) ([]*unstructured.Unstructured, error) {
	objects, err := c.Cluster.List(ctx, query)
	for _, obj := range objects {
		c.rewrite(obj)
	}
	return objects, err
}

func TestDriftIsFoundWithoutResourceVersions(t *testing.T) {
	w := inMemory(t)
	release := w.release(configMap("a", "1"))
	w.deploy(release)
	w.cluster = &rewriteReads{Cluster: w.cluster, rewrite: func(obj *unstructured.Unstructured) {
		if obj.GetKind() == "ConfigMap" {
			obj.SetResourceVersion("")
		}
	}}
	w.restart(deploy.Options{})
	require.Empty(t, w.reconcile(release).Drift)
	w.edit("ConfigMap/a", "kubectl-edit", "data: {key: other}")
	require.Len(t, w.reconcile(release).Drift, 1)
}

func TestACallerMayChangeTheDriftThatItIsGiven(t *testing.T) {
	w := inMemory(t)
	release := w.release(configMap("a", "1"))
	w.deploy(release)
	w.edit("ConfigMap/a", "kubectl-edit", "data: {key: other}")
	for range 3 {
		diff := w.reconcile(release).Drift[0].Diff
		require.Equal(t, "/data/key", diff[0].Path)
		clear(diff)
	}
}
