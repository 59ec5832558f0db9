package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/safehelm/safehelm/deploy"
)

// A planFunc plans one action.
type planFunc func(context.Context, *deploy.Deployer) (*deploy.SavedPlan, deploy.Result, error)

const outUsage = "file to save the plan in, for apply --plan; it holds secrets"

// runPlan shows a plan, and saves it if that was asked for and it has no problem.
func (a *app) runPlan(cmd *cobra.Command, out outFlags, plan planFunc) error {
	var saved *deploy.SavedPlan
	result, err := a.await(cmd.Context(), func(ctx context.Context, d *deploy.Deployer) (result deploy.Result, err error) {
		saved, result, err = plan(ctx, d)
		return result, err
	})
	// The advice is deferred so that it follows the plan, which may be long.
	if saved != nil && cmd.Flags().Changed("out") {
		if writeErr := a.writeSealed(cmd.Context(), out, saved); writeErr != nil {
			return a.conclude(result, writeErr, true)
		}
		defer a.logf("Saved. Apply it with: apply %s --plan %s", saved.ID().Name, out.path)
	} else if saved != nil && result.Plan.ReviewToken != "" && a.format == table {
		defer a.logf("To apply only these changes, add --approve %s", result.Plan.ReviewToken)
	}
	return a.conclude(result, err, true)
}

// checkOut refuses the flags that save a plan where none is saved.
func checkOut(cmd *cobra.Command, dryRun bool) error {
	switch given := cmd.Flags().Changed; {
	case given("out") && !dryRun:
		return errors.New("--out saves a plan, so it needs --dry-run")
	case given("sign-key") && !given("out"):
		return errors.New("--sign-key needs --out")
	}
	return nil
}

// runSaved shows or applies the plan in a file.
func (a *app) runSaved(cmd *cobra.Command, name string, flags *applyFlags) error {
	saved, err := readSealed(&a.fileReader, flags.plan, flags.verifyKeys, deploy.UnmarshalPlan)
	if err != nil {
		return a.conclude(deploy.Result{}, err, flags.dryRun)
	}
	if id := saved.ID(); id.Name != name || a.namespace != "" && id.Namespace != a.namespace {
		return a.conclude(deploy.Result{}, badInput{fmt.Errorf("%s is a plan for release %s", flags.plan, id)}, flags.dryRun)
	}
	if flags.dryRun {
		return a.conclude(deploy.Result{Plan: saved.Plan()}, nil, true)
	}
	if cmd.Flags().Changed("wait") {
		a.warn("--wait has no effect: the plan was saved with its flags")
	}
	result, err := a.await(cmd.Context(), func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
		return d.ApplyPlan(ctx, saved, deploy.ApplyPlanOptions{Approval: flags.release.approval})
	})
	return a.conclude(result, err, false)
}

// checkSavedFlags refuses those that would make a saved plan do something else.
func checkSavedFlags(cmd *cobra.Command) (err error) {
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		switch flag.Name {
		case "plan", "verify-key", "approve", "output", "dry-run", "wait":
		default:
			if flag.Changed {
				err = fmt.Errorf("--%s cannot go with --plan: a plan is saved with its flags", flag.Name)
			}
		}
	})
	return err
}
