package helmchart

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/chart/loader"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/internal/invalid"
)

// Limits on a chart with its subcharts, unpacked. The sizes are Helm's.
const (
	MaxSize     = 300 << 20
	MaxFileSize = 5 << 20
	MaxFiles    = 50_000
	MaxDepth    = 32 // of subcharts within subcharts
)

// A budget applies the limits to a whole tree. Helm starts afresh in each
// nested archive, which lets a small chart unpack without bound.
type budget struct {
	size  int64
	files int
}

func (b *budget) spend(name string, size int64) error {
	b.size += size
	b.files++
	switch {
	case size > MaxFileSize:
		return invalid.Errorf("%q is larger than %d MiB, the limit for a file", name, MaxFileSize>>20)
	case b.size > MaxSize:
		return errTooLarge
	case b.files > MaxFiles:
		return invalid.Errorf("it has more than %d files", MaxFiles)
	}
	return nil
}

var (
	errTooLarge = invalid.Errorf("it is larger than %d MiB unpacked", MaxSize>>20)
	errTooDeep  = invalid.Errorf("its subcharts nest more than %d deep", MaxDepth)
)

// load is Helm's LoadFiles, one chart at a time.
func (b *budget) load(files []*loader.BufferedFile, depth int) (*chart.Chart, error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	var own []*loader.BufferedFile
	subcharts := map[string][]*loader.BufferedFile{}
	for _, f := range files {
		rest, ok := strings.CutPrefix(f.Name, "charts/")
		if !ok || path.Ext(rest) == ".prov" {
			own = append(own, f)
			continue
		}
		if name, inner, _ := strings.Cut(rest, "/"); strings.IndexAny(name, "_.") != 0 {
			subcharts[name] = append(subcharts[name], &loader.BufferedFile{Name: inner, Data: f.Data})
		}
	}
	c, err := loadOwn(own)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(subcharts)) {
		sub, err := b.loadSubchart(name, subcharts[name], depth+1)
		if err != nil {
			return nil, fmt.Errorf("charts/%s: %w", name, err)
		}
		c.AddDependency(sub)
	}
	return c, nil
}

func (b *budget) loadSubchart(name string, files []*loader.BufferedFile, depth int) (*chart.Chart, error) {
	if path.Ext(name) != ".tgz" {
		return b.load(files, depth)
	}
	files, err := b.unpack(files[0].Data)
	if err != nil {
		return nil, err
	}
	return b.load(files, depth)
}

// loadOwn loads a chart without its subcharts. Helm logs when a v2 chart has
// the requirements files of v1, so those are read here instead.
func loadOwn(files []*loader.BufferedFile) (*chart.Chart, error) {
	var header struct{ APIVersion string }
	var kept, legacy []*loader.BufferedFile
	for _, f := range files {
		if f.Name == "Chart.yaml" {
			_ = yaml.Unmarshal(f.Data, &header) // LoadFiles reports the error
		}
	}
	for _, f := range files {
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
	return c, c.Validate()
}

// snapshot copies a chart that a caller built or loaded, files included.
func (b *budget) snapshot(c *chart.Chart, depth int) (*chart.Chart, error) {
	switch {
	case c == nil || c.Metadata == nil:
		return nil, ErrNotLoaded
	case depth > MaxDepth:
		return nil, errTooDeep
	}
	for _, f := range slices.Concat(c.Templates, c.Files) {
		if f == nil {
			return nil, fmt.Errorf("%q has a nil file", c.Name())
		}
		if err := b.spend(f.Name, int64(len(f.Data))); err != nil {
			return nil, err
		}
	}
	cloneData := func(f *chart.File) { f.Data = slices.Clone(f.Data) }
	raw := slices.DeleteFunc(slices.Clone(c.Raw), func(f *chart.File) bool {
		return f == nil || strings.HasPrefix(f.Name, "charts/") || strings.HasPrefix(f.Name, "templates/")
	})
	out := &chart.Chart{
		Metadata:  copyMetadata(c.Metadata),
		Schema:    slices.Clone(c.Schema),
		Raw:       clonePointers(raw, cloneData),
		Templates: clonePointers(c.Templates, cloneData),
		Files:     clonePointers(c.Files, cloneData),
	}
	// Through JSON, values get the types that they would have in values.yaml.
	if err := reencode(c.Values, &out.Values); err != nil {
		return nil, fmt.Errorf("the values of %q: %w", c.Name(), err)
	}
	if err := reencode(c.Lock, &out.Lock); err != nil {
		return nil, fmt.Errorf("the lock of %q: %w", c.Name(), err)
	}
	for _, sub := range c.Dependencies() {
		sub, err := b.snapshot(sub, depth+1)
		if err != nil {
			return nil, err
		}
		out.AddDependency(sub)
	}
	return out, out.Validate()
}

func reencode(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}
