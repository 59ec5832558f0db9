package values_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/strvals"

	"github.com/safehelm/safehelm/render/values"
)

func FuzzSet(f *testing.F) {
	for _, seed := range []string{"a.b=1,c[2].d={x,y}", `a\.b=c\,d`, "a[0][1]=null", "a,b", "a[-1]=1", "="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expr string) {
		v, err := values.Merge(t.Context(), values.Set(expr))
		if err != nil {
			require.ErrorIs(t, err, values.ErrInvalid)
			return
		}
		want, err := strvals.Parse(expr)
		require.NoError(t, err)
		require.Equal(t, want, v.Map())
	})
}

// BenchmarkMerge is what a reconcile pays to learn that its values are unchanged.
func BenchmarkMerge(b *testing.B) {
	for _, size := range []int{10, 100, 1000, 10000} {
		var data []byte
		for i := range size {
			data = fmt.Appendf(data, "service%d:\n  image: {repository: registry.example/web, tag: v1}\n  replicas: 2\n", i)
		}
		b.Run(fmt.Sprintf("keys=%d", size*5), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				merge(b, values.YAML("v.yaml", data)).Digest()
			}
		})
		b.Run(fmt.Sprintf("keys=%d/reused", size*5), func(b *testing.B) {
			b.ReportAllocs()
			layer := values.YAML("v.yaml", data)
			merge(b, layer)
			for b.Loop() {
				merge(b, layer).Digest()
			}
		})
	}
}
