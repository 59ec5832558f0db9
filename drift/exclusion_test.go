package drift_test

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/drift"
)

func TestOtherToolsRulesUnmarshal(t *testing.T) {
	// Sveltos's DriftExclusion and Flux's IgnoreRule have these same fields.
	var rules []drift.Exclusion
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
- paths: [/spec/replicas]
  target: {group: apps, version: v1, kind: (Deployment|StatefulSet), name: web-.*, namespace: shop,
           labelSelector: tier=web, annotationSelector: team=a}
- paths: [""]
  target: null
`), &rules))
	assert.Equal(t, []drift.Exclusion{
		{Paths: []string{"/spec/replicas"}, Target: drift.Target{
			Group: "apps", Version: "v1", Kind: "(Deployment|StatefulSet)", Name: "web-.*", Namespace: "shop",
			LabelSelector: "tier=web", AnnotationSelector: "team=a",
		}},
		{Paths: []string{""}},
	}, rules)
	assert.JSONEq(t, `{"paths": [""]}`, toJSON(t, rules[1]))
}

func TestTargets(t *testing.T) {
	obj := parse(`{apiVersion: apps/v1, kind: Deployment,
		metadata: {name: web-1, namespace: shop, labels: {tier: web}, annotations: {team: a}}}`)
	for target, selected := range map[drift.Target]bool{
		{}: true, {Kind: "Deploy"}: false, {Kind: "Deploy|Deployment"}: true, {Name: "web-.*"}: true, {Name: "eb-1"}: false,
		{Group: "apps", Version: "v1"}: true, {Group: "batch"}: false, {Version: "v2"}: false, {Namespace: "shop2"}: false,
		{LabelSelector: "tier in (web,db)"}: true, {LabelSelector: "!tier"}: false,
		{AnnotationSelector: "team=a"}: true, {Kind: "Deployment", AnnotationSelector: "team=b"}: false,
	} {
		opts := options(t, drift.Exclusion{Target: target, Paths: []string{""}})
		assert.Equal(t, selected, drift.Preserve(obj, obj, opts).Whole, "%+v", target)
	}
}

func TestMalformedRulesFailUpFront(t *testing.T) {
	path := func(p string) drift.Exclusion { return drift.Exclusion{Paths: []string{p}} }
	for want, rule := range map[string]drift.Exclusion{
		`must start with "/"`:           path("spec.replicas"),
		`"~" must be written "~0"`:      path("/a~2"),
		`write "containers/[name=app]"`: path("/containers[name=app]/image"),
		`selector "[name]" must look`:   path("/a/[name]"),
		`selector "[a=1,a=2]"`:          path("/a/[a=1,a=2]"),
		`with "~1" for any "/"`:         path("/volumeMounts/[mountPath=/etc]"),
		"longer than 4096 bytes":        path(strings.Repeat("/a", 5000)),
		"no paths and no managers":      {Target: drift.Target{Kind: "Secret"}},
		"a manager with no name":        {Managers: []string{""}},
		`target kind "("`:               {Paths: []string{""}, Target: drift.Target{Kind: "("}},
		`target labelSelector "a in"`:   {Paths: []string{""}, Target: drift.Target{LabelSelector: "a in"}},
	} {
		matcher, err := drift.Compile([]drift.Exclusion{path("/fine"), rule})
		assert.Nil(t, matcher)
		assert.ErrorContains(t, err, "exclusion 2: ")
		assert.ErrorContains(t, err, want)
	}
}

func TestUnmatched(t *testing.T) {
	matcher := options(t,
		drift.Exclusion{Paths: []string{"/spec/a/[name=x]/v", "/spec/typo", "/stringData/k", "/data/k"}},
		drift.Exclusion{Managers: []string{"m"}, Target: drift.Target{Kind: "Wigdet", Name: "\x1b"}},
	).Exclusions
	objects := []object{nil, widget(`{a: [{name: x, v: 1}]}`), secret(`stringData: {k: v}`)}
	assert.Equal(t, []string{
		`exclusion 1: path "/spec/typo" is in no object that it selects`,
		`exclusion 2: its target (kind "Wigdet", name "\x1b") selects no object`,
	}, matcher.Unmatched(objects))
	assert.Empty(t, (*drift.Matcher)(nil).Unmatched(objects))
}

func TestDeepCopySharesNothing(t *testing.T) {
	original := &drift.Exclusion{Target: drift.Target{Kind: "K"}, Paths: []string{"/a"}, Managers: []string{"m"}, DriftOnly: true}
	copied := original.DeepCopy()
	require.Equal(t, original, copied)
	copied.Paths[0], copied.Managers[0] = "/b", "n"
	assert.Equal(t, []string{"/a", "m"}, append(original.Paths, original.Managers...))
	assert.Nil(t, (*drift.Exclusion)(nil).DeepCopy())
}

// FuzzPath holds that any text is refused printably or is a working rule, and
// that a path which a diff reports excludes that very change.
func FuzzPath(f *testing.F) {
	for _, seed := range []string{"", "/", "/spec/*/0", "/spec/a/[name=x]/v", "/a~0~1", "/spec/*a*b*", "[a=", "a[b=c]", "a,b", "\x1b"} {
		f.Add(seed)
	}
	desired, live := widget(`{a: [{name: x, v: 1}, {name: z}], b: [1, 2]}`), widget(`{a: [{name: x, v: 2}], b: [3]}`)
	f.Fuzz(func(t *testing.T, text string) {
		matcher, err := drift.Compile([]drift.Exclusion{{Paths: []string{text}}})
		if err != nil {
			require.False(t, strings.ContainsFunc(err.Error(), unicode.IsControl), "%q", err)
		} else {
			opts := drift.Options{Exclusions: matcher}
			fixed := patched(t, live, drift.Compare(desired, live, opts).Patch.Bytes())
			require.Equal(t, "w", fixed.GetName())
		}

		if len(text) > 500 {
			return
		}
		holding := func(v int64) object {
			obj := widget(`{}`)
			obj.Object["spec"] = map[string]any{text: []any{map[string]any{"name": text, "v": v}}}
			return obj
		}
		diff := drift.Compare(holding(1), holding(2), drift.Options{}).Diff
		require.Len(t, diff, 1)
		if matcher, err = drift.Compile([]drift.Exclusion{{Paths: []string{diff[0].Path}}}); err != nil {
			require.Contains(t, text, "[", "only a key that looks like a selector needs a wildcard")
			return
		}
		require.Empty(t, drift.Compare(holding(1), holding(2), drift.Options{Exclusions: matcher}).Diff)
	})
}
