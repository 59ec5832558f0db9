package desired_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/fixture"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

var doc = fixture.Doc

func names[T interface{ String() string }](items []T) (lines []string) {
	for _, item := range items {
		lines = append(lines, item.String())
	}
	return lines
}

func TestResolve(t *testing.T) {
	const crd = "}, spec: {group: a.example, scope: Cluster, names: {kind: Widget}, versions: [{name: v1, served: true}]}"
	for name, tc := range map[string]struct {
		docs             []string
		old              bool
		objects          []string
		problem, warning string
	}{
		"install order": {docs: []string{doc("apps/v1", "Deployment", "d", ""), doc("v1", "Secret", "s", ""), doc("v1", "Namespace", "ns", "")},
			objects: []string{"Namespace ns", "Secret shop/s", "Deployment shop/d"}},
		"the scope of the revision's own kind": {docs: []string{doc("a.example/v1", "Widget", "w", ""), doc("apiextensions.k8s.io/v1", "CustomResourceDefinition", "c", crd)},
			objects: []string{"CustomResourceDefinition c", "Widget w"}},
		"equal copies": {docs: []string{doc("v1", "Secret", "s", ""), doc("v1", "Secret", "s", ", namespace: shop}")}, objects: []string{"Secret shop/s"}},
		"different copies": {docs: []string{doc("v1", "Secret", "s", ""), doc("v1", "Secret", "s", "}, type: other")},
			objects: []string{"Secret shop/s"}, problem: "also rendered, differently"},
		"a version that has gone": {docs: []string{doc("batch/v1beta1", "CronJob", "c", "")}, old: true,
			objects: []string{"CronJob shop/c"}, warning: "so it is sent as v1"},
		"a kind that has gone": {docs: []string{doc("gone.example/v1", "Thing", "t", "")}, old: true, warning: "no longer serves its kind"},
	} {
		t.Run(name, func(t *testing.T) {
			docs := fixture.Documents(t, tc.docs...)
			docs.Old = tc.old
			rev := fixture.Resolve(t, docs).WithoutRetired(fixture.APIs())
			require.Equal(t, tc.objects, names(rev.Objects))
			for want, got := range map[*string][]string{&tc.problem: names(rev.Problems), &tc.warning: rev.Warnings} {
				require.Equal(t, *want == "", len(got) == 0, got)
				require.Contains(t, strings.Join(got, "\n"), *want)
			}
		})
	}
}

func TestHookOrder(t *testing.T) {
	hook := func(name, events, weight string) string {
		return doc("batch/v1", "Job", name, fmt.Sprintf(", annotations: {helm.sh/hook: %q, helm.sh/hook-weight: %q}}", events, weight))
	}
	rev := fixture.Revision(t, hook("t", "test", "0"), hook("z", "pre-install", "-1"), hook("b", "pre-install,post-install", "0"), hook("a", "pre-install", "0"))
	for want, steps := range map[string]safety.Steps{"z a b b": {}, "z a b b t": {Tests: safety.TestsReport}, "t": {NoHooks: true, Tests: safety.TestsReport}} {
		require.Equal(t, want, strings.ReplaceAll(strings.Join(names(rev.HooksOf(safety.Install, steps)), " "), "Job shop/", ""))
	}
}

func TestSame(t *testing.T) {
	secret := func(name, password string) string { return doc("v1", "Secret", name, "}, data: {a/b: "+password+"}") }
	unstable := func(name, path string) []bundle.Fields {
		return []bundle.Fields{{Key: bundle.Key{Kind: "Secret", Name: name}, Paths: []string{path}}}
	}
	for name, tc := range map[string]struct {
		rendered []string
		unstable []bundle.Fields
		want     bool
	}{
		"equal":          {[]string{secret("s", "old")}, nil, true},
		"another value":  {[]string{secret("s", "new")}, nil, false},
		"a random value": {[]string{secret("s", "new")}, unstable("s", "/data/a~1b"), true},
		"a random name":  {[]string{secret("r", "new")}, unstable("r", ""), true},
		"one more":       {[]string{secret("s", "old"), secret("t", "old")}, nil, false},
	} {
		differences, err := desired.Differences(fixture.Documents(t, tc.rendered...), fixture.Documents(t, secret("s", "old")), tc.unstable)
		require.NoError(t, err)
		require.Equal(t, tc.want, len(differences) == 0, name)
	}
}
