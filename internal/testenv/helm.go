package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A Helm runs Helm's command line, with a home folder of its own. Tests of the
// root module use it in place of Helm's SDK, which would add kubectl and
// database drivers to go.mod.
type Helm struct {
	t    testing.TB
	path string
	env  []string
}

// NewHelm returns Helm 3 or Helm 4, which the variables HELM3 and HELM4 name.
// The kubeconfig is os.DevNull for commands that need no cluster.
func NewHelm(t testing.TB, major int, kubeconfig string) *Helm {
	t.Helper()
	variable := fmt.Sprint("HELM", major)
	path := os.Getenv(variable)
	if path == "" {
		missing(t, "SAFEHELM_REQUIRE_CONTROL_PLANE", fmt.Errorf("%s is not set", variable))
	}
	return &Helm{t: t, path: path, env: []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}}
}

// Setenv sets a variable for later commands.
func (h *Helm) Setenv(name, value string) { h.env = append(h.env, name+"="+value) }

// Run runs a command that must succeed, and returns its standard output.
func (h *Helm) Run(args ...string) string {
	h.t.Helper()
	out, err := h.Try(args...)
	require.NoError(h.t, err)
	return out
}

// Try runs a command that may fail.
func (h *Helm) Try(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(h.t.Context(), h.path, args...)
	cmd.Env, cmd.Stderr = h.env, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("helm %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out), nil
}
