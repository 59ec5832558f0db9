package deletion_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/deploy/internal/apply"
	"github.com/safehelm/safehelm/deploy/internal/deletion"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/internal/object"
)

func statefulSet(t *testing.T, selector, service, claim string, pods int) *unstructured.Unstructured {
	t.Helper()
	data, err := yaml.YAMLToJSON(fmt.Appendf(nil, `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: %s, serviceName: %s,
		template: {metadata: {labels: {app: db, tier: data}}}, volumeClaimTemplates: [{metadata: {name: %s}}]}, status: {replicas: %d}}`, selector, service, claim, pods))
	require.NoError(t, err)
	obj := new(unstructured.Unstructured)
	require.NoError(t, obj.UnmarshalJSON(data))
	return obj
}

const selectsDB = "{matchLabels: {app: db}}"

func TestKeepsPods(t *testing.T) {
	for name, c := range map[string]struct {
		selector, service, claim string
		pods                     int
		want                     bool
	}{
		"the same selector":       {selectsDB, "db", "data", 1, true},
		"another that matches":    {"{matchExpressions: [{key: tier, operator: Exists}]}", "db", "data", 1, true},
		"one that does not match": {"{matchLabels: {app: db, part: main}}", "db", "data", 1, false},
		"no selector":             {"null", "db", "data", 1, false},
		"another Service":         {selectsDB, "headless", "data", 1, false},
		"another claim":           {selectsDB, "db", "store", 1, false},
		"no pod":                  {selectsDB, "db", "data", 0, false},
	} {
		next := statefulSet(t, c.selector, c.service, c.claim, 0)
		req := &apply.Request{Object: desired.Object{Ref: object.RefOf(next), Body: next}, Live: statefulSet(t, selectsDB, "db", "data", c.pods)}
		assert.Equal(t, c.want, deletion.KeepsPods(req), name)
	}
}

func TestIsClaimOf(t *testing.T) {
	set := statefulSet(t, selectsDB, "db", "data", 1)
	for _, c := range []struct {
		name, app string
		want      bool
	}{
		{"data-db-0", "db", true},
		{"data-db-12", "db", true},
		{"data-db-0", "other", false},
		{"data-db-replica-0", "db", false},
		{"data-db--1", "db", false},
		{"logs-db-0", "db", false},
	} {
		claim := new(unstructured.Unstructured)
		claim.SetName(c.name)
		claim.SetLabels(map[string]string{"app": c.app})
		assert.Equal(t, c.want, deletion.IsClaimOf(set, claim), "%+v", c)
	}
}
