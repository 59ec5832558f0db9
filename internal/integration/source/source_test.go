package source_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	helmregistry "helm.sh/helm/v3/pkg/registry"
	"helm.sh/helm/v3/pkg/repo"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/source"
)

func TestEverySourceGivesTheSameChart(t *testing.T) {
	web := newChart("web", "1.4.0+b.7")
	charts, oci := newRepository(t, plain, web), newRegistry(t, plain, false)
	digest := oci.push(t, web)
	dir := unpacked(t, web, t.TempDir())
	want := load(t, dir, source.Options{}).Digest()

	for ref, name := range map[string]string{
		charts.path("web-1.4.0+b.7.tgz"):    "",
		charts.URL + "/web-1.4.0+b.7.tgz":   "",
		charts.URL:                          "web",
		charts.URL + "/":                    "web",
		charts.URL + "/index.yaml":          "web",
		" " + charts.URL + "/stable\n":      "web\n",
		oci.ref("web"):                      "",
		oci.ref(""):                         "web",
		oci.ref("web:1.4.0+b.7"):            "",
		oci.ref("web:1.4.0_b.7"):            "",
		oci.ref("web@" + digest):            "",
		oci.ref("web:1.4.0_b.7@" + digest):  "",
		oci.ref("web:1.4.0_gone@" + digest): "",
	} {
		assert.Equal(t, want, load(t, ref, source.Options{Chart: name, PlainHTTP: true}).Digest(), ref)
	}
	for root, name := range map[string]string{dir: ".", filepath.Dir(dir): "./web/", charts.dir: "web-1.4.0+b.7.tgz"} {
		c, err := source.LoadFS(t.Context(), os.DirFS(root), name, source.Options{})
		require.NoError(t, err)
		assert.Equal(t, want, c.Digest(), name)
	}
}

func TestVersionsResolveAsInHelm(t *testing.T) {
	charts, oci := newRepository(t, plain), newRegistry(t, plain, false)
	for _, v := range []string{"0.9.0", "1.4.0", "1.4.2", "1.4.10", "1.5.0-rc.1", "1.5.0-rc.10", "1.3.0+b.7", "2.0.0", "v2.1.0", "3.0.0-alpha"} {
		charts.publish(t, newChart("web", v))
		oci.push(t, newChart("web", v))
	}
	index, err := repo.LoadIndexFile(charts.path("index.yaml"))
	require.NoError(t, err)
	ociURL, err := url.Parse(oci.ref("web"))
	require.NoError(t, err)

	helmRepository := func(want string) (string, error) {
		v, err := index.Get("web", want)
		if err != nil {
			return "", err
		}
		return v.Version, nil
	}
	helmRegistry := func(want string) (string, error) {
		u, err := oci.helm.ValidateReference(oci.ref("web"), want, new(*ociURL))
		if err != nil {
			return "", err
		}
		pulled, err := oci.helm.Pull(u.Host+"/"+u.Path, helmregistry.PullOptWithChart(true))
		if err != nil {
			return "", err
		}
		return pulled.Chart.Meta.Version, nil
	}
	cache := new(source.Cache)
	for _, want := range []string{
		"", "*", "1.4.x", "1.4", "1", "~1.4.0", "^1", "^1.0.0-0", ">=0.0.0-0", "1.5.x", "1.5.0-rc.1", "~1.5.0-rc", "1.3.0", "1.3.x", "1.3.0+b.7",
		"1.3.0+other", "v1.4.0", "2.1.0", "v2.1.0", "^2", ">1.4.0 <1.4.10", ">=1.4.0, !=1.4.10, <2", "0.x || 1.3.x", "1.0 - 1.4.5", "9.x", "latest",
	} {
		for ref, oracle := range map[string]func(string) (string, error){charts.URL: helmRepository, oci.ref(""): helmRegistry} {
			expected, helmErr := oracle(want)
			// Helm finds no tag whose leading "v" differs.
			if other, ok := map[string]string{"v1.4.0": "1.4.0", "2.1.0": "v2.1.0"}[want]; ok && helmErr != nil {
				expected, helmErr = oracle(other)
			}
			c, err := source.Load(t.Context(), ref, source.Options{Chart: "web", Version: want, PlainHTTP: true, Cache: cache})
			if assert.Equal(t, helmErr == nil, err == nil, "%s %q: Helm: %v; ours: %v", ref, want, helmErr, err) {
				assert.Equal(t, expected, c.Version(), "%s %q", ref, want)
			}
		}
	}
}

