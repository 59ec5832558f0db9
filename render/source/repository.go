package source

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/safehelm/safehelm/internal/invalid"
)

// findInRepository looks a chart up in the index of the repository at base.
func (l *loader) findInRepository(ctx context.Context, base *url.URL, req request, since time.Time) (archive, error) {
	s, err := l.connect(ctx, base)
	if err != nil {
		return archive{}, err
	}
	listed, err := s.chartVersions(ctx, base, req.name, since)
	if err != nil {
		return archive{}, err
	}
	chosen, err := listed.choose(req)
	if err != nil {
		return archive{}, err
	}
	u, err := resolveURL(base, chosen.url)
	if err != nil {
		return archive{}, fmt.Errorf("the index's URL for %s %s: %w", req.name, chosen.version, err)
	}
	if u.Scheme == "oci" { // an index may list charts that are in a registry
		return l.findListedInRegistry(ctx, u, chosen, req, since)
	}
	if origin(u) != s.origin {
		if s, err = l.connect(ctx, u); err != nil {
			return archive{}, err
		}
	}
	a, err := s.archiveAt(ctx, u, cmp.Or(chosen.digest, req.digest), since)
	a.name, a.Version = req.name, chosen.version
	return a, err
}

func (l *loader) findListedInRegistry(ctx context.Context, u *url.URL, listed chartVersion, req request, since time.Time) (archive, error) {
	var inRegistry request
	if !strings.ContainsAny(path.Base(u.Path), ":@") {
		inRegistry.version = listed.version
	}
	a, err := l.findInRegistry(ctx, u, inRegistry, since)
	a.name, a.Version = req.name, listed.version
	return a, err
}

// findAtURL treats u as the URL of an archive.
func (l *loader) findAtURL(ctx context.Context, u *url.URL, req request, since time.Time) (archive, error) {
	if name := path.Base(u.Path); name == "." || name == "index.yaml" || strings.HasSuffix(u.Path, "/") {
		return archive{}, invalid.Errorf("a repository's URL needs a chart's name, in Options.Chart")
	}
	s, err := l.connect(ctx, u)
	if err != nil {
		return archive{}, err
	}
	return s.archiveAt(ctx, u, req.digest, since)
}

// archiveAt describes the archive at u. If the digest is not given, it downloads
// the archive to compute it.
func (s *server) archiveAt(ctx context.Context, u *url.URL, digest string, since time.Time) (archive, error) {
	signature := *u
	signature.Path, signature.RawPath = u.Path+".prov", u.EscapedPath()+".prov"
	a := archive{
		Artifact:   Artifact{Location: bare(u).String(), Digest: digest},
		partition:  s.partition,
		sum:        digest,
		content:    s.download(u, s.loader.archiveLimit()),
		provenance: s.download(&signature, provenanceLimit()),
	}
	if digest != "" {
		return a, nil
	}
	doc, err := s.document(ctx, u, packed(), s.loader.archiveLimit(), since)
	a.Digest, a.sum = doc.digest, doc.digest
	a.content = func(context.Context) ([]byte, error) { return doc.data, nil }
	return a, err
}

func (s *server) chartVersions(ctx context.Context, base *url.URL, name string, since time.Time) (chartVersions, error) {
	u, err := resolveURL(base, "index.yaml")
	if err != nil {
		return nil, err
	}
	index, err := s.document(ctx, u, http.Header{}, s.loader.indexLimit(), since)
	if err != nil {
		return nil, err
	}
	return cached(ctx, s.loader.Cache, key{kind: "releases", name: index.digest + name}, forever, func(chartVersions) (chartVersions, error) {
		found, err := parseIndex(index.data, name)
		if err != nil {
			return nil, fmt.Errorf("%s is not a chart repository's index: %w", bare(u), err)
		}
		return found, nil
	})
}

// resolveURL resolves a URL from the index. As in Helm, a relative one takes the
// repository's query, where some storage services expect their credential.
func resolveURL(base *url.URL, ref string) (*url.URL, error) {
	relative, err := url.Parse(ref)
	if err != nil || relative.IsAbs() {
		return parseURL(ref)
	}
	dir := bare(base)
	dir.Path = strings.TrimSuffix(strings.TrimSuffix(base.Path, "/index.yaml"), "/") + "/"
	dir.RawPath = strings.TrimSuffix(strings.TrimSuffix(base.EscapedPath(), "/index.yaml"), "/") + "/"
	u := dir.ResolveReference(relative)
	if base.RawQuery != "" && origin(u) == origin(base) {
		u.RawQuery = base.RawQuery
	}
	return u, nil
}
