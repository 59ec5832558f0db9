package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

func TestABadImageIsNotReadyThoughNoReplicaIsNeeded(t *testing.T) {
	underControllers(t, func(w *world) {
		lax := func(image, other string) deploy.Release {
			return w.release(ballast(configMap(other, "1"), with(deployment("web", image), "spec: {strategy: {rollingUpdate: {maxUnavailable: 1}}}"))...)
		}
		w.setOutcomes(outcomes{"bad": pending})
		w.deploy(lax("a", "old"))
		result := w.reconcile(lax("bad", "new"))
		require.Equal(w, safety.Waiting, result.Phase, "the old generation's status does not count")
		w.sleep(result.RequeueAfter)
		require.Empty(w, w.writesOf(func() { result = w.reconcile(lax("bad", "new")) }))
		require.Equal(w, safety.Waiting, result.Phase)
		require.Contains(w, result.Message, "Deployment "+w.ns+"/web: ")
		require.Positive(w, result.RequeueAfter)
		w.has("ConfigMap/old")
	})
}

func TestJobsAreAwaited(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"slow": pending, "bad": failing})
		require.Contains(w, w.reconcile(w.release(job("a", "slow"))).Message, "it has not finished")
		w.deploy(by(safety.Steps{NoWaitForJobs: true}, w.release(job("a", "slow"))))
		require.Contains(w, w.fail(by(once, w.release(job("b", "bad")))).Message, "BackoffLimitExceeded")
	})
}

func TestALateBindingClaimDoesNotBlock(t *testing.T) {
	w := onServer(t)
	class := func(name, mode string) string {
		return document("storage.k8s.io/v1", "StorageClass", name, "provisioner: example.com/none, volumeBindingMode: "+mode)
	}
	w.create(class("NS-late", "WaitForFirstConsumer"), class("NS-now", "Immediate"))
	late := with(claim("late", "1Gi"), "spec: {storageClassName: NS-late}")
	w.deploy(w.release(late))
	result := w.reconcile(w.release(late, with(claim("now", "1Gi"), "spec: {storageClassName: NS-now}")))
	require.Contains(w, result.Message, "/now")
	require.NotContains(w, result.Message, "/late")
}

func TestACallerCanJudgeReadiness(t *testing.T) {
	w := inMemory(t)
	w.restart(deploy.Options{Readiness: map[schema.GroupKind]deploy.ReadyCheck{
		{Kind: "ConfigMap"}: func(_ context.Context, live *unstructured.Unstructured) (string, error) {
			switch dig(live.Object, "data.key") {
			case "wait":
				return "it says wait", nil
			case "fail":
				return "", errors.New("it says fail")
			case "panic":
				panic("it says panic")
			}
			return "", nil
		},
	}})
	require.Contains(w, w.reconcile(w.release(configMap("a", "wait"))).Message, "it says wait")
	require.Contains(w, w.fail(by(once, w.release(configMap("a", "fail")))).Message, "it says fail")
	_, err := w.Reconcile(w.ctx, w.release(configMap("a", "panic")))
	require.ErrorContains(w, err, "it says panic")
	w.deploy(w.release(configMap("a", "go")))
}

func TestAnOldWorkloadMakesRoomForItsReplacement(t *testing.T) {
	mounting := func(name string) string {
		return with(deployment(name, name), "spec: {template: {spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}}")
	}
	for name, c := range map[string]struct {
		workload func(name string) string
		mode     string
		goes     bool
	}{
		"host port": {func(name string) string {
			return workload("Deployment", name, "image: "+name+", ports: [{containerPort: 80, hostPort: 80}]")
		}, "ReadWriteOnce", true},
		"claim":        {mounting, "ReadWriteOnce", true},
		"shared claim": {mounting, "ReadWriteMany", false},
		"nothing":      {func(name string) string { return deployment(name, name) }, "ReadWriteOnce", false},
	} {
		t.Run(name, func(t *testing.T) {
			underControllers(t, func(w *world) {
				data := with(claim("data", "1Gi"), "spec: {accessModes: ["+c.mode+"]}")
				w.setOutcomes(outcomes{"new": pending})
				w.deploy(w.release(data, c.workload("old")))
				require.Equal(w, safety.Waiting, w.reconcile(w.release(data, c.workload("new"))).Phase)
				require.Equal(w, c.goes, w.object("Deployment/old") == nil)
			})
		})
	}
}

func TestAJobThatDeletesItselfIsJudgedFirst(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"flaky": failing})
		release := w.release(with(job("migrate", "flaky"), "spec: {ttlSecondsAfterFinished: 0}"))
		w.reconcile(release)
		w.sleep(time.Second)
		require.Equal(w, safety.Backoff, w.reconcile(release).Phase)
		w.sleep(time.Second)
		w.lacks("Job/migrate")

		w.setOutcomes(nil)
		w.deploy(release)
		require.Equal(w, 2, w.count(deploy.EventObjectApplied, "migrate"), "its absence is not its success")
		w.sleep(time.Second)
		w.lacks("Job/migrate")
		require.Empty(w, w.writesOf(func() { require.Empty(w, w.reconcile(release).Drift) }))
	})
}

func TestADaemonSetIsReadyAsInHelm(t *testing.T) {
	for _, c := range []struct {
		strategy               string
		wanted, updated, ready int64
		want                   safety.Phase
	}{
		{"OnDelete", 3, 0, 3, safety.Deployed},
		{"RollingUpdate", 3, 3, 2, safety.Deployed},
		{"RollingUpdate", 3, 3, 1, safety.Waiting},
		{"RollingUpdate", 3, 2, 3, safety.Waiting},
		{"RollingUpdate", 1, 1, 0, safety.Waiting},
	} {
		w := onServer(t)
		release := w.release(with(workload("DaemonSet", "agent", "image: a"), "spec: {replicas: null, updateStrategy: {type: "+c.strategy+"}}"))
		w.reconcile(release)
		w.kubelet.setStatus("apps", "daemonsets", "agent", fmt.Sprintf(
			"{observedGeneration: 1, desiredNumberScheduled: %d, currentNumberScheduled: %[1]d, updatedNumberScheduled: %d, numberReady: %d, numberAvailable: %[3]d}",
			c.wanted, c.updated, c.ready))
		require.Equal(w, c.want, w.reconcile(release).Phase, "%+v", c)
	}
}

func TestARunningJobKeepsWaitingForItsTimeToLive(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"slow": pending})
		brief := with(job("migrate", "slow"), "spec: {ttlSecondsAfterFinished: 3600}")
		w.reconcile(w.release(brief))
		labelled := with(brief, "metadata: {labels: {new: label}}")
		w.reconcile(w.release(labelled))
		require.Nil(w, w.field("Job/migrate", "spec.ttlSecondsAfterFinished"))
		w.setOutcomes(nil)
		w.deploy(w.release(labelled))
		require.EqualValues(w, 3600, w.field("Job/migrate", "spec.ttlSecondsAfterFinished"))
		w.deploy(w.release(job("migrate", "slow")))
		require.Nil(w, w.field("Job/migrate", "spec.ttlSecondsAfterFinished"))
	})
}
