package safety_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/safety"
)

func policyOf(t *testing.T, text string) (policy safety.Policy) {
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &policy))
	return policy
}

// fullPolicy sets every field, under the name that users' resources store it by.
const fullPolicy = `
default: &steps
  timeout: 1m30s
  noWait: true
  noWaitForJobs: true
  failFast: true
  noHooks: true
  earlyPostHooks: true
  crds: Upgrade
  tests: Require
  testFilters: [{name: slow, exclude: true}]
  maxAttempts: -1
  retryInterval: 30s
  onFailure: Rollback
  propagation: Foreground
  maxHistory: 3
  labels: {example.com/team: shop}
  description: nightly
install: *steps
upgrade: *steps
rollback: *steps
uninstall: *steps
createNamespace: true
takeOwnership: true
refuseUnknownFields: true
recreate: [Job, StatefulSet.apps]
retain: [Cluster.postgresql.cnpg.io]
delete: [{group: apps, kind: StatefulSet, namespace: shop, name: db}]
approvals:
  - chartDigest: "sha256:1"
    deletions: [{group: apps, kind: Deployment, namespace: shop, name: old}]
    risks: [{kind: storage, object: {group: apps, kind: Deployment, namespace: shop, name: web}}]
holdRisks: All
keepGenerated: true
drift: Correct
removeAdditions: true
`

func TestPolicyJSON(t *testing.T) {
	want, err := yaml.YAMLToJSON([]byte(fullPolicy))
	require.NoError(t, err)
	got, err := json.Marshal(policyOf(t, fullPolicy))
	require.NoError(t, err)
	assert.JSONEq(t, string(want), string(got))

	got, err = json.Marshal(safety.Policy{})
	require.NoError(t, err)
	assert.Equal(t, "{}", string(got))
}

func TestPolicyDeepCopy(t *testing.T) {
	policy := policyOf(t, fullPolicy)
	require.Equal(t, &policy, policy.DeepCopy())
	assertUnshared(t, "Policy", reflect.ValueOf(policy), reflect.ValueOf(*policy.DeepCopy()))
	assert.Equal(t, new(safety.Policy), new(safety.Policy).DeepCopy())
	assert.Nil(t, (*safety.Policy)(nil).DeepCopy())
}

// assertUnshared also fails on an unset field, so that a new one cannot escape it.
func assertUnshared(t *testing.T, path string, a, b reflect.Value) {
	require.False(t, a.IsZero(), "fullPolicy does not set %s", path)
	switch a.Kind() {
	case reflect.Struct:
		for i := range a.NumField() {
			assertUnshared(t, path+"."+a.Type().Field(i).Name, a.Field(i), b.Field(i))
		}
	case reflect.Pointer:
		assert.NotEqual(t, a.Pointer(), b.Pointer(), path)
		assertUnshared(t, path, a.Elem(), b.Elem())
	case reflect.Slice:
		assert.NotEqual(t, a.Pointer(), b.Pointer(), path)
		assertUnshared(t, path, a.Index(0), b.Index(0))
	case reflect.Map:
		assert.NotEqual(t, a.Pointer(), b.Pointer(), path)
	default:
	}
}

func TestPolicyValidate(t *testing.T) {
	require.NoError(t, safety.Policy{}.Validate())
	require.NoError(t, policyOf(t, fullPolicy).Validate())
	for text, want := range map[string]string{
		"drift: correct":                         `drift is "correct"; it must be one of [Off Report Correct]`,
		"default: {crds: Replace}":               `crds is "Replace"; it must be one of [Create Upgrade Skip]`,
		"install: {tests: always}":               `tests is "always"`,
		"upgrade: {onFailure: Uninstall}":        `onFailure is "Uninstall"`,
		"uninstall: {propagation: cascade}":      `propagation is "cascade"`,
		"rollback: {timeout: -1s}":               "timeout -1s is negative",
		"default: {labels: {'a b': c}}":          `label "a b"`,
		"default: {labels: {a: 'b,owner=helm'}}": `label "a"`,
		"default: {retryInterval: -1s}":          "retryInterval -1s is negative",
		"default: {testFilters: [{}]}":           "a test filter needs a name",
		"retain: [secrets]":                      `"secrets" is not a kind`,
		"retain: ['Secret ']":                    `"Secret " is not a kind`,
		"recreate: [apps/Deployment]":            `"apps/Deployment" is not a kind`,
		"delete: [{kind: Namespace}]":            "needs a kind and a name",
		"delete: [{name: shop}]":                 "needs a kind and a name",
		"approvals: [{deletions: []}]":           "a standing approval needs a chart digest",

		"default: {description: " + strings.Repeat("x", 1025) + "}": "the description has 1025 bytes; the limit is 1024",
	} {
		assert.ErrorContains(t, policyOf(t, text).Validate(), want)
	}
}

func TestPolicyReportsEveryMistake(t *testing.T) {
	err := policyOf(t, "{drift: x, default: {crds: x, tests: x}, retain: [x]}").Validate()
	require.Error(t, err)
	assert.Len(t, strings.Split(err.Error(), "\n"), 4)
}

func TestTestFilters(t *testing.T) {
	for filters, want := range map[string][]string{
		"[]":                         {"a", "b", "c"},
		"[{name: a}, {name: c}]":     {"a", "c"},
		"[{name: a, exclude: true}]": {"b", "c"},
		"[{name: a}, {name: a, exclude: true}, {name: b}]": {"b"},
	} {
		steps := policyOf(t, "default: {testFilters: "+filters+"}").Default
		assert.Equal(t, want, slices.DeleteFunc([]string{"a", "b", "c"}, func(name string) bool { return !steps.RunsTest(name) }), filters)
	}
}

func TestPolicyFor(t *testing.T) {
	actions := []safety.Action{safety.Install, safety.Upgrade, safety.Rollback, safety.Uninstall}
	for _, own := range actions {
		policy := policyOf(t, "default: {noWait: true}\n"+strings.ToLower(string(own))+": {maxAttempts: 2}")
		for _, action := range append(actions, safety.Test) {
			want := safety.Steps{NoWait: true}
			if action == own {
				want = safety.Steps{MaxAttempts: 2}
			}
			assert.Equal(t, want, policy.For(action), "%s, when %s has its own", action, own)
		}
	}
}

func TestPolicyRecreates(t *testing.T) {
	policy := safety.Policy{Recreate: []string{"Job", "StatefulSet.apps"}}
	for object, want := range map[string]bool{
		"Job.batch a": true, "StatefulSet.apps a": true, "StatefulSet.apps.kruise.io a": false, "CronJob.batch a": false,
	} {
		assert.Equal(t, want, policy.Recreates(key(object)), object)
	}
}
