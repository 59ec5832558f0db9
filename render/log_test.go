package render_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/source"
	"github.com/safehelm/safehelm/render/values"
)

func TestSlogShowsWhatFmtShows(t *testing.T) {
	doc := bundle.Document{Template: "web/templates/secret.yaml", YAML: "password: " + secret}
	content := bundle.Content{Name: "web", Values: map[string]any{"password": secret}, Manifest: bundle.Manifest{doc}}
	object := render.Object{Unstructured: &unstructured.Unstructured{Object: map[string]any{"kind": "Secret", "data": secret}}}
	layer := values.YAML("prod.yaml", []byte(doc.YAML))
	merged, err := values.Merge(t.Context(), layer)
	require.NoError(t, err)
	login := source.Basic("robot", secret)
	opts := source.Options{Credentials: login, Repositories: map[string]string{"a": "https://robot:" + secret + "@charts.example"}}

	for _, v := range []any{doc, content, &content, content.Manifest, bundle.Hook{Document: doc}, object, render.Object{}, layer, merged, login, opts} {
		var line bytes.Buffer
		slog.New(slog.NewJSONHandler(&line, nil)).Info("seen", "v", v)
		assert.NotContains(t, line.String(), secret, "%T", v)
		var logged struct{ V any }
		require.NoError(t, json.Unmarshal(line.Bytes(), &logged))
		assert.Equal(t, fmt.Sprint(v), logged.V, "%T", v)
	}
}
