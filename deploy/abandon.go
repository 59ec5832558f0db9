package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// AbandonOptions qualify [Deployer.Abandon].
type AbandonOptions struct {
	// DeleteRecords deletes Helm's records too, so that the objects belong to
	// no release. By default the release stays, for Helm or another Deployer.
	DeleteRecords bool
}

// Abandon lets go of a release and deletes none of its objects. It strips the
// owner references that the release gave them, so that they outlive that
// owner, and deletes this library's own state.
func (d *Deployer) Abandon(ctx context.Context, id ID, opts AbandonOptions) error {
	_, err := d.do(ctx, id, func(r *run) error {
		if err := r.open(ctx); err != nil {
			return err
		}
		if err := r.disownAll(ctx); err != nil {
			return err
		}
		if err := r.restoreTTLs(ctx, everyJob); err != nil {
			return err
		}
		for opts.DeleteRecords && len(r.revisions) > 0 {
			if err := r.deleteRecord(ctx, 0); err != nil {
				return err
			}
		}
		if latest := r.latest(); pending(latest.Status) {
			err := r.updateRecord(ctx, latest.Number, func(record *Record) {
				record.Status, record.Description = StatusFailed, "Abandoned"
			})
			if err != nil {
				return err
			}
		}
		if r.latest().Status == StatusDeployed { // its commit may have been cut short
			if err := r.supersede(ctx); err != nil {
				return err
			}
		}
		if r.version == "" {
			return nil
		}
		return r.deleteState(ctx)
	})
	return err
}

func (r *run) disownAll(ctx context.Context) error {
	entries := slices.DeleteFunc(r.state.entries(current, dropped, overdue), func(e *entry) bool { return len(e.Owners) == 0 })
	if err := r.read(ctx, refsIn(entries)); err != nil {
		return err
	}
	return cmp.Or(each(ctx, r, entries, func(_ int, e *entry) error {
		err := r.live[e.Key].err
		if live := r.live[e.Key].object; live != nil && r.stranger(live, e) == "" {
			err = r.disown(ctx, e)
		}
		if err != nil {
			return fmt.Errorf("removing the owner of %s: %w", e.Key, err)
		}
		return nil
	})...)
}
