package deploy_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/testenv"
)

// Helm 4 applies on the server's side, and fails on any conflict.
func TestAReleasePassesBackAndForthWithAHelmCLI(t *testing.T) {
	if os.Getenv("HELM_CLI") == "" {
		t.Skip("HELM_CLI does not name a Helm binary")
	}
	for _, first := range []string{"helm", "ours"} {
		t.Run(first+" first", func(t *testing.T) {
			w := onServer(t)
			helm := func(args ...string) {
				cmd := exec.CommandContext(w.ctx, os.Getenv("HELM_CLI"), append(args, "-n", w.ns)...)
				cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + testenv.Get(t).Kubeconfig(t)}
				out, err := cmd.CombinedOutput()
				require.NoError(w, err, "%s", out)
			}
			upgrade := func(version string) {
				dir := t.TempDir()
				require.NoError(w, os.CopyFS(dir, w.chartFS(app(version))))
				helm("upgrade", "--install", w.id.Name, dir)
				w.runs(version)
			}
			if first == "helm" {
				upgrade("a")
			}
			require.Equal(w, 1, w.deploy(w.releaseWith(app("a"), nil)).Revision)
			w.deploy(w.releaseWith(app("b"), nil))
			w.runs("b")
			upgrade("c")
			helm("rollback", w.id.Name)
			w.runs("b")
			_, err := w.rollback(deploy.RollbackOptions{Revision: 3})
			require.NoError(w, err)
			w.runs("c")
			w.deploy(w.releaseWith(app("d"), nil))
			w.runs("d")
			if first == "helm" {
				helm("uninstall", w.id.Name)
			} else {
				upgrade("a")
				w.uninstall(deploy.UninstallOptions{})
			}
			w.lacks("Deployment/web")
			require.Empty(w, w.history())
		})
	}
}
