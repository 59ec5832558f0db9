package deploy_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/safety"
)

func TestARolloutThatIsUndoneByHandPrunesNothing(t *testing.T) {
	dropped := []string{configMap("old", "1"), secret("old", "{a: b}"), document("v1", "ServiceAccount", "old", "")}
	underControllers(t, func(w *world) {
		w.deploy(w.release(ballast(append(configMaps(4, "1"), append(dropped, deployment("web", "old"))...)...)...))
		for podSpec, want := range map[string]string{
			"containers: [{name: app, image: old}]":                                         "/image changed by kubectl-rollout after it was applied",
			"containers: [{name: app, image: new, envFrom: [{configMapRef: {name: old}}]}]": "use ConfigMap NS/old again",
			"volumes: [{name: keys, secret: {secretName: old}}]":                            "use Secret NS/old again",
			"volumes: [{name: keys, projected: {sources: [{configMap: {name: old}}]}}]":     "use ConfigMap NS/old again",
			"imagePullSecrets: [{name: old}]":                                               "use Secret NS/old again",
			"serviceAccountName: old":                                                       "use ServiceAccount NS/old again",
		} {
			w.remove("Deployment/web") // and the last edit with it
			w.setOutcomes(outcomes{"new": pending})
			upgrade := by(once, w.release(ballast(append(configMaps(4, "1"), deployment("web", "new"))...)...))
			upgrade.RenderToken = podSpec
			require.Equal(w, safety.Waiting, w.reconcile(upgrade).Phase)

			w.edit("Deployment/web", "kubectl-rollout", "spec: {template: {spec: {"+podSpec+"}}}")
			w.setOutcomes(nil)
			require.Contains(w, w.fail(upgrade).Message, w.expand(want))
			w.has("ConfigMap/old", "Secret/old", "ServiceAccount/old")
		}
	})
}

func TestTuningAWorkloadDoesNotFailItsRollout(t *testing.T) {
	underControllers(t, func(w *world) {
		w.deploy(w.release(ballast(configMap("old", "1"))...))
		w.setOutcomes(outcomes{"slow": pending})
		// The chart itself still names what it no longer renders, so nobody has undone anything.
		const container = "image: slow, envFrom: [{configMapRef: {name: old}}], resources: {requests: {cpu: "
		release := by(once, w.release(ballast(workload("Deployment", "web", container+"100m}}"))...))
		require.Equal(w, safety.Waiting, w.reconcile(release).Phase)
		w.edit("Deployment/web", "resizer",
			"spec: {replicas: 3, template: {metadata: {annotations: {restartedAt: now}}, spec: {containers: [{name: app, "+container+"43m}}}]}}}")
		w.setOutcomes(nil)
		w.deploy(release)
		require.Equal(w, []string{"ConfigMap/old"}, w.retained())
	})
}

func TestAWebhookMayRewriteAnImageOnCreation(t *testing.T) {
	w := inMemory(t)
	w.memory.Admit(func(a deploytest.Admission) error {
		if a.Old == nil && a.Ref.Kind == "Deployment" {
			dig(a.Object.Object, "spec.template.spec.containers.0").(object)["image"] = "mirror/a"
		}
		return nil
	})
	w.setOutcomes(outcomes{"mirror/a": pending})
	release := by(once, w.release(deployment("web", "a")))
	require.Equal(w, safety.Waiting, w.reconcile(release).Phase)
	w.edit("Deployment/web", "kube-controller-manager", "metadata: {annotations: {deployment.kubernetes.io/revision: '1'}}")
	w.setOutcomes(nil)
	w.deploy(release)
}
