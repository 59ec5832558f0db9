package deploy_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

// app is a chart in which each version has a field and an object of its own.
func app(version string) files {
	return templates(ballast(
		workload("Deployment", "web", "image: "+version+", env: [{name: "+version+", value: '{{ .Values.size }}'}]"),
		configMap(version, "1"), secret("keys", "{"+version+": x}"), service("web", "{}"),
		hook("pre-install,pre-upgrade", configMap("hook", version)),
	)...).and("templates/NOTES.txt", "This is "+version)
}

func (w *world) releaseWith(f files, given object) deploy.Release {
	return w.releaseOf(render.Source(w.chart(f), values.Map("given", given)))
}

// runs checks that the cluster has one version of app, and nothing of any other.
func (w *world) runs(version string) {
	w.Helper()
	require.Equal(w, version, w.field("Deployment/web", image))
	require.Len(w, w.field("Deployment/web", "spec.template.spec.containers.0.env"), 1)
	for _, v := range []string{"a", "b", "c", "d"} {
		require.Equal(w, v == version, w.object("ConfigMap/"+v) != nil, "ConfigMap %s", v)
	}
}

func TestAReleasePassesBackAndForthWithHelm3(t *testing.T) {
	w, given := onServer(t), object{"size": 2}
	w.helmInstall(app("a"), given)
	w.deploy(w.releaseWith(app("b"), given))
	w.runs("b")

	record, listed := w.helmJSON("status", w.id.Name), w.helmJSON("list")
	require.Equal(w, []any{2.0, "This is b", object{"size": 2.0}}, []any{dig(record, "version"), dig(record, "info.notes"), dig(record, "config")})
	require.Len(w, listed, 1)
	require.Equal(w, "7", dig(listed, "0.app_version"))

	w.helmUpgrade(app("c"), given)
	w.runs("c")
	w.helm("rollback", w.id.Name) // to our revision
	w.runs("b")
	_, err := w.rollback(deploy.RollbackOptions{Revision: 1})
	require.NoError(w, err, "we roll back to Helm's revision")
	w.runs("a")
	w.deploy(w.releaseWith(app("d"), given))
	w.runs("d")
	require.Equal(w, "6 deployed", w.history()[5])

	w.helm("uninstall", w.id.Name)
	w.lacks("Deployment/web", "ConfigMap/d")
	require.Equal(w, 1, w.deploy(w.releaseWith(app("d"), given)).Revision, "our state outlives Helm's uninstall, and misleads nobody")
	w.helmUpgrade(app("a"), given)
	w.uninstall(deploy.UninstallOptions{})
	w.lacks("Deployment/web", "ConfigMap/a")
	require.Empty(w, w.history())
}

func TestTakingOverAnUnchangedReleaseChangesNothing(t *testing.T) {
	for _, manager := range []string{"helm", "helm-controller"} {
		t.Run(manager, func(t *testing.T) {
			w, given := onServer(t), object{"size": 2}
			random := func(version string) files {
				return app(version).and("templates/random.yaml", secret("random", `{password: "{{ randAlphaNum 16 }}"}`))
			}
			w.helmInstall(random("b"), given)
			w.helmUpgrade(random("a"), given)
			w.renameHelmsManager(manager)

			var result deploy.Result
			require.Empty(w, w.objectWritesOf(func() { result = w.deploy(w.releaseWith(random("a"), given)) }))
			require.Empty(w, result.Drift)
			require.Equal(w, []string{"1 superseded", "2 deployed"}, w.history())
			require.Equal(w, 1, w.count(deploy.EventAdopted, ""))
			require.Empty(w, w.story())
			w.restart(deploy.Options{})
			require.Empty(w, w.writesOf(func() { w.reconcile(w.releaseWith(random("a"), given)) }))

			plan := w.deploy(w.releaseWith(random("c"), given)).Plan
			require.Contains(w, plan.String(), "- /spec/template/spec/containers/[name=app]/env/[name=a]")
			w.runs("c")
		})
	}
}

func TestAnUpgradeAfterATakeoverMayChangeAProbeOrAStrategy(t *testing.T) {
	w := onServer(t)
	w.helmInstall(templates(workload("Deployment", "web", "image: a, livenessProbe: {httpGet: {port: 80}}")), nil)
	w.deploy(w.release(with(workload("Deployment", "web", "image: a, livenessProbe: {tcpSocket: {port: 80}}"), "spec: {strategy: {type: Recreate}}")))
	require.Nil(w, w.field("Deployment/web", "spec.template.spec.containers.0.livenessProbe.httpGet"))
	require.Equal(w, object{"type": "Recreate"}, w.field("Deployment/web", "spec.strategy"))
}

