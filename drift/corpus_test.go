package drift_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/normalize"
	"github.com/safehelm/safehelm/internal/testenv/corpus"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

// TestCorpus compares the objects of public charts with what the server would
// store for them. They are dry runs, so no chart's webhook meets another chart.
func TestCorpus(t *testing.T) {
	charts := corpus.All(t)
	s := newServer(t)
	served, err := s.cluster.Discover(t.Context(), deploy.DiscoverOptions{})
	require.NoError(t, err)

	var compared, certain, unserved int
	for _, public := range charts {
		t.Run(public.Name, func(t *testing.T) {
			s := server{t, s.cluster, s.namespace}
			for _, desired := range s.render(public, served.Version) {
				kind, ok := served.Kinds[desired.GroupVersionKind().GroupKind()]
				if !ok {
					unserved++
					continue
				}
				desired.SetNamespace("")
				normalize.Object(desired, kind.Namespaced, s.namespace)
				result := drift.Compare(desired, s.dryRunLeniently(desired), options(t))
				assert.Empty(t, summary(result.Diff), bundle.KeyOf(desired))
				assert.Empty(t, summary(result.Additions), bundle.KeyOf(desired))
				if compared++; result.Certain {
					certain++
				} else {
					t.Log("needs a dry run:", bundle.KeyOf(desired))
				}
			}
		})
	}
	t.Logf("%d objects compared, %d of them certain; %d custom resources left out", compared, certain, unserved)
	assert.Greater(t, certain, compared*9/10)
}

func (s server) render(public corpus.Chart, version string) (objects []object) {
	c, err := chart.FromDir(public.Dir)
	require.NoError(s, err)
	var layers []values.Layer
	for _, needed := range public.Needs(s) {
		layers = append(layers, values.File(needed))
	}
	src := render.SourceWith(c, render.Options{Schema: schema.Options{SkipAll: true}}, layers...)
	b, err := render.Offline(s.Context(), src, bundle.Request{Name: "web", Namespace: s.namespace, KubeVersion: version})
	require.NoError(s, err)
	content, err := b.Content()
	require.NoError(s, err)
	objects, err = bundle.Document{YAML: content.Manifest.Text()}.Objects()
	require.NoError(s, err)
	return objects
}

// dryRunLeniently first takes out of obj the fields that the API lacks, as a deployment does.
func (s server) dryRunLeniently(obj object) object {
	for {
		answer, err := s.cluster.Apply(s.Context(), obj, deploy.WriteOptions{Manager: "helm", DryRun: true})
		if _, dropped := normalize.DropUndeclared(obj, err); !dropped {
			return s.must(answer, err)
		}
	}
}
