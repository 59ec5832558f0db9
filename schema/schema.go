package schema

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/engine"
	"github.com/safehelm/safehelm/internal/engine/helm3"
	"github.com/safehelm/safehelm/internal/helmchart"
	"github.com/safehelm/safehelm/internal/keys"
	"github.com/safehelm/safehelm/internal/templates"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/chart"
)

// Options configure a check. The zero value applies every schema, offline.
type Options struct {
	// Strict makes every warning an error. Notes still pass.
	Strict bool
	// Revoke turns exemptions off. With [AllExemptions] the verdict is Helm's.
	Revoke Exemption
	// Skip names subcharts whose schemas, and their own subcharts', are not
	// applied. A name is the subchart's key in the values: "redis", or
	// "backend.redis" for a nested one. Unknown keys are still reported.
	Skip []string
	// SkipAll applies no schema at all. Unknown keys are still reported.
	SkipAll bool
	// Resolver supplies the documents that a $ref names and the chart lacks.
	Resolver Resolver
	// Engine is the version of Helm by whose rules the defaults are read and
	// merged. The default is Helm 3. Package render sets it to its own choice.
	Engine chart.Engine
}

// A Schema is a chart prepared for checking. It is safe for concurrent use.
type Schema struct {
	chart  *charttree.Chart
	engine engine.Engine
	opts   Options
	*analysis
	// validators are keyed by the address of their schema's first byte, which a chart
	// shares with its copies and aliases.
	validators map[*byte]*validator
}

// An analysis holds what is known of a chart regardless of the options.
type analysis struct {
	keys *keys.Index
	// defaults are keyed by the file, which a chart shares with its copies and aliases.
	defaults map[*charttree.File]*defaultsFile
}

type (
	analysisKey  struct{}
	validatorKey struct{ chart *charttree.Chart }
)

// Compile prepares c and its subcharts for checking. The work is remembered by
// c, so later calls are cheap, except that a Resolver is asked again each time.
//
// If the schema of c itself cannot be used, the error wraps [ErrUnchecked]. A
// subchart's is reported by [Schema.Check], and only if the subchart is enabled.
// A failure of the Resolver also wraps ErrUnchecked, and is worth a retry.
func Compile(ctx context.Context, c *chart.Chart, opts Options) (*Schema, error) {
	loaded := (*helmchart.Chart)(c)
	if loaded.Shared() == nil {
		return nil, helmchart.ErrNotLoaded
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	e := cmp.Or[engine.Engine](engine.Handle(opts.Engine).Unwrap(), helm3.Engine{})
	loaded, err := loaded.As(ctx, e)
	if err != nil {
		return nil, err
	}
	opts.Skip = slices.Clone(opts.Skip)
	s := &Schema{chart: loaded.Shared(), engine: e, opts: opts, validators: map[*byte]*validator{}}

	remote := &fetcher{resolver: opts.Resolver}
	var names []string
	for _, m := range members(s.chart, "") {
		names = append(names, m.name)
		if len(m.chart.Schema) == 0 || s.skips(m.name) || s.validatorOf(m.chart) != nil {
			continue
		}
		v, err := validatorFor(ctx, loaded, m.chart, remote)
		if err != nil {
			return nil, err
		}
		if v.unusable != "" && m.chart == s.chart {
			return nil, Findings{unusable(m.chart, "", v.unusable)}.Err()
		}
		s.validators[&m.chart.Schema[0]] = v
	}
	for _, name := range opts.Skip {
		if !slices.Contains(names[1:], name) {
			return nil, fmt.Errorf("%w: Options.Skip names %q, but the subcharts are %q", ErrUnchecked, name, names[1:])
		}
	}

	files, err := loaded.Templates(ctx)
	if err != nil {
		return nil, err
	}
	if s.analysis, err = helmchart.Memo(ctx, loaded, analysisKey{}, func() (*analysis, error) { return s.analyse(files) }); err != nil {
		return nil, err
	}
	return s, nil
}

func validatorFor(ctx context.Context, loaded *helmchart.Chart, c *charttree.Chart, remote *fetcher) (*validator, error) {
	v, err := helmchart.Memo(ctx, loaded, validatorKey{c}, func() (*validator, error) {
		return compileValidator(ctx, c, &fetcher{})
	})
	if err != nil || !v.needsResolver || remote.resolver == nil {
		return v, err
	}
	return compileValidator(ctx, c, remote)
}

func (s *Schema) analyse(files templates.Files) (a *analysis, err error) {
	defer func() {
		if r := recover(); r != nil {
			a, err = nil, fmt.Errorf("%w: reading the chart panicked: %v", ErrUnchecked, r)
		}
	}()
	a = &analysis{keys: keys.Build(s.chart, files), defaults: map[*charttree.File]*defaultsFile{}}
	for _, m := range members(s.chart, "") {
		if f := m.chart.ValuesFile; f != nil && a.defaults[f] == nil {
			a.defaults[f] = readDefaults(f, s.engine.Name() == bundle.Helm3)
		}
	}
	return a, nil
}

func (s *Schema) validatorOf(c *charttree.Chart) *validator {
	if len(c.Schema) == 0 {
		return nil
	}
	return s.validators[&c.Schema[0]]
}

func (s *Schema) skips(name string) bool {
	return s.opts.SkipAll || slices.ContainsFunc(s.opts.Skip, func(skip string) bool {
		return name == skip || strings.HasPrefix(name, skip+".")
	})
}

// A member is a chart with the dotted name, after aliases, of one place where it is used.
type member struct {
	chart *charttree.Chart
	name  string
}

// members lists c and all that could be enabled beneath it.
func members(c *charttree.Chart, name string) []member {
	all := []member{{c, name}}
	for _, sub := range c.Dependencies() {
		var aliases []string
		for _, dep := range c.Metadata.Dependencies {
			if dep.Name == sub.Name() {
				aliases = append(aliases, cmp.Or(dep.Alias, dep.Name))
			}
		}
		if len(aliases) == 0 {
			aliases = []string{sub.Name()}
		}
		for _, alias := range aliases {
			all = append(all, members(sub, dotted(name, alias))...)
		}
	}
	return all
}

func dotted(parent, name string) string { return strings.TrimPrefix(parent+"."+name, ".") }

// unusable is the finding for a schema that did not compile.
func unusable(c *charttree.Chart, name, reason string) Finding {
	remedy := "set Options.SkipAll"
	if name != "" {
		remedy = fmt.Sprintf("add %q to Options.Skip", name)
	}
	return Finding{
		Severity: SeverityError, Kind: KindUnchecked, Chart: c.ChartFullPath(), Source: c.ChartFullPath() + "/" + schemaFile,
		Message: fmt.Sprintf("%v: %s; to go without this schema, %s", ErrUnchecked, reason, remedy),
	}
}
