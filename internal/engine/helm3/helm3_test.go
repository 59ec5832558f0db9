package helm3

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/releaseutil"
)

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"", "---", "a\n---\nb", "---\n---\n---\na", " --- a\r\n---b\n----\n", "a\n---\n\v\n---\nb", "a\n ---\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := map[string]string{}
		for i, part := range (Engine{}).Split(text) {
			got[fmt.Sprint("manifest-", i)] = part
		}
		require.Equal(t, releaseutil.SplitManifests(text), got)
	})
}
