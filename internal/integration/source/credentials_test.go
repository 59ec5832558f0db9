package source_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helm "helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/safehelm/safehelm/render/source"
)

func basic() source.Credentials { return source.Basic(user, password) }

func dockerConfig(host string) []byte {
	return fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

func redirectsTo(to *site) gate {
	return func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, to.URL+r.URL.Path, http.StatusTemporaryRedirect)
		return true
	}
}

func clientCertificate(t *testing.T) source.Credentials {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return source.Certificate(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
}

func asksForCertificate(mode tls.ClientAuthType) func(*httptest.Server) {
	return func(s *httptest.Server) {
		s.TLS = &tls.Config{ClientAuth: mode}
		s.StartTLS()
	}
}

func TestLogins(t *testing.T) {
	charts, oci := newRepository(t, secure, newChart("web", "1.0.0")), newRegistry(t, secure, true)
	charts.guard(needsLogin)
	oci.push(t, newChart("web", "1.0.0"))

	for ref, host := range map[string]string{charts.URL: charts.host(), oci.ref(""): oci.host()} {
		with := func(c source.Credentials) source.Options {
			return source.Options{Chart: "web", CA: charts.ca(), Credentials: c}
		}
		load(t, ref, with(basic()))
		load(t, ref, with(source.DockerConfig(dockerConfig(host))))
		load(t, ref, with(source.Join(source.DockerConfig(dockerConfig("registry.example")), basic(), source.Basic("x", "y"))))
		load(t, ref, with(source.Callback(func(_ context.Context, u *url.URL) (source.Credentials, error) {
			assert.Equal(t, host, u.Host)
			return basic(), nil
		})))
		load(t, strings.Replace(ref, "://", "://"+user+":"+password+"@", 1), with(source.Credentials{}))

		refused(t, ref, with(source.Credentials{}), source.ErrUnauthorized, "no login was given")
		refused(t, ref, with(source.DockerConfig(dockerConfig("registry.example"))), source.ErrUnauthorized, "no login was given")
		refused(t, ref, with(source.Basic("other", password)), source.ErrUnauthorized, "401")
		refused(t, ref, with(source.Basic(user, password+"\n")), source.ErrUnauthorized, "ends in a line break")
		refused(t, ref, with(source.DockerConfig([]byte(password))), nil, `"auths"`)
		refused(t, ref, with(source.DockerConfig(fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, password))), nil, "base64")
		refused(t, ref, with(source.Callback(func(context.Context, *url.URL) (source.Credentials, error) {
			return source.Credentials{}, fmt.Errorf("vault: %w", source.ErrUnavailable)
		})), source.ErrUnavailable, "vault")
	}
}

func TestRepositoryTokenAndQuery(t *testing.T) {
	charts := newRepository(t, plain, newChart("web", "1.0.0"))
	charts.guard(func(w http.ResponseWriter, r *http.Request) bool {
		return r.Header.Get("Authorization") != "Bearer "+password && r.URL.Query().Get("sig") != password && answers(401)(w, r)
	})
	load(t, charts.URL, source.Options{Chart: "web", Credentials: source.Token(password + "\n")})
	cache := new(source.Cache)
	load(t, charts.URL+"?sig="+password, source.Options{Chart: "web", Cache: cache})
	refused(t, charts.URL, source.Options{Chart: "web", Cache: cache}, source.ErrUnauthorized, "401")
	refused(t, charts.URL+"?key="+password, source.Options{Chart: "web", Cache: cache}, source.ErrUnauthorized, "401")
	refused(t, charts.URL, source.Options{Chart: "web", Credentials: source.Token(password + "\r\nX-Other: 1")}, nil, "control character")
}

