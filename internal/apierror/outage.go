package apierror

import (
	"errors"
	"io"
	"net" //nolint:depguard // only for its error type

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Unreachable reports whether a connection could not be made, or broke.
func Unreachable(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

// Unavailable reports whether the server, or a proxy before it, cannot serve a request for now.
func Unavailable(err error) bool {
	return apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err) || apierrors.IsServerTimeout(err) ||
		apierrors.IsTooManyRequests(err) || apierrors.IsInternalError(err)
}
