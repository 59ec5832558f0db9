package main

import (
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"slices"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/signature"
	"github.com/safehelm/safehelm/deploy/stack"
)

// An agent runs in the cluster. It needs no chart, and keeps nothing in memory.
type agent struct {
	// ids are the releases that it reports on, and looks after when it has no bundle.
	ids      []deploy.ID
	hubKey   crypto.PublicKey
	deployer *deploy.Deployer
	box      *mailbox
}

// sync is one turn of the agent's loop. Call it again after the result's
// RequeueAfter, when the mailbox changes, and now and then for drift.
func (a *agent) sync(ctx context.Context) (deploy.Result, error) {
	received, err := a.receive(ctx)
	result, errs := received.Result, []error{err}
	var reports []deploy.Report
	for _, id := range a.ids {
		var last stack.Outcome
		if i := slices.IndexFunc(received.Releases, func(o stack.Outcome) bool { return o.ID == id }); i >= 0 {
			last = received.Releases[i]
		}
		if last.State == "" || last.State == stack.Refused || last.State == stack.Blocked {
			errs = append(errs, a.maintain(ctx, id, &result))
		}
		report, reportErr := a.deployer.Report(ctx, id, last.Result)
		if reportErr != nil {
			return result, errors.Join(err, reportErr)
		}
		if err != nil && last.State == "" {
			report.Error = err.Error()
		}
		reports = append(reports, report)
	}
	a.box.reports, err = json.Marshal(reports)
	return result, errors.Join(append(errs, err)...)
}

func (a *agent) receive(ctx context.Context) (stack.Result, error) {
	if a.box.bundle == nil {
		return stack.Result{}, nil
	}
	data, err := signature.Verify(a.box.bundle, a.hubKey)
	if err != nil {
		return stack.Result{}, err
	}
	sealed, err := stack.Unmarshal(data)
	if err != nil {
		return stack.Result{}, err
	}
	return sealed.Receive(ctx, a.deployer)
}

// maintain keeps the last bundle that was taken in force, when there is no news or bad news.
func (a *agent) maintain(ctx context.Context, id deploy.ID, result *deploy.Result) error {
	kept, err := a.deployer.Maintain(ctx, id)
	if errors.Is(err, deploy.ErrNotFound) {
		return nil
	}
	result.Drift = append(result.Drift, kept.Drift...)
	if result.RequeueAfter == 0 {
		result.RequeueAfter = kept.RequeueAfter
	}
	return err
}
