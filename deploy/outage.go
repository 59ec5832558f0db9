package deploy

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/safety"
)

// An outage tracks consecutive calls of [Deployer.Await] that failed because the
// API server was down, as during a restart.
type outage struct {
	// timeout is the release's timeout, or the default until that is known. It is zero
	// until some server has answered, so that a wrong address fails at once.
	timeout time.Duration
	since   time.Time
}

// retryAfter records the outcome of a call. It returns when to call again if the
// server is down and the timeout has not passed, and otherwise zero.
func (o *outage) retryAfter(result Result, err error, now time.Time) time.Duration {
	loaded := result.timeout > 0
	if loaded {
		o.timeout = result.timeout
	} else if o.timeout == 0 && apierrors.IsServiceUnavailable(err) {
		o.timeout = safety.DefaultTimeout
	}
	// If the release could be read, a 503 comes from an aggregated API or a webhook,
	// not the server.
	down := apierror.Unreachable(err) || !loaded && apierror.Unavailable(err)
	if !down || !Retryable(err) || classOf(err).reason != ReasonError {
		o.since = time.Time{}
		return 0
	}
	if o.since.IsZero() {
		o.since = now
	}
	return max(min(time.Second, o.since.Add(o.timeout).Sub(now)), 0)
}
