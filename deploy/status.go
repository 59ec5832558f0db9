package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/safety"
)

// A Status is a release as it is stored.
type Status struct {
	// Record is the latest revision. It holds secrets, so it is left out of JSON.
	Record *Record `json:"-"`

	Action safety.Action `json:"action"`
	Phase  safety.Phase  `json:"phase"`
	// Attempt counts the attempts at the action, from 1.
	Attempt int `json:"attempt"`
	// Failure is why the last attempt, a test, or the upgrade that was rolled back failed.
	Failure string `json:"failure,omitempty"`
	// Input is the digest that the latest revision was rendered from, if known.
	Input string `json:"input,omitempty"`
	// LastGood is the latest revision that was deployed, or 0.
	LastGood int    `json:"lastGood,omitempty"`
	Owner    string `json:"owner,omitempty"`
	// Lock is nil unless a call is writing the release, or has died doing so.
	Lock *Lock `json:"lock,omitempty"`

	// Inventory has the latest revision's objects, in install order.
	Inventory []Ref `json:"inventory,omitempty"`
	// Leaving has the objects of earlier revisions that are yet to be pruned.
	Leaving []Ref `json:"leaving,omitempty"`
	// Retained has the dropped objects that the deletion gate has kept.
	Retained []Ref `json:"retained,omitempty"`
}

// LogValue implements [slog.LogValuer], with a summary that holds no secret.
func (s Status) LogValue() slog.Value {
	attrs := []slog.Attr{slog.String("action", string(s.Action)), slog.String("phase", string(s.Phase)), slog.Int("attempt", s.Attempt)}
	if s.Record != nil {
		attrs = append(attrs, slog.Any("record", s.Record))
	}
	return slog.GroupValue(attrs...)
}

// Get returns a release, whichever tool wrote it, or [ErrNotFound].
func (d *Deployer) Get(ctx context.Context, id ID) (*Status, error) {
	var status *Status
	_, err := d.do(ctx, id, func(c *call) error {
		if err := c.load(ctx); err != nil {
			return err
		} else if len(c.history.revisions) == 0 {
			return ErrNotFound
		}
		record, err := c.history.record(ctx, c.history.revisions.Latest().Number)
		if err != nil {
			return err
		}
		s := c.journal.state
		status = &Status{
			Record: record, Action: s.Op.Action, Phase: s.Op.Phase, Attempt: s.Op.Attempt, Failure: cmp.Or(s.Op.Failure, s.Op.Cause),
			Input: s.Op.Input, LastGood: s.Good, Owner: s.Owner, Lock: lockOf(s, c.now()),
			Inventory: []Ref{}, Leaving: []Ref{}, Retained: []Ref{},
		}
		for _, e := range s.All() {
			list := &status.Leaving
			if e.Standing == state.Current {
				list = &status.Inventory
			} else if e.Kept() {
				list = &status.Retained
			}
			*list = append(*list, Ref(e.Ref))
		}
		return nil
	})
	return status, err
}

// HistoryOptions are the options of [Deployer.History].
type HistoryOptions struct {
	// Max is how many of the newest revisions are read. Zero is all.
	Max int
}

// History returns a release's revisions, the oldest first, or [ErrNotFound].
func (d *Deployer) History(ctx context.Context, id ID, opts HistoryOptions) ([]*Record, error) {
	var records []*Record
	_, err := d.do(ctx, id, func(*call) error {
		if err := id.validate(); err != nil {
			return err
		} else if opts.Max < 0 {
			return errkind.Errorf(ErrInvalid, "the most revisions to read is %d; it cannot be negative", opts.Max)
		}
		revisions, err := d.store.Revisions(ctx, id.location())
		if err != nil {
			return fmt.Errorf("reading its revisions: %w", err)
		} else if len(revisions) == 0 {
			return ErrNotFound
		}
		if opts.Max > 0 {
			revisions = revisions[max(len(revisions)-opts.Max, 0):]
		}
		records, err = readRecords(ctx, d.store, d.opts.Concurrency, revisions)
		return err
	})
	return records, err
}

// ListOptions are the options of [Deployer.List].
type ListOptions struct {
	_ [0]func() // not comparable, so that a slice field can be added later

	// Namespace is where the records are stored. It is empty for all namespaces.
	Namespace string
}

// List returns the latest revision of each release. If some cannot be read, it
// returns the others along with the error.
func (d *Deployer) List(ctx context.Context, opts ListOptions) ([]*Record, error) {
	var records []*Record
	_, err := d.do(ctx, ID{}, func(*call) error {
		revisions, err := d.store.Revisions(ctx, Location{Namespace: opts.Namespace})
		if err != nil {
			return fmt.Errorf("listing releases: %w", err)
		}
		var latest []Revision
		at := map[Location]int{}
		for _, revision := range revisions {
			if i, ok := at[revision.Location]; ok {
				latest[i] = revision
			} else {
				at[revision.Location], latest = len(latest), append(latest, revision)
			}
		}
		records, err = readRecords(ctx, d.store, d.opts.Concurrency, latest)
		return err
	})
	return records, err
}

func readRecords(ctx context.Context, store RecordStore, workers int, revisions []Revision) ([]*Record, error) {
	found := make([]*Record, len(revisions))
	errs := each(ctx, workers, revisions, func(i int, revision Revision) (err error) {
		found[i], err = store.Record(ctx, revision.Location, revision.Number)
		if apierrors.IsNotFound(err) {
			return nil // it has just been trimmed
		}
		return err
	})
	return slices.DeleteFunc(found, func(record *Record) bool { return record == nil }), errors.Join(errs...)
}
