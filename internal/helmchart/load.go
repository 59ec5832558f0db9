package helmchart

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/engine/helm3"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/yamlalias"
)

// Limits on a chart with its subcharts, unpacked. None is below Helm's.
const (
	MaxSize  = 300 << 20
	MaxFiles = 50_000
	MaxDepth = charttree.MaxDepth
)

// A budget applies the limits to a whole tree, nested archives included.
type budget struct {
	size  int64
	files int
}

// spend counts one file. A tar header can claim any size, so the sum is kept from overflowing.
func (b *budget) spend(size int64) error {
	b.size += min(max(size, 0), MaxSize+1)
	b.files++
	switch {
	case b.size > MaxSize:
		return errTooLarge
	case b.files > MaxFiles:
		return invalid.Errorf("it has more than %d files", MaxFiles)
	}
	return nil
}

var (
	errTooLarge = invalid.Errorf("it is larger than %d MiB unpacked", MaxSize>>20)
	errTooDeep  = invalid.Mark(charttree.ErrTooDeep)
)

// load is Helm's LoadFiles, one chart at a time.
func (b *budget) load(files []*charttree.File, depth int) (*charttree.Chart, error) {
	if depth > MaxDepth {
		return nil, errTooDeep
	}
	var own []*charttree.File
	subcharts := map[string][]*charttree.File{}
	for _, f := range files {
		rest, ok := strings.CutPrefix(f.Name, "charts/")
		if !ok || path.Ext(rest) == ".prov" {
			own = append(own, f)
			continue
		}
		if name, inner, _ := strings.Cut(rest, "/"); strings.IndexAny(name, "_.") != 0 {
			subcharts[name] = append(subcharts[name], &charttree.File{Name: inner, Data: f.Data})
		}
	}
	if err := checkAliases(own); err != nil {
		return nil, err
	}
	c, err := helm3.Load(own)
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

// checkAliases covers the files that Helm decodes when it loads a chart.
func checkAliases(files []*charttree.File) error {
	for _, f := range files {
		switch f.Name {
		case "Chart.yaml", "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock":
			if err := yamlalias.Check(string(f.Data)); err != nil {
				return fmt.Errorf("%s: %w", f.Name, err)
			}
		}
	}
	return nil
}

func (b *budget) loadSubchart(name string, files []*charttree.File, depth int) (*charttree.Chart, error) {
	if path.Ext(name) != ".tgz" {
		return b.load(files, depth)
	}
	files, err := b.unpack(files[0].Data)
	if err != nil {
		return nil, err
	}
	return b.load(files, depth)
}

// snapshot copies a chart that a caller built or loaded, files included.
func (b *budget) snapshot(c *charttree.Chart) (*charttree.Chart, error) {
	if c.Metadata == nil {
		return nil, ErrNotLoaded
	}
	if err := b.spendOn(c); err != nil {
		return nil, err
	}
	out := &charttree.Chart{
		Lock: c.Lock, Schema: slices.Clone(c.Schema), ValuesGiven: true,
		Templates: cloneFiles(c.Templates...), Files: cloneFiles(c.Files...),
	}
	if c.ValuesFile != nil {
		out.ValuesFile = cloneFiles(c.ValuesFile)[0]
	}
	// Through JSON, values get the types that they would have in values.yaml.
	err := reencode(c.Values, &out.Values)
	if err != nil {
		return nil, fmt.Errorf("the values of %q: %w", c.Name(), err)
	}
	if out.Metadata, err = helm3.Validate(c.Metadata); err != nil {
		return nil, err
	}
	for _, sub := range c.Dependencies() {
		sub, err := b.snapshot(sub)
		if err != nil {
			return nil, err
		}
		out.AddDependency(sub)
	}
	return out, nil
}

// spendOn counts the files of c, but not of its subcharts.
func (b *budget) spendOn(c *charttree.Chart) error {
	for _, f := range slices.Concat(c.Templates, c.Files) {
		if f == nil {
			return fmt.Errorf("%q has a nil file", c.Name())
		}
		if err := b.spend(int64(len(f.Data))); err != nil {
			return err
		}
	}
	return nil
}

func cloneFiles(files ...*charttree.File) []*charttree.File {
	var clones []*charttree.File
	for _, f := range files {
		clones = append(clones, &charttree.File{Name: f.Name, Data: slices.Clone(f.Data)})
	}
	return clones
}

func reencode(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}
