package render

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
	"github.com/safehelm/safehelm/schema"
)

func (in *input) checkChart(warn *warnings) error {
	metadata := in.chart.Shared().Metadata
	if metadata.Type == "library" {
		return invalid.Errorf("%q is a library chart, which cannot be installed", metadata.Name)
	}
	var missing []string
	for _, dep := range in.chart.Missing() {
		missing = append(missing, dep.Name)
	}
	if len(missing) > 0 {
		return invalid.Errorf("chart %q declares dependencies that its charts/ folder lacks: %s; load it with package source, or run `helm dependency build`",
			metadata.Name, printable.Line(strings.Join(slices.Compact(missing), ", ")))
	}
	if metadata.KubeVersion != "" && !meetsKubeVersion(metadata.KubeVersion, in.kube) {
		return invalid.Errorf("chart %q requires Kubernetes %q, not %q", metadata.Name, metadata.KubeVersion, in.kube.Version)
	}
	for c := range in.chart.Shared().All {
		warnOfSubcharts(c, warn)
	}
	if metadata.Deprecated {
		warn.addf("chart %q is deprecated", metadata.Name)
	}
	return nil
}

// checkValues refuses bad values, and records in c what is doubtful in the rest.
func (in *input) checkValues(ctx context.Context, c *bundle.Content) error {
	opts := in.options.Schema
	opts.Engine = chart.Engine(engine.Wrap(in.engine))
	compiled, err := schema.Compile(ctx, (*chart.Chart)(in.chart), opts)
	if err != nil {
		// Only a resolver or the context can fail in passing, and neither yields findings.
		if len(schema.FindingsOf(err)) == 0 && (in.options.Schema.Resolver != nil || ctx.Err() != nil) {
			return err
		}
		return invalid.Mark(err)
	}
	findings := compiled.Check(in.values)
	if err := findings.Err(); err != nil {
		return invalid.Mark(err)
	}
	c.UnknownKeys = findings.UnknownKeys()
	var warn warnings
	for _, f := range findings {
		if f.Severity == schema.SeverityWarning {
			f.Severity = "" // which would only repeat that these are warnings
			warn.addf("%s", f)
		}
	}
	c.Warnings = warn.all()
	return nil
}

// fingerprint covers what the input digest leaves out. The outcome of checking the
// values stands for how they are written, the schema's options and its resolver.
func (in *input) fingerprint(ctx context.Context) string {
	var c bundle.Content
	err := in.checkValues(ctx, &c)
	return envelope.Digest(fmt.Appendf(nil, "%v %q %q %t %t", err, c.Warnings, c.UnknownKeys, in.options.Schema.Strict, in.options.SubchartNotes))
}
