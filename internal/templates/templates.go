// Package templates parses a chart's templates once, for the analysis of its keys
// and for the trial pass. Neither may change the trees.
package templates

import (
	"cmp"
	"path"
	"strings"
	"text/template/parse"

	"github.com/safehelm/safehelm/internal/charttree"
)

// A Parsed is a template file, or a text for tpl.
type Parsed struct {
	// Root is what lies outside every define.
	Root    *parse.Tree
	Defines map[string]*parse.Tree
	// Err is set, and the trees are not, if the text does not parse.
	Err error
}

// Parse reads a text, whose errors will carry name. It accepts any function.
func Parse(name, text string) Parsed {
	const rootName = "\x00root" // no define has it
	tree, trees := parse.New(rootName), map[string]*parse.Tree{}
	tree.Mode = parse.SkipFuncCheck
	if _, err := tree.Parse(text, "", "", trees); err != nil {
		return Parsed{Err: err}
	}
	for _, t := range trees {
		t.ParseName = name
	}
	root := trees[rootName]
	delete(trees, rootName)
	return Parsed{Root: root, Defines: trees}
}

// Files are the templates of a chart and its subcharts.
type Files map[*charttree.File]Parsed

// Of parses the templates of a chart.
func Of(top *charttree.Chart) Files {
	files := Files{}
	for c := range top.All {
		for _, f := range c.Templates {
			if f != nil {
				files[f] = Parse(f.Name, string(f.Data))
			}
		}
	}
	return files
}

// Compare orders the full names of files as Helm parses and runs them. The last
// definition of a name wins.
func Compare(a, b string) int {
	return cmp.Or(strings.Count(b, "/")-strings.Count(a, "/"), strings.Compare(b, a))
}

// IsPartial reports whether a file only has definitions, and is not rendered.
func IsPartial(name string) bool { return strings.HasPrefix(path.Base(name), "_") }
