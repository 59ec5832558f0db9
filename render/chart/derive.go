package chart

import (
	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/internal/invalid"
)

// WithVersion returns the chart with another version, which templates see as
// .Chart.Version. The result is remembered, so asking again is cheap.
func (c *Chart) WithVersion(version string) (*Chart, error) {
	return c.derive(func(c *helmchart.Chart) (*helmchart.Chart, error) { return c.WithVersion(version) })
}

// WithValuesFiles returns the chart with some of its own files, merged in order,
// in place of its defaults, like Flux's valuesFiles. List "values.yaml" first to
// add to the defaults. With no names it returns c. The result is remembered, so
// asking again is cheap.
//
// The error for a file that the chart lacks matches [io/fs.ErrNotExist]. To skip
// such files, filter the names with [Chart.HasFile].
func (c *Chart) WithValuesFiles(names ...string) (*Chart, error) {
	if len(names) == 0 {
		return c, nil
	}
	return c.derive(func(c *helmchart.Chart) (*helmchart.Chart, error) { return c.WithValuesFiles(names) })
}

// HasFile reports whether name is the chart's values.yaml or one of its .Files.
func (c *Chart) HasFile(name string) bool {
	loaded := (*helmchart.Chart)(c)
	return loaded.Shared() != nil && loaded.File(name) != nil
}

// WithDefaults returns the chart with JSON data in place of its values.yaml.
// Helm's --reuse-values does that with the defaults of the deployed revision.
func (c *Chart) WithDefaults(values map[string]any) (*Chart, error) {
	return c.derive(func(c *helmchart.Chart) (*helmchart.Chart, error) { return c.WithDefaults(values) })
}

func (c *Chart) derive(change func(*helmchart.Chart) (*helmchart.Chart, error)) (*Chart, error) {
	if (*helmchart.Chart)(c).Shared() == nil {
		return nil, invalid.Mark(helmchart.ErrNotLoaded)
	}
	derived, err := change((*helmchart.Chart)(c))
	return loaded("chart "+c.Name(), derived, err)
}
