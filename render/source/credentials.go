package source

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"oras.land/oras-go/v2/registry/remote/auth"
)

// Credentials log in to servers. The zero value is anonymous. They are opaque,
// so that no way of printing or encoding them shows a secret.
//
// [Basic], [Token] and [Certificate] are for the server in the reference given
// to [Load], and go to no other scheme, host or port. Dependencies elsewhere,
// and all those of a local chart, need [DockerConfig] or [Callback].
type Credentials struct {
	// find is told whether the server is the one that the credentials were given for.
	find func(ctx context.Context, server *url.URL, own bool) (identity, error)
}

// Format implements [fmt.Formatter].
func (c Credentials) Format(f fmt.State, _ rune) {
	if c.find == nil {
		_, _ = fmt.Fprint(f, "no credentials")
		return
	}
	_, _ = fmt.Fprint(f, "credentials")
}

// LogValue implements [slog.LogValuer].
func (c Credentials) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }

// An identity is the login and client certificate to send to one server.
type identity struct {
	login       auth.Credential
	certificate certificate
}

type certificate struct{ chain, key string }

// Basic is a user name and password. A registry may have them sent on to its
// token service, as its protocol requires.
func Basic(username, password string) Credentials {
	return fixed(identity{login: auth.Credential{Username: username, Password: password}})
}

// Token is a bearer token. Space around it, such as a file's last line break,
// is dropped.
func Token(token string) Credentials {
	return fixed(identity{login: auth.Credential{AccessToken: strings.TrimSpace(token)}})
}

// Certificate is a TLS client certificate with its key, both in PEM.
func Certificate(certPEM, keyPEM []byte) Credentials {
	return fixed(identity{certificate: certificate{string(certPEM), string(keyPEM)}})
}

func fixed(id identity) Credentials {
	return Credentials{func(_ context.Context, _ *url.URL, own bool) (identity, error) {
		if !own {
			return identity{}, nil
		}
		return id, nil
	}}
}

// Callback asks f for the credentials of each repository, given as an http or
// https URL, and uses the answer only for that repository. Charts name their
// dependencies' servers, so f must check the host and return the zero value for
// hosts that it does not know.
//
// It runs on every load, cached or not, because its answer selects the cache's
// partition. Its error is wrapped, so it can return [ErrUnavailable].
func Callback(f func(ctx context.Context, repository *url.URL) (Credentials, error)) Credentials {
	return Credentials{func(ctx context.Context, server *url.URL, _ bool) (identity, error) {
		c, err := f(ctx, bare(server))
		if err != nil {
			return identity{}, fmt.Errorf("get credentials for %s: %w", server.Host, err)
		}
		return c.identity(ctx, server, true)
	}}
}

// Join combines credentials. A server gets the first login that is meant for
// it, and the first certificate.
func Join(all ...Credentials) Credentials {
	all = slices.Clone(all)
	return Credentials{func(ctx context.Context, server *url.URL, own bool) (identity, error) {
		var joined identity
		for _, c := range all {
			id, err := c.identity(ctx, server, own)
			if err != nil {
				return identity{}, err
			}
			joined = identity{cmp.Or(joined.login, id.login), cmp.Or(joined.certificate, id.certificate)}
		}
		return joined, nil
	}}
}

func (c Credentials) identity(ctx context.Context, server *url.URL, own bool) (identity, error) {
	if c.find == nil {
		return identity{}, nil
	}
	return c.find(ctx, server, own)
}

// identify chooses the credentials for the server at u.
func (l *loader) identify(ctx context.Context, u *url.URL) (identity, error) {
	own := l.home != nil && origin(u) == origin(l.endpoint(l.home))
	var id identity
	// Only the caller can choose to send a secret in the clear, never a chart.
	if own || u.Scheme == "https" || (l.home == nil && l.PlainHTTP) {
		var err error
		if id, err = l.Credentials.identity(ctx, u, own); err != nil {
			return identity{}, err
		}
	}
	if strings.ContainsFunc(id.login.AccessToken, unicode.IsControl) {
		return identity{}, fmt.Errorf("the token for %s holds a line break or another control character", u.Host)
	}
	user := u.User
	if user == nil && own {
		user = l.home.User
	}
	if user != nil {
		password, _ := user.Password()
		id.login = cmp.Or(id.login, auth.Credential{Username: user.Username(), Password: password})
	}
	return id, nil
}

// endpoint returns the http or https URL for u, which may be an oci one.
func (l *loader) endpoint(u *url.URL) *url.URL {
	if u.Scheme != "oci" {
		return u
	}
	out := *u
	out.Scheme = "https"
	if l.PlainHTTP && (l.home == nil || strings.EqualFold(u.Host, l.home.Host)) {
		out.Scheme = "http"
	}
	return &out
}

// origin is the scheme, host and port, to which a credential is confined.
func origin(u *url.URL) string {
	port := "443"
	if u.Scheme == "http" {
		port = "80"
	}
	return u.Scheme + "://" + strings.ToLower(u.Hostname()) + ":" + cmp.Or(u.Port(), port)
}
