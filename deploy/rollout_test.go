package deploy_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/safety"
)

// briefly is one attempt that takes few polls to time out.
var briefly = safety.Steps{MaxAttempts: 1, Timeout: metav1.Duration{Duration: 2 * time.Second}}

func withControllersInMemory(t *testing.T) *world {
	return inMemoryWith(t, deploytest.Options{Controllers: true})
}

// crashAtEveryWrite arranges a world, and runs the operation that this returns
// with a crash before and after each of its writes. A new process then repeats
// the operation, and the check must pass.
func crashAtEveryWrite(t *testing.T, arrange func(w *world) (operation func() error, check func())) {
	t.Helper()
	for n := 2; ; n++ {
		w := withControllersInMemory(t)
		operation, check := arrange(w)
		alive := w.ctx
		ctx, die := context.WithCancel(alive)
		w.ctx = ctx
		w.memory.Inject(deploytest.Fault{
			Match: deploytest.Call.IsWrite, Nth: n / 2, After: n%2 == 1, Err: deploytest.ErrCrashed, Do: func(deploytest.Call) { die() },
		})
		err := operation()
		crashed := w.memory.Crashed()
		die()
		if w.ctx = alive; crashed {
			w.memory = w.memory.Process()
			w.cluster, w.clock = w.memory, w.memory
			w.restart(deploy.Options{})
			err = operation()
		}
		require.NoError(t, err, "write %d", n/2)
		if check(); !crashed {
			require.Greater(t, n, 2, "it never wrote")
			return
		}
	}
}

func statefulSet(name, image string, patches ...string) string {
	return with(workload("StatefulSet", name, "image: "+image), append([]string{"spec: {serviceName: " + name + "}"}, patches...)...)
}

func claimTemplate(labels string) string {
	return "spec: {volumeClaimTemplates: [{metadata: {name: data, labels: " + labels + "}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}"
}

func (w *world) uids(names ...string) (uids []types.UID) {
	w.Helper()
	w.has(names...)
	for _, name := range names {
		uids = append(uids, w.object(name).GetUID())
	}
	return uids
}

// passDeadline deploys a release without waiting, until its Deployment web has exceeded its progress deadline.
func (w *world) passDeadline(release deploy.Release, image string) {
	w.Helper()
	w.setOutcomes(outcomes{image: failing})
	w.deploy(by(safety.Steps{NoWait: true}, release))
	w.sleep(time.Second)
	require.Contains(w, fmt.Sprint(w.field("Deployment/web", "status.conditions")), "ProgressDeadlineExceeded")
}

func TestARollbackIsNotFailedByTheDeadlineOfWhatItUndoes(t *testing.T) {
	underControllers(t, func(w *world) {
		w.deploy(w.release(deployment("web", "a")))
		w.passDeadline(w.release(deployment("web", "bad")), "bad")
		result, err := w.rollback(deploy.RollbackOptions{Steps: &once})
		require.NoError(w, err)
		require.Equal(w, safety.Deployed, result.Phase)
		require.Equal(w, safety.RolledBack, w.fail(by(atomically, w.release(deployment("web", "bad")))).Phase, "a new failure still counts")
	})
}

func TestAFixIsNotFailedByTheDeadlineOfWhatItMends(t *testing.T) {
	needy := workload("Deployment", "web", "image: b, envFrom: [{secretRef: {name: needed}}]")
	underControllers(t, func(w *world) {
		w.deploy(w.release(deployment("web", "a")))
		w.passDeadline(w.release(needy), "b")
		w.setOutcomes(nil)
		w.deploy(by(atomically, w.release(needy, secret("needed", "{key: value}"))))
		w.has("Secret/needed")
	})
}

func TestACustomCheckDoesNotFailAFixForAnEarlierFailure(t *testing.T) {
	w := withControllersInMemory(t)
	w.restart(deploy.Options{Readiness: map[schema.GroupKind]deploy.ReadyCheck{{Group: "apps"}: deploy.CheckReady}})
	w.passDeadline(w.release(deployment("web", "a")), "a")
	w.setOutcomes(nil)
	w.deploy(by(atomically, w.release(deployment("web", "a"), secret("needed", "{key: value}"))))
}

func TestARetryWaitsOutTheDeadlineOfTheAttemptBefore(t *testing.T) {
	w := withControllersInMemory(t)
	w.setOutcomes(outcomes{"bad": failing})
	release := by(once, w.release(deployment("web", "bad")))
	require.Contains(w, w.fail(release).Message, "Progress deadline exceeded")
	release.RetryToken = "again"
	result := w.reconcile(release)
	require.Equal(w, safety.Waiting, result.Phase)
	require.Contains(w, result.Message, "an earlier failure")
}

func TestAnAutoscalerIsNotHandedAWorkloadThatTheChartStopped(t *testing.T) {
	scaled := func(w *world, value string) deploy.Release {
		return w.release(ballast(configMap("a", value), autoscaler("web"), with(deployment("web", "a"), "spec: {replicas: null}"))...)
	}
	underControllers(t, func(w *world) {
		w.deploy(scaled(w, "1"))
		stopped := w.release(ballast(configMap("a", "1"), with(deployment("web", "a"), "spec: {replicas: 0}"))...)
		stopped.Policy.HoldRisks = safety.HoldNone
		w.deploy(stopped)
		require.EqualValues(w, 0, w.field("Deployment/web", "spec.replicas"))
		_, err := w.rollback(deploy.RollbackOptions{})
		require.NoError(w, err)
		require.EqualValues(w, 1, w.field("Deployment/web", "spec.replicas"))

		w.edit("Deployment/web", "kubectl", "spec: {replicas: 0}")
		for _, value := range []string{"2", "3"} {
			w.deploy(scaled(w, value))
			require.EqualValues(w, 0, w.field("Deployment/web", "spec.replicas"), "someone else's zero stands")
		}
	})
}

