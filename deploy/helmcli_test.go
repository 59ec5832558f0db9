package deploy_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/render/bundle"
)

// useHelm chooses the major version of the world's Helm. The default is 3.
func (w *world) useHelm(major int) {
	w.helmCLI = testenv.NewHelm(w, major, w.env.Kubeconfig(w))
}

// helm runs a Helm command in the release's namespace, and returns its output.
func (w *world) helm(args ...string) string {
	w.Helper()
	if w.helmCLI == nil {
		w.useHelm(3)
	}
	return w.helmCLI.Run(append(args, "--namespace", w.ns)...)
}

func (w *world) helmJSON(args ...string) (output any) {
	w.Helper()
	require.NoError(w, json.Unmarshal([]byte(w.helm(append(args, "--output", "json")...)), &output))
	return output
}

func (w *world) helmInstall(f files, given object) {
	w.Helper()
	w.helmDeploy("install", f, given)
}

func (w *world) helmUpgrade(f files, given object) {
	w.Helper()
	w.helmDeploy("upgrade", f, given)
}

func (w *world) helmDeploy(verb string, f files, given object) {
	w.Helper()
	dir := w.TempDir()
	chart, values := filepath.Join(dir, "chart"), filepath.Join(dir, "values.json")
	text, err := json.Marshal(given)
	require.NoError(w, err)
	require.NoError(w, os.WriteFile(values, text, 0o600))
	require.NoError(w, os.CopyFS(chart, w.chartFS(f)))
	w.helm(verb, w.id.Name, chart, "--values", values, "--disable-openapi-validation")
}

// restate gives a revision the status that a killed Helm would have left.
func (w *world) restate(revision int, status deploy.RecordStatus) {
	w.Helper()
	store := helmstore.New(w.admin)
	record, err := store.Record(w.ctx, deploy.Location{Namespace: w.ns, Name: w.id.Name}, revision)
	require.NoError(w, err)
	record.Status = status
	_, err = store.PutRecord(w.ctx, record, deploy.PutOptions{})
	require.NoError(w, err)
}

// renameHelmsManager leaves the release's objects as a user of Helm's SDK, such
// as Flux, would have: it writes under the name of its own program.
func (w *world) renameHelmsManager(manager string) {
	w.Helper()
	objects, err := bundle.Document{YAML: w.helm("get", "manifest", w.id.Name)}.Objects()
	require.NoError(w, err)
	for _, obj := range objects {
		name := obj.GetKind() + "/" + obj.GetName()
		require.Equal(w, "helm", w.field(name, "metadata.managedFields.0.manager"))
		entries := w.object(name).GetManagedFields()
		entries[0].Manager = manager
		patch, err := json.Marshal(object{"metadata": object{"managedFields": entries}})
		require.NoError(w, err)
		w.edit(name, manager, string(patch))
		require.Equal(w, manager, w.field(name, "metadata.managedFields.0.manager"))
	}
}

// Helm 4 applies on the server's side, and fails on any conflict.
func TestAReleasePassesBackAndForthWithHelm4(t *testing.T) {
	for _, first := range []string{"helm", "ours"} {
		t.Run(first+" first", func(t *testing.T) {
			w := onServer(t)
			w.useHelm(4)
			if first == "helm" {
				w.helmInstall(app("a"), nil)
				w.runs("a")
			}
			require.Equal(w, 1, w.deploy(w.releaseWith(app("a"), nil)).Revision)
			w.deploy(w.releaseWith(app("b"), nil))
			w.runs("b")
			w.helmUpgrade(app("c"), nil)
			w.runs("c")
			w.helm("rollback", w.id.Name)
			w.runs("b")
			_, err := w.rollback(deploy.RollbackOptions{Revision: 3})
			require.NoError(w, err)
			w.runs("c")
			w.deploy(w.renderedWith(bothEngines, app("d"), 0))
			w.runs("d")
			if first == "helm" {
				w.helm("uninstall", w.id.Name)
			} else {
				w.helmUpgrade(app("a"), nil)
				w.runs("a")
				w.uninstall(deploy.UninstallOptions{})
			}
			w.lacks("Deployment/web")
			require.Empty(w, w.history())
		})
	}
}
