package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

func TestDrift(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb)
	assert.Equal(t, "revision 1 has not drifted\n", s.quiet(exitDone, "drift web").stdout)

	s.edit("Deployment", `{"spec": {"replicas": 5}}`)
	assert.Contains(t, s.quiet(exitDrift, "drift web").stdout, "/spec/replicas changed by kubectl-edit")
	for _, exclusion := range []string{"Deployment:/spec/replicas", "Deployment/w*:/spec/replicas", "*:/spec/replicas"} {
		s.quiet(exitDone, "drift web --exclude "+exclusion)
	}
	s.quiet(exitDrift, "drift web --exclude Deployment/w.b:/spec/replicas")
	assert.Contains(t, s.run(exitDone, applyWeb).stderr, "warning: drift: Deployment")

	s.edit("ConfigMap", `{"data": {"tag": "edited"}}`)
	assert.Len(t, decode[deploy.Result](t, s.quiet(exitDrift, "drift web -o json")).Drift, 2)
	assert.Contains(t, s.run(exitDone, "drift web --fix --exclude Deployment:/spec/replicas").stdout, "(corrected)")
	assert.Equal(t, "v1", s.tag())
	assert.EqualValues(t, 5, s.replicas())
	s.run(exitDone, "drift web --fix")
	assert.EqualValues(t, 1, s.replicas())

	s.edit("ConfigMap", `{"data": {"added": "by hand"}}`)
	assert.Contains(t, s.run(exitDrift, "drift web --fix").stderr, "--remove-additions")
	s.run(exitDone, "drift web --fix --remove-additions")
	s.quiet(exitDone, "drift web")
	assert.Equal(t, []string{"deployed"}, s.history())
}

func TestTheExclusionOutlastsUpgradeAndRollback(t *testing.T) {
	s := newSite(t)
	const apply = applyWeb + "--exclude Deployment:/spec/replicas --label team=shop "
	s.run(exitDone, apply)
	s.edit("Deployment", `{"spec": {"replicas": 5}}`)
	s.quiet(exitDone, "drift web")
	s.run(exitDone, apply+"--set tag=v2")
	s.run(exitDone, "rollback web --wait=false")
	assert.Equal(t, "v1", s.tag())
	assert.EqualValues(t, 5, s.replicas())
}

func TestRollback(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb)
	s.quiet(exitFailed, "rollback web")
	s.run(exitDone, applyWeb+"--set tag=v2")
	s.run(exitDone, applyWeb+"--set tag=v3")
	assert.Contains(t, s.quiet(exitFailed, "rollback web 9").stderr, "no revision 9")
	assert.Contains(t, s.quiet(exitDone, "rollback web --dry-run").stdout, "web:v2")

	for _, want := range []string{"v2", "v3"} { // as in Helm, the second undoes the first
		s.run(exitDone, "rollback web --wait=false")
		assert.Equal(t, want, s.tag())
	}
	s.edit("Deployment", `{"spec": {"replicas": 5}}`)
	result := decode[deploy.Result](t, s.run(exitDone, "rollback web 1 --wait=false --exclude Deployment:/spec/replicas -o json"))
	assert.Equal(t, 6, result.Revision)
	assert.Equal(t, "v1", s.tag())
	assert.EqualValues(t, 5, s.replicas())

	s.run(exitFailed, "rollback web 2 --timeout 1s")
	s.run(exitDone, "rollback web 2 --wait=false")
	assert.Len(t, s.history(), 7, "a failed rollback is retried in its revision")
}

func TestRollbackPassesTheGate(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb+"--set workload=false")
	s.run(exitDone, applyWeb)
	token := decode[resultOutput](t, s.quiet(exitRefused, "rollback web -o json")).Approval
	s.run(exitDone, "rollback web --approve "+token)
	assert.Nil(t, s.get("Deployment", "web"))
}

