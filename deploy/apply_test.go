package deploy_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/safety"
)

func autoscaler(target string) string {
	return document("autoscaling/v2", "HorizontalPodAutoscaler", target,
		"spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: "+target+"}}")
}

func TestWhatHelm3AcceptsIsApplied(t *testing.T) {
	everywhere(t, func(w *world) {
		release := w.release(
			workload("Deployment", "twice", "image: a, env: [{name: A, value: '1'}, {name: A, value: '2'}], ports: [{containerPort: 80}, {containerPort: 80}]"),
			workload("Deployment", "misplaced", "image: a, replicas: 3"),
			"{apiVersion: v1, kind: Service, metadata: {name: nulls, annotations: null}, spec: {ports: [{port: 80, name: null}], selector: null}, status: {loadBalancer: {}}}",
			with(document("rbac.authorization.k8s.io/v1", "ClusterRole", "NS", ""), "metadata: {namespace: NS}"),
			fmt.Sprintf("{apiVersion: v1, kind: List, items: [%s]}", toJSON(w, configMap("listed", "1"))),
		)
		plan := w.deploy(release).Plan
		require.Contains(w, plan.String(), "the API has no place for")
		require.Regexp(w, `warning: Deployment \S+/twice`, plan.String())
		require.Equal(w, "2", w.field("Deployment/twice", "spec.template.spec.containers.0.env.0.value"))
		w.has("ConfigMap/listed", "ClusterRole/NS")

		w.restart(deploy.Options{})
		require.Empty(w, w.writesOf(func() { require.Empty(w, w.reconcile(release).Drift) }))
	})
}

func TestAnUnknownFieldIsReportedOnceEvenIfItsCheckWasDeferred(t *testing.T) {
	everywhere(t, func(w *world) {
		release := under(safety.Policy{CreateNamespace: true}, w.release(workload("Deployment", "misplaced", "image: a, replicas: 3")))
		release.Policy.Default.NoWait = true
		for _, namespace := range []string{w.ns, w.ns + "-new"} {
			release.Namespace = namespace
			result := w.deploy(release)
			warnings := slices.Concat(result.Plan.Warnings, result.Warnings)
			require.Len(w, warnings, 1, namespace)
			require.Contains(w, warnings[0], "the API has no place for")
		}
	})
}

func TestWhatTheChartDropsGoes(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(secret("keys", "{old: a}"), widgets("v1"), widget("v1", "a", "{template: {keep: 1, block: {x: 1}}}"),
			workload("Deployment", "web", "image: a, livenessProbe: {httpGet: {port: 80}}")))
		plan := w.deploy(w.release(secret("keys", "{new: a}"), widgets("v1"), widget("v1", "a", "{template: {keep: 1}}"),
			with(workload("Deployment", "web", "image: a, livenessProbe: {tcpSocket: {port: 80}}"), "spec: {strategy: {type: Recreate}}"))).Plan
		require.Contains(w, plan.String(), "- /spec/template/block")
		require.Equal(w, object{"new": "YQ=="}, w.field("Secret/keys", "data"))
		require.Equal(w, object{"keep": int64(1)}, w.field("Widget.NS.example/a", "spec.template"))
		require.Equal(w, object{"type": "Recreate"}, w.field("Deployment/web", "spec.strategy"))
		require.Nil(w, w.field("Deployment/web", "spec.template.spec.containers.0.livenessProbe.httpGet"))
	})
}

func TestReplicasAreLeftToAnAutoscaler(t *testing.T) {
	everywhere(t, func(w *world) {
		sized := func(name, image string) string { return with(deployment(name, image), "spec: {replicas: 2}") }
		w.deploy(w.release(sized("scaled", "a"), sized("handed", "a"), sized("manual", "a")))
		w.create(autoscaler("scaled"))
		w.edit("Deployment/scaled", "kube-controller-manager", "spec: {replicas: 7}")
		w.edit("Deployment/manual", "kubectl-scale", "spec: {replicas: 7}")
		result, err := w.Drift(w.ctx, w.id, deploy.DriftOptions{})
		require.NoError(w, err)
		require.Len(w, result.Drift, 1)
		require.Equal(w, "manual", result.Drift[0].Object.Name)

		w.deploy(w.release(sized("scaled", "b"), with(deployment("handed", "b"), "spec: {replicas: null}"), sized("manual", "b")))
		for name, want := range map[string]int{"scaled": 7, "handed": 2, "manual": 2} {
			require.EqualValues(w, want, w.field("Deployment/"+name, "spec.replicas"), name)
		}
	})
}

func TestARandomPasswordIsMadeOnce(t *testing.T) {
	everywhere(t, func(w *world) {
		release := w.release(secret("keys", `{password: "{{ randAlphaNum 16 }}"}`))
		require.NotEmpty(w, w.deploy(release).Plan.Changes[0].Unstable)
		password := w.field("Secret/keys", "data.password")
		for range 2 {
			w.restart(deploy.Options{})
			w.deploy(release)
		}
		require.Equal(w, password, w.field("Secret/keys", "data.password"))
		require.Len(w, w.history(), 1)

		release.RenderToken = "rotate"
		w.deploy(release)
		w.deploy(release)
		release.RenderToken = ""
		w.deploy(release)
		require.NotEqual(w, password, w.field("Secret/keys", "data.password"))
		require.Len(w, w.history(), 2)
	})
}

