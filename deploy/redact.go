package deploy

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/redact"
	"github.com/safehelm/safehelm/render/bundle"
)

// secrets returns every object, desired or live, that this run has seen.
func (r *run) secrets() []*unstructured.Unstructured {
	objects := slices.Clone(r.decoded)
	for _, seen := range r.live {
		if seen.object != nil {
			objects = append(objects, seen.object)
		}
	}
	return objects
}

// recallSecrets adds those of the revisions that may still be running. A live
// object can hold a copy of a Secret that is dropped, gone or unreadable.
func (r *run) recallSecrets(ctx context.Context) error {
	// History may have been trimmed of the revision that had one of these.
	leaving := slices.DeleteFunc(r.state.entries(dropped, overdue), func(e *entry) bool { return !isCore(e.Key, "Secret") })
	if err := r.read(ctx, refsIn(leaving)); err != nil {
		return err
	}
	for _, revision := range r.revisions {
		if revision.Number < r.state.Good {
			continue
		}
		record, err := r.record(ctx, revision.Number)
		if errors.Is(err, ErrUnreadable) {
			continue // it must not stand in the way of a new one
		} else if err != nil {
			return err
		}
		for _, doc := range bundle.ParseManifest(record.Manifest) {
			if strings.Contains(doc.YAML, "Secret") {
				objects, _ := doc.Objects() // what cannot be parsed was never applied
				r.decoded = append(r.decoded, objects...)
			}
		}
	}
	return nil
}

func (r *run) redact(text string) string {
	return printable.Text(redact.Collect(r.secrets()...).Replace(text))
}

// redactError leaves an error alone unless it shows a secret, so that callers
// can reach findings and the like through it.
func (r *run) redactError(err error) error {
	if r.redact(err.Error()) == err.Error() {
		return err
	}
	return redact.Error(err, r.secrets()...)
}