func TestWhatAKilledHelmLeftIsTakenOver(t *testing.T) {
	for _, status := range []deploy.RecordStatus{
		deploy.StatusPendingUpgrade, deploy.StatusPendingRollback, deploy.StatusFailed, deploy.StatusUninstalling,
	} {
		t.Run(string(status), func(t *testing.T) {
			w := onServer(t)
			w.helmInstall(app("a"), nil)
			w.helmUpgrade(app("b"), nil)
			w.restate(2, status)
			if status != deploy.StatusUninstalling {
				w.restate(1, deploy.StatusDeployed)
			}
			release := w.releaseWith(app("c"), nil)
			if status != deploy.StatusFailed {
				require.Empty(w, w.writesOf(func() {
					_, err := w.Reconcile(w.ctx, release)
					require.ErrorIs(w, err, deploy.ErrBusy, "Helm may still be at work")
				}))
				w.sleep(10 * time.Minute)
			}
			result := w.reconcile(release)
			require.Equal(w, 3, result.Revision)
			require.Contains(w, result.Plan.String(), "- /spec/template/spec/containers/[name=app]/env/[name=b]", "what the unfinished revision added goes too")
			w.deploy(release)
			w.runs("c")
			w.helmUpgrade(app("d"), nil)
		})
	}
}

func TestAKilledInstallOfHelmsIsFinishedAsAnInstall(t *testing.T) {
	w := onServer(t)
	w.helmInstall(app("a"), nil)
	w.restate(1, deploy.StatusPendingInstall)
	require.Equal(w, safety.Install, w.deploy(w.releaseWith(app("a"), nil)).Action)
	require.Equal(w, []string{"1 failed", "2 deployed"}, w.history())
}

func TestHistoryMayHoldNoDeployedRevisionOrTwo(t *testing.T) {
	for _, status := range []deploy.RecordStatus{deploy.StatusSuperseded, deploy.StatusDeployed} {
		t.Run(fmt.Sprint("both ", status), func(t *testing.T) {
			w := onServer(t)
			w.helmInstall(app("a"), nil)
			w.helmUpgrade(app("b"), nil)
			w.restate(1, status)
			w.restate(2, status)
			require.Equal(w, safety.Upgrade, w.deploy(w.releaseWith(app("c"), nil)).Action)
			w.runs("c")
			require.Equal(w, []string{"1 superseded", "2 superseded", "3 deployed"}, w.history())
		})
	}
}

func TestHelmCanStepInBetweenAttempts(t *testing.T) {
	w := onServer(t)
	w.setOutcomes(outcomes{"b": failing})
	w.deploy(w.releaseWith(app("a"), nil))
	w.fail(by(once, w.releaseWith(app("b"), nil)))
	w.helmUpgrade(app("c"), nil)
	w.deploy(w.releaseWith(app("d"), nil))
	w.runs("d")
}

func TestStoredValuesCanBeReused(t *testing.T) {
	w := onServer(t)
	f := templates(configMap("a", "{{ .Values.kept }} {{ .Values.changed }}"))
	w.helmInstall(f, object{"kept": 1, "changed": 1})
	w.deploy(w.releaseOf(render.Source(w.chart(f), values.Map("deployed", w.status().Record.Values), values.Set("changed=2"))))
	require.Equal(w, "1 2", w.field("ConfigMap/a", "data.key"))
}

func TestTakingOverKeepsWhatTheChartNeverRendered(t *testing.T) {
	everywhere(t, func(w *world) {
		// As after a restore, one manager owns Helm's annotations and all else.
		restored := func(doc string) string {
			return with(annotated(doc, "meta.helm.sh/release-name", "web", "meta.helm.sh/release-namespace", "NS"),
				"metadata: {labels: {app.kubernetes.io/managed-by: Helm}}")
		}
		w.create(restored(secret("db", "{user: a, password: precious}")), restored(with(claim("data", "1Gi"), "spec: {volumeName: pv1}")))
		for _, user := range []string{"b", "c"} {
			w.deploy(by(once, w.release(secret("db", "{user: "+user+"}"), with(claim("data", "1Gi"), "metadata: {labels: {user: "+user+"}}"))))
			require.NotNil(w, w.field("Secret/db", "data.password"))
			require.Equal(w, "pv1", w.field("PersistentVolumeClaim/data", "spec.volumeName"))
		}
	})
}

func TestAListItemDroppedLongAfterATakeoverGoesWithItsDefaults(t *testing.T) {
	w := onServer(t)
	both := "{ports: [{name: a, port: 80}, {name: b, port: 81}]}"
	w.helmInstall(templates(service("web", both)), nil)
	w.deploy(w.release(with(service("web", both), "metadata: {labels: {new: label}}")))
	w.deploy(w.release(service("web", "{ports: [{name: a, port: 80}]}")))
	require.Len(w, w.field("Service/web", "spec.ports"), 1)
}

func TestAPlanShowsWhatGoesWithAListedManager(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(configMap("a", "1")))
		w.edit("ConfigMap/a", "old-agent", "data: {extra: '1'}")
		w.restart(deploy.Options{EarlierManagers: []string{"old-agent"}})
		require.Contains(w, w.deploy(w.release(configMap("a", "2"))).Plan.String(), "- /data/extra")
		require.Nil(w, w.field("ConfigMap/a", "data.extra"))
	})
}

func TestTakingOverAnInstallThatLooksItselfUpChangesNothing(t *testing.T) {
	w := onServer(t)
	f := templates(`{apiVersion: v1, kind: ConfigMap, metadata: {name: seen}, data: {key:
  "{{ if lookup "v1" "ConfigMap" .Release.Namespace "seen" }}again{{ else }}{{ randAlpha 8 }}{{ end }}"}}`)
	w.helmInstall(f, nil)
	require.Equal(w, 1, w.deploy(w.releaseWith(f, nil)).Revision)
}