func TestARenderSeesTheClusterAsItIsNow(t *testing.T) {
	everywhere(t, func(w *world) {
		seeing := func(tag string) deploy.Release {
			return w.release(`{apiVersion: v1, kind: ConfigMap, metadata: {name: seen}, data: {key: "` + tag +
				` {{ .Capabilities.APIVersions.Has "NS.example/v1/Widget" }} {{ (lookup "v1" "ConfigMap" "NS" "theirs").data.key }} {{ .Release.Revision }} {{ .Release.IsUpgrade }}"}}`)
		}
		w.create(configMap("theirs", "found"))
		w.deploy(seeing("a"))
		require.Equal(w, "a false found 1 false", w.field("ConfigMap/seen", "data.key"))
		other := w.release(widgets("v1"))
		other.Name = "other"
		w.deploy(other)
		w.deploy(seeing("b"))
		require.Equal(w, "b true found 2 true", w.field("ConfigMap/seen", "data.key"))
	})
}

func TestAnUnrelatedAPIThatIsDownHasNoEffect(t *testing.T) {
	w := onServer(t)
	w.create(document("apiregistration.k8s.io/v1", "APIService", "v1.NS.example",
		"spec: {group: NS.example, version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: NS, name: absent}}"))
	defer w.remove("APIService/v1.NS.example")
	w.deploy(w.release(ballast(deployment("web", "a"))...))
	w.deploy(w.release(deployment("web", "b"), configMap("c0", "1"), configMap("c1", "1"), configMap("c2", "1")))
	w.uninstall(deploy.UninstallOptions{})
}

func TestAStoredManifestMayNameAnAPIThatIsGone(t *testing.T) {
	for name, goOn := range map[string]func(w *world){
		"upgrade":   func(w *world) { w.deploy(w.release(ballast(widget("v2", "a", "{size: 3}"))...)) },
		"uninstall": func(w *world) { w.uninstall(deploy.UninstallOptions{}); w.lacks("Widget.NS.example/a") },
		"rollback": func(w *world) {
			_, err := w.rollback(deploy.RollbackOptions{})
			require.NoError(w, err)
			require.EqualValues(w, 1, w.field("Widget.NS.example/a", "spec.size"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(w *world) {
				crds := w.release(widgets("v2", "v1"), crd("NS.gone.example", anySpec, "v1"))
				crds.Name = "crds"
				w.deploy(crds)
				gone := document("NS.gone.example/v1", "Widget", "b", "spec: {}")
				w.deploy(w.release(ballast(widget("v1", "a", "{size: 1}"), gone)...))
				w.deploy(w.release(ballast(widget("v1", "a", "{size: 2}"), gone)...))
				w.edit(widgetsCRD, "upgrade", widgets("v2"))
				w.remove("CustomResourceDefinition/widgets.NS.gone.example")
				w.until(func(d *deploy.Discovery) bool {
					return len(d.Kinds[schema.GroupKind{Group: w.ns + ".example", Kind: "Widget"}].Versions) == 1 &&
						d.Kinds[schema.GroupKind{Group: w.ns + ".gone.example", Kind: "Widget"}].Versions == nil
				})
				goOn(w)
			})
		})
	}
}

func TestNothingGoesOnAfterACancellation(t *testing.T) {
	w := inMemory(t)
	ctx, cancel := context.WithCancel(w.ctx)
	w.memory.Inject(deploytest.Fault{Match: deploytest.Call.IsWrite, Nth: 10, After: true, Do: func(deploytest.Call) { cancel() }})
	release := w.release(append(configMaps(60, "1"), deployment("web", "a"))...)
	result, err := w.Apply(ctx, release)
	require.ErrorIs(w, err, context.Canceled)
	require.True(w, deploy.Retryable(err))
	require.Equal(w, safety.Applying, result.Phase)
	w.lacks("Deployment/web")

	w.restart(deploy.Options{})
	w.reconcile(release) // the lock was given up, or this would be busy
	w.deploy(release)
	require.Len(w, w.history(), 1)
}

func TestRecordsCanLiveInAnotherNamespace(t *testing.T) {
	everywhere(t, func(w *world) {
		w.id.StorageNamespace = w.ns + "-records"
		release := under(safety.Policy{CreateNamespace: true}, w.release(configMap("a", "1")))
		w.deploy(release)
		w.has("ConfigMap/a")
		require.Empty(w, w.history())
		records, err := w.List(w.ctx, deploy.ListOptions{Namespace: w.id.StorageNamespace})
		require.NoError(w, err)
		require.Equal(w, w.ns, records[0].Namespace)

		release.Namespace = "default"
		require.Contains(w, w.refuse(release, deploy.ErrInvalid).Message, "is deployed to namespace "+w.ns)
		w.uninstall(deploy.UninstallOptions{})
		w.lacks("ConfigMap/a")
	})
}
