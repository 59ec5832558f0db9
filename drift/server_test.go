package drift_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func load(t testing.TB, file string) (objects []object) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + file)
	require.NoError(t, err)
	for manifest := range strings.SplitSeq(string(data), "\n---\n") {
		objects = append(objects, parse(manifest))
	}
	return objects
}

// A server is a namespace of the real API server, which serves Widgets.
type server struct {
	*testing.T
	cluster   *kube.Cluster
	namespace string
}

func newServer(t *testing.T) server {
	env := testenv.Get(t)
	cluster, err := kube.New(env.Config(), kube.Options{})
	require.NoError(t, err)
	s := server{t, cluster, env.Namespace(t)}
	s.apply(load(t, "crd.yaml")[0])
	require.Eventually(t, func() bool {
		_, _ = cluster.Discover(t.Context(), deploy.DiscoverOptions{Fresh: true})
		_, err := cluster.List(t.Context(), deploy.Query{Kind: widget(`{}`).GroupVersionKind()})
		return err == nil
	}, time.Minute, 100*time.Millisecond)
	return s
}

// fixture returns the object of a kind from testdata/objects.yaml.
func (s server) fixture(kind string) object {
	for _, obj := range load(s, "objects.yaml") {
		if obj.GetKind() == kind {
			obj.SetNamespace(s.namespace)
			return obj
		}
	}
	panic("no fixture for " + kind)
}

func (s server) must(obj object, err error) object {
	s.Helper()
	require.NoError(s, err)
	return obj
}

func (s server) get(obj object) object {
	s.Helper()
	return s.must(s.cluster.Get(s.Context(), deploy.RefOf(obj)))
}

func (s server) apply(obj object) object {
	s.Helper()
	return s.must(s.cluster.Apply(s.Context(), obj, deploy.WriteOptions{Manager: "helm"}))
}

func (s server) dryRun(obj object) object {
	s.Helper()
	return s.must(s.cluster.Apply(s.Context(), obj, deploy.WriteOptions{Manager: "helm", DryRun: true}))
}

// edit has a manager change the live object by a JSON Patch, written as YAML.
func (s server) edit(obj object, manager, patch string) object {
	s.Helper()
	return s.must(s.cluster.Update(s.Context(), patched(s, s.get(obj), []byte(patch)), deploy.WriteOptions{Manager: manager}))
}

// correct applies desired as a correction or an upgrade does.
func (s server) correct(desired object, opts drift.Options) object {
	s.Helper()
	return s.apply(drift.Preserve(desired, s.get(desired), opts).Object)
}

func (s server) ask(desired object, opts drift.Options) drift.Result {
	s.Helper()
	live := s.get(desired)
	return drift.CompareDryRun(desired, s.dryRun(drift.Preserve(desired, live, opts).Object), live, opts)
}

// expect asserts the drift that the dry run and the local comparison both find.
func (s server) expect(desired object, opts drift.Options, changes ...string) drift.Result {
	s.Helper()
	local, answered := drift.Compare(desired, s.get(desired), opts), s.ask(desired, opts)
	assert.Equal(s, changes, summary(answered.Diff), "by dry run: %s", desired.GetKind())
	assert.Equal(s, changes, summary(local.Diff), "locally: %s", desired.GetKind())
	assert.Equal(s, answered.Additions, local.Additions)
	return local
}

// field returns the value at a JSON Pointer, or nil.
func field(t testing.TB, obj object, pointer string) any {
	t.Helper()
	copied, err := tryPatch(t, obj, []byte(`[{op: copy, from: "`+pointer+`", path: /found}]`))
	if err != nil {
		return nil
	}
	return copied.Object["found"]
}
