package deploy_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

var once = safety.Steps{MaxAttempts: 1}

// story returns what was started, applied and deleted since it was last called.
func (w *world) story() (lines []string) {
	verbs := map[deploy.EventType]string{deploy.EventHookStarted: "run", deploy.EventObjectApplied: "apply", deploy.EventObjectDeleted: "delete"}
	for _, e := range w.events {
		if verb, ok := verbs[e.Type]; ok {
			lines = append(lines, verb+" "+e.Object.Name)
		}
	}
	w.events = nil
	return lines
}

func TestHooksRunInHelmsOrderAtEveryEvent(t *testing.T) {
	underControllers(t, func(w *world) {
		chart := func(object string) deploy.Release {
			docs := []string{
				configMap("stays", "1"), configMap(object, "1"),
				hook("pre-install", configMap("b", "")), hook("pre-install", job("a", "m")),
				hook("pre-install", pod("z", "m"), weight, "-5"), hook("pre-install", configMap("ten", ""), weight, "10"),
				hook("pre-install", configMap("two", ""), weight, "2"),
			}
			for _, event := range []string{"post-install", "pre-upgrade", "post-upgrade", "pre-rollback", "post-rollback", "pre-delete", "post-delete", "test"} {
				docs = append(docs, hook(event, job(event, "m")))
			}
			return w.release(docs...)
		}
		plan := w.deploy(chart("first")).Plan
		require.Len(w, plan.Hooks, 6)
		story := w.story()
		require.Equal(w, []string{"run z", "run a", "run b", "run two", "run ten"}, story[:5])
		require.Equal(w, []string{"run post-install"}, story[7:])

		w.deploy(chart("second"))
		require.Equal(w, []string{"run pre-upgrade", "apply second", "delete first", "run post-upgrade"}, w.story())
		_, err := w.rollback(deploy.RollbackOptions{})
		require.NoError(w, err)
		require.Equal(w, []string{"run pre-rollback", "apply first", "delete second", "run post-rollback"}, w.story())
		w.uninstall(deploy.UninstallOptions{})
		require.Equal(w, []string{"run pre-delete", "delete stays", "delete first", "run post-delete"}, w.story())
	})
}

func TestHookDeletePolicies(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"bad": failing})
		hooked := func(last string) deploy.Release {
			return by(once, w.release(configMap("a", last),
				hook("pre-install,pre-upgrade", job("default", "m")),
				hook("pre-install,pre-upgrade", job("succeeded", "m"), deletePolicy, "hook-succeeded", "helm.sh/resource-policy", "keep"),
				hook("pre-install,pre-upgrade", claim("data", "1Gi"), deletePolicy, "before-hook-creation,hook-succeeded"),
				hook("pre-install,pre-upgrade", job("failed", last), deletePolicy, "hook-failed", weight, "1")))
		}
		w.deploy(hooked("m"))
		w.has("Job/default", "Job/failed", "PersistentVolumeClaim/data")
		w.lacks("Job/succeeded")
		claim, job := w.field("PersistentVolumeClaim/data", "metadata.uid"), w.field("Job/default", "metadata.uid")

		require.Contains(w, w.fail(hooked("bad")).Message, "/failed: BackoffLimitExceeded")
		w.lacks("Job/succeeded", "Job/failed")
		require.NotEqual(w, job, w.field("Job/default", "metadata.uid"))
		require.Equal(w, claim, w.field("PersistentVolumeClaim/data", "metadata.uid"), "the gate keeps a claim, even as a hook")
		require.Equal(w, "m", w.field("ConfigMap/a", "data.key"))
	})
}

func TestAFailedHookIsReplacedAndTheOthersAreNotRunAgain(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"flaky": failing})
		release := by(safety.Steps{MaxAttempts: 3}, w.release(configMap("a", "{{ .Release.IsInstall }}"),
			hook("pre-install", job("first", "m")), hook("pre-install", job("second", "flaky"), deletePolicy, "hook-succeeded")))
		result := w.fail(release)
		require.Equal(w, safety.Stalled, result.Phase)
		require.Equal(w, []string{"run first", "run second", "run second", "run second"}, w.story())
		require.Equal(w, []string{"1 failed"}, w.history())
		w.lacks("ConfigMap/a")
		require.Empty(w, w.writesOf(func() { w.fail(release) }))

		w.setOutcomes(nil)
		release.RetryToken = "again"
		require.Equal(w, safety.Install, w.deploy(release).Action)
		require.Equal(w, []string{"run second", "delete second", "apply a"}, w.story())
		require.Equal(w, "true", w.field("ConfigMap/a", "data.key"))
		require.Equal(w, []string{"1 deployed"}, w.history())
	})
}

func TestAFixToAnInstallThatNeverSucceededIsAnInstall(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"stuck": pending})
		hooked := func(image string) deploy.Release {
			return by(once, w.release(configMap("a", "{{ .Release.IsInstall }}"), hook("pre-install", job("init", image))))
		}
		require.Contains(w, w.fail(hooked("stuck")).Message, "timed out after 5m0s: hook Job")
		require.Equal(w, safety.Install, w.deploy(hooked("fixed")).Action)
		require.Equal(w, "fixed", w.field("Job/init", image))
		require.Equal(w, "true", w.field("ConfigMap/a", "data.key"))
	})
}

