package deploy_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

var atomically = safety.Steps{OnFailure: safety.FailureRollback}

func TestAFailedRolloutIsRetriedInItsRevision(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"bad": failing})
		w.deploy(w.release(deployment("web", "a")))
		release := w.release(deployment("web", "bad"))
		w.reconcile(release)
		w.sleep(time.Second)
		result := w.reconcile(release)
		require.Equal(w, safety.Backoff, result.Phase)
		require.InDelta(w, 10, result.RequeueAfter.Seconds(), 5)
		require.Equal(w, []string{"1 deployed", "2 failed"}, w.history(), "a pending record would lock Helm out")

		require.Equal(w, safety.Stalled, w.fail(release).Phase)
		status := w.status()
		require.Equal(w, []int{5, 1}, []int{status.Attempt, status.LastGood})
		require.Equal(w, []string{"1 deployed", "2 failed"}, w.history())
		require.Equal(w, "bad", w.field("Deployment/web", image), "it stays where it is")
	})
}

func TestAnAutomaticRollbackIsMadeOnce(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"bad": failing})
		good := by(atomically, w.release(deployment("web", "a")))
		bad := by(atomically, w.release(append(configMaps(4, "1"), deployment("web", "bad"))...))
		w.deploy(good)
		require.Equal(w, safety.RolledBack, w.fail(bad).Phase)
		require.Equal(w, "a", w.field("Deployment/web", image))
		w.lacks("ConfigMap/c0")
		for range 3 {
			w.restart(deploy.Options{})
			require.Empty(w, w.writesOf(func() { w.fail(bad) }))
		}
		require.Equal(w, []string{"1 superseded", "2 failed", "3 deployed"}, w.history())

		require.Equal(w, 3, w.deploy(good).Revision, "going back to the good input needs no revision")
		w.setOutcomes(nil)
		require.Equal(w, 4, w.deploy(bad).Revision)
	})
}

func TestTheInventorySpansAttempts(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"bad": failing})
		w.deploy(w.release(ballast(deployment("web", "a"), configMap("old", "1"))...))
		w.fail(by(once, w.release(ballast(deployment("web", "bad"), configMap("x", "1"))...)))
		w.has("ConfigMap/x", "ConfigMap/old")
		w.restart(deploy.Options{})
		w.deploy(w.release(ballast(deployment("web", "b"))...))
		w.lacks("ConfigMap/x", "ConfigMap/old")
	})
}

func TestAFailedInstallRemovesOnlyWhatItCreated(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"bad": failing})
		w.create(claim("data", "1Gi"), configMap("theirs", "1"))
		release := by(atomically, w.release(claim("data", "1Gi"), configMap("theirs", "1"), configMap("ours", "1"), deployment("web", "bad")))
		release.Policy.TakeOwnership = true
		w.fail(release)
		w.has("PersistentVolumeClaim/data", "ConfigMap/theirs")
		w.lacks("ConfigMap/ours", "Deployment/web")

		w.setOutcomes(nil)
		release.RetryToken = "again"
		w.deploy(release)
		w.has("ConfigMap/ours", "Deployment/web")
	})
}

func TestAFailedUpgradeCanBeCleanedUp(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"bad": failing})
		w.deploy(w.release(deployment("web", "a")))
		w.fail(by(safety.Steps{OnFailure: safety.FailureCleanUp}, w.release(deployment("web", "bad"), configMap("new", "1"))))
		w.lacks("ConfigMap/new")
		require.Equal(w, "bad", w.field("Deployment/web", image))
	})
}

func TestAFixDoesNotWaitBehindAStuckRollout(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"stuck": pending})
		w.deploy(w.release(deployment("web", "a")))
		w.reconcile(w.release(deployment("web", "stuck")))
		require.Equal(w, []string{"1 deployed", "2 pending-upgrade"}, w.history())

		w.refuse(w.release("{{ fail `typo` }}"), deploy.ErrInvalid)
		require.Equal(w, 3, w.reconcile(w.release(deployment("web", "b"))).Revision)
		require.Equal(w, "b", w.field("Deployment/web", image))
		w.deploy(w.release(deployment("web", "b")))
		require.Equal(w, []string{"1 superseded", "2 failed", "3 deployed"}, w.history())
	})
}

