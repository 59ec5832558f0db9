package source_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/source"
	"github.com/safehelm/safehelm/render/values"
)

func TestALazySourceReadsItsSecretOnEveryLoad(t *testing.T) {
	const metadata = "{apiVersion: v2, name: web, version: 1.0.0}"
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	require.NoError(t, files.WriteHeader(&tar.Header{Name: "web/Chart.yaml", Size: int64(len(metadata))}))
	_, err := files.Write([]byte(metadata))
	require.NoError(t, err)
	require.NoError(t, files.Close())
	require.NoError(t, zipped.Close())

	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user+":"+password != "ci:right" && r.Header.Get("Authorization") != "Bearer right" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		_, _ = w.Write(archive.Bytes())
	}))
	defer server.Close()
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))

	var stored map[string]string
	reader := values.ReaderFunc(func(context.Context, values.Ref) (runtime.Object, error) {
		require.NotNil(t, stored, "nothing is read until the source is prepared")
		data := map[string]any{}
		for key, value := range stored {
			data[key] = base64.StdEncoding.EncodeToString([]byte(value))
		}
		return &unstructured.Unstructured{Object: map[string]any{"kind": "Secret", "data": data}}, nil
	})
	lazy := source.Lazy(server.URL+"/web-1.0.0.tgz", source.Options{Secret: source.SecretRef{Reader: reader, Namespace: "shop", Name: "charts"}}, render.Options{})
	for name, tc := range map[string]struct {
		secret map[string]string
		want   string
	}{
		"a login":          {map[string]string{"username": "ci", "password": "right\n", "ca.crt": ca}, ""},
		"a token":          {map[string]string{"token": "right", "ca.crt": ca}, ""},
		"a wrong password": {map[string]string{"username": "ci", "password": "wrong", "ca.crt": ca}, "unauthorized"},
		"no CA":            {map[string]string{"token": "right"}, "certificate"},
		"other keys":       {map[string]string{"user": "ci"}, "has none of the keys"},
	} {
		stored = tc.secret
		_, err := lazy.Prepare(t.Context(), bundle.Request{Name: "web", Namespace: "shop"})
		if tc.want == "" {
			require.NoError(t, err, name)
		} else {
			require.ErrorContains(t, err, tc.want, name)
		}
	}
}
