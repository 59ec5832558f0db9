package source_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/distribution/distribution/v3/configuration"
	_ "github.com/distribution/distribution/v3/registry/auth/htpasswd"
	"github.com/distribution/distribution/v3/registry/handlers"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/inmemory"
	"github.com/sirupsen/logrus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"
	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	helmregistry "helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/source"
)

const (
	user     = "robot"
	password = "s3cr3t-pa55"
)

// TestMain keeps Helm's clients, the oracles here, out of the real home folder.
func TestMain(m *testing.M) {
	logrus.SetOutput(io.Discard)
	home, err := os.MkdirTemp("", "source-home")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	for _, name := range []string{"DOCKER_CONFIG", "HELM_CONFIG_HOME", "HELM_CACHE_HOME", "HELM_DATA_HOME"} {
		os.Setenv(name, home)
	}
	m.Run()
}

func newChart(name, version string, deps ...*helm.Dependency) *helm.Chart {
	return &helm.Chart{
		Metadata:  &helm.Metadata{APIVersion: "v2", Name: name, Version: version, Dependencies: deps},
		Templates: []*helm.File{{Name: "templates/cm.yaml", Data: []byte("kind: ConfigMap\n")}},
	}
}

func edited(c *helm.Chart) *helm.Chart {
	c.Metadata.AppVersion = "edited"
	return c
}

func pack(t testing.TB, c *helm.Chart, dir string) string {
	path, err := chartutil.Save(c, dir)
	require.NoError(t, err)
	return path
}

func unpacked(t testing.TB, c *helm.Chart, parent string) string {
	require.NoError(t, chartutil.SaveDir(c, parent))
	return filepath.Join(parent, c.Name())
}

func read(t testing.TB, path string) []byte {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

func write(t testing.TB, path, text string) {
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func sum(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func load(t testing.TB, ref string, opts source.Options) *chart.Chart {
	t.Helper()
	c, err := source.Load(t.Context(), ref, opts)
	require.NoError(t, err)
	return c
}

// refused checks that a load fails as kind alone, names its cause,
// and shows no password. A nil kind is a fault of no kind that is worth a retry.
func refused(t *testing.T, ref string, opts source.Options, kind error, cause string) {
	t.Helper()
	require.Error(t, refusal(t, ref, opts, kind, cause))
}

func refusal(t *testing.T, ref string, opts source.Options, kind error, cause string) error {
	t.Helper()
	c, err := source.Load(t.Context(), ref, opts)
	require.ErrorContains(t, err, cause)
	assert.Nil(t, c)
	for _, k := range []error{source.ErrNotFound, source.ErrUnauthorized, source.ErrVerification, source.ErrUnavailable, source.ErrTooLarge} {
		assert.Equal(t, errors.Is(kind, k), errors.Is(err, k), "is %q: %v", k, err)
	}
	final := errors.Is(kind, bundle.ErrInvalid) || errors.Is(kind, source.ErrVerification) || errors.Is(kind, source.ErrTooLarge)
	assert.Equal(t, final, errors.Is(err, bundle.ErrInvalid), "is final: %v", err)
	assert.NotContains(t, fmt.Sprintf("%v %+v %#v", err, err, err), password)
	return err
}

func subcharts(c *chart.Chart) []string {
	var names []string
	for _, sub := range (*helmchart.Chart)(c).Shared().Dependencies() {
		names = append(names, sub.Name()+"-"+sub.Metadata.Version)
	}
	return names
}

// A site is a loopback server that records what it is asked.
type site struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
	gate     gate
}

// A gate sees a request first, and reports whether it has answered it.
type gate func(http.ResponseWriter, *http.Request) bool

func plain(s *httptest.Server)  { s.Start() }
func secure(s *httptest.Server) { s.StartTLS() }

func newSite(t testing.TB, start func(*httptest.Server), handler http.Handler) *site {
	s := &site{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Clone(r.Context()))
		gate := s.gate
		s.mu.Unlock()
		if gate == nil || !gate(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	start(s.Server)
	t.Cleanup(s.Close)
	return s
}

func (s *site) guard(g gate) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gate = g
}

// take returns the requests since it was last called.
func (s *site) take() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.requests
	s.requests = nil
	return taken
}

func (s *site) takeLines() []string {
	var lines []string
	for _, r := range s.take() {
		lines = append(lines, r.Method+" "+r.URL.Path)
	}
	return lines
}

func (s *site) host() string { return s.Listener.Addr().String() }

func (s *site) ca() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
}

