package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/schema"
)

func bindKubeVersion(cmd *cobra.Command, version *string) {
	cmd.Flags().StringVar(version, "kube-version", "", "Kubernetes version to render for (default that of the built-in client)")
}

func (a *app) checkCommand() *cobra.Command {
	var flags inputFlags
	var kubeVersion string
	cmd := &cobra.Command{
		Use: "check CHART", Short: "Check values against a chart", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			findings, err := a.check(cmd.Context(), args[0], &flags, kubeVersion)
			if err != nil {
				if findings = schema.FindingsOf(err); len(findings) == 0 {
					// An empty list would read as a pass.
					return errors.Join(err, a.print(schema.Findings{{Severity: schema.SeverityError, Message: err.Error()}}, ""))
				}
			}
			text := "no findings"
			if len(findings) > 0 {
				text = findings.String()
			}
			if err := a.print(findings, text+"\n"); err != nil || findings.Err() == nil {
				return err
			}
			return badInput{errors.New("the values were refused")}
		},
	}
	flags.bind(cmd)
	bindKubeVersion(cmd, &kubeVersion)
	a.bindOutput(cmd)
	return cmd
}

func (a *app) check(ctx context.Context, ref string, flags *inputFlags, kubeVersion string) (schema.Findings, error) {
	in, err := a.load(ctx, ref, flags)
	if err != nil {
		return nil, err
	}
	merged, err := values.Merge(ctx, in.layers...)
	if err != nil {
		return nil, err
	}
	compiled, err := schema.Compile(ctx, in.chart, in.options.Schema)
	if err != nil {
		return nil, err
	}
	findings := compiled.Check(merged)

	// Some mistakes show only in the output. A chart may well need a cluster to
	// render, so a failure to render says nothing of the values.
	id := a.id("release-name")
	var output strings.Builder
	sealed, err := render.Offline(ctx, in.source(), bundle.Request{Name: id.Name, Namespace: id.Namespace, KubeVersion: kubeVersion})
	if err == nil && render.Print(&output, sealed, render.PrintOptions{}) == nil {
		findings = append(findings, compiled.CheckOutput(merged, output.String())...)
	}
	return findings, ctx.Err()
}
