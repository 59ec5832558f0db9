package testenv

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/rest"
)

// A Recorder notes the requests made through a configuration.
type Recorder struct {
	mu       sync.Mutex
	requests []Request
	delay    time.Duration
}

// A Request is one HTTP request to the API server.
type Request struct {
	Method, Path, Query string
	DryRun              bool
}

// Counts sorts requests three ways. Discovery counts as reads.
type Counts struct {
	Reads, Writes, DryRuns int
}

// Record returns a copy of config whose requests go to the recorder too.
func Record(config *rest.Config) (*rest.Config, *Recorder) {
	r := &Recorder{}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return recording{r, next} })
	return config, r
}

// SetDelay holds back each later request, as a distant server would.
func (r *Recorder) SetDelay(delay time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.delay = delay
}

// Reset forgets the requests so far.
func (r *Recorder) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = nil
}

// Requests returns the requests so far, in the order they were made.
func (r *Recorder) Requests() []Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.requests)
}

// Counts counts the requests so far.
func (r *Recorder) Counts() (counts Counts) {
	for _, req := range r.Requests() {
		switch {
		case req.Method == http.MethodGet:
			counts.Reads++
		case req.DryRun:
			counts.DryRuns++
		default:
			counts.Writes++
		}
	}
	return counts
}

type recording struct {
	recorder *Recorder
	next     http.RoundTripper
}

func (t recording) RoundTrip(req *http.Request) (*http.Response, error) {
	noted := Request{Method: req.Method, Path: req.URL.Path, Query: req.URL.RawQuery, DryRun: isDryRun(req)}
	t.recorder.mu.Lock()
	t.recorder.requests = append(t.recorder.requests, noted)
	delay := t.recorder.delay
	t.recorder.mu.Unlock()
	if delay > 0 {
		select {
		case <-time.After(delay):
		case <-req.Context().Done():
		}
	}
	return t.next.RoundTrip(req)
}

// isDryRun wants a deletion's body to agree, because the server then ignores the query.
func isDryRun(req *http.Request) bool {
	if req.Method != http.MethodDelete || req.GetBody == nil {
		return req.URL.Query().Has("dryRun")
	}
	body, err := req.GetBody()
	if err != nil {
		return false
	}
	defer body.Close()
	options, _ := io.ReadAll(body)
	return req.URL.Query().Has("dryRun") && bytes.Contains(options, []byte(`"dryRun"`))
}
