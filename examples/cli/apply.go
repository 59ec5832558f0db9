package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

type applyFlags struct {
	input   inputFlags
	release releaseFlags
	out     outFlags
	// Each of these files stands in for the chart.
	bundle, plan, stack string
	verifyKeys          []string
	dryRun              bool
}

func (a *app) planCommand() *cobra.Command {
	flags := &applyFlags{dryRun: true}
	cmd := a.deployCommand("plan", "Show what apply would do, and write nothing", flags)
	flags.out.bind(cmd, outUsage)
	cmd.MarkFlagsMutuallyExclusive("out", "stack")
	return cmd
}

func (a *app) applyCommand() *cobra.Command {
	flags := new(applyFlags)
	cmd := a.deployCommand("apply", "Install or upgrade a release", flags)
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "the same as plan")
	return cmd
}

func (a *app) deployCommand(name, short string, flags *applyFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: name + " (NAME CHART | NAME --bundle FILE | NAME --plan FILE | --stack FILE)", Short: short, Args: flags.check,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case cmd.Flags().Changed("stack"):
				return a.applyStack(cmd, flags)
			case cmd.Flags().Changed("plan"):
				return a.runSaved(cmd, args[0], flags)
			}
			apply, plan, err := a.applySteps(cmd, args, flags)
			if err != nil {
				return a.conclude(deploy.Result{}, err, flags.dryRun)
			} else if flags.dryRun {
				return a.runPlan(cmd, flags.out, plan)
			}
			result, err := a.await(cmd.Context(), apply)
			return a.conclude(result, err, false)
		},
	}
	flags.input.bind(cmd)
	flags.release.bind(cmd)
	cmd.Flags().Bool("reuse-values", false, "start from the values and defaults of the deployed revision")
	a.bindOutput(cmd)
	f := cmd.Flags()
	f.StringVar(&flags.bundle, "bundle", "", `file from the bundle command, or "-" for standard input`)
	f.StringVar(&flags.plan, "plan", "", "file from plan --out")
	f.StringVar(&flags.stack, "stack", "", "YAML file of releases that depend on each other")
	f.StringArrayVar(&flags.verifyKeys, "verify-key", nil, "PEM public keys, one of which must have signed the bundle or plan (repeatable)")
	cmd.MarkFlagsMutuallyExclusive("bundle", "plan", "stack")
	return cmd
}

// check refuses arguments and flags that do not go together.
func (flags *applyFlags) check(cmd *cobra.Command, args []string) error {
	given := cmd.Flags().Changed
	switch {
	case given("verify-key") && !given("bundle") && !given("plan"):
		return errors.New("--verify-key needs --bundle or --plan; for a chart, use --verify")
	case given("stack") && len(args) > 0:
		return errors.New("--stack takes no NAME or CHART: its file has them")
	case given("stack"):
		for _, other := range append(valueFlagNames(), "version", "repo") {
			if given(other) {
				return fmt.Errorf("--%s is for one release, so it cannot go with --stack", other)
			}
		}
		return checkOut(cmd, flags.dryRun)
	case given("plan"):
		return cmp.Or(chartUnless("plan")(cmd, args), checkSavedFlags(cmd))
	}
	return errors.Join(chartUnless("bundle")(cmd, args), checkOut(cmd, flags.dryRun))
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

// applySteps returns the two things that can be done with a chart or a bundle.
func (a *app) applySteps(cmd *cobra.Command, args []string, flags *applyFlags) (step, planFunc, error) {
	if len(args) == 2 {
		release, err := a.releaseOfChart(cmd, args, &flags.input, &flags.release)
		return reconcileStep(release), planOf(release), err
	}
	sealed, err := readSealed(&a.fileReader, flags.bundle, flags.verifyKeys, bundle.Unmarshal)
	if err != nil {
		return nil, nil, err
	}
	id := a.id(args[0])
	if delivery := sealed.Delivery(); delivery != nil && delivery.Remove {
		apply := func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
			return d.Receive(ctx, id, sealed)
		}
		return apply, func(ctx context.Context, d *deploy.Deployer) (*deploy.SavedPlan, deploy.Result, error) {
			return d.Planner().Receive(ctx, id, sealed)
		}, nil
	}
	release, err := deploy.Unpack(cmd.Context(), id, sealed)
	a.setRelease(cmd, &flags.release, &release)
	return reconcileStep(release), planOf(release), err
}

func planOf(release deploy.Release) planFunc {
	return func(ctx context.Context, d *deploy.Deployer) (*deploy.SavedPlan, deploy.Result, error) {
		saved, result, err := d.Planner().Reconcile(ctx, retrying(ctx, d, release))
		if err == nil {
			err = mentionDrift(ctx, d, release, result.Plan)
		}
		return saved, result, err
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