func TestRegistryTokenService(t *testing.T) {
	oci := newRegistry(t, secure, false)
	oci.push(t, newChart("web", "1.0.0"))
	service := newSite(t, secure, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "repository:charts/web:pull", r.FormValue("scope"))
		if r.PostFormValue("refresh_token") == password || !needsLogin(w, r) {
			fmt.Fprint(w, `{"access_token": "granted"}`)
		}
	}))
	oci.guard(func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm=%q,service="charts"`, service.URL))
		return r.Header.Get("Authorization") != "Bearer granted" && answers(401)(w, r)
	})
	with := func(c source.Credentials) source.Options { return source.Options{CA: oci.ca(), Credentials: c} }
	refresh := source.DockerConfig(fmt.Appendf(nil, `{"auths": {%q: {"identitytoken": %q}}}`, oci.host(), password))

	opts := with(basic())
	opts.Cache = &source.Cache{Refresh: -1}
	assert.Same(t, load(t, oci.ref("web"), opts), load(t, oci.ref("web"), opts))
	assert.Len(t, service.take(), 1, "the token is kept")
	opts.Credentials = source.Credentials{}
	refused(t, oci.ref("web"), opts, source.ErrUnauthorized, "401")

	load(t, oci.ref("web"), with(source.Token("granted")))
	load(t, oci.ref("web"), with(refresh))

	other := newSite(t, secure, http.NotFoundHandler())
	service.guard(redirectsTo(other))
	refused(t, oci.ref("web"), with(refresh), nil, "redirects a login")
	refused(t, oci.ref("web"), with(basic()), source.ErrUnauthorized, "404")
	other.sawNoSecret(t)

	service.guard(answers(503))
	refused(t, oci.ref("web"), with(basic()), source.ErrUnavailable, "503")
	service.guard(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, `{"access_token": "gra`)
		return true
	})
	refused(t, oci.ref("web"), with(basic()), source.ErrUnavailable, "EOF")
}

func TestClientCertificate(t *testing.T) {
	charts := newRepository(t, asksForCertificate(tls.RequireAnyClientCert), newChart("web", "1.0.0"))
	charts.guard(needsLogin)
	opts := source.Options{Chart: "web", CA: charts.ca(), Cache: new(source.Cache), Credentials: source.Join(basic(), clientCertificate(t))}
	load(t, charts.URL, opts)
	opts.Credentials = basic()
	refused(t, charts.URL, opts, source.ErrUnauthorized, "certificate")
	opts.Credentials = source.Certificate([]byte(password), []byte(password))
	refused(t, charts.URL, opts, nil, "client certificate")
}

func TestCredentialsDoNotFollowRedirects(t *testing.T) {
	asks := asksForCertificate(tls.RequestClientCert)
	for name, start := range map[string]func(*httptest.Server){"another port": asks, "plain HTTP": plain} {
		t.Run(name, func(t *testing.T) {
			opts := source.Options{Chart: "web", Credentials: source.Join(basic(), clientCertificate(t))}
			storage := newRepository(t, start, newChart("web", "1.0.0"))
			// A second hop, within the other host, must not bring the header back.
			storage.guard(func(w http.ResponseWriter, r *http.Request) bool {
				if r.URL.RawQuery == "" {
					http.Redirect(w, r, r.URL.Path+"?hop=2", http.StatusFound)
				}
				return r.URL.RawQuery == ""
			})
			front := newSite(t, asks, nil)
			front.guard(func(w http.ResponseWriter, r *http.Request) bool {
				assert.Len(t, r.TLS.PeerCertificates, 1)
				return needsLogin(w, r) || redirectsTo(storage.site)(w, r)
			})
			opts.CA = front.ca()
			load(t, front.URL+"?key="+password, opts)
			storage.sawNoSecret(t)

			oci := newRegistry(t, plain, false)
			oci.push(t, newChart("web", "1.0.0"))
			blobs := newSite(t, start, oci.app)
			front.guard(func(w http.ResponseWriter, r *http.Request) bool { return needsLogin(w, r) || redirectsTo(blobs)(w, r) })
			load(t, "oci://"+front.host()+"/charts", opts)
			blobs.sawNoSecret(t)

			blobs.guard(needsLogin)
			refused(t, "oci://"+front.host()+"/charts", opts, source.ErrUnauthorized, blobs.host())
			blobs.sawNoSecret(t)
		})
	}
}

func TestCredentialsFollowRedirectsWithinTheServer(t *testing.T) {
	charts := newRepository(t, plain, newChart("web", "1.0.0"))
	charts.guard(func(w http.ResponseWriter, r *http.Request) bool {
		if strings.HasPrefix(r.URL.Path, "/moved/") {
			return needsLogin(w, r)
		}
		http.Redirect(w, r, "/moved"+r.URL.Path, http.StatusMovedPermanently)
		return true
	})
	load(t, charts.URL, source.Options{Chart: "web", Credentials: basic()})
}

