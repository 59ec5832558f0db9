package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/render/chart"
)

// Load returns the chart at ref, with the declared dependencies that its
// charts/ lacks. A reference is one of:
//
//	./charts/web                             a directory
//	./web-1.4.0.tgz                          an archive
//	https://charts.example/web-1.4.0.tgz     an archive
//	https://charts.example                   a repository, with Options.Chart
//	oci://registry.example/charts/web        a registry; may end in :TAG, @DIGEST or both
//
// It retries only after a short rate limit. The caller should retry other errors,
// unless the error matches ErrInvalid of package render/bundle.
func Load(ctx context.Context, ref string, opts Options) (*chart.Chart, error) {
	ref = strings.TrimSpace(ref)
	return run(ctx, ref, opts, func(ctx context.Context, l *loader) (loaded, error) {
		if ref == "" {
			return loaded{}, invalid.Errorf("the reference is empty")
		}
		if !strings.Contains(ref, "://") {
			return l.local(ctx, place{path: ref}, l.root())
		}
		u, err := parseURL(ref)
		if err != nil {
			return loaded{}, err
		}
		l.home = u
		return l.remote(ctx, u, l.root())
	})
}

// LoadFS is like [Load] for the directory or archive called name in fsys. A
// file:// dependency must lie within fsys too.
//
// Embed a chart with the "all:" prefix, or go:embed drops _helpers.tpl.
func LoadFS(ctx context.Context, fsys fs.FS, name string, opts Options) (*chart.Chart, error) {
	return run(ctx, name, opts, func(ctx context.Context, l *loader) (loaded, error) {
		if fsys == nil {
			return loaded{}, invalid.Errorf("the file system is nil")
		}
		return l.local(ctx, place{fsys: fsys, path: path.Clean(name)}, l.root())
	})
}

// A loader is the state of one call.
type loader struct {
	Options
	started    time.Time
	home       *url.URL // the caller's reference; nil if that is local
	transports map[tlsSettings]*http.Transport
	within     []string // the ids of the directories being completed
	added      int      // dependencies so far
	addedBytes int64    // and their weight
}

// A request names the chart, version and digest to find at a location.
type request struct {
	name, version, digest string
	dependency            bool
}

func (l *loader) root() request {
	return request{name: l.Chart, version: l.Version, digest: l.Digest}
}

// A loaded chart has an id for the files that it came from. The chart's digest is
// not enough, because it leaves out Chart.lock and the layout of values.yaml.
type loaded struct {
	chart  *helmchart.Chart
	id     string
	weight int64
}

func run(ctx context.Context, ref string, opts Options, load func(context.Context, *loader) (loaded, error)) (_ *chart.Chart, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("panic: %v", r)
		}
		if err != nil {
			err = &helmchart.LoadError{What: display(ref), Cause: redactedError{err}}
		}
	}()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if opts, err = opts.withDefaults(); err != nil {
		return nil, err
	}
	if opts, err = opts.withSecret(ctx); err != nil {
		return nil, err
	}
	l := &loader{Options: opts, started: time.Now(), transports: map[tlsSettings]*http.Transport{}}
	defer l.hangUp()

	limited, cancel := context.WithTimeout(ctx, opts.Timeout)
	defer cancel()
	result, err := load(limited, l)
	switch {
	case err == nil:
		return (*chart.Chart)(result.chart), nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case limited.Err() != nil:
		return nil, fmt.Errorf("%w: not done within %s (Options.Timeout)", ErrUnavailable, opts.Timeout)
	case errors.Is(err, ErrVerification) || errors.Is(err, ErrTooLarge):
		return nil, permanent(err)
	}
	return nil, err
}

func (l *loader) remote(ctx context.Context, u *url.URL, req request) (loaded, error) {
	find := l.findInRepository
	switch {
	case u.Scheme == "oci":
		find = l.findInRegistry
	case req.name == "":
		find = l.findAtURL
	}
	var c loaded
	a, err := find(ctx, u, req, l.fresh())
	if err == nil {
		c, err = l.open(ctx, a, req)
	}
	// A cached listing may predate the chart, so these two errors are checked against a fresh one.
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrVerification) {
		current, findErr := find(ctx, u, req, l.started)
		if findErr != nil {
			return loaded{}, findErr
		}
		if current.Artifact != a.Artifact {
			c, err = l.open(ctx, current, req)
		}
	}
	if err != nil || req.dependency {
		return c, err
	}
	return l.complete(ctx, c, nil)
}

func parseURL(ref string) (*url.URL, error) {
	u, err := url.Parse(ref)
	switch {
	case err != nil || strings.Contains(u.Fragment, "@"):
		// The parser's message quotes the URL, password and all.
		return nil, invalid.Errorf("it is not a valid URL; a login in it must be percent-encoded")
	case u.Scheme != "oci" && u.Scheme != "https" && u.Scheme != "http":
		return nil, invalid.Errorf("the scheme is %q, not oci, https or http", u.Scheme)
	case u.Host == "":
		return nil, invalid.Errorf("the URL has no host")
	}
	return u, nil
}

// allow passes a copy of u, without its login, to Options.Allow.
func (l *loader) allow(u *url.URL) error {
	if l.Allow == nil {
		return nil
	}
	if err := l.Allow(bare(u)); err != nil {
		return &refusal{permanent(fmt.Errorf("%s is not allowed: %w", bare(u), err))}
	}
	return nil
}

// A refusal is this package's own reason not to send a request. The type
// distinguishes it from a network error once the HTTP client has wrapped it.
type refusal struct{ error }

func (r *refusal) Unwrap() error { return r.error }

// bare returns u without the parts that can hold a credential.
func bare(u *url.URL) *url.URL {
	return &url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}
}