func TestTagsOverSeveralPages(t *testing.T) {
	oci := newRegistry(t, plain, false)
	for _, v := range []string{"1.0.0", "1.1.0", "1.2.0"} {
		oci.push(t, newChart("web", v))
	}
	oci.guard(func(_ http.ResponseWriter, r *http.Request) bool {
		if r.URL.RawQuery == "" {
			r.URL.RawQuery = "n=1"
		}
		return false
	})
	assert.Equal(t, "1.2.0", load(t, oci.ref("web"), source.Options{PlainHTTP: true}).Version())
	assert.Contains(t, oci.take()[2].URL.RawQuery, "last=1.1.0")

	other := newSite(t, plain, oci.app)
	oci.guard(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Link", "<"+other.URL+`/v2/charts/web/tags/list>; rel="next"`)
		fmt.Fprint(w, "{}")
		return true
	})
	refused(t, oci.ref("web"), source.Options{PlainHTTP: true}, nil, "another server")
	assert.Empty(t, other.take())
}

func TestIndexInFrontOfRegistry(t *testing.T) {
	charts, oci := newRepository(t, secure, newChart("web", "1.0.0+a")), newRegistry(t, secure, false)
	digest := oci.push(t, edited(newChart("web", "1.0.0+a")))
	for _, ref := range []string{oci.ref("web:1.0.0_a"), oci.ref("web")} {
		charts.reindex(t, func(v *repo.ChartVersion) { v.URLs = []string{ref} })
		assert.Equal(t, "edited", load(t, charts.URL, source.Options{Chart: "web", CA: charts.ca(), Digest: digest}).AppVersion())
	}
}

func TestArchiveLabelledAsGzipEncoded(t *testing.T) {
	charts := newRepository(t, plain, newChart("web", "1.0.0"))
	charts.guard(func(w http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			w.Header().Set("Content-Encoding", "gzip")
		}
		return false
	})
	assert.Equal(t, "web", load(t, charts.URL, source.Options{Chart: "web"}).Name())
}

