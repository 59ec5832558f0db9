// Package helmchart is the loaded chart behind render/chart, with the tree that
// the public API does not expose.
package helmchart

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/printable"
)

// ErrNotLoaded is the error for a nil or zero Chart.
var ErrNotLoaded = errors.New("the chart was never loaded")

// A Chart is a chart that nothing changes. It is safe for concurrent use.
type Chart struct {
	tree   *charttree.Chart
	digest string
	memo   *sync.Map
	// engine is set on the result of [Chart.As].
	engine engine.Engine
}

// Snapshot returns a copy of a tree that a caller built or loaded, which later
// changes do not reach. It takes the results of [charttree.Import].
func Snapshot(c *charttree.Chart, importErr error) (_ *Chart, err error) {
	defer func() { err = invalid.Mark(err) }()
	defer recoverTo(&err)
	if importErr != nil {
		return nil, importErr
	}
	snapshot, err := (&budget{}).snapshot(c)
	if err != nil {
		return nil, err
	}
	return freeze(snapshot)
}

// freeze takes ownership of c.
func freeze(c *charttree.Chart) (*Chart, error) {
	if c.Metadata.APIVersion == "v3" {
		return nil, errors.New("its apiVersion is v3, Helm 4's experimental format, which is not supported; use v2")
	}
	sortSubcharts(c)
	digest, err := digestOf(c)
	if err != nil {
		return nil, err
	}
	return &Chart{tree: c, digest: digest, memo: &sync.Map{}}, nil
}

// sortSubcharts fixes an order that Helm takes from a map.
func sortSubcharts(c *charttree.Chart) {
	slices.SortStableFunc(c.Dependencies(), func(a, b *charttree.Chart) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Metadata.Version, b.Metadata.Version))
	})
	for _, sub := range c.Dependencies() {
		sortSubcharts(sub)
	}
}

// Shared returns the chart itself, or nil if c was never loaded. Callers must
// not change it.
func (c *Chart) Shared() *charttree.Chart {
	if c == nil {
		return nil
	}
	return c.tree
}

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
func (c *Chart) Missing() []*charttree.Dependency {
	var missing []*charttree.Dependency
	for _, dep := range c.tree.Metadata.Dependencies {
		if !slices.ContainsFunc(c.tree.Dependencies(), func(sub *charttree.Chart) bool { return sub.Name() == dep.Name }) {
			missing = append(missing, dep)
		}
	}
	return missing
}

func recoverTo(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("loading it panicked: %v", r)
	}
}

// A LoadError escapes control characters, which the names in a chart may contain.
type LoadError struct {
	What  string
	Cause error
}

func (e *LoadError) Error() string { return printable.Line("load " + e.What + ": " + e.Cause.Error()) }
func (e *LoadError) Unwrap() error { return e.Cause }
