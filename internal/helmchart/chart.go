// Package helmchart is the loaded chart behind render/chart, with the Helm
// types that the public API keeps out of sight.
package helmchart

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"helm.sh/helm/v3/pkg/chart"

	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// ErrNotLoaded is the error for a nil or zero Chart.
var ErrNotLoaded = errors.New("the chart was never loaded")

// A Chart is a Helm chart that nothing changes. It is safe for concurrent use.
type Chart struct {
	helm   *chart.Chart
	digest string
	memo   *sync.Map
}

// FromHelm returns a snapshot of c: later changes to c do not reach it.
func FromHelm(c *chart.Chart) (_ *Chart, err error) {
	defer func() { err = invalid.Mark(err) }()
	defer recoverTo(&err)
	snapshot, err := (&budget{}).snapshot(c, 0)
	if err != nil {
		return nil, err
	}
	return freeze(snapshot)
}

// freeze takes ownership of c.
func freeze(c *chart.Chart) (*Chart, error) {
	sortSubcharts(c)
	digest, err := digestOf(c)
	if err != nil {
		return nil, err
	}
	return &Chart{helm: c, digest: digest, memo: &sync.Map{}}, nil
}

// sortSubcharts fixes an order that Helm takes from a map.
func sortSubcharts(c *chart.Chart) {
	slices.SortStableFunc(c.Dependencies(), func(a, b *chart.Chart) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Metadata.Version, b.Metadata.Version))
	})
	for _, sub := range c.Dependencies() {
		sortSubcharts(sub)
	}
}

// Shared returns the chart itself, or nil if c was never loaded. Callers must
// not change it, nor pass it to a Helm function that does.
func (c *Chart) Shared() *chart.Chart {
	if c == nil {
		return nil
	}
	return c.helm
}

// Copy returns a chart that the caller may hand to Helm's mutating functions.
// Its metadata, values and subcharts are private. Its files are still shared.
func (c *Chart) Copy() *chart.Chart { return copyChart(c.helm) }

// Digest covers all that a render can see of the chart and its subcharts. It
// is "" if c was never loaded.
func (c *Chart) Digest() string {
	if c == nil {
		return ""
	}
	return c.digest
}

// Missing returns the declared dependencies that charts/ lacks. As in Helm,
// only the top chart's count, and only by name. They must not be changed.
func (c *Chart) Missing() []*chart.Dependency {
	var missing []*chart.Dependency
	for _, dep := range c.helm.Metadata.Dependencies {
		if !slices.ContainsFunc(c.helm.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == dep.Name }) {
			missing = append(missing, dep)
		}
	}
	return missing
}

// WithSubcharts returns c as it would load with subs added to its charts/.
// Several aliases may name one chart, so an equal subchart is added once.
func (c *Chart) WithSubcharts(subs ...*Chart) (*Chart, error) {
	out := c.Copy()
	added := map[string]bool{}
	for _, sub := range subs {
		if !added[sub.digest] {
			added[sub.digest] = true
			out.AddDependency(sub.Copy())
		}
	}
	return FromHelm(out)
}

func copyChart(c *chart.Chart) *chart.Chart {
	out := &chart.Chart{
		Metadata:  copyMetadata(c.Metadata),
		Values:    valuetree.Copy(c.Values),
		Lock:      c.Lock,
		Schema:    c.Schema,
		Raw:       slices.Clip(c.Raw),
		Templates: slices.Clip(c.Templates),
		Files:     slices.Clip(c.Files),
	}
	for _, sub := range c.Dependencies() {
		out.AddDependency(copyChart(sub))
	}
	return out
}

// copyMetadata copies even the string lists, which sortAlpha sorts in place.
func copyMetadata(m *chart.Metadata) *chart.Metadata {
	out := *m
	out.Sources = slices.Clone(m.Sources)
	out.Keywords = slices.Clone(m.Keywords)
	out.Annotations = maps.Clone(m.Annotations)
	out.Maintainers = clonePointers(m.Maintainers, func(*chart.Maintainer) {})
	out.Dependencies = clonePointers(m.Dependencies, func(d *chart.Dependency) {
		d.Tags = slices.Clone(d.Tags)
		d.ImportValues = valuetree.Copy(d.ImportValues)
	})
	return &out
}

func clonePointers[T any](items []*T, deepen func(*T)) []*T {
	out := slices.Clone(items)
	for i, item := range out {
		if item != nil {
			out[i] = new(*item)
			deepen(out[i])
		}
	}
	return out
}

func recoverTo(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("loading it panicked: %v", r)
	}
}

// A LoadError keeps the names in a chart from acting on a terminal.
type LoadError struct {
	What  string
	Cause error
}

func (e *LoadError) Error() string { return printable.Line("load " + e.What + ": " + e.Cause.Error()) }
func (e *LoadError) Unwrap() error { return e.Cause }
