package deploytest

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
)

func TestASecretsOutlineHasItsOwners(t *testing.T) {
	ref := Ref("v1", "Secret", "default", "login")
	for seed := range uint64(40) {
		r, cluster := rand.New(rand.NewPCG(seed, 0)), NewCluster(Options{})
		some := func(values ...string) map[string]any {
			picked := map[string]any{}
			for _, key := range []string{"a", "b"} {
				if i := r.IntN(len(values) + 1); i < len(values) {
					picked[key] = values[i]
				}
			}
			return picked
		}
		for range 12 {
			cluster.Advance(time.Minute)
			body := &unstructured.Unstructured{Object: map[string]any{
				"apiVersion": "v1", "kind": "Secret", "data": some("", "b25l", "dHdv"), "stringData": some("one"),
				"metadata": map[string]any{"name": ref.Name, "namespace": ref.Namespace, "labels": some("", "x"), "annotations": some("y")},
			}}
			opts := deploy.WriteOptions{Manager: []string{"helm", "helm", "other"}[r.IntN(3)]}
			send := cluster.Create
			if live := cluster.Object(ref); live != nil {
				if send = cluster.Update; r.IntN(2) == 0 {
					body.SetUID(live.GetUID())
					body.SetManagedFields(live.GetManagedFields())
				}
			}

			w, err := cluster.server.newWrite(ref, opts)
			require.NoError(t, err)
			require.NoError(t, w.load())
			obj, err := w.read(body)
			require.NoError(t, err)
			want := slices.Clone(w.owners(w.base(), obj))
			restamp(want, w.started, w.now)
			sortEntries(want)

			if r.IntN(4) == 0 {
				body.SetManagedFields(nil)
				_, err = cluster.Apply(t.Context(), body, opts)
				require.NoError(t, err)
				continue
			}
			written, err := send(t.Context(), body, opts)
			require.NoError(t, err)
			got := written.GetManagedFields()
			require.True(t, slices.EqualFunc(want, got, sameEntry), "seed %d\nwant %v\ngot  %v", seed, want, got)
		}
	}
}
