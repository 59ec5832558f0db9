package riskstudy

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kinds "k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
	"github.com/safehelm/safehelm/schema"
)

const name, namespace = "rel", "shop"

type tree = map[string]any

// productionValues returns a file of values for each chart that has one.
func productionValues(t *testing.T) map[string]string {
	files := map[string]string{}
	for _, dir := range []string{"testdata/values", corpus.Shared(t, "production-values")} {
		found, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
		require.NoError(t, err)
		for _, file := range found {
			files[strings.TrimSuffix(filepath.Base(file), ".yaml")] = file
		}
	}
	return files
}

func read(t *testing.T, file string) (values tree) {
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	require.NoError(t, yaml.Unmarshal(data, &values))
	return values
}

// eachInstalled runs a test on each chart of the corpus that has production values.
func eachInstalled(t *testing.T, test func(r *release, production tree)) {
	files := productionValues(t)
	for _, public := range corpus.All(t) {
		if files[public.Name] != "" {
			t.Run(public.Name, func(t *testing.T) {
				r, production := newRelease(t), read(t, files[public.Name])
				r.load(public.Name, public.Dir)
				_, err := r.deployer.Apply(t.Context(), r.with(production))
				require.NoError(t, err)
				test(r, production)
			})
		}
	}
}

// A release is one chart on a cluster of its own, in memory.
type release struct {
	*testing.T
	cluster  *deploytest.Cluster
	deployer *deploy.Deployer
	chart    *chart.Chart
	options  render.Options
}

func newRelease(t *testing.T) *release {
	cluster := deploytest.NewCluster(deploytest.Options{Namespaces: []string{namespace}, MaxCalls: -1})
	existing, err := os.ReadFile("testdata/cluster.yaml")
	require.NoError(t, err)
	require.NoError(t, cluster.SeedYAML(string(existing)))
	return &release{T: t, cluster: cluster, deployer: deploy.New(cluster, helmstore.New(cluster), deploy.Options{Clock: cluster})}
}

func (r *release) load(chartName, dir string) {
	var err error
	r.chart, err = chart.FromDir(dir)
	require.NoError(r, err)
	r.options.Schema = schema.Options{SkipAll: chartName == "nginx-ingress"} // its schema is partly on the network
}

func (r *release) with(user tree) deploy.Release {
	return deploy.Release{
		Name: name, Namespace: namespace, Source: render.SourceWith(r.chart, r.options, values.Map("values", user)),
		Policy: safety.Policy{
			Default: safety.Steps{NoWait: true, NoHooks: true, MaxAttempts: 1},
			// As the notes of major versions tell users to.
			Recreate: []string{"Deployment", "StatefulSet", "DaemonSet", "Job"}, TakeOwnership: true,
		},
	}
}

// plan returns nil for values that do not render.
func (r *release) plan(release deploy.Release) *safety.Plan {
	plan, err := r.deployer.Plan(r.Context(), release)
	if !errors.Is(err, deploy.ErrPreflight) && !errors.Is(err, deploy.ErrInvalid) && !errors.Is(err, deploy.ErrHeld) {
		require.NoError(r, err)
	}
	return plan
}

// render returns what an upgrade would deploy, or false if the values do not render.
func (r *release) render(user tree) (bundle.Content, bool) {
	discovery, err := r.cluster.Discover(r.Context(), deploy.DiscoverOptions{})
	require.NoError(r, err)
	input, err := r.with(user).Source.Prepare(r.Context(), bundle.Request{Name: name, Namespace: namespace, KubeVersion: discovery.Version})
	require.NoError(r, err)
	sealed, err := input.Render(r.Context(), bundle.Environment{Revision: 2, Upgrade: true, APIVersions: discovery.APIVersions, Lookup: r.lookup})
	if errors.Is(err, bundle.ErrInvalid) {
		return bundle.Content{}, false
	}
	require.NoError(r, err)
	content, err := sealed.Content()
	require.NoError(r, err)
	return content, true
}

func (r *release) lookup(ctx context.Context, kind kinds.GroupVersionKind, namespace, name string) ([]*unstructured.Unstructured, error) {
	if name == "" {
		return r.cluster.List(ctx, deploy.Query{Kind: kind, Namespace: namespace})
	}
	obj, err := r.cluster.Get(ctx, deploytest.Ref(kind.GroupVersion().String(), kind.Kind, namespace, name))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return []*unstructured.Unstructured{obj}, err
}
