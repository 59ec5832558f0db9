package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/safety"
)

func (a *app) driftCommand() *cobra.Command {
	var opts deploy.DriftOptions
	cmd := &cobra.Command{
		Use: "drift NAME", Short: "Report drift, or correct it", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if opts.RemoveAdditions && !opts.Correct {
				return badInput{errors.New("--remove-additions needs --fix")}
			}
			result, err := a.await(cmd.Context(), func(ctx context.Context, d *deploy.Deployer) (deploy.Result, error) {
				return d.Drift(ctx, a.id(args[0]), opts)
			})
			nameFlagsIn(&result)
			a.warn(result.Warnings...)
			text := a.driftText(result.Drift)
			if err == nil && text == "" {
				text = fmt.Sprintf("revision %d has not drifted\n", result.Revision)
			}
			if err := errors.Join(err, a.print(resultOutput{Result: result, failure: failureOf(err)}, text)); err != nil {
				return err
			}
			return driftError(result.Drift, opts)
		},
	}
	(*exclusions)(&opts.Exclusions).bind(cmd)
	a.bindOutput(cmd)
	cmd.Flags().BoolVar(&opts.Correct, "fix", false, "undo the drift")
	cmd.Flags().BoolVar(&opts.RemoveAdditions, "remove-additions", false, "with --fix, also remove what was added by hand")
	return cmd
}

func (c *console) driftText(found []deploy.Drift) string {
	var b strings.Builder
	for _, d := range found {
		b.WriteString(escape(d.String()) + "\n")
		b.WriteString(slices.Concat(d.Diff, d.Additions).Text(drift.TextOptions{Color: c.color(), Indent: "    "}))
	}
	return b.String()
}

func driftError(found []deploy.Drift, opts deploy.DriftOptions) error {
	added := func(d deploy.Drift) bool { return len(d.Additions) > 0 }
	switch remains := slices.ContainsFunc(found, deploy.Drift.Remains); {
	case remains && opts.Correct && !opts.RemoveAdditions && slices.ContainsFunc(found, added):
		return fmt.Errorf("%w; what was added by hand goes only with --remove-additions", errDrift)
	case remains:
		return errDrift
	case slices.ContainsFunc(found, func(d deploy.Drift) bool { return d.Unknown }):
		return errors.New("some objects could not be compared")
	}
	return nil
}

// mentionDrift adds a warning for each drifted object to a plan that has nothing
// to do, which would otherwise suggest that the cluster is as the chart has it.
func mentionDrift(ctx context.Context, d *deploy.Deployer, release deploy.Release, plan *safety.Plan) error {
	if plan == nil || plan.Action != "" || release.Policy.Drift == safety.DriftOff {
		return nil
	}
	result, err := d.Drift(ctx, release.ID(), deploy.DriftOptions{Exclusions: release.Exclusions})
	plan.Warnings = append(plan.Warnings, driftWarnings(result.Drift)...)
	return err
}

// driftWarnings has a line for each drifted object, or one for all that have
// drifted in the same way if there are more than three.
func driftWarnings(found []deploy.Drift) (lines []string) {
	const maxRepeats = 3
	how := func(d deploy.Drift) string { return strings.TrimPrefix(d.String(), d.Object.String()) }
	counts := map[string]int{}
	for _, d := range found {
		counts[how(d)]++
	}
	for _, d := range found {
		if n := counts[how(d)]; n > maxRepeats {
			lines = append(lines, fmt.Sprintf("drift: %s and %d more%s", d.Object, n-1, how(d)))
			delete(counts, how(d))
		} else if n > 0 {
			lines = append(lines, "drift: "+d.String())
		}
	}
	return lines
}
