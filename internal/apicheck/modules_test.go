package apicheck

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Every module in go.mod is in our users' module graphs, even if only a test
// of ours needs it.
func TestOurTestsAddNoModuleToGoMod(t *testing.T) {
	statSources(t, "../..")
	goList := func(args ...string) []string {
		out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
		require.NoError(t, err)
		return strings.Fields(string(out))
	}
	const modules = "-f={{with .Module}}{{.Path}}{{end}}"
	// Beside what the library and examples import, tests may use these two.
	shipped := []string{modules, "-deps", "github.com/stretchr/testify/require", "k8s.io/client-go/kubernetes"}
	for _, path := range goList(module + "/...") {
		if !strings.Contains(path, "/internal/") {
			shipped = append(shipped, path)
		}
	}
	extra := without(goList(modules, "-deps", "-test", module+"/..."), goList(shipped...))
	require.Empty(t, slices.Compact(slices.Sorted(slices.Values(extra))), "move the tests that need these modules to internal/integration, and run go mod tidy")
}
