package deploy

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/redact"
)

// secrets collects every desired or live object that a call has seen, so that the
// values of the Secrets among them can be redacted. Workers may add to it.
type secrets struct {
	mu      sync.Mutex
	objects []*unstructured.Unstructured
	// found are the Secrets in objects[:searched]. Searching a CRD is slow, so each
	// object is searched only when a text needs it, and only once.
	found    []*unstructured.Unstructured
	searched int
	// values indexes the Secrets, and is nil until a text needs it.
	values *redact.Values
}

// add ignores nil.
func (s *secrets) add(objects ...*unstructured.Unstructured) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, obj := range objects {
		if obj != nil {
			s.objects, s.values = append(s.objects, obj), nil
		}
	}
}

// seen returns every object that has been added.
func (s *secrets) seen() []*unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.objects)
}

// all returns the Secrets among the objects, and inside them.
func (s *secrets) all() []*unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.search()
}

func (s *secrets) search() []*unstructured.Unstructured {
	s.found, s.searched = append(s.found, redact.SecretsIn(s.objects[s.searched:]...)...), len(s.objects)
	return slices.Clip(s.found)
}

func (s *secrets) redact(text string) string {
	if text == "" {
		return ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = redact.Collect(s.search()...)
	}
	return printable.Text(s.values.Replace(text))
}

// message redacts a text and limits its length.
func (s *secrets) message(text string) string { return printable.Clip(s.redact(text), maxMessage) }

// redactError returns err itself unless it shows a secret, so that callers can
// still unwrap findings from it.
func (s *secrets) redactError(err error) error {
	if s.redact(err.Error()) == err.Error() {
		return err
	}
	return redact.Error(err, s.all()...)
}
