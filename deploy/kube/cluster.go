package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/safehelm/safehelm/deploy"
)

// defaultTimeout is the API server's own limit on a request.
const defaultTimeout = time.Minute

// Options configure a [Cluster]. The zero value is ready to use.
type Options struct {
	// Warn receives the server's warnings, such as that an API is deprecated, with the
	// context of the call that caused them. The message is safe to print. It may be
	// called concurrently. By default warnings are dropped.
	Warn func(ctx context.Context, about deploy.Ref, message string)
	// HTTPClient, if set, is used in place of one built from the configuration,
	// and must carry the credentials, as a controller manager's client does.
	HTTPClient *http.Client
}

// A Cluster is a connection to an API server. It is safe for concurrent use.
type Cluster struct {
	client  *rest.RESTClient
	startup *startupProbe
	catalog *catalog
	warn    func(context.Context, deploy.Ref, string)
}

var (
	_ deploy.Cluster   = (*Cluster)(nil)
	_ deploy.LogReader = (*Cluster)(nil)
)

// New returns the cluster that config describes, without contacting it.
//
// A rate limit that config sets is kept. If config sets none, client-go's default
// of five requests a second is turned off, and only the server's flow control
// slows requests down.
//
// Each request has config.Timeout to finish, or else the timeout of
// Options.HTTPClient, or else a minute.
func New(config *rest.Config, opts Options) (*Cluster, error) {
	if config == nil {
		return nil, errors.New("kube: the REST configuration is nil")
	}
	config = rest.CopyConfig(config)
	if config.QPS == 0 {
		config.QPS = -1
	}
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}
	config.ContentConfig = rest.ContentConfig{
		ContentType:          runtime.ContentTypeJSON,
		AcceptContentTypes:   runtime.ContentTypeJSON,
		NegotiatedSerializer: scheme.Codecs.WithoutConversion(), // decodes only errors
	}
	var err error
	if opts.HTTPClient == nil {
		if opts.HTTPClient, err = rest.HTTPClientFor(config); err != nil {
			return nil, fmt.Errorf("kube: %w", err)
		}
	}
	limited := *opts.HTTPClient
	limited.Timeout = cmp.Or(config.Timeout, limited.Timeout, defaultTimeout)
	client, err := rest.UnversionedRESTClientForConfigAndClient(config, &limited)
	if err != nil {
		return nil, fmt.Errorf("kube: %w", err)
	}
	startup := &startupProbe{client: client}
	return &Cluster{client: client, startup: startup, catalog: newCatalog(client, startup), warn: opts.Warn}, nil
}

// Format implements [fmt.Formatter], to keep credentials out of logs.
func (c *Cluster) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "cluster at %s", c.client.Get().URL().Host)
}

// LogValue implements [slog.LogValuer], with the same text.
func (c *Cluster) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }
