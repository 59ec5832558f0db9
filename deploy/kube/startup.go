package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

var (
	failedCheck = regexp.MustCompile(`(?m)^\[-\]`)
	// startupCheck matches the failed readiness checks that mean that the server
	// is starting. The others, such as etcd or shutdown, have no bearing on
	// discovery or rights.
	startupCheck = regexp.MustCompile(`(?m)^\[-\](poststarthook/\S+|informer-sync|autoregister-completion) `)
)

// startedFor is less than any API server needs to restart.
const startedFor = time.Second

// A startupProbe tells whether the API server has finished starting. Until it
// has, it lists only some of its APIs and refuses what RBAC allows.
type startupProbe struct {
	client    *rest.RESTClient
	confirmed atomic.Pointer[time.Time]
}

// confirm returns nil if the server has started, and ServiceUnavailable if it has not.
func (p *startupProbe) confirm(ctx context.Context) error {
	err := p.readyz(ctx)
	if hidden(err) {
		// A starting server refuses discovery too. One that allows discovery and
		// still hides its readiness always will, as behind some proxies.
		if _, err = p.get(ctx, "/api"); hidden(err) {
			return apierrors.NewServiceUnavailable("the API server may still be starting: " + err.Error())
		} else if err != nil {
			return err
		}
		if err = p.readyz(ctx); hidden(err) {
			err = nil
		}
	}
	if err == nil {
		p.confirmed.Store(new(time.Now()))
	}
	return err
}

// await is confirm, but gives a starting server the few seconds that it usually
// needs, so that a caller who does not retry is not failed by them.
func (p *startupProbe) await(ctx context.Context) error {
	const patience, pause = 20 * time.Second, 500 * time.Millisecond
	for deadline := time.Now().Add(patience); ; {
		if err := p.confirm(ctx); !apierrors.IsServiceUnavailable(err) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// startedBy reports whether the server is known to have started before a
// request that was sent at the given time, and not to have restarted since.
func (p *startupProbe) startedBy(sent time.Time) bool {
	at := p.confirmed.Load()
	return at != nil && !at.After(sent) && time.Since(*at) < startedFor
}

func (p *startupProbe) readyz(ctx context.Context) error {
	body, err := p.get(ctx, "/readyz")
	if check := startupCheck.FindSubmatch(body); check != nil {
		return apierrors.NewServiceUnavailable(fmt.Sprintf("the API server is still starting: its check %.80q has not passed", check[1]))
	}
	if failedCheck.Match(body) {
		return nil
	}
	return err
}

// get bypasses client-go, which drops or truncates the body of a failure in plain text.
func (p *startupProbe) get(ctx context.Context, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(silent(ctx), http.MethodGet, p.client.Get().AbsPath(path).URL().String(), nil)
	if err != nil {
		return nil, err
	}
	resp, err := p.client.Client.Do(req)
	if err != nil {
		return nil, timeoutError(ctx, err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	if err == nil && resp.StatusCode != http.StatusOK {
		err = apierrors.NewGenericServerResponse(resp.StatusCode, http.MethodGet, schema.GroupResource{}, "", "GET "+path+": "+resp.Status, 0, false)
	}
	return body, timeoutError(ctx, err)
}

func hidden(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) }