func TestCredentialsStayWithTheirServer(t *testing.T) {
	asks := asksForCertificate(tls.RequestClientCert)
	other, open := newRepository(t, asks, newChart("db", "1.0.0")), newRepository(t, plain, newChart("db", "1.0.0"))
	charts := newRepository(t, asks, newChart("db", "1.0.0"), newChart("queue", "1.0.0"))
	charts.publish(t,
		newChart("web", "1.0.0", &helm.Dependency{Name: "db", Version: "1.x", Repository: other.URL}, &helm.Dependency{Name: "queue", Version: "1.x", Repository: charts.URL}),
		newChart("lax", "1.0.0", &helm.Dependency{Name: "db", Version: "1.x", Repository: open.URL}))
	charts.reindex(t, func(v *repo.ChartVersion) {
		if v.Name == "db" {
			v.URLs, v.Digest = []string{"//" + other.host() + "/" + v.URLs[0]}, ""
		}
	})
	charts.guard(needsLogin)
	opts := source.Options{CA: charts.ca(), Credentials: source.Join(basic(), clientCertificate(t))}
	for _, opts.Chart = range []string{"web", "db"} {
		load(t, charts.URL+"?key="+password, opts)
		other.sawNoSecret(t)
	}

	other.guard(needsLogin)
	opts.Chart = "web"
	refused(t, charts.URL, opts, source.ErrUnauthorized, "dependency db")
	opts.Credentials = source.Join(basic(), source.DockerConfig(dockerConfig(other.host())))
	assert.Equal(t, []string{"db-1.0.0", "queue-1.0.0"}, subcharts(load(t, charts.URL, opts)))

	opts.Chart, opts.Credentials = "lax", source.Join(basic(), source.DockerConfig(dockerConfig(open.host())))
	load(t, charts.URL, opts)
	open.sawNoSecret(t)
}

func TestSecretsAreNotPrinted(t *testing.T) {
	for _, c := range []source.Credentials{basic(), source.Token(password), source.DockerConfig([]byte(password)), source.Join(basic())} {
		holder := struct{ opts source.Options }{source.Options{Credentials: c}}
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v", holder, holder, holder), password)
	}
	s := newSite(t, plain, nil)
	s.guard(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Location", "/%zz?sig="+password)
		w.WriteHeader(http.StatusFound)
		return true
	})
	for _, ref := range []string{
		"http://" + user + ":" + password + "@" + s.host() + "/web.tgz",
		"http://" + user + ":" + password + " x@" + s.host(),
		"http://" + user + ":" + password + "/x@" + s.host(),
		"http://" + user + ":1#" + password + "@" + s.host(),
		"htp://" + password + "@" + s.host(),
		user + ":" + password + "@" + s.host() + "/charts",
		s.host() + "/web.tgz?sig=" + password,
	} {
		_, err := source.Load(t.Context(), ref, source.Options{})
		require.Error(t, err)
		assert.NotContains(t, fmt.Sprintf("%v %+v %#v", err, err, err), password)
	}
}

func TestHomeIsNeitherReadNorWritten(t *testing.T) {
	oci := newRegistry(t, plain, true)
	oci.push(t, newChart("web", "1.0.0"))
	home := t.TempDir()
	config := filepath.Join(home, "config.json")
	write(t, config, string(dockerConfig(oci.host())))
	for _, name := range []string{"HOME", "TMPDIR", "DOCKER_CONFIG", "HELM_CONFIG_HOME", "HELM_CACHE_HOME", "XDG_CACHE_HOME"} {
		t.Setenv(name, home)
	}
	t.Setenv("HELM_REGISTRY_CONFIG", config)

	refused(t, oci.ref("web"), source.Options{PlainHTTP: true}, source.ErrUnauthorized, "no login")
	load(t, oci.ref("web"), source.Options{PlainHTTP: true, Credentials: basic()})
	left, err := os.ReadDir(home)
	require.NoError(t, err)
	assert.Len(t, left, 1)
}
