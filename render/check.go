package render

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/valuetree"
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

// tplOfValue matches an action that starts by running a value as a template.
var tplOfValue = regexp.MustCompile(`\{\{-?\s*tpl\s+\(?\s*(?:toYaml\s+)?\$?\.Values((?:\.\w+)+)`)

// checkRecursion refuses a value that passes itself to tpl, directly or through
// others. Helm bounds the depth of include but not of tpl, and Go cannot recover
// from a stack overflow. Values are those of c, which lie at path.
func checkRecursion(c *charttree.Chart, values map[string]any, path string) error {
	own := maps.Clone(values)
	for _, sub := range c.Dependencies() {
		inner, _ := own[sub.Name()].(map[string]any)
		delete(own, sub.Name()) // in there, .Values means something else
		if err := checkRecursion(sub, inner, valuetree.Child(path, sub.Name())); err != nil {
			return err
		}
	}
	runs := map[string][]string{}
	valuetree.Walk(own, "", func(at string, leaf any) {
		if text, _ := leaf.(string); strings.Contains(text, "tpl") {
			for _, match := range tplOfValue.FindAllStringSubmatch(text, -1) {
				runs[at] = append(runs[at], strings.ReplaceAll(match[1], ".", "/"))
			}
		}
	})
	if at, found := findCycle(runs); found {
		return invalid.Errorf("the value of %s passes itself to tpl, which would never end", printable.Line(path+at))
	}
	return nil
}

// findCycle returns a pointer that leads back to itself. An edge to a map leads
// to all that lies in it.
func findCycle(edges map[string][]string) (string, bool) {
	within := map[string][]string{}
	nodes := slices.Sorted(maps.Keys(edges))
	for _, node := range nodes {
		for at := node; at != ""; at = valuetree.Parent(at) {
			within[at] = append(within[at], node)
		}
	}
	open := map[string]bool{} // false once all that a node leads to has been seen
	var visit func(nodes []string) (string, bool)
	visit = func(nodes []string) (string, bool) {
		for _, node := range nodes {
			if isOpen, seen := open[node]; isOpen {
				return node, true
			} else if seen {
				continue
			}
			open[node] = true
			for _, target := range edges[node] {
				if at, found := visit(within[target]); found {
					return at, true
				}
			}
			open[node] = false
		}
		return "", false
	}
	return visit(nodes)
}
