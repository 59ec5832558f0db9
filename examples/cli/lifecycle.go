package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

func (a *app) rollbackCommand() *cobra.Command {
	var flags stepFlags
	var out outFlags
	// A new token makes a new rollback, unless one is unfinished: then it finishes that.
	opts := deploy.RollbackOptions{Token: rand.Text()}
	cmd := &cobra.Command{
		Use: "rollback NAME [REVISION]", Short: "Restore an earlier revision",
		Args: func(cmd *cobra.Command, args []string) error {
			return errors.Join(cobra.RangeArgs(1, 2)(cmd, args), checkOut(cmd, opts.DryRun))
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 2 {
				if opts.Revision, err = strconv.Atoi(args[1]); err != nil || opts.Revision < 0 {
					return badInput{fmt.Errorf("%q is not a revision number", args[1])}
				}
			}
			opts.Approval, opts.Steps = flags.approval, a.setSteps(cmd, &flags, new(safety.Steps))
			id := a.id(args[0])
			if opts.DryRun {
				return a.runPlan(cmd, out, func(ctx context.Context, d *deploy.Deployer) (*deploy.SavedPlan, deploy.Result, error) {
					return d.Planner().Rollback(ctx, id, opts)
				})
			}
			result, err := a.await(cmd.Context(), follow(id, func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
				return d.Rollback(ctx, id, opts)
			}))
			return a.conclude(result, err, false)
		},
	}
	flags.bindRevision(cmd)
	out.bind(cmd, outUsage)
	(*exclusions)(&opts.Exclusions).bind(cmd)
	a.bindOutput(cmd)
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "show the plan, and write nothing")
	return cmd
}

type uninstallFlags struct {
	stepFlags
	opts           deploy.UninstallOptions
	out            outFlags
	cascade, stack string
	ignoreNotFound bool
}

func (a *app) uninstallCommand() *cobra.Command {
	flags := uninstallFlags{opts: deploy.UninstallOptions{RetryToken: rand.Text()}}
	cmd := &cobra.Command{
		Use: "uninstall (NAME | --stack FILE)", Short: "Remove a release, and keep what the gate protects",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("stack") {
				return cobra.ExactArgs(0)(cmd, args)
			}
			return errors.Join(cobra.ExactArgs(1)(cmd, args), checkOut(cmd, flags.opts.DryRun))
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			propagation, ok := map[string]metav1.DeletionPropagation{
				"background": metav1.DeletePropagationBackground,
				"foreground": metav1.DeletePropagationForeground,
				"orphan":     metav1.DeletePropagationOrphan,
			}[flags.cascade]
			if !ok {
				return badInput{fmt.Errorf("--cascade is background, foreground or orphan, not %q", flags.cascade)}
			}
			flags.opts.Approval, flags.opts.Steps = flags.approval, a.setSteps(cmd, &flags.stepFlags, &safety.Steps{Propagation: propagation})
			if len(args) == 0 {
				return a.uninstallStack(cmd.Context(), flags.stack, flags.opts)
			}
			return a.uninstall(cmd, a.id(args[0]), flags)
		},
	}
	flags.bind(cmd)
	flags.out.bind(cmd, outUsage)
	a.bindOutput(cmd)
	(*keys)(&flags.opts.Delete).bind(cmd)
	f := cmd.Flags()
	f.BoolVar(&flags.opts.DeleteClaims, "delete-claims", false, "delete the volume claims of the release's StatefulSets, and their data")
	f.BoolVar(&flags.opts.DeleteHooks, "delete-hooks", false, "delete the objects that hooks have left")
	f.BoolVar(&flags.opts.KeepHistory, "keep-history", false, "keep the release's records")
	f.BoolVar(&flags.opts.DryRun, "dry-run", false, "show the plan, and write nothing")
	f.BoolVar(&flags.ignoreNotFound, "ignore-not-found", false, "succeed if there is no such release")
	f.StringVar(&flags.cascade, "cascade", "background", "deletion of dependents: background, foreground or orphan")
	f.StringVar(&flags.stack, "stack", "", "YAML file of releases to remove, in reverse order")
	cmd.MarkFlagsMutuallyExclusive("out", "stack")
	cmd.MarkFlagsMutuallyExclusive("sign-key", "stack")
	return cmd
}

func (a *app) uninstall(cmd *cobra.Command, id deploy.ID, flags uninstallFlags) error {
	opts, notFound := flags.opts, &deploy.Error{Release: id, Err: deploy.ErrNotFound}
	if opts.DryRun {
		return a.runPlan(cmd, flags.out, func(ctx context.Context, d *deploy.Deployer) (*deploy.SavedPlan, deploy.Result, error) {
			saved, result, err := d.Planner().Uninstall(ctx, id, opts)
			if err == nil && result.Revision == 0 && !flags.ignoreNotFound {
				return nil, deploy.Result{}, notFound
			}
			return saved, result, err
		})
	}
	existed := false
	result, err := a.await(cmd.Context(), func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
		result, err := d.Uninstall(ctx, id, opts)
		if err == nil {
			opts.RetryToken = "" // it would look new again after a rival's
		}
		// A killed uninstall may have left nothing but its lock.
		existed = existed || result.Revision > 0 || result.Plan != nil || errors.Is(err, deploy.ErrBusy)
		return result, err
	})
	if err == nil && !existed && !flags.ignoreNotFound {
		result, err = deploy.Result{}, notFound
	} else if err == nil {
		result.Message = fmt.Sprintf("release %s is uninstalled", id)
	}
	return a.conclude(result, err, false)
}

func (a *app) testCommand() *cobra.Command {
	var filters []string
	cmd := &cobra.Command{
		Use: "test NAME", Short: "Run a release's tests", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			opts := deploy.TestOptions{Token: rand.Text(), Timeout: a.timeout}
			for _, filter := range filters {
				text, exclude := strings.CutPrefix(filter, "!")
				name, ok := strings.CutPrefix(text, "name=")
				if !ok {
					return badInput{fmt.Errorf("--filter is name=TEST or !name=TEST, not %q", filter)}
				}
				opts.Filters = append(opts.Filters, safety.TestFilter{Name: name, Exclude: exclude})
			}
			result, err := a.await(cmd.Context(), func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
				return d.Test(ctx, a.id(args[0]), opts)
			})
			if err == nil {
				result.Message = fmt.Sprintf("no test of revision %d failed", result.Revision)
			}
			return a.conclude(result, err, false)
		},
	}
	a.bindOutput(cmd)
	cmd.Flags().StringSliceVar(&filters, "filter", nil, "tests to run or leave out: name=TEST or !name=TEST (repeatable)")
	return cmd
}
