package chart_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"helm.sh/helm/v3/pkg/chart/loader"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/chart/helm3"
)

// Helm 3 stops at 5 MiB a file, and Helm 4 does not.
func TestOneFileHasNoLimitOfItsOwn(t *testing.T) {
	f := web().with(files{"crds/big.yaml": strings.Repeat("#", 6<<20)})
	packed, err := chart.FromArchive(bytes.NewReader(f.archive(t)))
	require.NoError(t, err)
	unpacked, err := chart.FromFS(f.fs())
	require.NoError(t, err)
	require.True(t, packed.HasFile("crds/big.yaml"))
	require.Equal(t, unpacked.Digest(), packed.Digest())
}

func TestArchivesAreReadAsHelmReadsThem(t *testing.T) {
	entries := []tar.Header{
		{Name: "web/dir/", Typeflag: tar.TypeDir},
		{Name: "web/link", Typeflag: tar.TypeSymlink, Linkname: "a"},
		{Typeflag: tar.TypeXGlobalHeader, PAXRecords: map[string]string{"comment": "a commit"}},
	}
	for _, name := range []string{
		"web/a", "other/a", "./a", "/a", "web/./a//b", "web/a/../b", `web\a\b`, `web/a\b`, "web/.a", "web/a..", "web/" + strings.Repeat("long", 100),
		"a", "web/.", "web//a", "web/../a", "web/a/../../b", "web/..a", "web/c:/a", `web\c:\a`, `web\..\a`, "Chart.yaml/a",
	} {
		entries = append(entries, tar.Header{Name: name, Size: 4})
	}
	for _, entry := range entries {
		var archive bytes.Buffer
		zw := gzip.NewWriter(&archive)
		tw := tar.NewWriter(zw)
		add := func(h tar.Header, text string) {
			require.NoError(t, tw.WriteHeader(&h))
			_, err := tw.Write([]byte(text[:h.Size]))
			require.NoError(t, err)
		}
		add(tar.Header{Name: "web/Chart.yaml", Size: int64(len(header("web")))}, header("web"))
		add(entry, "\ufeffx")
		require.NoError(t, tw.Close())
		require.NoError(t, zw.Close())

		got, err := chart.FromArchive(bytes.NewReader(archive.Bytes()))
		loaded, helmErr := loader.LoadArchive(&archive)
		if helmErr != nil {
			require.ErrorIs(t, err, bundle.ErrInvalid, "%s: Helm says: %v", entry.Name, helmErr)
			continue
		}
		require.NoError(t, err, entry.Name)
		want, err := helm3.Convert(loaded)
		require.NoError(t, err)
		require.Equal(t, want.Digest(), got.Digest(), entry.Name)
	}
}
