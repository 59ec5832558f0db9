package deploy

import (
	"context"
	"errors"
	"maps"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/safety"
)

// inherit copies to a new record what Helm carries over. An upgrade takes the
// labels of the latest revision, and a rollback takes the labels and apply method
// of its target.
func (h *history) inherit(ctx context.Context, record *Record, op *state.Operation) error {
	from := &Record{}
	if op.Action != safety.Install {
		number := h.revisions.Latest().Number
		if op.Action == safety.Rollback {
			number = op.Target
		}
		// A damaged record must not block a new revision.
		if earlier, err := h.record(ctx, number); err == nil {
			from = earlier
		} else if !errors.Is(err, ErrUnreadable) {
			return err
		}
	}
	if op.Action == safety.Rollback {
		record.ApplyMethod, record.RollbackRevision = from.ApplyMethod, op.Target
	}
	record.Labels = mergeLabels(from.Labels, record.Labels)
	return nil
}

// mergeLabels lays the caller's labels over earlier ones. As in Helm, "null" removes one.
func mergeLabels(earlier, given map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, earlier)
	maps.Copy(merged, given)
	maps.DeleteFunc(merged, func(_, value string) bool { return value == "null" })
	return merged
}
