package deploy

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/render/bundle"
)

// A ttlKeeper sets the TTL of Jobs once their outcome is stored. See [state.WithheldTTL].
type ttlKeeper struct {
	journal *journal
	writer  *writer
}

// note records the TTL that was left out of a live Job.
func (k *ttlKeeper) note(desired, live *unstructured.Unstructured) {
	if w, ok := k.journal.state.Withheld.Unlisted(desired, live); ok {
		k.journal.update(func(s *state.State) { s.Withheld = append(s.Withheld, w) })
	}
}

func everyJob(bundle.Key) bool { return true }

// restore sets the time to live of the Jobs that are due.
func (k *ttlKeeper) restore(ctx context.Context, due func(bundle.Key) bool) error {
	for _, w := range slices.Clone(k.journal.state.Withheld) {
		if !due(w.Key) {
			continue
		}
		if err := k.journal.saveUpdates(ctx); err != nil {
			return err
		}
		if _, err := k.writer.patch(ctx, w.Ref, w.Patch(), k.writer.managers.Ours); err != nil && !apierror.Refused(err) && !apierrors.IsConflict(err) {
			return fmt.Errorf("setting the time to live of %s: %w", w.Key, err)
		}
		k.journal.update(func(s *state.State) {
			s.Withheld = slices.DeleteFunc(s.Withheld, func(other state.WithheldTTL) bool { return other == w })
		})
	}
	return nil
}
