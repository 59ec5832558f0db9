package benchmarks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

// BenchmarkRealUnknownKeys reads and checks values whose keys resemble none of the
// chart's. Those are the slowest, since every kind of suggestion is tried.
func BenchmarkRealUnknownKeys(b *testing.B) {
	eachRealChart(b, func(b *testing.B, c realChart) {
		compiled, err := schema.Compile(b.Context(), c.load(b), schema.Options{})
		require.NoError(b, err)
		for _, n := range []int{300, 3000} {
			var text strings.Builder
			for i := range n {
				fmt.Fprintf(&text, "unheardOf%d: %[1]d\n", i)
			}
			b.Run(fmt.Sprint("keys=", n), func(b *testing.B) {
				for b.Loop() {
					merged, err := values.Merge(b.Context(), values.YAML("values.yaml", []byte(text.String())))
					require.NoError(b, err)
					require.Len(b, compiled.Check(merged).UnknownKeys(), n)
				}
			})
		}
	})
}
