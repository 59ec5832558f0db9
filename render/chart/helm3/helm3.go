// Package helm3 has Helm 3's engine, and converts a chart of Helm 3's SDK into
// this library's chart type.
//
// Only this package and helm4 have a type of Helm's in their API. To load a
// chart from files or a server, use package render/chart or render/source.
package helm3

import (
	helm "helm.sh/helm/v3/pkg/chart"

	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/engine/helm3"
	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/render/chart"
)

// Engine returns Helm 3's engine, which is the default.
func Engine() chart.Engine { return chart.Engine(engine.Wrap(helm3.Engine{})) }

// Convert copies c with its subcharts, so later changes to c have no effect.
// Pass a chart that no Helm action has run on: actions drop disabled subcharts
// from the chart they are given. Defaults that were set in Go get the types that
// values.yaml would give them.
//
// Every error matches ErrInvalid of package render/bundle.
func Convert(c *helm.Chart) (*chart.Chart, error) {
	snapshot, err := helmchart.Snapshot(helm3.Import(c))
	if err != nil {
		return nil, &helmchart.LoadError{What: "chart", Cause: err}
	}
	return (*chart.Chart)(snapshot), nil
}
