package main

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// An agent runs in the cluster. It needs no chart, and keeps nothing in memory.
type agent struct {
	id       deploy.ID
	deployer *deploy.Deployer
	box      *mailbox
}

// sync is one turn of the agent's loop. Call it again after the result's
// RequeueAfter, when the mailbox changes, and now and then for drift.
func (a *agent) sync(ctx context.Context) (deploy.Result, error) {
	result, err := a.receive(ctx)
	report, reportErr := a.deployer.Report(ctx, a.id, result)
	if reportErr != nil {
		return result, errors.Join(err, reportErr)
	}
	if err != nil {
		report.Error = err.Error()
	}
	if a.box.bundle == nil || err != nil && !deploy.Retryable(err) {
		// With no news, or bad news, the last bundle that was taken stays in force.
		var upkeepErr error
		if result, upkeepErr = a.deployer.Maintain(ctx, a.id); !errors.Is(upkeepErr, deploy.ErrNotFound) {
			err = errors.Join(err, upkeepErr)
		}
	}
	a.box.report, reportErr = json.Marshal(report)
	return result, errors.Join(err, reportErr)
}

func (a *agent) receive(ctx context.Context) (deploy.Result, error) {
	if a.box.bundle == nil {
		return deploy.Result{}, nil
	}
	sealed, err := bundle.Unmarshal(a.box.bundle)
	if err != nil {
		return deploy.Result{}, err
	}
	return a.deployer.Receive(ctx, a.id, sealed)
}
