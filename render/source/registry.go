package source

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
	"oras.land/oras-go/v2/registry"
	"oras.land/oras-go/v2/registry/remote/auth"

	"github.com/safehelm/safehelm/internal/invalid"
)

const (
	// Docker's type is accepted too, so that the error can say that the reference is an image.
	manifestTypes = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, application/vnd.docker.distribution.manifest.v2+json"

	chartType       = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	legacyChartType = "application/tar+gzip"
	provenanceType  = "application/vnd.cncf.helm.chart.provenance.v1.prov"

	maxTagPages = 1000
)

func manifestLimit() limit { return limit{4 << 20, "a manifest"} }

// An ociRef is a chart in a registry. Its tag is spelt as a version is, with
// "+" where the registry has "_".
type ociRef struct {
	registry.Reference
	tag, digest string
	// fromVersion says that the tag is Options.Version, which may lack its "v".
	fromVersion bool
}

func parseOCI(u *url.URL, req request) (ociRef, error) {
	name, digest, pinned := strings.Cut(strings.Trim(u.Path, "/"), "@")
	name, tag, tagged := strings.Cut(name, ":")
	if req.name != "" {
		name = strings.TrimPrefix(name+"/"+req.name, "/")
	}
	ref := ociRef{Reference: registry.Reference{Registry: u.Host, Repository: name}, tag: tagToVersion(tag), digest: cmp.Or(digest, req.digest)}
	switch {
	case ref.ValidateRepository() != nil:
		return ref, invalid.Errorf("%q is not a valid name in a registry", name)
	case pinned && !digestFormat.MatchString(digest):
		return ref, errDigestFormat
	case req.digest != "" && req.digest != ref.digest:
		return ref, invalid.Errorf("the reference and Options.Digest pin different digests")
	case tagged && req.version != "" && req.version != ref.tag && !satisfies(ref.tag, req.version):
		return ref, invalid.Errorf("the reference's tag %q is not the version wanted, %q", tag, req.version)
	}
	if _, err := semver.NewVersion(tagToVersion(req.version)); err == nil && !tagged {
		ref.tag, ref.fromVersion, tagged = tagToVersion(req.version), true, true // as in Helm, even "1.4" is a tag here
	}
	if tagged && (registry.Reference{Reference: versionToTag(ref.tag)}).ValidateReferenceAsTag() != nil {
		return ref, invalid.Errorf("%q is not a valid tag; a range goes in Options.Version", ref.tag)
	}
	return ref, nil
}

func tagToVersion(tag string) string {
	if v, err := semver.NewVersion(strings.ReplaceAll(tag, "_", "+")); err == nil {
		return v.Original()
	}
	return tag
}

// otherSpelling adds or removes a version's leading "v".
func otherSpelling(version string) string {
	if plain, ok := strings.CutPrefix(version, "v"); ok {
		return plain
	}
	return "v" + version
}

func versionToTag(version string) string { return strings.ReplaceAll(version, "+", "_") }

// An ociRepository makes the three read calls of the OCI distribution API. Package
// oras handles authentication.
type ociRepository struct {
	*server
	base *url.URL
}

// tokens are a registry's bearer tokens for one repository.
type tokens struct{ auth.Cache }

func (tokens) size() int64 { return 8 << 10 }

func (l *loader) connectRegistry(ctx context.Context, u *url.URL, ref ociRef) (ociRepository, error) {
	at := l.endpoint(&url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: "/" + ref.Repository})
	s, err := l.connect(ctx, at)
	if err != nil {
		return ociRepository{}, err
	}
	base := &url.URL{Scheme: at.Scheme, Host: ref.Host(), Path: "/v2/" + ref.Repository}
	s.origin = origin(base) // Docker Hub's API is not on the host that names it
	r := ociRepository{s, base}
	s.do = func(req *http.Request) (*http.Response, error) {
		sent := time.Now()
		resp, reused, err := r.authorized(req, ref, forever)
		// oras renews a token after a 401, but some registries refuse an expired one with
		// another status.
		if err == nil && reused && (resp.StatusCode == http.StatusBadRequest || resp.StatusCode == http.StatusForbidden) {
			resp.Body.Close()
			resp, _, err = r.authorized(req, ref, sent)
		}
		return resp, err
	}
	return r, nil
}

// authorized sends req with tokens that are no older than since, and reports
// whether they came from the cache.
func (r ociRepository) authorized(req *http.Request, ref ociRef, since time.Time) (_ *http.Response, reused bool, _ error) {
	reused = true
	known, err := cached(req.Context(), r.loader.Cache, key{r.partition, "tokens", ref.Repository}, since, func(tokens) (tokens, error) {
		reused = false
		return tokens{auth.NewCache()}, nil
	})
	if err != nil {
		return nil, false, &refusal{err}
	}
	client := auth.Client{Client: r.client(), Cache: known.Cache, ClientID: userAgent, Credential: auth.StaticCredential(r.base.Host, r.login)}
	resp, err := client.Do(req.WithContext(auth.AppendRepositoryScope(req.Context(), ref.Reference, auth.ActionPull)))
	return resp, reused, err
}

