package main

import (
	"context"

	"github.com/safehelm/safehelm/deploy"
)

// follow is [deploy.Deployer.Follow] for a step, which gets its Deployer only when it is called.
func follow(id deploy.ID, begin step) step {
	var call func(context.Context) (deploy.Result, error)
	return func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
		if call == nil {
			call = d.Follow(id, func(ctx context.Context) (deploy.Result, error) { return begin(ctx, d) })
		}
		return call(ctx)
	}
}
