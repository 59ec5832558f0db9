package deploy

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"slices"

	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/safety"
)

// load reads the release, and makes the state describe its latest revision,
// whoever wrote that.
func (r *run) load(ctx context.Context) error {
	if err := r.id.validate(); err != nil {
		return err
	}
	if err := r.discover(ctx); err != nil {
		return err
	}
	// The state is read first: it is the lock, so a writer who gets in after
	// this read makes our first write fail.
	if err := r.loadState(ctx); err != nil {
		return err
	}
	var err error
	if r.revisions, err = r.store.Revisions(ctx, r.id.location()); err != nil {
		return fmt.Errorf("reading its revisions: %w", err)
	}
	if err := r.bind(ctx); err != nil {
		return err
	}
	// A revision is good once its record says so, even if its commit was cut short.
	if op := r.state.Op; op.Phase == safety.Committing && op.Action != safety.Test && r.latest().Status == StatusDeployed {
		r.state.Good, r.state.GoodInput = op.Revision, op.Input
		r.state.confirm()
	}
	if stored := r.state.Namespace; stored != r.id.Namespace && r.exists() {
		return markf(ErrInvalid, "the release of this name in storage is deployed to namespace %s", printable.Line(stored))
	}
	r.state.Namespace = r.id.Namespace
	return nil
}

func (r *run) loadState(ctx context.Context) error {
	blob, err := r.store.State(ctx, r.id.location())
	switch {
	case err != nil:
		return fmt.Errorf("reading its state: %w", err)
	case r.memo.state != nil && bytes.Equal(blob.Data, r.memo.stored):
	case r.peeking: // the cache may be behind what this process wrote
		return errNotQuiet
	case blob.ResourceVersion == "":
		r.memo = memo{at: r.memo.at} // its findings would stand in for verdicts that are gone
		return nil
	default:
		decoded, err := decodeState(blob.Data)
		if err != nil {
			return err
		}
		r.memo.stored, r.memo.state = blob.Data, decoded
	}
	r.state, r.version = r.memo.state.clone(), blob.ResourceVersion
	return nil
}

func (r *run) bind(ctx context.Context) error {
	next := r.state.Next
	r.state.Next = nil
	if next != nil {
		if bound, err := r.binds(ctx, next.Op); err != nil {
			return err
		} else if bound {
			held := r.state.Lock
			r.state = next.clone()
			r.state.Lock = held
			r.rebind(r.latest())
			return nil
		}
	}
	op := r.state.Op
	bound, err := r.binds(ctx, op)
	if op.Phase == safety.Uninstalled {
		r.halfForgotten = bound && r.latest().Status == StatusUninstalling
	} else {
		r.halfForgotten = op.Action == safety.Uninstall && len(r.revisions) == 0
	}
	if err != nil || bound {
		return err
	}
	return r.takeOver(ctx)
}

// binds reports whether the latest revision is the one that op works on.
func (r *run) binds(ctx context.Context, op operation) (bool, error) {
	latest := r.latest()
	switch {
	case latest.Number == 0, latest.Number != op.Revision, op.UID != "" && op.UID != latest.UID:
		return false, nil
	case op.ResourceVersion == latest.ResourceVersion:
		return true, nil
	case removed(latest.Status) && op.Action != safety.Uninstall, op.deployed() && latest.Status != StatusDeployed:
		return false, nil
	}
	record, err := r.record(ctx, latest.Number)
	if err != nil {
		return false, err
	}
	// Before the record existed, only its time could tell it from Helm's of the same chart.
	ours := op.ResourceVersion != "" || record.LastDeployed.Unix() == op.Since.Unix()
	return ours && manifestDigest(record) == op.Manifest, nil
}

func (r *run) rebind(revision Revision) {
	r.state.Op.UID, r.state.Op.ResourceVersion = revision.UID, revision.ResourceVersion
}

func manifestDigest(record *Record) string { return envelope.Digest([]byte(record.Manifest)) }

func removed(status RecordStatus) bool {
	return status == StatusUninstalling || status == StatusUninstalled
}

func pending(status RecordStatus) bool {
	return status == StatusPendingInstall || status == StatusPendingUpgrade || status == StatusPendingRollback
}

func (op operation) deployed() bool {
	return op.Phase == safety.Deployed || op.Phase == safety.RolledBack
}

// exists reports whether the release has a revision and is not uninstalled.
func (r *run) exists() bool {
	return r.state.Op.Revision > 0 && r.state.Op.Phase != safety.Uninstalled
}

func (r *run) latest() Revision { return latestOf(r.revisions) }

// latestOf returns the zero Revision if there is none.
func latestOf(revisions []Revision) Revision {
	if len(revisions) == 0 {
		return Revision{}
	}
	return revisions[len(revisions)-1]
}

func (r *run) record(ctx context.Context, number int) (*Record, error) {
	if record, ok := r.records[number]; ok {
		return record, nil
	}
	if r.peeking {
		return nil, errNotQuiet
	}
	record, err := r.store.Record(ctx, r.id.location(), number)
	if apierrors.IsNotFound(err) {
		return nil, r.busy(0, "revision %d was deleted while it was being read", number)
	} else if err != nil {
		return nil, fmt.Errorf("reading revision %d: %w", number, err)
	}
	r.records[number] = record
	return record, nil
}

func (r *run) hasRevision(number int) bool {
	return slices.ContainsFunc(r.revisions, func(rev Revision) bool { return rev.Number == number })
}

// open loads a release for a call that may write to it.
func (r *run) open(ctx context.Context) error {
	if err := r.load(ctx); err != nil {
		return err
	}
	if err := r.checkPursuit(ctx); err != nil {
		return err
	}
	if owner := r.state.Owner; owner != r.opts.Owner {
		if owner != "" && !slices.Contains(r.opts.PreviousOwners, owner) {
			return fmt.Errorf("%w, %.80q", ErrNotOwner, owner)
		}
		if owner == "" && r.exists() && !r.claiming && !slices.Contains(r.opts.PreviousOwners, "") {
			return markf(ErrNotOwner, "it was deployed by another tool, and %.80q has not taken it over", r.opts.Owner)
		}
		r.state.Owner, r.dirty = r.opts.Owner, true
	}
	if err := r.checkLock(); err != nil {
		return err
	}
	return r.checkHelm()
}

// openStored opens a release that must exist, with its stored settings and more exclusions.
func (r *run) openStored(ctx context.Context, more []drift.Exclusion) error {
	if err := r.open(ctx); err != nil {
		return err
	}
	if !r.exists() {
		return ErrNotFound
	}
	s := r.state.Settings.with(more)
	matcher, err := s.compile()
	if err == nil {
		r.configure(s, matcher)
	}
	return err
}

// configure puts settings into effect. They are stored with the next write.
func (r *run) configure(s settings, matcher *drift.Matcher) {
	r.matcher = matcher
	stored := r.state.Settings
	if reflect.DeepEqual(stored, s) || apiequality.Semantic.DeepEqual(stored, s) {
		return
	}
	if !apiequality.Semantic.DeepEqual(stored.Exclusions, s.Exclusions) {
		for i := range r.state.Inventory {
			r.state.Inventory[i].Verdict.Live = ""
		}
	}
	// The state outlives this call in the memo, and the caller may reuse its slices.
	r.state.Settings, r.dirty = settings{Policy: *s.Policy.DeepCopy()}, true
	for _, exclusion := range s.Exclusions {
		r.state.Settings.Exclusions = append(r.state.Settings.Exclusions, *exclusion.DeepCopy())
	}
}
