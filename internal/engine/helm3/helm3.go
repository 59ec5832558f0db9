// Package helm3 implements [engine.Engine] with Helm 3. It also reads the chart
// format, which Helm 4 shares.
package helm3

import (
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chartutil"
	helmengine "helm.sh/helm/v3/pkg/engine"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/coalesce"
	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/kindorder"
	"github.com/safehelm/safehelm/render/bundle"
)

// Engine implements [engine.Engine].
type Engine struct{}

// Name implements [engine.Engine].
func (Engine) Name() string { return bundle.Helm3 }

// Reload implements [engine.Engine].
func (Engine) Reload(*charttree.Chart) error { return nil }

// Rules implements [engine.Engine].
func (Engine) Rules() coalesce.Rules { return coalesce.Rules{} }

// CompareKinds implements [engine.Engine].
func (Engine) CompareKinds(a, b string) int { return kindorder.Compare(a, b) }

// Render implements [engine.Engine].
func (Engine) Render(in engine.Input) (map[string]string, error) {
	top := chartutil.Values{"Values": chartutil.Values(in.Values), "Release": in.Release, "Capabilities": capabilities(in)}
	if in.Clients == nil {
		return helmengine.Render(Export(in.Chart), top)
	}
	return helmengine.RenderWithClientProvider(Export(in.Chart), top, in.Clients)
}

func capabilities(in engine.Input) any {
	kube := chartutil.KubeVersion{Version: in.Kube.Version, Major: in.Kube.Major, Minor: in.Kube.Minor}
	helm := chartutil.DefaultCapabilities.HelmVersion
	if in.Recorder != nil {
		return engine.Recording(kube, in.Recorder, helm)
	}
	return &chartutil.Capabilities{KubeVersion: kube, APIVersions: slices.Clone(in.APIVersions), HelmVersion: helm}
}

// Split cuts text exactly as Helm's SplitManifests does, quirks included.
// That function's regular expression is slower than running the templates.
func (Engine) Split(text string) []string {
	const blanks = " \t\n\f\r"
	var parts []string
	for rest, more := strings.TrimPrefix(strings.TrimSpace(text), "---"), true; more; {
		var part string
		part, rest, more = strings.Cut(strings.TrimLeft(rest, blanks), "\n---")
		if strings.Trim(part, blanks) != "" {
			parts = append(parts, strings.TrimSpace(part))
		}
	}
	return parts
}

// BuiltinAPIs returns the APIs that every version of Helm assumes offline, sorted.
func BuiltinAPIs() []string { return slices.Sorted(slices.Values(chartutil.DefaultVersionSet)) }

// Export returns c as Helm's type. The metadata is a copy, because templates
// can sort its lists in place.
func Export(c *charttree.Chart) *chart.Chart {
	return charttree.Export(c, func(c *charttree.Chart) *chart.Chart {
		return &chart.Chart{
			Metadata:  charttree.Convert[*chart.Metadata](c.Metadata),
			Templates: charttree.Convert[[]*chart.File](c.Templates),
			Files:     charttree.Convert[[]*chart.File](c.Files),
			Schema:    c.Schema, Values: c.Values,
		}
	})
}

// Import returns c as a tree, which shares its values and bytes.
func Import(c *chart.Chart) (*charttree.Chart, error) { return charttree.Import(c, importOwn) }

func importOwn(c *chart.Chart) *charttree.Chart {
	return &charttree.Chart{
		Metadata:   charttree.Convert[*charttree.Metadata](c.Metadata),
		Lock:       charttree.Convert[*charttree.Lock](c.Lock),
		Templates:  charttree.Convert[[]*charttree.File](c.Templates),
		Files:      charttree.Convert[[]*charttree.File](c.Files),
		ValuesFile: charttree.ValuesFileOf(charttree.Convert[[]*charttree.File](c.Raw)),
		Schema:     c.Schema, Values: c.Values,
	}
}
