package apicheck

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/safehelm/safehelm"

func TestAPI(t *testing.T) {
	statSources(t, "../..")
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}", module+"/...").Output()
	require.NoError(t, err)
	var all []string
	for line := range strings.Lines(string(listed)) {
		path, export, _ := strings.Cut(strings.TrimSpace(line), " ")
		if strings.Contains(path, "/internal/") || strings.Contains(path, "/examples/") {
			continue
		}
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", func(string) (io.ReadCloser, error) { return os.Open(export) }).Import(path)
		require.NoError(t, err)
		all = append(all, features(pkg)...)
	}
	for _, line := range all {
		require.Empty(t, leak(line), line)
	}
	Hold(t, "../../api/go.txt", all)
}

// statSources makes go test's cache depend on the module's sources and folders.
// It tracks the files that the test itself touches, and not those of go list.
func statSources(t *testing.T, root string) {
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == root:
		case entry.IsDir() && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case filepath.Ext(path) == ".go" || entry.Name() == "go.mod":
			_, err = os.Stat(path)
		}
		return err
	}))
}

var internalPackage = regexp.MustCompile(`\binternal/`)

// leak says why a feature must not be in the API, if it must not.
func leak(feature string) string {
	switch {
	case internalPackage.MatchString(feature):
		return "programs cannot name an internal type"
	case strings.Contains(feature, "helm.sh/helm") && !strings.HasPrefix(feature, "render/chart/helm"):
		return "Helm's types stay out of the API, so that its engine can change"
	}
	return ""
}

func TestLeaks(t *testing.T) {
	for feature, leaks := range map[string]bool{
		"p: var V internal/a.T":                                        true,
		"p: var V *internal/a.T":                                       true,
		"p: var V []internal/a.T":                                      true,
		"p: var V map[internal/a.T]int":                                true,
		"p: var V render/internal/a.T":                                 true,
		"p: func F(internal/a.T)":                                      true,
		"p: func F(...internal/a.T)":                                   true,
		"render/chart: func FromHelm(*helm.sh/helm/v3/pkg/chart.T)":    true,
		"render/chart/helm3: func F(*helm.sh/helm/v3/pkg/chart.Chart)": false,
		"p: var V render/bundle.Key":                                   false,
	} {
		require.Equal(t, leaks, leak(feature) != "", feature)
	}
}

func TestABreakTakesALineAway(t *testing.T) {
	featuresOf := func(source string) []string {
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, "p.go", "package p;"+source, 0)
		require.NoError(t, err)
		pkg, err := new(types.Config).Check(module+"/p", fset, []*ast.File{file}, nil)
		require.NoError(t, err)
		return features(pkg)
	}
	for _, c := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F(a int) {}", "func F(b int) {}; func G() {}", false},
		{"type S struct{ A int }", "type S struct{ A, B int; c string }", false},
		{"func F(int) {}", "func F(int, ...int) {}", true},
		{"func F() {}", "func f() {}", true},
		{"const C = 1", "const C = 2", true},
		{"type I interface{ A() }", "type I interface{ A(); B() }", true},
		{"type S struct{ A int }", "type S struct{ A int; b []int }", true},
		{"type S struct{ A int `json:\"a\"` }", "type S struct{ A int `json:\"b\"` }", true},
		{"type S int; func (S) M() {}", "type S int; func (*S) M() {}", true},
	} {
		after := featuresOf(c.after)
		lost := slices.ContainsFunc(featuresOf(c.before), func(line string) bool { return !slices.Contains(after, line) })
		require.Equal(t, c.breaks, lost, "%s -> %s", c.before, c.after)
	}
}
