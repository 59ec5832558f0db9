package drift_test

import (
	"cmp"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/drift"
)

// mutate makes one random edit somewhere in an object, as a person might.
func (g generator) mutate(obj object) object {
	obj = obj.DeepCopy()
	var edits []func()
	var visit func(v any, replace func(any))
	visit = func(v any, replace func(any)) {
		switch v := v.(type) {
		case map[string]any:
			edits = append(edits, func() { v["added"] = "YQ==" })
			for _, name := range slices.Sorted(maps.Keys(v)) {
				edits = append(edits, func() { delete(v, name) })
				visit(v[name], func(value any) { v[name] = value })
			}
		case []any:
			for i, item := range v {
				edits = append(edits,
					func() { replace(slices.Delete(v, i, i+1)) },
					func() { v[0], v[i] = v[i], v[0] },
					func() { replace(slices.Insert(v, g.IntN(len(v)+1), sibling(item))) })
				visit(item, func(value any) { v[i] = value })
			}
		case string:
			edits = append(edits, func() { replace(pick(g, v+"1", v+"1", "", "eHl6")) })
		case int64:
			edits = append(edits, func() { replace(pick(g, v+1, 0)) })
		case bool:
			edits = append(edits, func() { replace(!v) })
		}
	}
	for _, name := range slices.Sorted(maps.Keys(obj.Object)) {
		switch name {
		case "apiVersion", "kind", "status":
		case "metadata":
			visit(obj.Object[name].(map[string]any)["labels"], nil)
		default:
			edits = append(edits, func() { delete(obj.Object, name) })
			visit(obj.Object[name], func(value any) { obj.Object[name] = value })
		}
	}
	pick(g, append(edits, func() {})...)()
	return obj
}

// sibling returns a list item like the given one, with another identity.
func sibling(item any) any {
	switch item := runtime.DeepCopyJSONValue(item).(type) {
	case string:
		return item + "2"
	case map[string]any:
		for _, key := range []string{"name", "mountPath", "containerPort", "port", "id"} {
			switch value := item[key].(type) {
			case string:
				item[key] = value + "2"
			case int64:
				item[key] = value + 100
			}
		}
		return item
	default:
		return item
	}
}

// substance is the oracle's view of an object: all but the server's bookkeeping.
func substance(obj object) map[string]any {
	c := obj.DeepCopy().Object
	for _, name := range []string{"managedFields", "resourceVersion", "generation", "annotations"} {
		unstructured.RemoveNestedField(c, "metadata", name)
	}
	delete(c, "status")
	return c
}

// TestDifferential edits live objects at random. The oracle is whether a
// dry-run apply changes the object, by plain equality. DRIFT_ROUNDS asks for
// more edits to each kind.
func TestDifferential(t *testing.T) {
	s := newServer(t)
	rounds, err := strconv.Atoi(cmp.Or(os.Getenv("DRIFT_ROUNDS"), "6"))
	require.NoError(t, err)
	var total tally
	for i, desired := range load(t, "objects.yaml") {
		t.Run(desired.GetKind(), func(t *testing.T) {
			s, g := server{t, s.cluster, s.namespace}, seeded(i)
			desired.SetNamespace(s.namespace)
			for round := range rounds {
				desired.SetName("round-" + strconv.Itoa(round))
				live := s.apply(desired)
				s.judgeRevision(g.mutate(desired), live)
				s.judge(desired, s.disturb(g, live), &total)
			}
		})
	}
	t.Logf("%+v", total)
	assert.Greater(t, total.drifted, total.cases/3)
	assert.Positive(t, total.certain)
	assert.Positive(t, total.additions)
}

type tally struct{ cases, refused, drifted, certain, additions, localMisses, localFalseAlarms int }

