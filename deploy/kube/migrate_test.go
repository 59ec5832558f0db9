package kube_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
)

func TestMergeMakesChangesThatApplyCannot(t *testing.T) {
	cluster, _, ns := recorded(t)
	ctx := t.Context()
	web := func(spec, probe string) *unstructured.Unstructured {
		return parse(t, ns, `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {`+spec+` selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, livenessProbe: {`+probe+`: {port: 80}}}]}}}}`)
	}
	previous, desired := web("misplaced: {a: 1},", "httpGet"), web("misplaced: {a: 2}, strategy: {type: Recreate},", "tcpSocket")
	stale, err := cluster.Create(ctx, previous, asHelm)
	require.NoError(t, err)
	live, err := cluster.Patch(ctx, deploy.RefOf(stale), []byte(`{"spec":{"replicas":5}}`), deploy.WriteOptions{Manager: "scaler"})
	require.NoError(t, err)
	_, err = cluster.Apply(ctx, web("strategy: {type: Recreate},", "tcpSocket"), asHelm)
	require.True(t, apierrors.IsInvalid(err), "%v", err)

	_, err = cluster.Merge(ctx, previous, desired, stale, asHelm)
	assert.True(t, apierrors.IsConflict(err), "%v", err)
	live, err = cluster.Merge(ctx, previous, desired, live, asHelm)
	require.NoError(t, err)
	spec := live.Object["spec"].(map[string]any)
	assert.Equal(t, map[string]any{"type": "Recreate"}, spec["strategy"])
	assert.EqualValues(t, 5, spec["replicas"])
}

func TestFoldLetsEveryDroppedFieldGo(t *testing.T) {
	cluster, _, ns := recorded(t)
	ctx := t.Context()
	define(t, crd(t, "fold.example.com", "things", "Namespaced"))
	thing := func(version, spec string) *unstructured.Unstructured {
		return parse(t, ns, `{apiVersion: fold.example.com/`+version+`, kind: Thing, metadata: {name: a}, spec: `+spec+`}`)
	}
	ref := deploy.RefOf(thing("v1", "{}"))
	_, err := cluster.Create(ctx, thing("v1beta1", "{kept: 1, oldVersion: 1}"), asHelm)
	require.NoError(t, err)
	_, err = cluster.Patch(ctx, ref, []byte(`{"spec":{"patched":1}}`), asHelm)
	require.NoError(t, err)
	stale, err := cluster.Apply(ctx, thing("v1", "{applied: 1}"), deploy.WriteOptions{Manager: "flux"})
	require.NoError(t, err)
	live, err := cluster.Patch(ctx, ref, []byte(`{"spec":{"theirs":1}}`), deploy.WriteOptions{Manager: "other"})
	require.NoError(t, err)

	_, err = cluster.Fold(ctx, stale, []string{"helm", "flux"}, asHelm)
	assert.True(t, apierrors.IsConflict(err), "%v", err)
	folded, err := cluster.Fold(ctx, live, []string{"helm", "flux"}, asHelm)
	require.NoError(t, err)
	assert.Equal(t, live.Object["spec"], folded.Object["spec"])
	assert.Len(t, folded.GetManagedFields(), 2)

	live, err = cluster.Apply(ctx, thing("v1", "{kept: 1}"), asHelm)
	require.NoError(t, err)
	assert.Equal(t, map[string]any{"kept": int64(1), "theirs": int64(1)}, live.Object["spec"])
}