func TestAFailedHookShowsItsLog(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"bad": failing})
		w.setLog("Job/migrate", "bad", "connecting with hunter2hunter2\n\x1b[2Jno such table: users\n")
		result := w.fail(by(once, w.release(secret("db", "{password: hunter2hunter2}"), hook("pre-install", job("migrate", "bad")))))
		require.Contains(w, result.Message, "no such table: users")
		require.NotContains(w, result.Message, "hunter2")
		require.NotContains(w, result.Message, "\x1b")
		require.Equal(w, deploy.HookFailed, w.status().Record.Hooks[0].LastRun.Phase)
	})
}

func TestAHookThatDeletesItselfIsRecordedFirst(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"slow": pending})
		release := w.release(configMap("a", "1"), hook("pre-install", with(job("brief", "slow"), "spec: {ttlSecondsAfterFinished: 0}")))
		require.Equal(w, safety.PreHooks, w.reconcile(release).Phase)
		w.setOutcomes(nil)
		w.sleep(time.Minute)
		require.Nil(w, w.field("Job/brief", "spec.ttlSecondsAfterFinished"))

		w.restart(deploy.Options{})
		w.deploy(release)
		require.Equal(w, 1, w.count(deploy.EventHookStarted, "brief"))
		w.sleep(time.Second)
		w.lacks("Job/brief")
	})
}

func TestAHookMayHaveAGeneratedName(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"slow": pending})
		release := w.release(configMap("a", "1"), hook("pre-install", with(job("x", "slow"), "metadata: {name: null, generateName: migrate-}")))
		require.Equal(w, "migrate-*", w.reconcile(release).Plan.Hooks[0].Object.Name)
		w.restart(deploy.Options{})
		w.reconcile(release)
		w.setOutcomes(nil)
		w.deploy(release)
		story := w.story()
		require.Len(w, story, 2)
		require.Regexp(w, `^run migrate-\w{6}$`, story[0])
	})
}

func TestAHookDoesNotReplaceAnotherReleasesObject(t *testing.T) {
	everywhere(t, func(w *world) {
		other := w.release(configMap("shared", "theirs"))
		other.Name = "other"
		w.deploy(other)
		result := w.refuse(w.release(configMap("a", "1"), hook("pre-install", configMap("shared", "ours"))), deploy.ErrPreflight)
		require.Contains(w, result.Message, "/other")
	})
}

func TestPostHooksCanRunBeforeTheWait(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"needy": pending})
		docs := []string{deployment("web", "needy"), hook("post-install", secret("made", "{a: b}"))}
		require.Equal(w, safety.Waiting, w.reconcile(by(safety.Steps{EarlyPostHooks: true}, w.release(docs...))).Phase)
		w.has("Secret/made")
		w.setOutcomes(nil)
		w.deploy(by(safety.Steps{EarlyPostHooks: true}, w.release(docs...)))
		require.Equal(w, 1, w.count(deploy.EventHookStarted, "made"))
	})
}

func TestPolicyDiffersByAction(t *testing.T) {
	w := inMemory(t)
	policy := safety.Policy{
		Default: safety.Steps{Description: "by default"},
		Upgrade: &safety.Steps{NoHooks: true, NoWait: true, Description: "in haste", Labels: map[string]string{"team": "shop"}},
	}
	w.setOutcomes(outcomes{"b": pending})
	for _, image := range []string{"a", "b"} {
		w.deploy(under(policy, w.release(deployment("web", image), hook("pre-install,pre-upgrade", job("migrate", "m")))))
	}
	require.Equal(w, 1, w.count(deploy.EventHookStarted, "migrate"))
	records, err := w.History(w.ctx, w.id, deploy.HistoryOptions{})
	require.NoError(w, err)
	require.Equal(w, []string{"by default", "in haste"}, []string{records[0].Description, records[1].Description})
	require.Equal(w, map[string]string{"team": "shop"}, records[1].Labels)
}

func TestReleaseTests(t *testing.T) {
	underControllers(t, func(w *world) {
		test := func(token string) error {
			_, err := w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) {
				return w.Test(ctx, w.id, deploy.TestOptions{Token: token})
			})
			return err
		}
		tested := func(image string) deploy.Release {
			return w.release(configMap("a", image), hook("test", pod("smoke", image)))
		}
		require.ErrorIs(w, test(""), deploy.ErrNotFound)
		w.deploy(tested("a"))
		w.lacks("Pod/smoke")
		require.NoError(w, test(""))
		require.NoError(w, test(""))
		require.Equal(w, 1, w.count(deploy.EventHookStarted, "smoke"))
		require.Equal(w, deploy.HookSucceeded, w.status().Record.Hooks[0].LastRun.Phase)

		w.setOutcomes(outcomes{"a": failing, "b": failing, "c": failing})
		require.ErrorIs(w, test("again"), deploy.ErrFailed)
		require.Equal(w, deploy.HookFailed, w.status().Record.Hooks[0].LastRun.Phase)
		require.Equal(w, []string{"1 deployed"}, w.history())
		w.deploy(tested("a"))

		require.Contains(w, w.deploy(by(safety.Steps{Tests: safety.TestsReport}, tested("b"))).Message, "a test failed")
		result := w.fail(under(safety.Policy{Upgrade: &safety.Steps{Tests: safety.TestsRequire, OnFailure: safety.FailureRollback}}, tested("c")))
		require.Equal(w, safety.RolledBack, result.Phase)
		require.Equal(w, "b", w.field("ConfigMap/a", "data.key"))
	})
}
