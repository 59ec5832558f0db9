package helmchart

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/engine/helm3"
	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/templates"
	"github.com/safehelm/safehelm/internal/valuetree"
)

// As returns the chart as e loads it.
func (c *Chart) As(ctx context.Context, e engine.Engine) (*Chart, error) {
	if e == (helm3.Engine{}) || e == c.engine {
		return c, nil
	}
	type key struct{ engine string }
	return Memo(ctx, c, key{e.Name()}, func() (*Chart, error) {
		out, err := c.derive(e.Reload)
		if err != nil {
			return nil, &LoadError{What: "chart " + c.tree.Name(), Cause: err}
		}
		out.engine = e
		return out, nil
	})
}

// Templates returns the parsed templates of the chart and its subcharts.
func (c *Chart) Templates(ctx context.Context) (templates.Files, error) {
	type key struct{}
	return Memo(ctx, c, key{}, func() (_ templates.Files, err error) {
		defer recoverTo(&err)
		return templates.Of(c.tree), nil
	})
}

// derive returns what edit makes of a skeleton of c.
func (c *Chart) derive(edit func(*charttree.Chart) error) (_ *Chart, err error) {
	defer func() { err = invalid.Mark(err) }()
	defer recoverTo(&err)
	tree := c.tree.Skeleton()
	if err := edit(tree); err != nil {
		return nil, err
	}
	return freeze(tree)
}

// WithSubcharts returns c as it would load with subs added to its charts/.
// Several aliases may name one chart, so an equal subchart is added once.
func (c *Chart) WithSubcharts(subs ...*Chart) (*Chart, error) {
	return c.derive(func(tree *charttree.Chart) error {
		added := map[string]bool{}
		for _, sub := range subs {
			if !added[sub.digest] {
				added[sub.digest] = true
				tree.AddDependency(sub.tree.Skeleton())
			}
		}
		return (&budget{}).spendOnTree(tree, 0)
	})
}

func (b *budget) spendOnTree(c *charttree.Chart, depth int) error {
	if depth > MaxDepth {
		return errTooDeep
	}
	for _, sub := range c.Dependencies() {
		if err := b.spendOnTree(sub, depth+1); err != nil {
			return err
		}
	}
	return b.spendOn(c)
}

// WithVersion returns c with another version in Chart.yaml.
func (c *Chart) WithVersion(version string) (*Chart, error) {
	type key struct{ version string }
	return Memo(context.Background(), c, key{version}, func() (*Chart, error) {
		return c.derive(func(tree *charttree.Chart) (err error) {
			tree.Metadata.Version = version
			tree.Metadata, err = helm3.Validate(tree.Metadata)
			return err
		})
	})
}

// WithValuesFiles returns c with the named files, merged in order, as its defaults.
func (c *Chart) WithValuesFiles(names []string) (*Chart, error) {
	type key struct{ names string }
	return Memo(context.Background(), c, key{fmt.Sprintf("%q", names)}, func() (*Chart, error) {
		return c.derive(func(tree *charttree.Chart) error {
			tree.Values, tree.ValuesFile, tree.ValuesGiven = map[string]any{}, nil, true
			for _, name := range names {
				if err := c.overlayFile(tree.Values, name); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
			return nil
		})
	})
}

// WithDefaults returns c with other default values.
func (c *Chart) WithDefaults(values map[string]any) (*Chart, error) {
	if valuetree.Equal(c.tree.Values, values) {
		return c, nil
	}
	return c.derive(func(tree *charttree.Chart) error {
		if err := valuetree.CheckLimits(values); err != nil {
			return err
		}
		tree.Values, tree.ValuesFile, tree.ValuesGiven = valuetree.Clone(values), nil, true
		return nil
	})
}

func (c *Chart) overlayFile(values map[string]any, name string) error {
	f := c.File(name)
	if f == nil {
		return fs.ErrNotExist
	}
	docs, err := valuetree.Parse(string(f.Data))
	if err != nil {
		return err
	}
	for _, doc := range docs {
		table, ok := doc.(map[string]any)
		if !ok && doc != nil {
			return fmt.Errorf("values must be a map, not %s", valuetree.Kind(doc))
		}
		valuetree.Overlay(values, table)
	}
	return nil
}

// File returns values.yaml or one of the top chart's .Files, or nil. It must not be changed.
func (c *Chart) File(name string) *charttree.File {
	name = path.Clean(name)
	if name == charttree.ValuesName {
		return c.tree.ValuesFile
	}
	if i := slices.IndexFunc(c.tree.Files, func(f *charttree.File) bool { return f.Name == name }); i >= 0 {
		return c.tree.Files[i]
	}
	return nil
}
