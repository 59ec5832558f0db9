package source

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/printable"
)

// A failed load matches at most one of these. One that no retry will cure, as
// with [ErrVerification] and [ErrTooLarge], matches ErrInvalid of package
// render/bundle too.
var (
	// ErrNotFound means that the path, chart or version does not exist. It always
	// comes from the source itself, never from the cache.
	ErrNotFound = errors.New("not found")
	// ErrUnauthorized means that credentials are missing or were refused. Many
	// registries also answer so for a chart that does not exist.
	ErrUnauthorized = errors.New("unauthorized")
	// ErrVerification means that a digest, a signature or the caller's own check failed.
	ErrVerification = errors.New("verification failed")
	// ErrUnavailable means a fault that may pass: a broken connection, a
	// timeout, a rate limit or a server's error.
	ErrUnavailable = errors.New("unavailable")
	// ErrTooLarge means that a download is past its limit.
	ErrTooLarge = errors.New("too large")
)

// permanent marks err as not retryable, unless it wraps a temporary cause, as an error
// from the caller's Allow or Verify can.
func permanent(err error) error {
	for _, passing := range []error{ErrUnavailable, ErrNotFound, ErrUnauthorized, context.Canceled, context.DeadlineExceeded} {
		if errors.Is(err, passing) {
			return err
		}
	}
	return invalid.Mark(err)
}

// A redactedError is short and shows no URL's login or query.
type redactedError struct{ cause error }

func (e redactedError) Error() string {
	return printable.Clip(printable.Line(redact(e.cause.Error())), 1536)
}

func (e redactedError) Unwrap() error { return e.cause }

// display returns ref as an error may show it.
func display(ref string) string {
	if strings.Contains(ref, "://") {
		u, err := parseURL(ref)
		if err != nil {
			return "chart" // the end of its password cannot be found
		}
		ref = bare(u).String()
	}
	return printable.Clip(printable.Line(cmp.Or(redact(ref), "chart")), 500)
}

var (
	urlQuery = regexp.MustCompile(`[?#][^\s"]+`)
	// A login may hold an unescaped "/", and its URL may lack a scheme.
	urlLogin = regexp.MustCompile(`(://)[^\s"]*@|[^\s":/]+:[^\s"/]*@`)
	pin      = regexp.MustCompile(`@(sha256:[0-9a-f]*)`)
)

// redact drops the logins and queries of the URLs in text. Signed URLs and
// some repositories carry their credential in the query.
func redact(text string) string {
	const mark = "\x00\x00"
	text = pin.ReplaceAllString(text, mark+"$1")
	text = urlQuery.ReplaceAllString(urlLogin.ReplaceAllString(text, "$1"), "")
	return strings.ReplaceAll(text, mark, "@")
}
