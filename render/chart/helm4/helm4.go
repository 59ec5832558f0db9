// Package helm4 renders charts as Helm 4 does, which is how Flux, Sveltos and
// Crossplane's provider render them. Only a program that imports this package
// links Helm 4.
//
// To take over releases of either Helm, each with the engine that rendered it,
// and give new ones Helm 4:
//
//	render.Options{Engines: []chart.Engine{helm4.Engine(), helm3.Engine()}}
package helm4

import (
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/render/chart"
)

// Engine returns Helm 4's engine. It renders any chart, however it was loaded.
func Engine() chart.Engine { return chart.Engine(engine.Wrap(helm4{})) }

// Convert copies a chart of Helm 4's SDK with its subcharts, so later changes to
// c have no effect. It does not choose the engine. Pass a chart that no Helm
// action has run on: actions drop disabled subcharts from the chart they are
// given. Defaults that were set in Go get the types that values.yaml would give them.
//
// Every error matches ErrInvalid of package render/bundle.
func Convert(c *helm.Chart) (*chart.Chart, error) {
	snapshot, err := helmchart.Snapshot(charttree.Import(c, importOwn))
	if err != nil {
		return nil, &helmchart.LoadError{What: "chart", Cause: err}
	}
	return (*chart.Chart)(snapshot), nil
}

func importOwn(c *helm.Chart) *charttree.Chart {
	return &charttree.Chart{
		Metadata:   charttree.Convert[*charttree.Metadata](c.Metadata),
		Lock:       charttree.Convert[*charttree.Lock](c.Lock),
		Templates:  charttree.Convert[[]*charttree.File](c.Templates),
		Files:      charttree.Convert[[]*charttree.File](c.Files),
		ValuesFile: charttree.ValuesFileOf(charttree.Convert[[]*charttree.File](c.Raw)),
		Schema:     c.Schema, Values: c.Values,
	}
}