func TestARetryThatMayCleanUpLeavesWhatWasServing(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"slow": pending})
		release := by(briefly, w.release(deployment("web", "a"), deployment("side", "slow")))
		w.fail(release)
		release.Policy.Default.OnFailure, release.RetryToken = safety.FailureRollback, "again"
		w.fail(release)
		w.has("Deployment/web", "Deployment/side")
	})
}

func TestAWorkloadThatNeverWorksIsNotReady(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"slow": pending, "bad": failing})
		manual := statefulSet("db", "slow", "spec: {updateStrategy: {type: OnDelete}}")
		require.Contains(w, w.fail(by(briefly, w.release(manual))).Message, "Ready: 0/1")
		require.Regexp(w, `Pod \S+/p: `, w.fail(by(once, w.release(manual, pod("p", "bad")))).Message)
	})
}

func TestARollbackOrAFixGetsPastAStatefulPodThatIsNeverReady(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"slow": pending})
		db := func(image string) deploy.Release { return w.release(statefulSet("db", image, "spec: {replicas: 2}")) }
		w.fail(by(briefly, db("slow")))
		w.deploy(by(once, db("a")))
		require.Equal(w, 1, w.count(deploy.EventObjectDeleted, "db-0"))

		serving := w.uids("Pod/db-0")
		w.fail(by(briefly, db("slow")))
		_, err := w.rollback(deploy.RollbackOptions{Steps: &once})
		require.NoError(w, err)
		require.Equal(w, "a", w.field("Pod/db-1", "spec.containers.0.image"))
		require.Equal(w, serving, w.uids("Pod/db-0"))
	})
}

func TestARollbackThatDoesNotWaitFreesAStuckPodToo(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"slow": pending})
		w.deploy(by(once, w.release(statefulSet("db", "a"))))
		w.fail(by(briefly, w.release(statefulSet("db", "slow"))))
		_, err := w.rollback(deploy.RollbackOptions{Steps: &safety.Steps{NoWait: true}})
		require.NoError(w, err)
		require.Equal(w, 1, w.count(deploy.EventObjectDeleted, "db-0"))
	})
}

func TestAStuckPodPassesTheGate(t *testing.T) {
	w := withControllersInMemory(t)
	w.setOutcomes(outcomes{"slow": pending})
	w.fail(by(briefly, w.release(statefulSet("db", "slow"))))
	stuck := w.uids("Pod/db-0")
	result := w.fail(under(safety.Policy{Default: briefly, Retain: []string{"Pod"}}, w.release(statefulSet("db", "a"))))
	require.Contains(w, fmt.Sprint(result.Warnings), "the policy retains its kind")
	require.Equal(w, stuck, w.uids("Pod/db-0"))
}

// relabelled returns a StatefulSet that has to be recreated whenever its version changes.
func (w *world) relabelled(version string, patches ...string) deploy.Release {
	doc := statefulSet("db", "a", append([]string{"spec: {replicas: 2}", claimTemplate("{chart: " + version + "}")}, patches...)...)
	return under(safety.Policy{Recreate: []string{"StatefulSet"}, HoldRisks: safety.HoldNone}, w.release(ballast(doc)...))
}

func TestARecreatedStatefulSetKeepsItsPods(t *testing.T) {
	underControllers(t, func(w *world) {
		w.deploy(w.relabelled("one"))
		set, pods := w.uids("StatefulSet/db"), w.uids("Pod/db-0", "Pod/db-1")
		require.Contains(w, w.deploy(w.relabelled("two")).Plan.String(), "its pods are kept")
		require.NotEqual(w, set, w.uids("StatefulSet/db"))
		require.Equal(w, pods, w.uids("Pod/db-0", "Pod/db-1"))

		w.deploy(w.relabelled("two", "spec: {selector: {matchLabels: {app: other}}, template: {metadata: {labels: {app: other}}}}"))
		require.NotEqual(w, pods[:1], w.uids("Pod/db-0"), "it could not have adopted them")
	})
}

func (w *world) applying(release deploy.Release) func() error {
	return func() error { _, err := w.Apply(w.ctx, release); return err }
}

func TestCrashesWhileAStatefulSetRecovers(t *testing.T) {
	t.Run("a stuck pod", func(t *testing.T) {
		crashAtEveryWrite(t, func(w *world) (func() error, func()) {
			w.setOutcomes(outcomes{"slow": pending})
			w.fail(by(briefly, w.release(statefulSet("db", "slow"))))
			return w.applying(w.release(statefulSet("db", "a"))), func() { require.Equal(w, "a", w.field("Pod/db-0", "spec.containers.0.image")) }
		})
	})
	t.Run("a recreation", func(t *testing.T) {
		crashAtEveryWrite(t, func(w *world) (func() error, func()) {
			w.deploy(w.relabelled("one"))
			pods := w.uids("Pod/db-0", "Pod/db-1")
			return w.applying(w.relabelled("two")), func() { require.Equal(w, pods, w.uids("Pod/db-0", "Pod/db-1")) }
		})
	})
}
