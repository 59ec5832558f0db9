package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

type applyFlags struct {
	input   inputFlags
	release releaseFlags
	bundle  string
	dryRun  bool
}

func (a *app) planCommand() *cobra.Command {
	return a.deployCommand("plan", "Show what apply would do, and write nothing", &applyFlags{dryRun: true})
}

func (a *app) applyCommand() *cobra.Command {
	flags := new(applyFlags)
	cmd := a.deployCommand("apply", "Install or upgrade a release", flags)
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "the same as plan")
	return cmd
}

func (a *app) deployCommand(name, short string, flags *applyFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " NAME (CHART | --bundle FILE)", Short: short, Args: chartUnless("bundle"),
		RunE: func(cmd *cobra.Command, args []string) error {
			call, err := a.applyStep(cmd, args, flags)
			if err != nil {
				return a.conclude(deploy.Result{}, err, flags.dryRun)
			}
			result, err := a.await(cmd.Context(), call)
			return a.conclude(result, err, flags.dryRun)
		},
	}
	flags.input.bind(cmd)
	flags.release.bind(cmd)
	cmd.Flags().Bool("reuse-values", false, "start from the values and defaults of the deployed revision")
	a.bindOutput(cmd)
	cmd.Flags().StringVar(&flags.bundle, "bundle", "", `file from the bundle command, or "-" for standard input`)
	return cmd
}

// chartUnless wants NAME CHART, or NAME alone with a flag that stands in for the chart.
func chartUnless(flag string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		set := cmd.Flags().Changed(flag) && cmd.Flag(flag).Value.String() != "false"
		if set && len(args) != 1 || !set && len(args) != 2 {
			return fmt.Errorf("give NAME CHART, or NAME --%s", flag)
		}
		for _, other := range append(valueFlagNames(), "label", "version", "repo", "verify", "strict") {
			if set && cmd.Flags().Changed(other) {
				return fmt.Errorf("--%s needs a chart, so it cannot go with --%s", other, flag)
			}
		}
		return nil
	}
}

func (a *app) releaseOfChart(cmd *cobra.Command, args []string, from *inputFlags, flags *releaseFlags) (deploy.Release, error) {
	in, err := a.load(cmd.Context(), args[1], from)
	if reuse, _ := cmd.Flags().GetBool("reuse-values"); reuse && err == nil {
		err = a.reuseValues(cmd.Context(), a.id(args[0]), &in)
	}
	if err != nil {
		return deploy.Release{}, err
	}
	release := deploy.Release{Name: args[0], Namespace: a.id(args[0]).Namespace, Source: in.source()}
	a.setRelease(cmd, flags, &release)
	return release, nil
}

func (a *app) applyStep(cmd *cobra.Command, args []string, flags *applyFlags) (step, error) {
	stepOf := reconcileStep
	if flags.dryRun {
		stepOf = planStep
	}
	if len(args) == 2 {
		release, err := a.releaseOfChart(cmd, args, &flags.input, &flags.release)
		return stepOf(release), err
	}
	data, err := a.read(flags.bundle, maxFile)
	if err != nil {
		return nil, err
	}
	sealed, err := bundle.Unmarshal(data)
	if err != nil {
		return nil, badInput{fmt.Errorf("%s: %w", flags.bundle, err)}
	}
	id := a.id(args[0])
	if delivery := sealed.Delivery(); delivery != nil && delivery.Remove && !flags.dryRun {
		return func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
			return d.Receive(ctx, id, sealed)
		}, nil
	}
	release, err := deploy.Unpack(cmd.Context(), id, sealed)
	a.setRelease(cmd, &flags.release, &release)
	return stepOf(release), err
}

func planStep(release deploy.Release) step {
	return func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
		plan, err := d.Plan(ctx, retrying(ctx, d, release))
		if errors.Is(err, deploy.ErrBusy) {
			return deploy.Result{Message: err.Error(), RequeueAfter: time.Second}, err
		}
		return deploy.Result{Plan: plan}, cmp.Or(err, mentionDrift(ctx, d, release, plan))
	}
}

func reconcileStep(release deploy.Release) step {
	return follow(release.ID(), func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
		return d.Reconcile(ctx, retrying(ctx, d, release))
	})
}

// retrying asks for a fresh attempt if the last one failed or was interrupted.
// A new token on every run would have an up-to-date release write its state
// each time, and would cut short the rollback of a failure.
func retrying(ctx context.Context, d *deploy.Deployer, release deploy.Release) deploy.Release {
	status, err := d.Get(ctx, release.ID())
	if err == nil && status.Phase != safety.Deployed && (status.Phase.AtRest() || status.Action != safety.Rollback) {
		release.RetryToken = rand.Text()
	}
	return release
}
