package source

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/safehelm/safehelm/internal/invalid"
)

// Options say which chart to load and whom to trust. The zero value takes the
// latest stable version, anonymously, with no cache. Packages fmt and slog print
// only a summary, since a URL in Repositories may hold a login.
type Options struct {
	// Chart is the chart's name, when the reference is to a repository.
	Chart string
	// Version is a version or a range, such as "1.4.x". As in Helm, a range
	// takes prereleases only if it names one, as ">=1.4.0-0" does. A directory
	// or an archive is checked against it.
	Version string
	// Digest pins the content, as "sha256:" and 64 hex digits: the digest of the
	// manifest in a registry, and of the archive anywhere else.
	Digest string

	// Keyring holds OpenPGP public keys, binary or armored. Unless it is nil,
	// the chart and each dependency fetched for it need a Helm provenance file
	// signed by one of them.
	Keyring []byte
	// Verify is called with the chart and each dependency that has to be added
	// to it, before that is unpacked, and on cache hits too. Its error ends the
	// load as an [ErrVerification], unless it wraps [ErrUnavailable].
	Verify func(ctx context.Context, a Artifact) error

	// Credentials log in to servers.
	Credentials Credentials
	// Secret, if it has a name, is read on every load for more Credentials and CA.
	Secret SecretRef
	// CA holds PEM certificates to trust beside the system's.
	CA []byte
	// InsecureSkipTLSVerify accepts any certificate from the reference's server,
	// and from the token service and redirects that it names. Whoever is on the
	// network path can then read the login and replace the chart, so prefer CA.
	// For a local chart it applies to the servers of all its dependencies.
	InsecureSkipTLSVerify bool
	// PlainHTTP reaches the reference's registry without TLS. For a local chart
	// it applies to the servers of all its dependencies.
	PlainHTTP bool
	// Repositories gives the URL for a dependency's repository "@name" or
	// "alias:name", which Helm would look up in its home.
	Repositories map[string]string

	// Allow can refuse a URL or a path by returning an error, which the load's error
	// wraps. It sees each repository and request, redirects included, as an http or
	// https URL, and each path on the host as a file URL. Set it when references
	// come from people who should not reach all that this process can.
	Allow func(u *url.URL) error
	// Dial opens connections, in place of a [net.Dialer]. Loads that share a
	// cache must reach the same server by the same name.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// Cache keeps charts and listings between loads.
	Cache *Cache
	// Timeout bounds the whole load. Zero means two minutes.
	Timeout time.Duration
	// MaxArchiveBytes bounds a packed chart. Zero means 320 MiB, which is enough for
	// any chart that Helm will unpack.
	MaxArchiveBytes int64
	// MaxIndexBytes bounds an index.yaml or a list of tags. Zero means 100 MiB,
	// as in Helm.
	MaxIndexBytes int64
}

// Format implements [fmt.Formatter].
func (o Options) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "chart %q, version %q, digest %q, %v", o.Chart, o.Version, o.Digest, o.Credentials)
}

// LogValue implements [slog.LogValuer].
func (o Options) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(o)) }

// An Artifact is what a reference resolved to.
type Artifact struct {
	// Location is "oci://host/name", an archive's URL without its login and query, or a path.
	Location string
	// Version is the version that the repository lists, or the registry's tag.
	// It is empty where none was looked up.
	Version string
	// Digest is the value that pins it in [Options]. A directory has none.
	Digest string
	// Dependency is false for the chart that the caller named.
	Dependency bool
}

func (o Options) withDefaults() (Options, error) {
	if o.Timeout < 0 || o.MaxArchiveBytes < 0 || o.MaxIndexBytes < 0 {
		return o, invalid.Errorf("a timeout or a size limit is negative")
	}
	o.Timeout = cmp.Or(o.Timeout, 2*time.Minute)
	o.MaxArchiveBytes = cmp.Or(o.MaxArchiveBytes, 320<<20)
	o.MaxIndexBytes = cmp.Or(o.MaxIndexBytes, 100<<20)
	o.Chart, o.Version, o.Digest = strings.TrimSpace(o.Chart), strings.TrimSpace(o.Version), strings.TrimSpace(o.Digest)
	if o.Cache == nil {
		o.Cache = new(Cache) // dependencies often share an index
	}
	if o.Keyring != nil && len(o.Keyring) == 0 {
		return o, invalid.Errorf("Options.Keyring is empty; leave it nil to check no provenance")
	}
	if o.Digest != "" && !digestFormat.MatchString(o.Digest) {
		return o, errDigestFormat
	}
	return o, nil
}

var (
	digestFormat    = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)
	errDigestFormat = invalid.Errorf(`a digest is "sha256:" and 64 lower-case hex digits`)
)
