package healthexpr_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/healthexpr"
)

var widget = schema.GroupKind{Group: "example.com", Kind: "Widget"}

// verdict returns "ready", "waits: why" or "fails: why", for a Widget of generation 2.
func verdict(t *testing.T, check healthexpr.Check, fields string) string {
	t.Helper()
	check.APIVersion, check.Kind = "example.com/v1", "Widget"
	checks, err := healthexpr.Compile([]healthexpr.Check{check})
	require.NoError(t, err)
	live := new(unstructured.Unstructured)
	require.NoError(t, yaml.Unmarshal([]byte("{metadata: {generation: 2}, "+fields+"}"), &live.Object))
	switch waiting, err := checks[widget](t.Context(), live); {
	case err != nil:
		return "fails: " + err.Error()
	case waiting != "":
		return "waits: " + waiting
	}
	return "ready"
}

func TestTheFirstTrueExpressionDecides(t *testing.T) {
	check := healthexpr.Check{InProgress: "status.busy", Failed: "status.broken", Current: "status.up"}
	for status, want := range map[string]string{
		"busy: true, broken: true, up: true":                              "waits: it is in progress",
		"busy: false, broken: true, up: true":                             "fails: it has failed",
		"busy: false, broken: false, up: true":                            "ready",
		"busy: false, broken: false, up: false":                           "waits: it is not ready",
		"busy: false, broken: true, observedGeneration: 1":                "waits: its controller has yet to see its latest generation",
		"busy: false, broken: true, observedGeneration: '1'":              "waits: its controller has yet to see its latest generation",
		"busy: false, broken: false, up: true, observedGeneration: 2":     "ready",
		"busy: false, broken: false, up: true, observedGeneration: 7f9cb": "ready",
		"up: true":            "waits: the expression inProgress: no such key: busy",
		"busy: 'no', up: yes": "fails: the expression inProgress cannot be used: it gives a string, and not true or false",
		"busy: true, conditions: [{type: Ready, status: 'False', message: no issuer}]": "waits: it is in progress: no issuer",
	} {
		require.Equal(t, want, verdict(t, check, "status: {"+status+"}"), status)
	}
	require.Contains(t, verdict(t, check, "spec: {}"), "waits: ", "it has no status yet")
}

func TestExpressionsHaveFluxsLibraries(t *testing.T) {
	const fields = "data: {key: aGk=}, spec: {replicas: 2, ratio: 1.5}, status: {phase: UP, conditions: [{type: Ready, status: 'True'}]}"
	for _, current := range []string{
		"status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
		"!status.?absent.orValue([]).exists(e, e.type == 'Failed') && has(status.phase)",
		"status.phase.lowerAscii() == 'up'",
		"sets.contains(status.conditions.map(e, e.type), ['Ready'])",
		"string(base64.decode(data.key)) == 'hi'",
		"spec.replicas > spec.ratio",
		"status.phase in ['UP', 'DONE'] && type(status.conditions) == list && metadata.generation == 2",
		"// a comment\nstatus.conditions.exists_one(c, c.type.matches('^Read')) &&\n  size(status.conditions) > 0\n",
		"timestamp('2026-01-01T00:00:00Z') + duration('1h') > timestamp('2026-01-01T00:30:00Z')",
		"status.conditions.all(c, c.?observedGeneration.orValue(2) == metadata.generation) && !('x/y' in data)",
	} {
		require.Equal(t, "ready", verdict(t, healthexpr.Check{Current: current}, fields), current)
	}
}

func TestCostIsLimited(t *testing.T) {
	items := "items: [" + strings.Repeat("1, ", 999) + "1]"
	require.Equal(t, "ready", verdict(t, healthexpr.Check{Current: "items.filter(i, i > 0).all(i, i == 1)"}, items))
	for _, current := range []string{
		"items.all(a, items.all(b, items.all(c, a == c)))",
		"['0123456789']" + strings.Repeat(".map(s, s + s)", 24) + ".size() == 1",
		"[items]" + strings.Repeat(".map(l, l + l)", 12) + ".size() == 1",
	} {
		require.Equal(t, "fails: the expression current cannot be used: it costs more than the limit of 100000", verdict(t, healthexpr.Check{Current: current}, items), current)
	}
}

func TestMistakesAreNamedAndLetNothingPass(t *testing.T) {
	good := healthexpr.Check{APIVersion: "example.com/v2", Kind: "Widget", Current: "true"}
	for want, edit := range map[string]func(*healthexpr.Check){
		"it needs the expression current":    func(c *healthexpr.Check) { c.Current = "" },
		"failed, line 1, column 14: Syntax":  func(c *healthexpr.Check) { c.Failed = "status.phase = 'Failed'" },
		"current has 5000 bytes":             func(c *healthexpr.Check) { c.Current = strings.Repeat("!", 4996) + "true" },
		"current calls replace":              func(c *healthexpr.Check) { c.Current = "kind.replace('', kind) == ''" },
		"write apiVersion as in a manifest,": func(c *healthexpr.Check) { c.APIVersion = "example.com" },
		"write apiVersion as in a manifest":  func(c *healthexpr.Check) { c.APIVersion = "" },
	} {
		bad := good
		edit(&bad)
		checks, err := healthexpr.Compile([]healthexpr.Check{bad})
		require.ErrorIs(t, err, deploy.ErrInvalid)
		require.ErrorContains(t, err, want)
		for _, check := range checks {
			waiting, _ := check(t.Context(), new(unstructured.Unstructured))
			require.Equal(t, "its health check is invalid", waiting)
		}
	}
	_, err := healthexpr.Compile([]healthexpr.Check{good, {APIVersion: "example.com/v1", Current: "true"}, good})
	require.EqualError(t, err, "health check 3 (example.com/v2 Widget): an earlier check is for the same group and kind")
}

func ExampleCompile() {
	checks, err := healthexpr.Compile([]healthexpr.Check{{
		APIVersion: "example.com/v1", Kind: "Database",
		Current: "status.phase == 'Online'",
		Failed:  "status.phase == 'Corrupt'",
	}})
	if err != nil {
		fmt.Println(err)
		return
	}
	release := deploy.Release{Name: "db", Namespace: "shop", Readiness: checks}

	// The Deployer does this for each Database of the release.
	check := release.Readiness[schema.GroupKind{Group: "example.com", Kind: "Database"}]
	fmt.Println(check(context.Background(), &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"phase": "Restoring"}}}))
	// Output: it is not ready <nil>
}