func TestHistoryIsBoundedAndKeepsTheLastGoodRevision(t *testing.T) {
	w := inMemory(t)
	steps := safety.Steps{MaxHistory: 2, MaxAttempts: 1}
	for i := range 4 {
		w.deploy(by(steps, w.release(deployment("web", fmt.Sprint("v", i)))))
	}
	require.Equal(w, []string{"3 superseded", "4 deployed"}, w.history())

	w.setOutcomes(outcomes{"bad": failing})
	for i := range 6 {
		w.fail(by(steps, w.release(deployment("web", "bad"), configMap("try", fmt.Sprint(i)))))
	}
	require.LessOrEqual(w, len(w.history()), 3)
	require.Equal(w, "4 deployed", w.history()[0])
	_, err := w.rollback(deploy.RollbackOptions{})
	require.NoError(w, err)
	require.Equal(w, "v3", w.field("Deployment/web", image))
}

func TestARollbackIsMadeOnceForEachToken(t *testing.T) {
	w := inMemory(t)
	_, err := w.rollback(deploy.RollbackOptions{})
	require.ErrorIs(w, err, deploy.ErrNotFound)
	for _, value := range []string{"1", "2"} {
		w.deploy(w.release(configMap("a", value)))
	}
	_, err = w.rollback(deploy.RollbackOptions{Revision: 9})
	require.ErrorIs(w, err, deploy.ErrNotFound)
	require.Empty(w, w.writesOf(func() {
		result, err := w.rollback(deploy.RollbackOptions{DryRun: true})
		require.NoError(w, err)
		require.Equal(w, []string{"update ConfigMap/a"}, changes(result.Plan))
	}))
	for _, step := range []struct{ token, want string }{{"", "1"}, {"", "1"}, {"x", "2"}, {"x", "2"}, {"y", "1"}} {
		_, err := w.rollback(deploy.RollbackOptions{Token: step.token})
		require.NoError(w, err)
		require.Equal(w, step.want, w.field("ConfigMap/a", "data.key"))
	}
	require.Len(w, w.history(), 5)
}

func TestARetryTokenRestartsTheTimeout(t *testing.T) {
	w := inMemory(t)
	w.setOutcomes(outcomes{"slow": pending})
	release := by(once, w.release(deployment("web", "slow")))
	w.reconcile(release)
	w.sleep(time.Hour)
	release.RetryToken = "again"
	require.Equal(w, safety.Waiting, w.reconcile(release).Phase)
	w.sleep(time.Hour)
	require.Equal(w, safety.Stalled, w.fail(release).Phase)
}

func TestARollbackLeavesWhatTheFailedUpgradeAdopted(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"bad": failing})
		w.create(secret("db", "{password: precious}"))
		adopting := func(docs ...string) deploy.Release {
			return under(safety.Policy{TakeOwnership: true, Default: atomically}, w.release(docs...))
		}
		w.deploy(w.release(deployment("web", "a")))
		require.Equal(w, safety.RolledBack, w.fail(adopting(deployment("web", "bad"), secret("db", "{user: x}"))).Phase)
		require.NotNil(w, w.field("Secret/db", "data.password"))

		w.deploy(adopting(deployment("web", "b"), secret("db", "{user: x}")))
		w.deploy(w.release(deployment("web", "b")))
		w.lacks("Secret/db") // once a deployed revision has had it, it is the release's
	})
}

func TestWhatAFailedInstallAdoptedCanBeRecreated(t *testing.T) {
	w := inMemory(t)
	w.setOutcomes(outcomes{"bad": failing})
	w.create(deployment("web", "a"))
	w.fail(under(safety.Policy{TakeOwnership: true, Default: once}, w.release(deployment("web", "bad"))))
	result := w.deploy(under(safety.Policy{Recreate: []string{"Deployment"}}, w.release(reselected("web"))))
	require.Equal(w, []string{"recreate Deployment/web"}, changes(result.Plan))
}

func TestACleanUpLeavesWhatAppearedJustBeforeOurWrite(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"bad": failing})
		w.cluster = &racing{w.cluster, func() { w.create(with(configMap("a", "1"), "data: {theirs: '1'}")) }}
		w.restart(deploy.Options{})
		w.fail(by(atomically, w.release(configMap("a", "1"), deployment("web", "bad"))))
		w.has("ConfigMap/a")
		w.lacks("Deployment/web")
	})
}