func TestBadInputNamesItsCause(t *testing.T) {
	charts, oci := newRepository(t, plain, newChart("web", "1.0.0"), newChart("next", "2.0.0-rc.1")), newRegistry(t, plain, false)
	oci.push(t, newChart("web", "1.0.0"))
	dir := unpacked(t, newChart("web", "1.0.0"), t.TempDir())
	write(t, charts.path("page.tgz"), "<html>Sign in</html>")
	tls := newRepository(t, secure)
	pin := sum(nil)

	type options = source.Options
	for _, c := range []struct {
		ref   string
		opts  options
		kind  error
		cause string
	}{
		{"", options{}, bundle.ErrInvalid, "reference is empty"},
		{dir + "/nothing\x1b[2J", options{}, source.ErrNotFound, `nothing\x1b[2J`},
		{filepath.Dir(dir), options{}, source.ErrNotFound, "no Chart.yaml"},
		{dir, options{Version: "2.x"}, source.ErrNotFound, "the highest is 1.0.0"},
		{dir, options{Chart: "web"}, bundle.ErrInvalid, "this is a path"},
		{dir, options{Timeout: -1}, bundle.ErrInvalid, "negative"},
		{dir, options{Digest: "abc"}, bundle.ErrInvalid, "64 lower-case hex"},
		{os.DevNull, options{}, bundle.ErrInvalid, "not a regular file"},
		{charts.path("web-1.0.0.tgz"), options{Version: "2.x"}, source.ErrNotFound, "no version matches"},
		{charts.path("web-1.0.0.tgz"), options{MaxArchiveBytes: 10}, source.ErrTooLarge, "MaxArchiveBytes"},
		{"ftp://" + charts.host(), options{}, bundle.ErrInvalid, "scheme"},
		{"https:///web", options{}, bundle.ErrInvalid, "no host"},
		{charts.URL, options{}, bundle.ErrInvalid, "Options.Chart"},
		{charts.URL + "/page.tgz", options{}, source.ErrUnavailable, "not a gzipped archive"},
		{charts.path("page.tgz"), options{}, bundle.ErrInvalid, "not a gzipped archive"},
		{charts.URL + "/none.tgz", options{}, source.ErrNotFound, "404"},
		{charts.URL, options{Chart: "wbe"}, source.ErrNotFound, `no chart "wbe"`},
		{charts.URL, options{Chart: "next"}, source.ErrNotFound, "only prereleases"},
		{charts.URL, options{Chart: "web", Version: "one"}, bundle.ErrInvalid, "neither a version nor a range"},
		{charts.URL, options{Chart: "web", MaxIndexBytes: 10}, source.ErrTooLarge, "MaxIndexBytes"},
		{charts.URL, options{Chart: "web", MaxArchiveBytes: 10}, source.ErrTooLarge, "MaxArchiveBytes"},
		{tls.URL, options{Chart: "web"}, nil, "Options.CA"},
		{tls.URL, options{Chart: "web", CA: []byte("text")}, bundle.ErrInvalid, "no PEM certificate"},
		{oci.ref("web"), options{}, bundle.ErrInvalid, "Options.PlainHTTP"},
		{oci.ref("wbe"), options{PlainHTTP: true}, source.ErrNotFound, "404"},
		{oci.ref("web:2.0.0"), options{PlainHTTP: true}, source.ErrNotFound, "404"},
		{oci.ref("web"), options{PlainHTTP: true, MaxArchiveBytes: 10}, source.ErrTooLarge, "MaxArchiveBytes"},
		{oci.ref("web"), options{PlainHTTP: true, MaxIndexBytes: 10}, source.ErrTooLarge, "MaxIndexBytes"},
		{oci.ref("Web"), options{}, bundle.ErrInvalid, "not a valid name"},
		{oci.ref(""), options{Chart: "../web"}, bundle.ErrInvalid, "not a valid name"},
		{oci.ref("web:^1.0"), options{}, bundle.ErrInvalid, "a range goes in Options.Version"},
		{oci.ref("web:1.0.0"), options{Version: "2.0.0"}, bundle.ErrInvalid, "not the version wanted"},
		{oci.ref("web@sha256:12"), options{}, bundle.ErrInvalid, "64 lower-case hex"},
		{oci.ref("web@" + pin), options{Digest: sum([]byte("x"))}, bundle.ErrInvalid, "different digests"},
	} {
		t.Run(c.cause, func(t *testing.T) { refused(t, c.ref, c.opts, c.kind, c.cause) })
	}
}

func TestServerFaultsAreSorted(t *testing.T) {
	s := newSite(t, plain, http.NotFoundHandler())
	try := func(g gate, opts source.Options, kind error, cause string) {
		t.Helper()
		s.guard(g)
		opts.Chart, opts.PlainHTTP = "web", true
		refused(t, s.URL+"?key="+password, opts, kind, cause)
		refused(t, "oci://"+s.host(), opts, kind, cause)
	}
	for status, kind := range map[int]error{
		400: nil, 401: source.ErrUnauthorized, 403: source.ErrUnauthorized, 404: source.ErrNotFound, 304: nil,
		408: source.ErrUnavailable, 429: source.ErrUnavailable, 500: source.ErrUnavailable, 503: source.ErrUnavailable,
	} {
		try(answers(status), source.Options{}, kind, fmt.Sprint("answered ", status))
	}
	try(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Length", "1000")
		fmt.Fprint(w, "apiVersion: v1\n")
		return true
	}, source.Options{}, source.ErrUnavailable, "broke off")
	try(func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }, source.Options{}, source.ErrUnavailable, "EOF")
	try(func(w http.ResponseWriter, _ *http.Request) bool {
		fmt.Fprint(w, "<html>"+password)
		return true
	}, source.Options{}, nil, "is not a")
	try(func(w http.ResponseWriter, r *http.Request) bool {
		http.Redirect(w, r, r.URL.String(), http.StatusFound)
		return true
	}, source.Options{}, nil, "redirects more than")
	try(func(w http.ResponseWriter, _ *http.Request) bool {
		for {
			if _, err := w.Write(make([]byte, 4096)); err != nil {
				return true
			}
		}
	}, source.Options{MaxIndexBytes: 1 << 16}, source.ErrTooLarge, "65536 bytes")
	try(func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	}, source.Options{Timeout: 20 * time.Millisecond}, source.ErrUnavailable, "Options.Timeout")
}

func TestCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := newSite(t, plain, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	_, err := source.Load(ctx, s.URL, source.Options{Chart: "web"})
	require.ErrorIs(t, err, context.Canceled)
	assert.NotErrorIs(t, err, source.ErrUnavailable)
	assert.NotErrorIs(t, err, bundle.ErrInvalid)
}

func TestNoConnectionOutlivesALoad(t *testing.T) {
	charts := newRepository(t, secure, newChart("web", "1.0.0"))
	var dialled []net.Conn
	load(t, charts.URL, source.Options{Chart: "web", CA: charts.ca(), Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		dialled = append(dialled, conn)
		return conn, err
	}})
	require.Len(t, dialled, 1)
	assert.ErrorIs(t, dialled[0].Close(), net.ErrClosed)
}

func TestAllow(t *testing.T) {
	charts, other := newRepository(t, plain, newChart("web", "1.0.0")), newRepository(t, plain, newChart("web", "1.0.0"))
	errPolicy := errors.New("not on the list")
	opts := source.Options{Chart: "web", Cache: new(source.Cache)}
	load(t, other.URL, opts)
	other.take()

	opts.Allow = func(u *url.URL) error {
		if u.Host != charts.host() {
			return errPolicy
		}
		return nil
	}
	assert.ErrorIs(t, refusal(t, other.URL, opts, bundle.ErrInvalid, "not allowed"), errPolicy, "though cached")
	assert.ErrorIs(t, refusal(t, charts.path("web-1.0.0.tgz"), source.Options{Allow: opts.Allow}, bundle.ErrInvalid, "file://"), errPolicy)
	charts.guard(redirectsTo(other.site))
	assert.ErrorIs(t, refusal(t, charts.URL, opts, bundle.ErrInvalid, "not allowed"), errPolicy)
	assert.Empty(t, other.take())
	charts.guard(nil)
	load(t, charts.URL, opts)
}

func TestACallbackThatCouldNotDecideIsRetried(t *testing.T) {
	dir := unpacked(t, newChart("web", "1.0.0"), t.TempDir())
	for _, cause := range []error{source.ErrUnavailable, source.ErrUnauthorized, context.DeadlineExceeded} {
		for _, opts := range []source.Options{
			{Allow: func(*url.URL) error { return cause }},
			{Verify: func(context.Context, source.Artifact) error { return cause }},
		} {
			_, err := source.Load(t.Context(), dir, opts)
			assert.ErrorIs(t, err, cause)
			assert.NotErrorIs(t, err, bundle.ErrInvalid)
		}
	}
}

func TestDeployerRetriesOnlyWhatARetryCanCure(t *testing.T) {
	dir := t.TempDir()
	cluster := deploytest.NewCluster(deploytest.Options{Namespaces: []string{"shop"}})
	deployer := deploy.New(cluster, helmstore.New(cluster), deploy.Options{})
	release := deploy.Release{Name: "web", Namespace: "shop"}
	release.Source = bundle.SourceFunc(func(ctx context.Context, _ bundle.Request) (bundle.Input, error) {
		_, err := source.Load(ctx, dir, source.Options{})
		return bundle.Input{}, err
	})

	_, err := deployer.Reconcile(t.Context(), release)
	require.ErrorIs(t, err, source.ErrNotFound)
	assert.True(t, deploy.Retryable(err))

	write(t, filepath.Join(dir, "Chart.yaml"), "name: [")
	_, err = deployer.Reconcile(t.Context(), release)
	require.ErrorIs(t, err, deploy.ErrInvalid)
	assert.False(t, deploy.Retryable(err))
}
