package source_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/source"
)

// A quirkyServer serves fixed files, such as a registry's for the chart "web",
// after a handler that can answer in their place.
type quirkyServer struct {
	*httptest.Server
	files sync.Map
}

func newQuirkyServer(t *testing.T, answered func(http.ResponseWriter, *http.Request) bool) *quirkyServer {
	s := &quirkyServer{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answered != nil && answered(w, r) {
			return
		}
		if data, ok := s.files.Load(r.URL.Path); ok {
			_, _ = w.Write(data.([]byte))
			return
		}
		http.NotFound(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func (s *quirkyServer) oci() string { return strings.Replace(s.URL, "https", "oci", 1) + "/web" }

// store serves data under its digest and under any tags, and returns the digest.
func (s *quirkyServer) store(kind string, data []byte, tags ...string) string {
	digest := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
	for _, name := range append(tags, digest) {
		s.files.Store("/v2/web/"+kind+"/"+name, data)
	}
	return digest
}

func (s *quirkyServer) pushChart(t *testing.T, version string, tags ...string) string {
	blob := s.store("blobs", archiveOf(t, "{apiVersion: v2, name: web, version: "+version+"}"))
	return s.store("manifests", fmt.Appendf(nil, `{"layers":[{"mediaType":"application/vnd.cncf.helm.chart.content.v1.tar+gzip","digest":%q}]}`, blob), tags...)
}

func (s *quirkyServer) pushIndex(tag string, digests ...string) string {
	var index struct{ Manifests []map[string]string }
	for _, digest := range digests {
		index.Manifests = append(index.Manifests, map[string]string{"digest": digest})
	}
	data, _ := json.Marshal(index)
	return s.store("manifests", data, tag)
}

func archiveOf(t *testing.T, chartYAML string) []byte {
	var packed bytes.Buffer
	zw := gzip.NewWriter(&packed)
	tw := tar.NewWriter(zw)
	require.NoError(t, tw.AddFS(fstest.MapFS{"web/Chart.yaml": {Data: []byte(chartYAML)}}))
	require.NoError(t, tw.Close())
	require.NoError(t, zw.Close())
	return packed.Bytes()
}

// versionAt loads a chart from a quirkyServer, whose certificate nobody has signed.
func versionAt(t *testing.T, ref string, opts source.Options) (string, error) {
	opts.InsecureSkipTLSVerify = true
	c, err := source.Load(t.Context(), ref, opts)
	if err != nil {
		return "", err
	}
	return c.Version(), nil
}

func TestAnExpiredTokenIsRenewed(t *testing.T) {
	for _, status := range []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden} {
		var epoch, issued atomic.Int32
		s := newQuirkyServer(t, func(w http.ResponseWriter, r *http.Request) bool {
			token, refusal := fmt.Sprint("t", epoch.Load()), status
			switch r.Header.Get("Authorization") {
			case "Bearer " + token:
				return false
			case "":
				refusal = http.StatusUnauthorized
			}
			if r.URL.Path == "/token" {
				issued.Add(1)
				_, _ = fmt.Fprintf(w, `{"token":%q}`, token)
				return true
			}
			w.Header().Set("WWW-Authenticate", `Bearer realm="https://`+r.Host+`/token",scope="repository:web:pull"`)
			w.WriteHeader(refusal)
			return true
		})
		cache := new(source.Cache)
		for i, version := range []string{"1.0.0", "2.0.0", "3.0.0"} {
			epoch.Store(int32(min(i, 1)))
			s.pushChart(t, version, version)
			got, err := versionAt(t, s.oci(), source.Options{Version: version, Cache: cache})
			require.NoError(t, err, status)
			assert.Equal(t, version, got)
		}
		assert.EqualValues(t, 2, issued.Load(), "a token that works is reused")
	}
}

func TestAShortRateLimitIsWaitedOut(t *testing.T) {
	for retryAfter, want := range map[string]error{"": nil, "3600": source.ErrUnavailable} {
		var requests atomic.Int32
		s := newQuirkyServer(t, func(w http.ResponseWriter, _ *http.Request) bool {
			if requests.Add(1) > 1 {
				return false
			}
			w.Header().Set("Retry-After", retryAfter)
			w.WriteHeader(http.StatusTooManyRequests)
			return true
		})
		s.pushChart(t, "1.0.0", "1.0.0")
		_, err := versionAt(t, s.oci()+":1.0.0", source.Options{})
		require.ErrorIs(t, err, want)
	}
}

func TestTagsMayStartWithV(t *testing.T) {
	s := newQuirkyServer(t, nil)
	s.files.Store("/v2/web/tags/list", []byte(`{"tags":["1.0.0","v1.1.0","v2.0.0","v2.1.0_b","v3","latest"]}`))
	for _, version := range []string{"1.0.0", "v1.1.0", "v2.0.0", "v2.1.0+b"} {
		s.pushChart(t, version, strings.ReplaceAll(version, "+", "_"))
	}
	for version, want := range map[string]string{"": "1.0.0", ">=2": "v2.1.0+b", "v2.0.0": "v2.0.0", "2.0.0": "v2.0.0", "v1.0.0": "1.0.0"} {
		got, err := versionAt(t, s.oci(), source.Options{Version: version})
		require.NoError(t, err, version)
		assert.Equal(t, want, got, version)
	}
	_, err := versionAt(t, s.oci()+":2.0.0", source.Options{})
	assert.ErrorIs(t, err, source.ErrNotFound, "a tag in the reference is exact")
}

func TestAChartBehindAnImageIndex(t *testing.T) {
	s := newQuirkyServer(t, nil)
	image, chart := s.store("manifests", []byte(`{"layers":[]}`)), s.pushChart(t, "1.0.0")
	index := s.pushIndex("1.0.0", image, "../x", chart)
	s.pushIndex("nested", index)
	for _, suffix := range []string{":1.0.0", "@" + index, ":1.0.0@" + index, ":nested"} {
		got, err := versionAt(t, s.oci()+suffix, source.Options{})
		require.NoError(t, err, suffix)
		assert.Equal(t, "1.0.0", got)
	}

	s.pushIndex("image", image)
	_, err := versionAt(t, s.oci()+":image", source.Options{})
	require.ErrorIs(t, err, bundle.ErrInvalid)
	s.pushIndex("long", strings.Fields(strings.Repeat(image+" ", 100))...)
	_, err = versionAt(t, s.oci()+":long", source.Options{})
	require.ErrorIs(t, err, source.ErrTooLarge)

	swapped, _ := s.files.Load("/v2/web/manifests/" + s.pushChart(t, "6.6.6"))
	s.files.Store("/v2/web/manifests/"+chart, swapped)
	_, err = versionAt(t, s.oci()+"@"+index, source.Options{})
	assert.ErrorIs(t, err, source.ErrVerification, "the pin covers what the index points to")
}

func TestIndexEntriesThatHelmSkipsAreSkipped(t *testing.T) {
	s := newQuirkyServer(t, nil)
	s.files.Store("/1.tgz", archiveOf(t, "{apiVersion: v2, name: web, version: 1.0.0}"))
	s.files.Store("/2.tgz", archiveOf(t, "{apiVersion: v2, name: web, version: 2.0.0}"))
	for fields, want := range map[string]string{
		"name: web": "2.0.0",
		"name: web, dependencies: [{name: a}, {name: a}], maintainers: [{name: m}]": "2.0.0",
		"description: no name":                               "1.0.0",
		"name: a/web":                                        "1.0.0",
		"name: web, type: plugin":                            "1.0.0",
		"name: web, maintainers: [null]":                     "1.0.0",
		"name: web, dependencies: [null]":                    "1.0.0",
		"name: web, dependencies: [{name: a, alias: 'a b'}]": "1.0.0",
	} {
		s.files.Store("/index.yaml", []byte(`{apiVersion: v1, entries: {web: [
			null, {version: 2.0.0, urls: [2.tgz], `+fields+`}, {name: web, version: 1.0.0, urls: [1.tgz]}]}}`))
		got, err := versionAt(t, s.URL, source.Options{Chart: "web"})
		require.NoError(t, err, fields)
		assert.Equal(t, want, got, fields)
	}
}

func TestSkippingTLSVerificationStaysWithItsServerAndCaller(t *testing.T) {
	own, other, cache := newQuirkyServer(t, nil), newQuirkyServer(t, nil), new(source.Cache)
	own.pushChart(t, "1.0.0", "1.0.0")
	_, err := versionAt(t, own.oci()+":1.0.0", source.Options{Cache: cache})
	require.NoError(t, err)
	_, err = source.Load(t.Context(), own.oci()+":1.0.0", source.Options{Cache: cache})
	require.ErrorContains(t, err, "Options.CA", "the cache does not serve what was not verified")

	other.pushChart(t, "1.0.0", "1.0.0")
	own.files.Store("/app.tgz", archiveOf(t, `{apiVersion: v2, name: app, version: 1.0.0,
  dependencies: [{name: web, version: 1.0.0, repository: "`+strings.TrimSuffix(other.oci(), "/web")+`"}]}`))
	_, err = versionAt(t, own.URL+"/app.tgz", source.Options{})
	assert.ErrorContains(t, err, "Options.CA", "a chart cannot turn verification off for another server")
}

func TestWhatHelmWouldDownloadIsNotTooLarge(t *testing.T) {
	for path, tc := range map[string]struct {
		opts source.Options
		size int
	}{"": {source.Options{Chart: "web"}, 100 << 20}, "/web.tgz": {source.Options{}, 320 << 20}} {
		for size, want := range map[int]error{tc.size: source.ErrUnavailable, tc.size + 1: source.ErrTooLarge} {
			// The answer only announces its size, and then breaks off.
			s := newQuirkyServer(t, func(w http.ResponseWriter, _ *http.Request) bool {
				w.Header().Set("Content-Length", fmt.Sprint(size))
				return true
			})
			_, err := versionAt(t, s.URL+path, tc.opts)
			assert.ErrorIs(t, err, want, size)
		}
	}
}
