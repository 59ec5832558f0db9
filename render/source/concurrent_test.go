package source_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/render/source"
)

// These tests are here, and not in internal/integration, so that the race
// detector need not build a registry server and Helm's SDK.

// watchedRepository serves chart web, and calls before ahead of each answer.
func watchedRepository(t *testing.T, before func(*http.Request)) string {
	address, stop := exampleRepository("1.0.0")
	t.Cleanup(stop)
	target, err := url.Parse(address)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if before(r); r.Context().Err() == nil {
			proxy.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestConcurrentFileSystemsWithOneName(t *testing.T) {
	opts := source.Options{Cache: new(source.Cache)}
	var wg sync.WaitGroup
	for i := range 8 {
		files := fstest.MapFS{
			"Chart.yaml":  {Data: []byte("{apiVersion: v2, name: web, version: 1.0.0}")},
			"values.yaml": {Data: fmt.Append(nil, "tenant: ", i)},
		}
		want, err := chart.FromFS(files)
		require.NoError(t, err)
		wg.Go(func() {
			for range 20 {
				c, err := source.LoadFS(t.Context(), files, ".", opts)
				assert.NoError(t, err)
				assert.Equal(t, want.Digest(), c.Digest())
			}
		})
	}
	wg.Wait()
}

func TestConcurrentLoadsShareOneDownload(t *testing.T) {
	var requests atomic.Int32
	repository := watchedRepository(t, func(*http.Request) { requests.Add(1) })
	opts := source.Options{Chart: "web", Cache: new(source.Cache)}
	results := make([]*chart.Chart, 32)
	var wg sync.WaitGroup
	for i := range results {
		wg.Go(func() {
			var err error
			results[i], err = source.Load(t.Context(), repository, opts)
			assert.NoError(t, err)
		})
	}
	wg.Wait()
	for _, c := range results {
		assert.Same(t, results[0], c)
	}
	assert.EqualValues(t, 2, requests.Load(), "the index and the archive")
}

func TestConcurrentLoadsEndOnTheirOwn(t *testing.T) {
	var requests atomic.Int32
	arrived := make(chan struct{})
	repository := watchedRepository(t, func(r *http.Request) {
		if requests.Add(1) == 1 {
			close(arrived)
			<-r.Context().Done()
		}
	})
	opts := source.Options{Chart: "web", Cache: new(source.Cache)}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first, patient := make(chan error, 1), make(chan error, 1)
	start := func(ctx context.Context, done chan<- error) {
		_, err := source.Load(ctx, repository, opts)
		done <- err
	}
	go start(ctx, first)
	<-arrived
	go start(t.Context(), patient)

	hasty := opts
	hasty.Timeout = 20 * time.Millisecond
	c, err := source.Load(t.Context(), repository, hasty)
	require.Nil(t, c)
	require.ErrorIs(t, err, source.ErrUnavailable)
	require.ErrorContains(t, err, "Options.Timeout")
	for _, other := range []error{source.ErrNotFound, source.ErrUnauthorized, source.ErrVerification, source.ErrTooLarge, bundle.ErrInvalid} {
		require.NotErrorIs(t, err, other)
	}
	cancel()
	require.ErrorIs(t, <-first, context.Canceled)
	require.NoError(t, <-patient)
}
