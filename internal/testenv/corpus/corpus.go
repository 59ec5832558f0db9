// Package corpus finds the public charts and values that some tests read. They
// are not part of this project, so a test that lacks them is skipped.
package corpus

import (
	"os"
	"path/filepath"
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
// "shared" beside the module.
func Shared(t testing.TB, elem ...string) string {
	t.Helper()
	dir := os.Getenv("SAFEHELM_SHARED")
	if dir == "" {
		dir = filepath.Join(moduleRoot(t), "..", "shared")
	}
	if _, err := os.Stat(dir); err != nil {
		t.Skip("set SAFEHELM_SHARED to the folder that holds chart-values and values-cases")
	}
	return filepath.Join(dir, filepath.Join(elem...))
}

func moduleRoot(t testing.TB) string {
	dir, err := os.Getwd()
	require.NoError(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
	}
	return dir
}
