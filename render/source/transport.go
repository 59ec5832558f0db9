package source

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/safehelm/safehelm/internal/invalid"
)

const maxRedirects = 10

// rateLimitPolicy repeats a request that was answered with 429, unless the
// server asks for a longer pause than a load should take.
func rateLimitPolicy() retry.Policy {
	const maxWaitSeconds = 10
	return &retry.GenericPolicy{
		Retryable: func(resp *http.Response, err error) (bool, error) {
			if err != nil || resp.StatusCode != http.StatusTooManyRequests {
				return false, err
			}
			seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
			return seconds <= maxWaitSeconds, nil
		},
		Backoff: retry.DefaultBackoff, MaxWait: maxWaitSeconds * time.Second, MaxRetry: 3,
	}
}

// RoundTrip sends one request, which may be a redirect or for a token. Only
// the server itself is shown the client certificate.
func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	settings := tlsSettings{insecure: s.insecure}
	if origin(req.URL) == s.origin {
		settings.cert = s.certificate
	}
	transport, err := s.loader.transport(settings)
	if err == nil {
		err = s.loader.allow(req.URL)
	}
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, &refusal{err}
	}
	return transport.RoundTrip(req)
}

// checkRedirect keeps credentials within the first request's origin. Left to
// itself, net/http hands them to subdomains, to other ports and to plain HTTP.
func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return &refusal{fmt.Errorf("%s redirects more than %d times", bare(via[0].URL), maxRedirects)}
	}
	req.Header.Del("Referer") // which would carry the query
	if !slices.ContainsFunc(via, func(r *http.Request) bool { return origin(r.URL) != origin(req.URL) }) {
		return nil
	}
	req.Header.Del("Authorization")
	if req.Method == http.MethodPost { // for a token, with the secret in its body
		return &refusal{fmt.Errorf("%s redirects a login to %s", bare(via[0].URL), req.URL.Host)}
	}
	return nil
}

// tlsSettings are the TLS options that can differ between the servers of one load.
type tlsSettings struct {
	cert     certificate
	insecure bool
}

// transport returns this call's own connections, so that none outlives it and
// none that was opened with one tenant's certificate serves another.
func (l *loader) transport(settings tlsSettings) (*http.Transport, error) {
	if t := l.transports[settings]; t != nil {
		return t, nil
	}
	config := &tls.Config{InsecureSkipVerify: settings.insecure}
	if len(l.CA) > 0 {
		roots, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !roots.AppendCertsFromPEM(l.CA) {
			return nil, invalid.Errorf("Options.CA holds no PEM certificate")
		}
		config.RootCAs = roots
	}
	if cert := settings.cert; cert != (certificate{}) {
		pair, err := tls.X509KeyPair([]byte(cert.chain), []byte(cert.key))
		if err != nil {
			return nil, fmt.Errorf("the client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	l.transports[settings] = &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            l.Dial,
		TLSClientConfig:        config,
		MaxResponseHeaderBytes: 1 << 20,
	}
	return l.transports[settings], nil
}

func (l *loader) hangUp() {
	for _, t := range l.transports {
		t.CloseIdleConnections()
	}
}

// sendError classifies a failure to get any response from u. It keeps no URL from err.
func (s *server) sendError(u *url.URL, err error) error {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.error
	}
	if errors.Is(err, auth.ErrBasicCredentialNotFound) {
		return s.statusError(u, http.StatusUnauthorized)
	}
	if token, ok := errors.AsType[*errcode.ErrorResponse](err); ok {
		// OAuth reports bad credentials as 400. A token service's 404 does not mean that
		// the chart is missing.
		if token.StatusCode == http.StatusBadRequest || token.StatusCode == http.StatusNotFound {
			return fmt.Errorf("%w: the token service %s answered %d", ErrUnauthorized, bare(token.URL), token.StatusCode)
		}
		return s.statusError(token.URL, token.StatusCode)
	}
	failed, ok := errors.AsType[*url.Error](err)
	if !ok { // the login could not be made
		kind := ErrUnauthorized
		if _, broke := errors.AsType[net.Error](err); broke || errors.Is(err, io.ErrUnexpectedEOF) {
			kind = ErrUnavailable
		}
		return fmt.Errorf("%w: %s", kind, redact(err.Error()))
	}
	text := fmt.Sprintf("%s: %s", redact(failed.URL), redact(failed.Err.Error()))
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%s; a private authority goes in Options.CA", text)
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return invalid.Errorf("%s; use an http URL, or Options.PlainHTTP for a registry", text)
	}
	// crypto/tls does not export the type of a peer's alert.
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" && strings.Contains(op.Err.Error(), "certificate") {
		return fmt.Errorf("%w: %s", ErrUnauthorized, text)
	}
	return fmt.Errorf("%w: %s", ErrUnavailable, text)
}

// statusError leaves out the response's body, which may echo a credential.
func (s *server) statusError(u *url.URL, status int) error {
	text := fmt.Sprintf("%s answered %d %s", bare(u), status, http.StatusText(status))
	switch {
	case status == http.StatusNotFound || status == http.StatusGone:
		return fmt.Errorf("%w: %s", ErrNotFound, text)
	case status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= 500:
		return fmt.Errorf("%w: %s", ErrUnavailable, text)
	case status != http.StatusUnauthorized && status != http.StatusForbidden && status != http.StatusProxyAuthRequired:
		return errors.New(text)
	case s.login == auth.EmptyCredential:
		text += "; no login was given for this server"
	case strings.HasSuffix(s.login.Password, "\n"):
		text += "; the password ends in a line break"
	}
	return fmt.Errorf("%w: %s", ErrUnauthorized, text)
}
