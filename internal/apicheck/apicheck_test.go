package apicheck

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const module = "github.com/safehelm/safehelm"

func TestAPI(t *testing.T) {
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
		require.NotContains(t, line, " internal/")
		if strings.Contains(line, "helm.sh/helm") {
			require.Contains(t, line, "func FromHelm", "Helm's types stay out of the API, so that its engine can change")
		}
	}
	Hold(t, "../../api/go.txt", all)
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
