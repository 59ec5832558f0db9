package main

import (
	"archive/tar"
	"compress/gzip"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSkippingTLSVerification(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		zw := gzip.NewWriter(w)
		tw := tar.NewWriter(zw)
		assert.NoError(t, tw.AddFS(fstest.MapFS{
			"web/Chart.yaml":       {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0}")},
			"web/templates/a.yaml": {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: served}}")},
		}))
		assert.NoError(t, tw.Close())
		assert.NoError(t, zw.Close())
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()

	url := server.URL + "/web-1.0.0.tgz"
	assert.Contains(t, cli(t, exitRefused, "template", url).stderr, "certificate")
	assert.Contains(t, cli(t, exitDone, "template", url, "--insecure-skip-tls-verify").stdout, "name: served")
}

func TestLabelsGoOnTheRecordAndCarryOver(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb+"--labels team=shop,tier=1")
	s.run(exitDone, applyWeb+"--set tag=v2 -l tier=null")
	assert.Equal(t, "1", s.get("Secret", "sh.helm.release.v1.web.v1").GetLabels()["tier"])
	labels := s.get("Secret", "sh.helm.release.v1.web.v2").GetLabels()
	assert.Equal(t, "shop", labels["team"])
	assert.NotContains(t, labels, "tier")
	assert.Nil(t, s.field("ConfigMap", "metadata", "labels", "team"))
}

func TestFilterChoosesTheTests(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb+"--set hook=test")
	assert.Contains(t, s.quiet(exitRefused, "test web --filter web-hook").stderr, "name=TEST")
	for _, filter := range []string{"!name=web-hook", "name=other"} {
		s.run(exitDone, "test web --filter "+filter)
		require.Nil(t, s.get("ConfigMap", "web-hook"), filter)
	}
	s.run(exitDone, "test web --filter name=web-hook")
	assert.NotNil(t, s.get("ConfigMap", "web-hook"))
}

func TestHelmDriverChoosesWhereRecordsAre(t *testing.T) {
	s := newSite(t)
	t.Setenv("HELM_DRIVER", "configmap")
	s.run(exitDone, applyWeb)
	assert.NotNil(t, s.get("ConfigMap", "sh.helm.release.v1.web.v1"))
	assert.Nil(t, s.get("Secret", "sh.helm.release.v1.web.v1"))

	t.Setenv("HELM_DRIVER", "")
	assert.Contains(t, s.quiet(exitRefused, applyWeb).stderr, "HELM_DRIVER=configmap")
	t.Setenv("HELM_DRIVER", "sql")
	assert.Contains(t, s.quiet(exitRefused, applyWeb).stderr, "secret or configmap")
}

func TestOpenAPIValidationRefusesUnknownFields(t *testing.T) {
	s, chart := newSite(t), oneField(t, "kept\ndatta: {v: lost}", "")
	o := s.quiet(exitRefused, "apply web --disable-openapi-validation=false", chart)
	assert.Regexp(t, "the API has no field .*datta", o.stdout+o.stderr)
	o = s.run(exitDone, "apply web", chart)
	assert.Contains(t, o.stdout+o.stderr, "datta")
	assert.Equal(t, "kept", s.field("ConfigMap", "data", "v"))
}
