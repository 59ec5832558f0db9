package main

import (
	"context"
	"errors"
	"slices"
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
					return errors.Join(err, a.print(schema.Findings{{Severity: schema.SeverityError, Message: nameFlags(err.Error())}}, ""))
				}
			}
			findings = nameFlagsInFindings(findings)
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
	id := a.id("release-name")
	request := bundle.Request{Name: id.Name, Namespace: id.Namespace, KubeVersion: kubeVersion}
	if _, err := in.source().Prepare(ctx, request); err != nil {
		return nil, badInput{err}
	}
	for _, f := range outputFindings(ctx, in, request, findings) {
		findings = append(findings, locate(f, merged))
	}
	return findings, ctx.Err()
}

// locate gives a render's warning, which is text, the place of the first value that it names.
func locate(f schema.Finding, merged *values.Values) schema.Finding {
	for word := range strings.FieldsSeq(f.Message) {
		if origin, ok := merged.Origin(word); ok && strings.HasPrefix(word, "/") {
			f.Path, f.Source, f.Line = word, origin.Layer, origin.Line
			break
		}
	}
	return f
}

// outputFindings returns the warnings that show only once the values are
// rendered, less those that the chart draws by itself.
func outputFindings(ctx context.Context, in input, request bundle.Request, known schema.Findings) (found schema.Findings) {
	warnings := renderWarnings(ctx, in, request)
	for _, f := range known {
		f.Severity = "" // as a bundle words it
		warnings = slices.DeleteFunc(warnings, func(w string) bool { return w == f.String() })
	}
	if len(warnings) == 0 {
		return nil
	}
	severity := schema.SeverityWarning
	if in.options.Schema.Strict {
		severity = schema.SeverityError
	}
	in.layers = nil
	inherent := renderWarnings(ctx, in, request)
	for _, w := range warnings {
		if !slices.Contains(inherent, w) {
			found = append(found, schema.Finding{Severity: severity, Kind: schema.KindSurprise, Message: w})
		}
	}
	return found
}

// renderWarnings ignores a failure. A chart may well need a cluster to render,
// so that says nothing of the values.
func renderWarnings(ctx context.Context, in input, request bundle.Request) []string {
	in.options.Schema.Strict = false // or the warnings would be a failure
	sealed, err := render.Offline(ctx, in.source(), request)
	if err != nil {
		return nil
	}
	content, _ := sealed.Content()
	return content.Warnings
}
