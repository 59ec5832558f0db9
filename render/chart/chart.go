package chart

import (
	"io"
	"io/fs"
	"os"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/helmchart"
)

// A Chart is a loaded chart with its subcharts. It is immutable and safe for
// concurrent use. A nil or zero Chart is refused wherever one is needed.
type Chart helmchart.Chart

// FromFS loads the chart whose Chart.yaml is at the root of fsys, leaving out
// what its .helmignore names.
//
// Embed a chart with the "all:" prefix, or go:embed drops _helpers.tpl.
func FromFS(fsys fs.FS) (*Chart, error) {
	c, err := helmchart.FromFS(fsys)
	return loaded("chart", c, err)
}

// FromDir loads the chart in a directory. Like Helm it follows symbolic links
// wherever they lead; to confine them, pass the FS of an [os.Root] to [FromFS].
func FromDir(dir string) (*Chart, error) {
	c, err := helmchart.FromFS(os.DirFS(dir))
	return loaded("chart "+dir, c, err)
}

// FromArchive loads a packaged chart (.tgz). An archive that is cut short or
// fails its checksum is refused.
func FromArchive(r io.Reader) (*Chart, error) {
	c, err := helmchart.FromArchive(r)
	return loaded("chart archive", c, err)
}

func loaded(what string, c *helmchart.Chart, err error) (*Chart, error) {
	if err != nil {
		return nil, &helmchart.LoadError{What: what, Cause: err}
	}
	return (*Chart)(c), nil
}

// Name returns the name in Chart.yaml.
func (c *Chart) Name() string { return c.metadata().Name }

// Version returns the version in Chart.yaml.
func (c *Chart) Version() string { return c.metadata().Version }

// AppVersion returns the appVersion in Chart.yaml, which may be empty.
func (c *Chart) AppVersion() string { return c.metadata().AppVersion }

// Digest covers all that a render can see of the chart and its subcharts. A
// directory and the archive packaged from it have the same digest, which is
// therefore not the digest of the archive's bytes.
func (c *Chart) Digest() string { return (*helmchart.Chart)(c).Digest() }

// String returns the name and version, as in "web-1.4.0".
func (c *Chart) String() string { return c.Name() + "-" + c.Version() }

func (c *Chart) metadata() *charttree.Metadata {
	if shared := (*helmchart.Chart)(c).Shared(); shared != nil {
		return shared.Metadata
	}
	return &charttree.Metadata{}
}
