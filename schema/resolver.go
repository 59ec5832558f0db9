package schema

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// ErrUnresolved is the error that a [Resolver] returns for a document that it will
// never supply.
var ErrUnresolved = errors.New("not resolved")

// A Resolver supplies schema documents from outside the chart. The chart's
// author chooses the URLs, so a Resolver must not trust them.
type Resolver interface {
	// Resolve returns the JSON at an absolute URL or URN that has no fragment. An
	// error that does not wrap [ErrUnresolved] is treated as temporary.
	Resolve(ctx context.Context, url string) ([]byte, error)
}

// ResolverFunc adapts a function to [Resolver].
type ResolverFunc func(ctx context.Context, url string) ([]byte, error)

// Resolve calls f.
func (f ResolverFunc) Resolve(ctx context.Context, url string) ([]byte, error) { return f(ctx, url) }

// An HTTPResolver fetches documents from listed hosts. The zero value fetches nothing.
type HTTPResolver struct {
	// Hosts are the only hosts contacted, redirects included. Each is matched
	// exactly, with its port if the URL has one: "schemas.example:8443".
	Hosts []string
	// AllowHTTP permits http URLs as well as https.
	AllowHTTP bool
	// MaxSize is the most bytes in one document. The default is 8 MiB.
	MaxSize int64
	// Client makes the requests. The default is http.DefaultTransport with a
	// timeout of 30 seconds.
	Client *http.Client
}

// Resolve implements [Resolver].
func (r HTTPResolver) Resolve(ctx context.Context, location string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: it is not a URL", ErrUnresolved)
	}
	if err := r.allow(req.URL); err != nil {
		return nil, err
	}
	// Fetches are rare, and an idle connection would outlive the call.
	req.Close = true
	resp, err := r.client().Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusNotFound, http.StatusGone:
		return nil, fmt.Errorf("%w: the server answered %d", ErrUnresolved, resp.StatusCode)
	default:
		return nil, fmt.Errorf("the server answered %d", resp.StatusCode)
	}
	limit := cmp.Or(r.MaxSize, 8<<20)
	data, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, fmt.Errorf("%w: it is larger than HTTPResolver.MaxSize, %d bytes", ErrUnresolved, limit)
	}
	return data, err
}

func (r HTTPResolver) client() *http.Client {
	client := *cmp.Or(r.Client, &http.Client{Timeout: 30 * time.Second})
	next := client.CheckRedirect
	client.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		if len(via) >= 10 {
			return fmt.Errorf("%w: it redirects too often", ErrUnresolved)
		}
		req.Close = true
		if err := r.allow(req.URL); err != nil || next == nil {
			return err
		}
		return next(req, via)
	}
	return &client
}

func (r HTTPResolver) allow(u *url.URL) error {
	switch {
	case u.Scheme == "http" && !r.AllowHTTP:
		return fmt.Errorf("%w: plain HTTP needs HTTPResolver.AllowHTTP", ErrUnresolved)
	case u.Scheme != "http" && u.Scheme != "https":
		return fmt.Errorf("%w: it is not an HTTP URL", ErrUnresolved)
	case u.Host == "" || !slices.ContainsFunc(r.Hosts, func(host string) bool { return strings.EqualFold(host, u.Host) }):
		return fmt.Errorf("%w: %q is not among HTTPResolver.Hosts", ErrUnresolved, u.Host)
	}
	return nil
}

// maxFetches keeps a chart from making a Resolver follow references for ever.
const maxFetches = 200

// A fetcher asks a Resolver, which may be nil, once for each document.
type fetcher struct {
	resolver Resolver
	fetched  map[string][]byte
}

func (f *fetcher) fetch(ctx context.Context, location string) ([]byte, error) {
	switch data, ok := f.fetched[location]; {
	case ok:
		return data, nil
	case f.resolver == nil:
		return nil, fmt.Errorf("%w: the chart has no such file, and Options.Resolver is not set", ErrUnresolved)
	case len(f.fetched) >= maxFetches:
		return nil, fmt.Errorf("%w: the chart names more than %d outside documents", ErrUnresolved, maxFetches)
	case f.fetched == nil:
		f.fetched = map[string][]byte{}
	}
	data, err := f.resolver.Resolve(ctx, location)
	if err == nil {
		f.fetched[location] = data
	}
	return data, err
}