// sawNoSecret checks that s was asked something, and shown no credential.
func (s *site) sawNoSecret(t *testing.T) {
	t.Helper()
	requests := s.take()
	require.NotEmpty(t, requests)
	for _, r := range requests {
		assert.Empty(t, r.Header.Get("Authorization"), r.URL)
		assert.NotContains(t, fmt.Sprint(r.URL, r.Header), password)
		assert.True(t, r.TLS == nil || len(r.TLS.PeerCertificates) == 0, "a client certificate was shown")
	}
}

func needsLogin(w http.ResponseWriter, r *http.Request) bool {
	if u, p, _ := r.BasicAuth(); u == user && p == password {
		return false
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
	http.Error(w, "refused "+password, http.StatusUnauthorized)
	return true
}

func answers(status int) gate {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, password, status)
		return true
	}
}

// A repository serves a folder with the index that Helm writes for it.
type repository struct {
	*site
	dir string
}

func newRepository(t testing.TB, start func(*httptest.Server), charts ...*helm.Chart) *repository {
	r := &repository{dir: t.TempDir()}
	r.site = newSite(t, start, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		data, err := os.ReadFile(filepath.Join(r.dir, filepath.Base(req.URL.Path)))
		if err != nil {
			http.NotFound(w, req)
			return
		}
		w.Header().Set("ETag", `"`+sum(data)+`"`)
		http.ServeContent(w, req, "", time.Time{}, bytes.NewReader(data))
	}))
	r.publish(t, charts...)
	return r
}

func (r *repository) publish(t testing.TB, charts ...*helm.Chart) {
	for _, c := range charts {
		pack(t, c, r.dir)
	}
	r.reindex(t, func(*repo.ChartVersion) {})
}

func (r *repository) reindex(t testing.TB, edit func(*repo.ChartVersion)) {
	index, err := repo.IndexDirectory(r.dir, "")
	require.NoError(t, err)
	index.SortEntries()
	for _, versions := range index.Entries {
		for _, v := range versions {
			edit(v)
		}
	}
	require.NoError(t, index.WriteFile(r.path("index.yaml"), 0o600))
}

func (r *repository) path(name string) string { return filepath.Join(r.dir, name) }

// A registry is distribution's, filled by Helm's client.
type registry struct {
	*site
	app  http.Handler
	helm *helmregistry.Client
}

func newRegistry(t testing.TB, start func(*httptest.Server), private bool) *registry {
	config := &configuration.Configuration{Storage: configuration.Storage{
		"inmemory":    {},
		"maintenance": {"uploadpurging": map[any]any{"enabled": false}},
	}}
	if private {
		hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		require.NoError(t, err)
		path := filepath.Join(t.TempDir(), "htpasswd")
		write(t, path, user+":"+string(hash)+"\n")
		config.Auth = configuration.Auth{"htpasswd": {"realm": "charts", "path": path}}
	}
	r := &registry{app: handlers.NewApp(t.Context(), config)}
	r.site = newSite(t, start, r.app)
	options := []helmregistry.ClientOption{helmregistry.ClientOptAuthorizer(auth.Client{
		Client:     r.Client(),
		Cache:      auth.NewCache(),
		Credential: auth.StaticCredential(r.host(), auth.Credential{Username: user, Password: password}),
	})}
	if r.TLS == nil {
		options = append(options, helmregistry.ClientOptPlainHTTP())
	}
	var err error
	r.helm, err = helmregistry.NewClient(options...)
	require.NoError(t, err)
	return r
}

func (r *registry) ref(name string) string {
	return strings.TrimSuffix("oci://"+r.host()+"/charts/"+name, "/")
}

// push returns the manifest's digest.
func (r *registry) push(t testing.TB, c *helm.Chart) string {
	return r.pushFile(t, pack(t, c, t.TempDir()), c.Name()+":"+c.Metadata.Version)
}

func (r *registry) pushFile(t testing.TB, path, as string) string {
	options := []helmregistry.PushOption{helmregistry.PushOptStrictMode(false)}
	if provenance, err := os.ReadFile(path + ".prov"); err == nil {
		options = append(options, helmregistry.PushOptProvData(provenance))
	}
	result, err := r.helm.Push(read(t, path), r.host()+"/charts/"+as, options...)
	require.NoError(t, err)
	r.take()
	return result.Manifest.Digest
}
