package source

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/safehelm/safehelm/internal/helmchart"
)

// An archive is a packed chart that has been found, but perhaps not yet read.
type archive struct {
	Artifact
	partition partition
	name      string // what its source calls the chart, if anything
	sum       string // of the packed bytes; in a registry, Digest is the manifest's
	local     bool

	content, provenance func(context.Context) ([]byte, error)
}

// open verifies and unpacks a. Every archive passes through here.
func (l *loader) open(ctx context.Context, a archive, req request) (loaded, error) {
	if req.digest != "" && req.digest != a.Digest {
		return loaded{}, fmt.Errorf("%w: %s has digest %s, not the pinned %s", ErrVerification, a.Location, a.Digest, req.digest)
	}
	if err := l.verify(ctx, a.Artifact, req); err != nil {
		return loaded{}, err
	}
	k := key{a.partition, "chart", hashOf(a.Location, a.sum, string(l.Keyring))}
	c, err := cached(ctx, l.Cache, k, forever, func(loaded) (loaded, error) { return l.unpack(ctx, a) })
	if err != nil {
		return loaded{}, err
	}
	meta := c.chart.Shared().Metadata
	if l.Keyring != nil {
		if err := signedAsListed(meta.Name, meta.Version, a); err != nil {
			return loaded{}, err
		}
	}
	if a.Version == "" {
		return c, checkVersion(meta.Version, req.version)
	}
	return c, nil
}

const gzipMagic = "\x1f\x8b"

func (l *loader) unpack(ctx context.Context, a archive) (loaded, error) {
	data, err := a.content(ctx)
	if err != nil {
		return loaded{}, err
	}
	if !a.local && !bytes.HasPrefix(data, []byte(gzipMagic)) { // usually a proxy's error page or a maintenance page
		return loaded{}, fmt.Errorf("%w: the answer from %s is not a gzipped archive", ErrUnavailable, a.Location)
	}
	if sum := digestOf(data); sum != a.sum {
		return loaded{}, fmt.Errorf("%w: the archive from %s has digest %s, not %s", ErrVerification, a.Location, sum, a.sum)
	}
	if l.Keyring != nil {
		if err := l.checkProvenance(ctx, a); err != nil {
			return loaded{}, err
		}
	}
	c, err := helmchart.FromArchive(bytes.NewReader(data))
	if err != nil {
		return loaded{}, fmt.Errorf("%s is not a usable chart: %w", a.Location, err)
	}
	return loaded{chart: c, id: a.sum, weight: weigh(c.Shared())}, nil
}

func (l *loader) verify(ctx context.Context, a Artifact, req request) error {
	if l.Verify == nil {
		return nil
	}
	a.Dependency = req.dependency
	err := l.Verify(ctx, a)
	if err == nil || errors.Is(err, ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w: %s: %w", ErrVerification, a.Location, err)
}

// A limit is a maximum size, with the text for its error message.
type limit struct {
	bytes int64
	of    string
}

func (l *loader) archiveLimit() limit {
	return limit{l.MaxArchiveBytes, "an archive (Options.MaxArchiveBytes)"}
}

func (l *loader) indexLimit() limit {
	return limit{l.MaxIndexBytes, "a listing (Options.MaxIndexBytes)"}
}

func (m limit) check(size int64) error {
	if size > m.bytes {
		return fmt.Errorf("%w: the limit is %d bytes for %s", ErrTooLarge, m.bytes, m.of)
	}
	return nil
}

// read reads r, whose size is given, or negative if unknown.
func (m limit) read(r io.Reader, size int64) ([]byte, error) {
	if err := m.check(size); err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, min(m.bytes, math.MaxInt64-1)+1))
	if err != nil {
		return nil, err
	}
	return data, m.check(int64(len(data)))
}

func digestOf(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

// hashOf hashes a list of strings, so that different lists never share an encoding.
func hashOf(parts ...string) string {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return string(h.Sum(nil))
}