func TestUninstall(t *testing.T) {
	s := newSite(t)
	for _, command := range []string{"uninstall", "status", "history", "drift", "rollback", "test"} {
		assert.Contains(t, s.quiet(exitFailed, command+" web").stderr, "not found")
	}
	s.quiet(exitDone, "uninstall web --ignore-not-found")

	s.run(exitDone, applyWeb+"--set hook=pre-delete")
	s.edit("Secret", `{"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}`)
	assert.Contains(t, s.quiet(exitDone, "uninstall web --dry-run").stdout, "2 to delete, 1 to retain")
	assert.Contains(t, s.run(exitDone, "uninstall web --keep-history --no-hooks").stderr, "/web is retained")
	assert.Nil(t, s.get("Deployment", "web"))
	assert.Nil(t, s.get("ConfigMap", "web-hook"))
	assert.NotNil(t, s.get("Secret", "web"))
	assert.Equal(t, []string{"uninstalled"}, s.history())
	s.run(exitDone, "uninstall web")
	s.quiet(exitFailed, "history web")

	s.run(exitDone, applyWeb)
	s.edit("ConfigMap", `{"metadata": {"finalizers": ["cli.example/hold"]}}`)
	assert.Contains(t, s.run(exitFailed, "uninstall web --timeout 1s").stderr, "cli.example/hold")
	assert.Equal(t, safety.Uninstalled, decode[deploy.Result](t, s.run(exitDone, "uninstall web --wait=false -o json")).Phase)
	s.quiet(exitFailed, "status web")
}

func TestUninstallNamesWhatWasRetainedEarlier(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb)
	s.edit("Deployment", `{"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}`)
	const drop = applyWeb + "--set workload=false -o json "
	token := decode[resultOutput](t, s.quiet(exitRefused, drop)).Approval
	assert.Equal(t, 1, strings.Count(s.run(exitDone, drop+"--approve "+token).stderr, "/web is retained"))
	assert.Contains(t, s.run(exitDone, "uninstall web").stderr, "/web is retained")
	assert.NotNil(t, s.get("Deployment", "web"))
}

func TestUninstallSucceedsIfItsRivalRemovesTheRelease(t *testing.T) {
	s := newSite(t)
	s.run(exitDone, applyWeb)
	s.waitsForRival("uninstall web", "uninstall web", func() {})
	s.quiet(exitFailed, "status web")
}

func TestPullMode(t *testing.T) {
	s := newSite(t)
	dir := t.TempDir()
	pack := func(name string, args ...string) string {
		report, path := file(t, s.quiet(exitDone, "status web -o json").stdout), filepath.Join(dir, name)
		cli(t, exitDone, append([]string{"bundle", "web", "--report", report, "--out", path}, args...)...)
		return path
	}
	const receive = "apply web --wait=false --skip-crds --bundle "
	first := pack("first", web, "--exclude", "Deployment:/spec/replicas")
	assert.Contains(t, s.quiet(exitDone, "plan web --skip-crds --bundle "+first).stdout, "3 to create")
	s.run(exitDone, receive+first)
	s.quiet(exitDone, receive+first)
	version := decode[deploy.Report](t, s.run(exitDone, "status web -o json")).KubeVersion
	assert.Contains(t, version, "v1."+s.field("ConfigMap", "data", "kubernetes").(string)+".")

	s.edit("Deployment", `{"spec": {"replicas": 5}}`)
	second := pack("second", web, "--set", "tag=v2", "--wait=false", "--skip-crds", "--exclude", "Deployment:/spec/replicas")
	data, err := os.ReadFile(second)
	require.NoError(t, err)
	for _, damaged := range []string{"", string(data[:len(data)/2]), string(data[:len(data)-1]), "kind: ConfigMap"} {
		assert.Contains(t, s.quiet(exitRefused, receive+file(t, damaged)).stderr, "invalid bundle")
	}
	s.quiet(exitRefused, receive+"absent")
	s.quiet(exitRefused, "apply other --bundle "+second)
	cliWith(t.Context(), t, string(data), exitDone, s.args("apply web --bundle -")...)
	assert.Equal(t, "v2", s.tag())
	assert.Equal(t, "true", s.field("ConfigMap", "data", "upgrade"))
	assert.EqualValues(t, 5, s.replicas())
	assert.Contains(t, s.quiet(exitRefused, receive+first).stderr, "stale")

	empty := pack("empty", web, "--set", "enabled=false")
	token := decode[safety.Plan](t, s.quiet(exitRefused, "plan web -o json --bundle "+empty)).Approval
	s.quiet(exitRefused, receive+empty)
	s.quiet(exitDone, "plan web --bundle "+empty+" --approve "+token)

	removal := pack("removal", "--remove")
	assert.Contains(t, s.quiet(exitDone, "plan web --bundle "+removal).stdout, "3 to delete")
	s.run(exitDone, "apply web --bundle "+removal)
	assert.Nil(t, s.get("Deployment", "web"))
	s.quiet(exitRefused, receive+second)
}

