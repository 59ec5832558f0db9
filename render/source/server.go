package source

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"oras.land/oras-go/v2/registry/remote/retry"
)

// A server is a client for one origin, with one identity.
type server struct {
	identity
	loader    *loader
	origin    string
	partition partition
	insecure  bool // its certificate is not verified
	// do sends a request with the login. A registry replaces it.
	do func(*http.Request) (*http.Response, error)
}

// connect prepares to talk to the repository at u. It sends nothing.
func (l *loader) connect(ctx context.Context, u *url.URL) (*server, error) {
	if err := l.allow(u); err != nil {
		return nil, err
	}
	id, err := l.identify(ctx, u)
	if err != nil {
		return nil, err
	}
	s := &server{identity: id, loader: l, origin: origin(u)}
	s.insecure = l.InsecureSkipTLSVerify && (l.home == nil || s.origin == origin(l.endpoint(l.home)))
	s.partition = partition(hashOf(
		s.origin, u.RawQuery, id.login.Username, id.login.Password, id.login.AccessToken, id.login.RefreshToken,
		id.certificate.chain, id.certificate.key, string(l.CA), strconv.FormatBool(s.insecure),
		strconv.FormatInt(l.MaxArchiveBytes, 10), strconv.FormatInt(l.MaxIndexBytes, 10),
	))
	s.do = func(req *http.Request) (*http.Response, error) {
		switch {
		case id.login.AccessToken != "":
			req.Header.Set("Authorization", "Bearer "+id.login.AccessToken)
		case id.login.Username != "" || id.login.Password != "":
			req.SetBasicAuth(id.login.Username, id.login.Password)
		}
		return s.client().Do(req)
	}
	return s, nil
}

func (s *server) client() *http.Client {
	return &http.Client{Transport: &retry.Transport{Base: s, Policy: rateLimitPolicy}, CheckRedirect: checkRedirect}
}

// A document is the body of a response.
type document struct {
	data         []byte
	digest, etag string
}

func (d document) size() int64 { return int64(cap(d.data) + len(d.etag)) }

// An answer is a successful response.
type answer struct {
	header    http.Header
	data      []byte
	unchanged bool
}

func (s *server) send(ctx context.Context, method string, u *url.URL, header http.Header, most limit) (answer, error) {
	if origin(u) != s.origin {
		return answer{}, fmt.Errorf("%s points to another server, %s", s.origin, u.Host)
	}
	req, err := http.NewRequestWithContext(ctx, method, "", nil)
	if err != nil {
		return answer{}, err
	}
	req.URL, req.Host = bare(u), u.Host
	req.URL.RawQuery = u.RawQuery
	maps.Copy(req.Header, header)
	req.Header.Set("User-Agent", userAgent)
	resp, err := s.do(req)
	if err != nil {
		return answer{}, s.sendError(u, err)
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode == http.StatusNotModified && header.Get("If-None-Match") != "":
		return answer{unchanged: true}, nil
	case resp.StatusCode != http.StatusOK:
		return answer{}, s.statusError(resp.Request.URL, resp.StatusCode)
	}
	data, err := most.read(resp.Body, resp.ContentLength)
	switch {
	case errors.Is(err, ErrTooLarge):
		return answer{}, fmt.Errorf("%s: %w", bare(u), err)
	case err != nil:
		return answer{}, fmt.Errorf("%w: %s broke off: %w", ErrUnavailable, bare(u), err)
	}
	return answer{header: resp.Header, data: data}, nil
}

const userAgent = "safehelm"

// packed returns the headers that turn off transparent decompression. Some servers
// label a .tgz as gzip encoded, and net/http would then unzip it.
func packed() http.Header {
	return http.Header{"Accept": {"application/gzip, application/octet-stream, */*"}, "Accept-Encoding": {"identity"}}
}

// download returns a function that gets the file at u.
func (s *server) download(u *url.URL, most limit) func(context.Context) ([]byte, error) {
	return func(ctx context.Context) ([]byte, error) {
		got, err := s.send(ctx, http.MethodGet, u, packed(), most)
		return got.data, err
	}
}

// document gets a file that may change, unless the cache's copy is recent or its
// ETag still matches. Last-Modified is too coarse to rely on.
func (s *server) document(ctx context.Context, u *url.URL, header http.Header, most limit, since time.Time) (document, error) {
	k := key{s.partition, "document", hashOf(u.EscapedPath(), u.RawQuery, most.of)}
	return cached(ctx, s.loader.Cache, k, since, func(old document) (document, error) {
		if old.etag != "" {
			header.Set("If-None-Match", old.etag)
		}
		got, err := s.send(ctx, http.MethodGet, u, header, most)
		if err != nil || got.unchanged {
			return old, err
		}
		return document{got.data, digestOf(got.data), got.header.Get("ETag")}, nil
	})
}
