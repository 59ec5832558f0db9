// Package corpus finds the public charts and values that some tests read. They
// are not part of this project, so a test that lacks them is skipped.
package corpus

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Chart is one folder of CHART_CORPUS.
type Chart struct{ Name, Dir string }

// Named returns the chart of a name.
func Named(t testing.TB, name string) Chart {
	t.Helper()
	return Chart{name, filepath.Join(root(t), name)}
}

// All returns every chart.
func All(t testing.TB) []Chart {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(root(t), "*", "Chart.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, found, "CHART_CORPUS has no chart")
	charts := make([]Chart, len(found))
	for i, file := range found {
		charts[i] = Named(t, filepath.Base(filepath.Dir(file)))
	}
	return charts
}

// HelmsOwn returns the charts that Helm 3 tests itself with.
func HelmsOwn(t testing.TB) []Chart { return InModule(t, "helm.sh/helm/v3") }

// InModule returns the charts in a module, from the module cache. The Dir of
// some is an archive.
func InModule(t testing.TB, name string) (charts []Chart) {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", name).Output()
	require.NoError(t, err)
	module := strings.TrimSpace(string(out))
	require.NoError(t, filepath.WalkDir(module, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "Chart.yaml" || strings.HasSuffix(path, ".tgz")) {
			path = strings.TrimSuffix(path, string(filepath.Separator)+"Chart.yaml")
			charts = append(charts, Chart{strings.TrimPrefix(path, module), path})
		}
		return err
	}))
	return charts
}

// Needs returns the values files without which the chart does not render.
func (c Chart) Needs(t testing.TB) []string {
	t.Helper()
	files, err := filepath.Glob(Shared(t, "chart-values", c.Name+".yaml"))
	require.NoError(t, err)
	return files
}

func root(t testing.TB) string {
	t.Helper()
	dir := os.Getenv("CHART_CORPUS")
	if dir == "" {
		t.Skip("set CHART_CORPUS to a folder of public charts")
	}
	return dir
}

// Shared returns a path in SAFEHELM_SHARED, which by default is the folder
// "shared" beside the project.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	dir := os.Getenv("SAFEHELM_SHARED")
	if dir == "" {
		dir = filepath.Join(projectRoot(t), "..", "shared")
	}
	if _, err := os.Stat(dir); err != nil {
		t.Skip("set SAFEHELM_SHARED to the folder that holds chart-values and values-cases")
	}
	return filepath.Join(dir, filepath.Join(elem...))
}

func projectRoot(t testing.TB) string {
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		// Nested modules have a go.mod, but no Makefile.
		if _, err := os.Stat(filepath.Join(dir, "Makefile")); err == nil {
			break
		}
	}
	return dir
}
