package deploy_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

func TestAClaimThatSomeoneEnlargedKeepsItsSize(t *testing.T) {
	w := onServer(t)
	w.create(document("storage.k8s.io/v1", "StorageClass", "NS", "provisioner: a.example/b, allowVolumeExpansion: true"))
	sized := func(size, value string) deploy.Release {
		return by(safety.Steps{NoWait: true}, w.release(configMap("a", value), with(claim("data", size), "spec: {storageClassName: NS}")))
	}
	const size = "spec.resources.requests.storage"
	w.deploy(sized("1Gi", "1"))
	w.kubelet.setStatus("", "persistentvolumeclaims", "data", "{phase: Bound, capacity: {storage: 5Gi}}")
	w.edit("PersistentVolumeClaim/data", "volume-autoscaler", "spec: {resources: {requests: {storage: 5Gi}}}")
	require.Empty(w, w.reconcile(sized("1Gi", "1")).Drift)
	for _, release := range []deploy.Release{sized("1Gi", "2"), sized("2Gi", "3")} {
		w.deploy(release)
		require.Equal(w, "5Gi", w.field("PersistentVolumeClaim/data", size))
	}
	w.deploy(sized("8Gi", "3"))
	require.Equal(w, "8Gi", w.field("PersistentVolumeClaim/data", size))
}

func TestAnInjectedPullSecretStays(t *testing.T) {
	everywhere(t, func(w *world) {
		account := func(secrets string) deploy.Release {
			return w.release(document("v1", "ServiceAccount", "runner", "imagePullSecrets: "+secrets))
		}
		const injected = "{name: runner-dockercfg-abcde}"
		w.deploy(account("[{name: a}]"))
		w.edit("ServiceAccount/runner", "openshift-controller-manager", "imagePullSecrets: [{name: a}, "+injected+"]")
		require.Empty(w, w.reconcile(account("[{name: a}]")).Drift)
		for _, step := range [][2]string{
			{"[{name: a}, {name: b}]", "[{name: a}, " + injected + ", {name: b}]"},
			{"[{name: b}]", "[" + injected + ", {name: b}]"},
			{"null", "[" + injected + "]"},
		} {
			w.deploy(account(step[0]))
			var want []any
			require.NoError(w, json.Unmarshal(toJSON(w, step[1]), &want))
			require.ElementsMatch(w, want, w.field("ServiceAccount/runner", "imagePullSecrets"))
			require.Empty(w, w.reconcile(account(step[0])).Drift)
		}
		w.deploy(account("[{name: a}]"))
		w.edit("ServiceAccount/runner", "kubectl-edit", "imagePullSecrets: [{name: a}, "+injected+", {name: theirs}]")
		require.Len(w, w.reconcile(account("[{name: a}]")).Drift, 1)
	})
}

func TestAChartMayReplaceAnAlternativeThatWasSetByHand(t *testing.T) {
	everywhere(t, func(w *world) {
		unhurried := safety.Steps{NoWait: true}
		w.deploy(by(unhurried, w.release(deployment("web", "a"))))
		w.edit("Deployment/web", "kubectl-set", "spec: {template: {spec: {containers: [{name: app, image: a, env: [{name: TOKEN, value: by-hand}], livenessProbe: {exec: {command: [ls]}}}]}}}")
		w.deploy(by(unhurried, w.release(workload("Deployment", "web",
			"image: a, env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}], livenessProbe: {tcpSocket: {port: 80}}"))))
		require.Nil(w, w.field("Deployment/web", "spec.template.spec.containers.0.livenessProbe.exec"))
		const token = "spec.template.spec.containers.0.env.0."
		require.Nil(w, w.field("Deployment/web", token+"value"))
		require.Equal(w, "s", w.field("Deployment/web", token+"valueFrom.secretKeyRef.name"))
	})
}