// disturb makes one or two edits that the server accepts.
func (s server) disturb(g generator, live object) object {
	for edits, tries := 1+g.IntN(2), 0; edits > 0 && tries < 50; tries++ {
		edited, err := s.cluster.Update(s.Context(), g.mutate(live), deploy.WriteOptions{Manager: "kubectl-edit"})
		if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			continue
		}
		require.NoError(s, err)
		if edited.GetResourceVersion() != live.GetResourceVersion() {
			assert.NotEqual(s, drift.Fingerprint(live), drift.Fingerprint(edited))
			live, edits = edited, edits-1
		}
	}
	return live
}

// judgeRevision holds certainty to the oracle when it is desired that changed.
func (s server) judgeRevision(desired, live object) {
	if !drift.Compare(desired, live, options(s)).Certain {
		return
	}
	dryRun, err := s.cluster.Apply(s.Context(), drift.Preserve(desired, live, options(s)).Object, deploy.WriteOptions{Manager: "helm", DryRun: true})
	if err == nil {
		require.Equal(s, substance(live), substance(dryRun), "certain, and wrong")
	}
}

// judgeExclusion excludes whatever drifted, after which an apply must change nothing.
func (s server) judgeExclusion(desired, live object, diff drift.Diff) {
	var paths []string
	for _, c := range diff {
		path := c.Path
		if c.Type == drift.Extra && strings.HasSuffix(path, "]") && strings.Contains(path, "/ports/") {
			return // two ports with one key, which an update can write and an apply cannot
		}
		if i := indexed.FindStringIndex(path); i != nil && c.Type != drift.Changed {
			path = path[:i[0]] // an index cannot follow items that shift
		}
		paths = append(paths, path)
	}
	opts := excluding(s, paths...)
	dryRun := s.dryRun(drift.Preserve(desired, live, opts).Object)
	require.Equal(s, substance(live), substance(dryRun), "excluding %q", paths)
	require.Empty(s, drift.Compare(desired, live, opts).Diff, "excluding %q", paths)
}

var indexed = regexp.MustCompile(`/\d+(/|$)`)

func (s server) judge(desired, live object, total *tally) {
	total.cases++
	opts := options(s)
	local := drift.Compare(desired, live, opts)
	dryRun, err := s.cluster.Apply(s.Context(), desired, deploy.WriteOptions{Manager: "helm", DryRun: true})
	if apierrors.IsInvalid(err) { // say, two ports of one name
		total.refused++
		assert.NotEmpty(s, local.Diff)
		return
	}
	require.NoError(s, err)
	drifted, truth := !assert.ObjectsAreEqual(substance(live), substance(dryRun)), drift.Between(live, dryRun)

	answered := drift.CompareDryRun(desired, dryRun, live, opts)
	require.Equal(s, drifted, len(answered.Diff) > 0, "by dry run:\n%struth:\n%s", answered.Diff, truth)
	require.False(s, local.Certain && drifted, "certain, and wrong:\n%s", truth)
	switch {
	case local.Certain:
		total.certain++
	case drifted && len(local.Diff) == 0:
		total.localMisses++
		s.Logf("missed locally:\n%s", truth)
	case !drifted && len(local.Diff) > 0:
		total.localFalseAlarms++
		s.Logf("found only locally:\n%s", local.Diff)
	}

	if drifted {
		total.drifted++
		s.judgeExclusion(desired, live, append(local.Diff, answered.Diff...))
		fixed := s.must(s.cluster.Update(s.Context(), patched(s, live, answered.Patch.Bytes()), deploy.WriteOptions{DryRun: true}))
		require.Equal(s, substance(dryRun), substance(fixed), "the patch does what the apply does")
		live = s.correct(desired, opts)
		require.Empty(s, s.ask(desired, opts).Diff, "second pass")
	}
	if without := drift.WithoutAdditions(desired, live, opts); without != nil {
		total.additions++
		s.must(s.cluster.Update(s.Context(), without, deploy.WriteOptions{Manager: "helm"}))
		require.Equal(s, drift.Result{Certain: true}, s.ask(desired, opts), "after removing additions")
	}
}
