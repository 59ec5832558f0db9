package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
)

func (a *app) templateCommand() *cobra.Command {
	var (
		flags    inputFlags
		request  bundle.Request
		env      bundle.Environment
		printing render.PrintOptions
	)
	cmd := &cobra.Command{
		Use: "template [NAME] CHART", Short: "Print the manifests as helm template does", Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				args = []string{"release-name", args[0]}
			}
			in, err := a.load(cmd.Context(), args[1], &flags)
			if err != nil {
				return err
			}
			request.Name, request.Namespace = args[0], a.id(args[0]).Namespace
			if len(env.APIVersions) > 0 {
				env.APIVersions = slices.Concat(slices.Sorted(slices.Values(chartutil.DefaultVersionSet)), env.APIVersions)
			}
			err = a.template(cmd.Context(), in.source(), request, env, printing)
			if errors.Is(err, bundle.ErrInvalid) {
				return badInput{err}
			}
			return err
		},
	}
	flags.bind(cmd)
	bindKubeVersion(cmd, &request.KubeVersion)
	f := cmd.Flags()
	f.StringSliceVarP(&env.APIVersions, "api-versions", "a", nil, "API to add to .Capabilities.APIVersions (repeatable)")
	f.BoolVar(&env.Upgrade, "is-upgrade", false, "set .Release.IsUpgrade instead of .Release.IsInstall")
	f.BoolVar(&printing.IncludeCRDs, "include-crds", false, "print the crds/ folders too")
	f.BoolVar(&printing.NoHooks, "no-hooks", false, "leave out the hooks")
	f.Bool("create-namespace", false, "has no effect here, as in Helm")
	return cmd
}

func (c *console) template(ctx context.Context, src bundle.Source, req bundle.Request, env bundle.Environment, opts render.PrintOptions) error {
	prepared, err := src.Prepare(ctx, req)
	if err != nil {
		return err
	}
	sealed, err := prepared.Render(ctx, env)
	if err != nil {
		return err
	}
	if err := c.warnOf(sealed); err != nil {
		return err
	}
	if !c.terminal() {
		return render.Print(c.stdout, sealed, opts)
	}
	var output strings.Builder
	if err := render.Print(&output, sealed, opts); err != nil {
		return err
	}
	_, err = fmt.Fprint(c.stdout, escape(strings.ReplaceAll(output.String(), "\r\n", "\n")))
	return err
}

func (c *console) warnOf(sealed *bundle.Bundle) error {
	content, err := sealed.Content()
	c.warn(content.Warnings...)
	return err
}