func TestBundleOffline(t *testing.T) {
	s := newSite(t)
	out := file(t, "old")
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(out, link))
	pack := func(want int, args ...string) outcome {
		return cli(t, want, append([]string{"bundle", "web", web, "-n", s.namespace, "--skip-crds", "--out", link}, args...)...)
	}
	for report, cause := range map[string]string{
		"": "unexpected end", "NAME: web": "invalid character", "{}": "no reportVersion", "null": "no reportVersion", `{"reportVersion": 2}`: "version 2",
	} {
		path := file(t, report)
		for _, refusal := range []outcome{pack(exitRefused, "--report", path), cli(t, exitRefused, "bundle", "web", "--remove", "--out", link, "--report", path)} {
			assert.Contains(t, refusal.stderr, path+" is not the output of status -o json")
			assert.Contains(t, refusal.stderr, cause)
		}
	}
	pack(exitRefused, "--report", file(t, s.run(exitDone, "status other -o json").stdout))
	pack(exitRefused, "--out", t.TempDir())
	pack(exitFailed, "--out", filepath.Join(t.TempDir(), "absent", "bundle"))

	sealed := decode[map[string]any](t, pack(exitDone, "--kube-version", "1.29.0", "--sequence", "7", "-o", "json"))
	assert.EqualValues(t, 7, sealed["sequence"])
	files, err := os.ReadDir(filepath.Dir(out))
	require.NoError(t, err)
	assert.Len(t, files, 1, "no temporary file is left")
	s.run(exitDone, "apply web --wait=false --bundle "+out)
	assert.Equal(t, "29", s.field("ConfigMap", "data", "kubernetes"))
}

func TestUninstallRemovesClaimsAndHooksOnlyIfTold(t *testing.T) {
	s, chart := newSite(t), t.TempDir()
	const claim = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	require.NoError(t, os.CopyFS(chart, fstest.MapFS{
		"Chart.yaml":          {Data: []byte("{apiVersion: v2, name: db, version: 1.0.0}")},
		"templates/hook.yaml": {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: setup, annotations: {helm.sh/hook: pre-install}}}")},
		"templates/set.yaml": {Data: []byte(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}, volumeClaimTemplates: [{metadata: {name: data}, spec: ` + claim + `}]}}`)},
		"templates/claim.yaml": {Data: []byte("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-0, labels: {app: db}, annotations: {helm.sh/hook: pre-install}}, spec: " + claim + "}")},
	}))
	s.run(exitDone, "apply db --wait=false", chart)
	for flags, want := range map[string][2]bool{"": {}, "--delete-hooks": {true, false}, "--delete-claims": {false, true}} {
		plan := s.quiet(exitDone, "uninstall db --dry-run "+flags).stdout
		assert.Equal(t, want, [2]bool{strings.Contains(plan, "delete ConfigMap"), strings.Contains(plan, "delete PersistentVolumeClaim")}, "%s\n%s", flags, plan)
	}
}
