package helm3

import (
	"fmt"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/internal/charttree"
)

// Load reads a chart without its subcharts. Helm logs when a v2 chart has the
// requirements files of v1, so those are read here instead.
func Load(files []*charttree.File) (*charttree.Chart, error) {
	var header struct{ APIVersion string }
	var kept, legacy []*loader.BufferedFile
	for _, f := range files {
		if f.Name == "Chart.yaml" {
			_ = yaml.Unmarshal(f.Data, &header) // LoadFiles reports the error
		}
	}
	for _, f := range charttree.Convert[[]*loader.BufferedFile](files) {
		if header.APIVersion != "" && header.APIVersion != chart.APIVersionV1 &&
			(f.Name == "requirements.yaml" || f.Name == "requirements.lock") {
			legacy = append(legacy, f)
		} else {
			kept = append(kept, f)
		}
	}
	c, err := loader.LoadFiles(kept)
	if err != nil {
		return nil, err
	}
	for _, f := range legacy {
		var into any = c.Metadata
		if f.Name == "requirements.lock" {
			into = &c.Lock
		}
		if err := yaml.Unmarshal(f.Data, into); err != nil {
			return nil, fmt.Errorf("cannot load %s: %w", f.Name, err)
		}
	}
	if err := c.Validate(); err != nil {
		return nil, err
	}
	return importOwn(c), nil
}

// Validate returns a copy of m as Helm checks and cleans it.
func Validate(m *charttree.Metadata) (*charttree.Metadata, error) {
	checked := charttree.Convert[*chart.Metadata](m)
	err := checked.Validate()
	return charttree.Convert[*charttree.Metadata](checked), err
}
