package deploy

import (
	"context"
	"fmt"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/safety"
)

// load reads the release, and makes the state describe its latest revision,
// whoever wrote that. It writes nothing.
func (c *call) load(ctx context.Context) error {
	if err := c.id.validate(); err != nil {
		return err
	}
	if err := c.view.discover(ctx); err != nil {
		return err
	}
	// Read the state before the records. It holds the lock, so any writer that starts
	// after this read makes our first write fail.
	if err := c.journal.load(ctx); err != nil {
		return err
	}
	if err := c.history.load(ctx); err != nil {
		return err
	}
	if err := c.bind(ctx); err != nil {
		return err
	}
	s := c.journal.state
	if s.Namespace != c.id.Namespace && s.Exists() {
		return errkind.Errorf(ErrInvalid, "the release of this name in storage is deployed to namespace %s; if its records were restored from a backup, "+
			"delete those in namespace %s with the labels 'name=%s,owner in (helm,safehelm)', and deploy again with TakeOwnership",
			printable.Line(s.Namespace), c.id.location().Namespace, c.id.Name)
	}
	s.Namespace = c.id.Namespace
	return nil
}

// bind makes the state describe the latest record. Every call derives the same
// result, so it need not be stored.
func (c *call) bind(ctx context.Context) error {
	s, latest := c.journal.state, c.history.revisions.Latest()
	var record *state.Record
	if c.class = decide.Classify(s, latest, nil); c.class == decide.NeedsRecord || c.class == decide.Foreign || c.class == decide.ForeignPending {
		stored, err := c.history.record(ctx, latest.Number)
		if err != nil {
			return err
		}
		record = new(summarize(stored, c.id.location()))
		if record.Engine, err = c.history.engineOf(ctx, stored); err != nil {
			return err
		}
		c.class = decide.Classify(s, latest, record)
	}
	next := s.Next
	s.Next = nil
	switch {
	case latest.Number == 0:
		s.DropRevisions()
	case c.class == decide.Begun:
		s.Activate(next, latest)
	case c.class == decide.Foreign, c.class == decide.ForeignPending:
		if s.TakeOver(c.history.revisions, *record); c.class == decide.ForeignPending {
			c.journal.limitPendingSince(latest)
		}
		if err := c.recoverReceipt(ctx); err != nil {
			return err
		}
		return c.importInventory(ctx)
	case record != nil: // with the record's new version stored, no later call has to read it
		c.journal.update(func(s *state.State) { s.Op.Bind(latest) })
	}
	// A revision is good once its record says so, even if its commit was cut short.
	if s.Op.Phase == safety.Committing && s.Op.Action != safety.Test && latest.Status == state.StatusDeployed {
		s.Commit()
	}
	return nil
}

// recoverReceipt recovers the receipt from the records if the state is lost. It
// reads them all, because after a Helm rollback the latest record has an old
// receipt.
func (c *call) recoverReceipt(ctx context.Context) error {
	s := c.journal.state
	if c.journal.version != "" || s.Sequence == 0 {
		return nil
	}
	records, err := c.history.recordsFrom(ctx, 0)
	for _, record := range records {
		s.MergeReceipt(state.ReceiptIn(record.Labels))
	}
	return err
}

// importInventory fills the inventory from revisions that another tool wrote.
func (c *call) importInventory(ctx context.Context) error {
	s := c.journal.state
	if !s.Exists() || s.Namespace != c.id.Namespace {
		return nil
	}
	for _, revision := range c.history.revisions.MayBeRunning() {
		record, err := c.history.record(ctx, revision.Number)
		if err != nil {
			return err
		}
		rev, err := c.manifests.decode(ctx, s, documentsOf(record))
		if err != nil {
			return fmt.Errorf("revision %d: %w", record.Number, err)
		}
		if s.SetCurrent(rev.Objects); revision.Number == s.Good {
			s.Confirm()
		}
	}
	return nil
}

// A call that brings input may claim a release that has no owner.
const withInput, withoutInput = true, false

// open loads a release for a call that may write to it.
func (c *call) open(ctx context.Context, hasInput bool) error {
	if err := c.load(ctx); err != nil {
		return err
	}
	return c.admit(hasInput)
}

func (c *call) admit(hasInput bool) error {
	s := c.journal.state
	if err := decide.Admit(s, c.class, c.history.revisions.Latest(), c.opts.caller(hasInput, c.awaited), c.now()); err != nil {
		return err
	}
	if s.Owner != c.opts.Owner {
		c.journal.update(func(s *state.State) { s.Owner = c.opts.Owner })
	}
	return nil
}

func (o *Options) caller(hasInput bool, awaited []state.Identity) decide.Caller {
	return decide.Caller{Owner: o.Owner, PreviousOwners: o.PreviousOwners, TakeOverAfter: o.TakeOverAfter, HasInput: hasInput, Awaited: awaited}
}

// openStored opens a release that must exist, and adds exclusions to its
// stored settings. It returns their matcher.
func (c *call) openStored(ctx context.Context, more []drift.Exclusion) (*drift.Matcher, error) {
	if err := c.open(ctx, withoutInput); err != nil {
		return nil, err
	}
	if !c.journal.state.Exists() {
		return nil, ErrNotFound
	}
	settings := c.journal.state.Settings.With(more)
	matcher, err := settings.Compile()
	if err == nil {
		c.journal.configure(settings)
	}
	return matcher, err
}
