package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
)

// A history reads the Helm records of one release, each at most once.
type history struct {
	store     RecordStore
	at        Location
	revisions state.Revisions

	// mu guards records, which workers read too.
	mu      sync.Mutex
	records map[int]*Record
}

func newHistory(store RecordStore, at Location) *history {
	return &history{store: store, at: at, records: map[int]*Record{}}
}

func (h *history) load(ctx context.Context) (err error) {
	h.revisions, err = listRevisions(ctx, h.store, h.at)
	return err
}

// recheck lists the revisions again, and fails with ErrBusy unless same accepts the change.
func (h *history) recheck(ctx context.Context, same func(then, now state.Revisions) bool) error {
	now, err := listRevisions(ctx, h.store, h.at)
	if err == nil && !same(h.revisions, now) {
		return errkind.Busy(0, "its revisions changed while it was being checked; try again")
	}
	return err
}

// sameLatest reports whether the latest record is the same one. Its status may differ.
func sameLatest(then, now state.Revisions) bool {
	return then.Latest().Number == now.Latest().Number && then.Latest().UID == now.Latest().UID
}

func (h *history) record(ctx context.Context, number int) (*Record, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if record, ok := h.records[number]; ok {
		return record, nil
	}
	record, err := h.store.Record(ctx, h.at, number)
	if apierrors.IsNotFound(err) {
		return nil, errkind.Busy(0, "revision %d was deleted while it was being read; try again", number)
	} else if err != nil {
		return nil, fmt.Errorf("reading revision %d: %w", number, err)
	}
	h.records[number] = record
	return record, nil
}

// recordsFrom returns the records from a revision on. It skips one that cannot be
// decoded, so that a damaged record does not block a new revision.
func (h *history) recordsFrom(ctx context.Context, first int) (records []*Record, _ error) {
	for _, revision := range h.revisions {
		if revision.Number < first {
			continue
		}
		if record, err := h.record(ctx, revision.Number); err == nil {
			records = append(records, record)
		} else if !errors.Is(err, ErrUnreadable) {
			return nil, err
		}
	}
	return records, nil
}

// noteWritten remembers a record that this call has created or updated.
func (h *history) noteWritten(record *Record) {
	if i := h.revisions.Index(record.Number); i >= 0 {
		h.revisions[i] = revisionOf(record.Revision)
	} else {
		h.revisions = append(h.revisions, revisionOf(record.Revision))
	}
	h.records[record.Number] = record
}

func (h *history) noteDeleted(number int) {
	h.revisions = slices.DeleteFunc(h.revisions, func(rev state.Revision) bool { return rev.Number == number })
}

// listed returns a revision as the store listed it, for use as a precondition.
func (h *history) listed(number int) Revision {
	rev := h.revisions[h.revisions.Index(number)]
	return Revision{Location: h.at, Number: rev.Number, Status: RecordStatus(rev.Status), UID: rev.UID, ResourceVersion: rev.ResourceVersion}
}

func listRevisions(ctx context.Context, store RecordStore, at Location) (state.Revisions, error) {
	listed, err := store.Revisions(ctx, at)
	if err != nil {
		return nil, fmt.Errorf("reading its revisions: %w", err)
	}
	revisions := make(state.Revisions, len(listed))
	for i, rev := range listed {
		revisions[i] = revisionOf(rev)
	}
	return revisions, nil
}

func revisionOf(rev Revision) state.Revision {
	return state.Revision{Number: rev.Number, Status: state.RecordStatus(rev.Status), UID: rev.UID, ResourceVersion: rev.ResourceVersion}
}

func summarize(record *Record, at Location) state.Record {
	return state.Record{
		Namespace: cmp.Or(record.Namespace, at.Namespace), Manifest: manifestDigest(record),
		FirstDeployed: record.FirstDeployed, LastDeployed: record.LastDeployed, Deleted: record.Deleted,
		Rendered: renderedOf(record), Receipt: state.ReceiptIn(record.Labels),
	}
}

func manifestDigest(record *Record) string { return envelope.Digest([]byte(record.Manifest)) }

func documentsOf(record *Record) desired.Documents {
	docs := desired.Documents{Manifest: bundle.ParseManifest(record.Manifest)}
	for _, hook := range record.Hooks {
		docs.Hooks = append(docs.Hooks, hook.Hook)
	}
	return docs
}
