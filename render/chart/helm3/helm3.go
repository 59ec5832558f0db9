// Package helm3 is for programs that already hold a chart of Helm 3's SDK,
// because they loaded it with Helm's loader or built it in Go. [Convert] turns
// it into the chart that the rest of this library takes.
//
// No other package has a type of Helm's in its API, so a program that does not
// import this one is not tied to a version of Helm. To load a chart from files
// or a server, use package render/chart or render/source.
package helm3

import (
	helm "helm.sh/helm/v3/pkg/chart"

	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/render/chart"
)

// Convert copies c with its subcharts, so later changes to c have no effect.
// Pass a chart that no Helm action has run on: actions drop disabled subcharts
// from the chart they are given. Defaults that were set in Go get the types that
// values.yaml would give them.
//
// Every error matches ErrInvalid of package render/bundle.
func Convert(c *helm.Chart) (*chart.Chart, error) {
	snapshot, err := helmchart.FromHelm(c)
	if err != nil {
		return nil, &helmchart.LoadError{What: "chart", Cause: err}
	}
	return (*chart.Chart)(snapshot), nil
}
