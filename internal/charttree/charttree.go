// Package charttree is a chart and its subcharts as plain data, tied to no
// version of Helm.
package charttree

import (
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// ValuesName is the file that holds a chart's defaults.
const ValuesName = "values.yaml"

// A Chart is one node of the tree.
type Chart struct {
	Metadata  *Metadata
	Lock      *Lock
	Templates []*File
	// Files are what templates see as .Files.
	Files  []*File
	Schema []byte
	// Values are the defaults.
	Values map[string]any
	// ValuesFile is values.yaml, if there is one.
	ValuesFile *File
	// ValuesGiven says that a caller set Values, so no engine reads them from ValuesFile.
	ValuesGiven bool

	parent       *Chart
	dependencies []*Chart
}

// A File is named from the root of its chart.
type File struct {
	Name string
	Data []byte
}

// Metadata is Chart.yaml. The field names are Helm's, for [Convert]. The JSON
// tags are frozen, because the chart's digest covers this encoding.
type Metadata struct {
	Name         string            `json:"name,omitempty"`
	Home         string            `json:"home,omitempty"`
	Sources      []string          `json:"sources,omitempty"`
	Version      string            `json:"version,omitempty"`
	Description  string            `json:"description,omitempty"`
	Keywords     []string          `json:"keywords,omitempty"`
	Maintainers  []*Maintainer     `json:"maintainers,omitempty"`
	Icon         string            `json:"icon,omitempty"`
	APIVersion   string            `json:"apiVersion,omitempty"`
	Condition    string            `json:"condition,omitempty"`
	Tags         string            `json:"tags,omitempty"`
	AppVersion   string            `json:"appVersion,omitempty"`
	Deprecated   bool              `json:"deprecated,omitempty"`
	Annotations  map[string]string `json:"annotations,omitempty"`
	KubeVersion  string            `json:"kubeVersion,omitempty"`
	Dependencies []*Dependency     `json:"dependencies,omitempty"`
	Type         string            `json:"type,omitempty"`
}

// A Maintainer is an entry of Chart.yaml's maintainers.
type Maintainer struct {
	Name  string `json:"name,omitempty"`
	Email string `json:"email,omitempty"`
	URL   string `json:"url,omitempty"`
}

// A Dependency declares a subchart.
type Dependency struct {
	Name         string   `json:"name"`
	Version      string   `json:"version,omitempty"`
	Repository   string   `json:"repository"`
	Condition    string   `json:"condition,omitempty"`
	Tags         []string `json:"tags,omitempty"`
	Enabled      bool     `json:"enabled,omitempty"`
	ImportValues []any    `json:"import-values,omitempty"`
	Alias        string   `json:"alias,omitempty"`
}

// SatisfiedBy reports whether sub has the name and a version that d asks for.
func (d *Dependency) SatisfiedBy(sub *Chart) bool {
	return sub.Name() == d.Name && InRange(d.Version, sub.Metadata.Version)
}

// InRange reports whether a version meets a constraint. As in Helm, it is false
// if either is malformed or empty.
func InRange(constraint, version string) bool {
	v, err := semver.NewVersion(version)
	if err != nil {
		return false
	}
	c, err := semver.NewConstraint(constraint)
	return err == nil && c.Check(v)
}

// A Lock is Chart.lock.
type Lock struct {
	Dependencies []*Dependency
}

// Name returns the chart's name, which is its alias once those are applied.
func (c *Chart) Name() string { return c.Metadata.Name }

// Parent returns the chart that last took c as a subchart, or nil. As in Helm,
// two aliases of one chart can share a subchart, which has only one parent.
func (c *Chart) Parent() *Chart { return c.parent }

// Dependencies returns the subcharts.
func (c *Chart) Dependencies() []*Chart { return c.dependencies }

// AddDependency adds subcharts, and becomes their parent.
func (c *Chart) AddDependency(subs ...*Chart) {
	for _, sub := range subs {
		sub.parent = c
	}
	c.dependencies = append(c.dependencies, subs...)
}

// SetDependencies replaces the subcharts.
func (c *Chart) SetDependencies(subs ...*Chart) {
	c.dependencies = nil
	c.AddDependency(subs...)
}

// ChartFullPath returns what Helm puts before the names of the chart's files,
// such as "shop/charts/redis".
func (c *Chart) ChartFullPath() string {
	if c.parent == nil {
		return c.Name()
	}
	return c.parent.ChartFullPath() + "/charts/" + c.Name()
}

// All yields c and every chart beneath it, parents first.
func (c *Chart) All(yield func(*Chart) bool) { c.walk(yield) }

func (c *Chart) walk(yield func(*Chart) bool) bool {
	if !yield(c) {
		return false
	}
	for _, sub := range c.dependencies {
		if !sub.walk(yield) {
			return false
		}
	}
	return true
}

// CRDs returns the manifests in every crds/ folder, named by their full paths.
func (c *Chart) CRDs() []File {
	var crds []File
	for c := range c.All {
		for _, f := range c.Files {
			switch strings.ToLower(path.Ext(f.Name)) {
			case ".yaml", ".yml", ".json":
				if strings.HasPrefix(f.Name, "crds/") {
					crds = append(crds, File{Name: path.Join(c.ChartFullPath(), f.Name), Data: f.Data})
				}
			}
		}
	}
	return crds
}

// Skeleton returns a copy of the tree in which nodes, metadata and declared
// dependencies may be replaced. The lists, values and files in them are shared.
func (c *Chart) Skeleton() *Chart {
	out := *c
	out.Metadata, out.parent, out.dependencies = c.Metadata.Detach(), nil, nil
	for _, sub := range c.dependencies {
		out.AddDependency(sub.Skeleton())
	}
	return &out
}

// Detach returns a copy of m with its own declared dependencies.
func (m *Metadata) Detach() *Metadata {
	out := *m
	if m.Dependencies != nil {
		out.Dependencies = make([]*Dependency, len(m.Dependencies))
	}
	for i, dep := range m.Dependencies {
		out.Dependencies[i] = new(*dep)
	}
	return &out
}
