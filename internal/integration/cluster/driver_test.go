package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/kube"
	"github.com/safehelm/safehelm/internal/testenv"
)

func TestAReleaseOfTheOtherDriverIsNotANewOne(t *testing.T) {
	cluster, ctx := deploytest.NewCluster(deploytest.Options{Namespaces: []string{"shop"}}), t.Context()
	secrets, configMaps := helmstore.New(cluster), helmstore.NewConfigMaps(cluster)
	for name, tc := range map[string]struct {
		holder, asker *helmstore.Store
		remedy        string
	}{
		"a": {configMaps, secrets, "stored in ConfigMaps, not Secrets: use helmstore.NewConfigMaps"},
		"b": {secrets, configMaps, "stored in Secrets, not ConfigMaps: use helmstore.New,"},
	} {
		at := deploy.Location{Namespace: "shop", Name: name}
		revisions, err := tc.asker.Revisions(ctx, at)
		require.NoError(t, err)
		assert.Empty(t, revisions)

		_, err = tc.holder.PutRecord(ctx, sample(at), deploy.PutOptions{})
		require.NoError(t, err)
		_, err = tc.asker.Revisions(ctx, at)
		require.ErrorIs(t, err, deploy.ErrInvalid)
		require.ErrorContains(t, err, tc.remedy)

		before := len(cluster.Calls())
		revisions, err = tc.holder.Revisions(ctx, at)
		require.NoError(t, err)
		assert.Len(t, revisions, 1)
		assert.Len(t, cluster.Calls(), before+1, "a release that is found costs one request")
	}
}

func TestAStoreNeedsNoRightsToTheOtherDriversKind(t *testing.T) {
	f, env := setup(t), testenv.Get(t)
	env.Grant(t, "no-secrets", f.at.Namespace, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list"}})
	cluster, err := kube.New(env.ConfigFor(t, "no-secrets"), kube.Options{})
	require.NoError(t, err)
	revisions, err := helmstore.NewConfigMaps(cluster).Revisions(t.Context(), f.at)
	require.NoError(t, err)
	assert.Empty(t, revisions)
}

func TestHelm4sFieldsAreStored(t *testing.T) {
	f := setup(t)
	record := sample(f.at)
	record.ApplyMethod, record.RollbackRevision = "ssa", 7
	f.put(t, record)
	got, err := f.Record(t.Context(), f.at, 1)
	require.NoError(t, err)
	assert.Equal(t, record, got)

	f.patch(t, firstRecord, `{"data":{"release":"`+b64(b64(`{"name":"web","version":1,"apply_method":"csa","info":{"rollback_revision":3}}`))+`"}}`)
	got, err = f.Record(t.Context(), f.at, 1)
	require.NoError(t, err)
	assert.Equal(t, "csa", got.ApplyMethod)
	assert.Equal(t, 3, got.RollbackRevision)
}

func TestTheConfigMapStoreConforms(t *testing.T) {
	f, env := setup(t), testenv.Get(t)
	deploytest.TestStore(t, helmstore.NewConfigMaps(f.cluster), deploytest.StoreOptions{
		Namespace: func(t *testing.T) string { return env.Namespace(t) },
		MaxSize:   1 << 20,
		Corrupt: func(t *testing.T, at deploy.Location) {
			stored, err := f.cluster.List(t.Context(), deploy.Query{Kind: schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}, Namespace: at.Namespace})
			require.NoError(t, err)
			for _, obj := range stored {
				_, err := f.cluster.Patch(t.Context(), deploy.RefOf(obj), []byte(`{"data": null, "binaryData": null}`), deploy.WriteOptions{})
				require.NoError(t, err)
			}
		},
	})
}
