package benchmarks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

// neighbours are the charts of the other releases, which take them in turn.
var neighbours = []string{
	"external-secrets", "ingress-nginx", "istio-base", "istiod", "jupyterhub", "kyverno", "loki",
	"opentelemetry-collector", "podinfo", "postgresql", "prometheus", "redis", "traefik", "traefik-crds",
}

// otherReleases returns the objects of n releases, labelled as Helm labels them.
func otherReleases(b *testing.B, n int) (objects []*unstructured.Unstructured) {
	seen := map[bundle.Key]bool{}
	for i := range n {
		name := fmt.Sprint("other-", i)
		for _, doc := range manifestOf(b, corpus.Named(b, neighbours[i%len(neighbours)]), name) {
			decoded, err := doc.Objects()
			require.NoError(b, err)
			for _, obj := range decoded {
				key := bundle.KeyOf(obj)
				if !seen[key] && needsNoPod(key.Group) {
					own(b, obj, name)
					obj.SetNamespace("default")
					seen[key], objects = true, append(objects, obj)
				}
			}
		}
	}
	return objects
}

// needsNoPod is false for webhooks, aggregated APIs and custom resources, whose CRD may name a webhook.
func needsNoPod(group string) bool {
	builtIn := !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
	return builtIn && !slices.Contains([]string{"admissionregistration.k8s.io", "apiregistration.k8s.io"}, group)
}

// own marks a rendered object, whose labels or annotations may be null, as a release's.
func own(b *testing.B, obj *unstructured.Unstructured, release string) {
	obj.SetLabels(obj.GetLabels())
	obj.SetAnnotations(obj.GetAnnotations())
	require.NoError(b, helmmeta.Own(obj, release, "default"))
}

func manifestOf(b *testing.B, c corpus.Chart, name string) bundle.Manifest {
	loaded, err := chart.FromDir(c.Dir)
	require.NoError(b, err)
	var layers []values.Layer
	for _, file := range c.Needs(b) {
		layers = append(layers, values.File(file))
	}
	source := render.SourceWith(loaded, render.Options{Schema: schema.Options{SkipAll: true}}, layers...)
	sealed, err := render.Offline(b.Context(), source, bundle.Request{Name: name, Namespace: "default", KubeVersion: kubeVersion})
	require.NoError(b, err, c.Name)
	content, err := sealed.Content()
	require.NoError(b, err)
	return content.Manifest
}

// create is quicker than installing, and leaves the same objects. It skips
// those of kinds that are not served.
func (s server) create(b *testing.B, objects []*unstructured.Unstructured) {
	cluster, err := kube.New(s.env.Config(), kube.Options{})
	require.NoError(b, err)
	var group errgroup.Group
	group.SetLimit(8)
	for _, obj := range objects {
		group.Go(func() error {
			_, err := cluster.Create(b.Context(), obj, deploy.WriteOptions{Manager: "helm"})
			if meta.IsNoMatchError(err) || apierrors.IsAlreadyExists(err) {
				return nil
			}
			return err
		})
	}
	require.NoError(b, group.Wait())
}
