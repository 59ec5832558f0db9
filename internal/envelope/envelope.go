// Package envelope frames stored JSON so that a reader can tell a whole
// document from an empty, truncated, altered or newer one.
//
// The frame is one header line followed by a gzip stream:
//
//	safehelm-<kind> <version> sha256:<hex digest of the uncompressed JSON>\n
package envelope

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/safehelm/safehelm/internal/gz"
)

// MaxSize bounds the uncompressed payload.
const MaxSize = 256 << 20

// ErrVersion marks an envelope in a format version that this one cannot read.
var ErrVersion = errors.New("unsupported format version")

// A Format is one kind of document at its current version.
type Format struct {
	Kind    string
	Version int
}

// Digest returns the digest that the header of payload carries.
func Digest(payload []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(payload))
}

// Wrap frames payload.
func (f Format) Wrap(payload []byte) []byte {
	return gz.Append(fmt.Appendf(nil, "safehelm-%s %d %s\n", f.Kind, f.Version, Digest(payload)), payload)
}

// Unwrap returns the payload of data, once its digest has been verified.
func (f Format) Unwrap(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, errors.New("it is empty")
	}
	header, body, whole := bytes.Cut(data, []byte("\n"))
	magic := "safehelm-" + f.Kind + " "
	n := min(len(header), len(magic))
	if string(header[:n]) != magic[:n] || whole && n < len(magic) {
		return nil, fmt.Errorf("it is not a safehelm %s", f.Kind)
	}
	if !whole {
		return nil, errors.New("it is cut short")
	}
	version, digest, _ := strings.Cut(string(header[n:]), " ")
	if version != strconv.Itoa(f.Version) {
		return nil, fmt.Errorf("%w %.10q: this build reads version %d", ErrVersion, version, f.Version)
	}
	payload, err := inflate(body)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return nil, errors.New("it is cut short")
	case err != nil:
		return nil, fmt.Errorf("it is damaged: %w", err)
	case len(payload) > MaxSize:
		return nil, fmt.Errorf("it unpacks to more than %d MiB", MaxSize>>20)
	case Digest(payload) != digest:
		return nil, errors.New("its content does not match its digest")
	}
	return payload, nil
}

func inflate(body []byte) ([]byte, error) {
	r := bytes.NewReader(body)
	zr, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	zr.Multistream(false)
	payload, err := io.ReadAll(io.LimitReader(zr, MaxSize+1))
	if err == nil && len(payload) <= MaxSize && r.Len() > 0 {
		return nil, fmt.Errorf("%d stray bytes follow its end", r.Len())
	}
	return payload, err
}
