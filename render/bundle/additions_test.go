package bundle_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/render/bundle"
)

// The file has the fields that version 1 has gained since it was first released. It is never edited.
func TestAddedFieldsOfVersion1AreKept(t *testing.T) {
	want := bundle.Content{
		Name: "web", Namespace: "shop", Input: "sha256:new", Aliases: []string{"sha256:old"}, Chart: bundle.Chart{Name: "web", Version: "1.0.0"},
		Engine: bundle.Helm4, EngineChosen: true, KubeVersion: "v1.34.3", APIs: map[string]bool{"apps/v1": true, "absent.example/v1": false},
		Overwritten: []bundle.Key{{Kind: "Service", Name: "shop"}},
	}
	data, err := os.ReadFile("testdata/v1-additions.bundle")
	require.NoError(t, err)
	opened, err := bundle.Unmarshal(data)
	require.NoError(t, err)
	content, err := opened.Content()
	require.NoError(t, err)
	require.Equal(t, want, content)
}
