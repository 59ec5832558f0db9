package helm4

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	chart3 "helm.sh/helm/v3/pkg/chart"
	chart4 "helm.sh/helm/v4/pkg/chart/v2"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/safehelm/safehelm/internal/charttree"
)

func FuzzSplit(f *testing.F) {
	for _, seed := range []string{"", "---", "a\n---\nb\n\n", "---\n---\n---\na", " --- a\r\n---b\n----\n", "a\n---\n\v\n---\nb", "a\n ---\n", "a\n--- ---\nb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got := map[string]string{}
		for i, part := range (helm4{}).Split(text) {
			got[fmt.Sprint("manifest-", i)] = part
		}
		require.Equal(t, releaseutil.SplitManifests(text), got)
	})
}

func TestKindOrderIsHelms(t *testing.T) {
	want := slices.Concat([]string(releaseutil.InstallOrder), []string{"Certificate", "Widget"})
	got := slices.Sorted(slices.Values(want))
	slices.SortFunc(got, helm4{}.CompareKinds)
	assert.Equal(t, want, got)
}

// A field that Helm gains would otherwise be hidden from templates.
func TestMetadataHasEveryFieldOfHelms(t *testing.T) {
	fields := func(v any) (names []string) {
		for field := range reflect.TypeOf(v).Fields() {
			names = append(names, field.Name+" "+field.Tag.Get("json"))
		}
		return names
	}
	for _, types := range [][3]any{
		{charttree.Metadata{}, chart3.Metadata{}, chart4.Metadata{}},
		{charttree.Dependency{}, chart3.Dependency{}, chart4.Dependency{}},
		{charttree.Maintainer{}, chart3.Maintainer{}, chart4.Maintainer{}},
	} {
		assert.Equal(t, fields(types[1]), fields(types[0]))
		assert.Equal(t, fields(types[2]), fields(types[0]))
	}
}