func (l *loader) findInRegistry(ctx context.Context, u *url.URL, req request, since time.Time) (archive, error) {
	ref, err := parseOCI(u, req)
	if err != nil {
		return archive{}, err
	}
	r, err := l.connectRegistry(ctx, u, ref)
	if err != nil {
		return archive{}, err
	}
	version, manifest, err := r.resolve(ctx, ref, req.version, since)
	if err != nil {
		return archive{}, err
	}
	a, err := r.archive(ctx, manifest)
	a.name = path.Base(ref.Repository)
	a.Artifact = Artifact{Location: "oci://" + ref.Registry + "/" + ref.Repository, Version: version, Digest: manifest.digest}
	return a, err
}

// resolve returns the manifest for ref, and the version if one was looked up.
func (r ociRepository) resolve(ctx context.Context, ref ociRef, want string, since time.Time) (string, document, error) {
	version := ref.tag
	if version == "" && ref.digest == "" {
		versions, err := r.versions(ctx, since)
		if err != nil {
			return "", document{}, err
		}
		if version, err = versions.choose(want); err != nil {
			return "", document{}, err
		}
	}
	if version != "" {
		manifest, err := r.manifest(ctx, versionToTag(version), since)
		if other := otherSpelling(version); ref.fromVersion && errors.Is(err, ErrNotFound) {
			if found, otherErr := r.manifest(ctx, versionToTag(other), since); !errors.Is(otherErr, ErrNotFound) {
				version, manifest, err = other, found, otherErr
			}
		}
		// As in Helm, a digest still works after its tag is deleted, but must match a tag that exists.
		if ref.digest == "" || !errors.Is(err, ErrNotFound) {
			if err == nil && ref.digest != "" && manifest.digest != ref.digest {
				err = fmt.Errorf("%w: %s has digest %s, not the pinned %s", ErrVerification, version, manifest.digest, ref.digest)
			}
			return version, manifest, err
		}
	}
	manifest, err := r.manifest(ctx, ref.digest, forever)
	return "", manifest, err
}

func (r ociRepository) manifest(ctx context.Context, reference string, since time.Time) (document, error) {
	u := r.base.JoinPath("manifests", reference)
	header := http.Header{"Accept": {manifestTypes}}
	return cached(ctx, r.loader.Cache, key{r.partition, "manifest", u.Path}, since, func(old document) (document, error) {
		if old.digest != "" { // a HEAD does not count against pull limits
			got, err := r.send(ctx, http.MethodHead, u, header, manifestLimit())
			if errors.Is(err, ErrUnavailable) || (err == nil && got.header.Get("Docker-Content-Digest") == old.digest) {
				return old, err
			}
		}
		got, err := r.send(ctx, http.MethodGet, u, header, manifestLimit())
		if err != nil {
			return document{}, err
		}
		digest := digestOf(got.data)
		if digestFormat.MatchString(reference) && digest != reference {
			return document{}, fmt.Errorf("%w: the manifest has digest %s, not the pinned %s", ErrVerification, digest, reference)
		}
		return document{data: got.data, digest: digest}, nil
	})
}

type versionList []string

func (vs versionList) size() (total int64) {
	for _, v := range vs {
		total += int64(len(v)) + 32
	}
	return total
}

// choose picks as Helm does, which ignores tags with a leading "v". Those count
// only where Helm would find nothing.
func (vs versionList) choose(want string) (string, error) {
	plain := slices.DeleteFunc(slices.Clone(vs), func(v string) bool { return strings.HasPrefix(v, "v") })
	if i, err := choose(plain, want); err == nil {
		return plain[i], nil
	}
	i, err := choose(vs, want)
	if err != nil {
		return "", err
	}
	return vs[i], nil
}

// versions lists the tags that are strictly versions, but for a leading "v".
func (r ociRepository) versions(ctx context.Context, since time.Time) (versionList, error) {
	return cached(ctx, r.loader.Cache, key{r.partition, "tags", r.base.Path}, since, func(versionList) (versionList, error) {
		var found versionList
		var read int64
		u := r.base.JoinPath("tags", "list")
		for range maxTagPages {
			got, err := r.send(ctx, http.MethodGet, u, nil, r.loader.indexLimit())
			read += int64(len(got.data))
			if err := cmp.Or(err, r.loader.indexLimit().check(read)); err != nil {
				return nil, err
			}
			var page struct{ Tags []string }
			if err := json.Unmarshal(got.data, &page); err != nil {
				return nil, errors.New("the registry's answer is not a list of tags")
			}
			for _, tag := range page.Tags {
				if _, err := semver.StrictNewVersion(strings.TrimPrefix(tagToVersion(tag), "v")); err == nil {
					found = append(found, tagToVersion(tag))
				}
			}
			next, _, more := strings.Cut(strings.TrimPrefix(got.header.Get("Link"), "<"), ">")
			if !more {
				return found, nil
			}
			if u, err = u.Parse(next); err != nil {
				return nil, errors.New("the registry's link to more tags is not a URL")
			}
		}
		return nil, fmt.Errorf("%w: the tags fill more than %d pages", ErrTooLarge, maxTagPages)
	})
}
