package keys

import (
	"maps"
	"path"
	"slices"
	"strings"
	"text/template/parse"

	"github.com/safehelm/safehelm/internal/templates"
)

// A library holds the templates of a chart and its subcharts, which share one
// namespace.
type library struct {
	templates map[string]*parse.Tree
	names     []string
	manifests []entryPoint // in the order Helm renders them
	notes     []entryPoint
	broken    bool // a file does not parse
}

type entryPoint struct {
	scope *scope
	name  string
}

func newLibrary(top *scope, files templates.Files) *library {
	type source struct {
		entryPoint
		templates.Parsed
	}
	var sources []source
	for s := range top.all {
		for _, f := range s.chart.Templates {
			if f != nil && (!s.isLibrary() || templates.IsPartial(f.Name)) {
				sources = append(sources, source{entryPoint{s, path.Join(s.dir, f.Name)}, files[f]})
			}
		}
	}
	slices.SortFunc(sources, func(a, b source) int { return templates.Compare(a.name, b.name) })
	l := &library{templates: map[string]*parse.Tree{}}
	for _, src := range sources {
		l.broken = l.broken || src.Err != nil
		l.define(src.name, src.Root)
		for name, t := range src.Defines {
			l.define(name, t)
		}
		if strings.HasSuffix(src.name, "NOTES.txt") {
			l.notes = append(l.notes, src.entryPoint)
		} else if !templates.IsPartial(src.name) {
			l.manifests = append(l.manifests, src.entryPoint)
		}
	}
	l.names = slices.Sorted(maps.Keys(l.templates))
	return l
}

// define adds a template. As in text/template, an empty one replaces no other.
func (l *library) define(name string, t *parse.Tree) {
	if t != nil && (l.templates[name] == nil || !parse.IsEmptyTree(t.Root)) {
		l.templates[name] = t
	}
}
