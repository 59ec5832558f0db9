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
	// A new token makes a new rollback, unless one is unfinished: then it finishes that.
	opts := deploy.RollbackOptions{Token: rand.Text()}
	cmd := &cobra.Command{
		Use: "rollback NAME [REVISION]", Short: "Restore an earlier revision", Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 2 {
				if opts.Revision, err = strconv.Atoi(args[1]); err != nil || opts.Revision < 0 {
					return badInput{fmt.Errorf("%q is not a revision number", args[1])}
				}
			}
			opts.Approval, opts.Steps = flags.approval, a.setSteps(cmd, &flags, new(safety.Steps))
			id := a.id(args[0])
			result, err := a.await(cmd.Context(), follow(id, func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
				return d.Rollback(ctx, id, opts)
			}))
			return a.conclude(result, err, opts.DryRun)
		},
	}
	flags.bindRevision(cmd)
	(*exclusions)(&opts.Exclusions).bind(cmd)
	a.bindOutput(cmd)
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "show the plan, and write nothing")
	return cmd
}

func (a *app) uninstallCommand() *cobra.Command {
	var (
		flags          stepFlags
		cascade        string
		ignoreNotFound bool
	)
	opts := deploy.UninstallOptions{RetryToken: rand.Text()}
	cmd := &cobra.Command{
		Use: "uninstall NAME", Short: "Remove a release, and keep what the gate protects", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			propagation, ok := map[string]metav1.DeletionPropagation{
				"background": metav1.DeletePropagationBackground,
				"foreground": metav1.DeletePropagationForeground,
				"orphan":     metav1.DeletePropagationOrphan,
			}[cascade]
			if !ok {
				return badInput{fmt.Errorf("--cascade is background, foreground or orphan, not %q", cascade)}
			}
			id := a.id(args[0])
			opts.Approval, opts.Steps = flags.approval, a.setSteps(cmd, &flags, &safety.Steps{Propagation: propagation})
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
			if err == nil && !existed && !ignoreNotFound {
				result, err = deploy.Result{}, &deploy.Error{Release: id, Err: deploy.ErrNotFound}
			} else if err == nil {
				result.Message = fmt.Sprintf("release %s is uninstalled", id)
			}
			return a.conclude(result, err, opts.DryRun)
		},
	}
	flags.bind(cmd)
	a.bindOutput(cmd)
	(*keys)(&opts.Delete).bind(cmd)
	f := cmd.Flags()
	f.BoolVar(&opts.DeleteClaims, "delete-claims", false, "delete the volume claims of the release's StatefulSets, and their data")
	f.BoolVar(&opts.DeleteHooks, "delete-hooks", false, "delete the objects that hooks have left")
	f.BoolVar(&opts.KeepHistory, "keep-history", false, "keep the release's records")
	f.BoolVar(&opts.DryRun, "dry-run", false, "show the plan, and write nothing")
	f.BoolVar(&ignoreNotFound, "ignore-not-found", false, "succeed if there is no such release")
	f.StringVar(&cascade, "cascade", "background", "deletion of dependents: background, foreground or orphan")
	return cmd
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
