package deploy

import "context"

// AbandonOptions are the options of [Deployer.Abandon].
type AbandonOptions struct {
	// DeleteRecords deletes Helm's records too, so that the objects belong to
	// no release. By default the release stays, for Helm or another Deployer.
	DeleteRecords bool
}

// Abandon stops managing a release and deletes none of its objects. It removes the
// owner references that the release added, so that the objects outlive that owner,
// and deletes this library's own state.
func (d *Deployer) Abandon(ctx context.Context, id ID, opts AbandonOptions) error {
	_, err := d.do(ctx, id, func(c *call) error { return c.abandon(ctx, opts) })
	return err
}

func (c *call) abandon(ctx context.Context, opts AbandonOptions) error {
	if err := c.open(ctx, withoutInput); err != nil {
		return err
	}
	if err := c.pruner().removeAllOwners(ctx); err != nil {
		return err
	}
	if err := c.ttls().restore(ctx, everyJob); err != nil {
		return err
	}
	finish := c.records().returnToHelm
	if opts.DeleteRecords {
		finish = c.records().deleteAll
	}
	if err := finish(ctx); err != nil {
		return err
	}
	return c.journal.deleteState(ctx)
}
