package main

import (
	"context"

	"github.com/safehelm/safehelm/deploy"
)

// follow calls begin until that succeeds, and then sees the revision through
// from what is stored. A token that was sent on each poll would look new again
// after a rival's.
func follow(id deploy.ID, begin step) step {
	begun := false
	return func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
		if begun {
			return d.Maintain(ctx, id)
		}
		result, err := begin(ctx, d)
		begun = err == nil
		return result, err
	}
}
