package deploy_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/safety"
)

func TestAHookThatOutlastsItsAttemptIsNotCutShort(t *testing.T) {
	for name, patch := range map[string]string{"named": "{}", "generated": "metadata: {name: null, generateName: migrate-}"} {
		t.Run(name, func(t *testing.T) {
			underControllers(t, func(w *world) {
				w.setOutcomes(outcomes{"slow": pending})
				release := w.release(configMap("a", "1"), hook("pre-install", with(job("migrate", "slow"), patch)))
				for range 5 {
					w.reconcile(release)
					w.sleep(6 * time.Minute)
				}
				require.Equal(w, 3, w.status().Attempt)
				w.setOutcomes(nil)
				w.deploy(release)
				require.Len(w, w.story(), 2, "one run, and the ConfigMap")
			})
		})
	}
}

func TestAHookThatOutlastsTheLastAttemptHasFailed(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"slow": pending})
		release := by(once, w.release(hook("pre-install", configMap("rights", "1"), deletePolicy, "hook-succeeded", weight, "-1"),
			hook("pre-install", job("migrate", "slow"), deletePolicy, "hook-failed")))
		w.fail(release)
		w.lacks("ConfigMap/rights", "Job/migrate")
		require.Equal(w, deploy.HookFailed, w.status().Record.Hooks[1].LastRun.Phase)
	})
}

// keyHook is a Secret with a random key, and a value that the caller chooses.
func keyHook(events, host string, pairs ...string) string {
	return strings.Replace(hook(events, secret("key", "{key: RANDOM, host: "+host+"}"), pairs...), "RANDOM", "{{ randAlpha 16 }}", 1)
}

func TestAFixToAFailedInstallKeepsItsGeneratedKey(t *testing.T) {
	everywhere(t, func(w *world) {
		w.setOutcomes(outcomes{"bad": failing})
		w.fail(by(once, w.release(deployment("web", "bad"), keyHook("pre-install", "typo"))))
		key := w.field("Secret/key", "data.key")
		w.deploy(w.release(deployment("web", "a"), keyHook("pre-install", "db")))
		require.Equal(w, object{"key": key, "host": "ZGI="}, w.field("Secret/key", "data"))

		w.uninstall(deploy.UninstallOptions{})
		w.deploy(w.release(deployment("web", "a"), keyHook("pre-install", "db")))
		require.NotEqual(w, key, w.field("Secret/key", "data.key"), "a fresh install replaces it, as in Helm")
	})
}

func TestFinishingHelmsFailedInstallKeepsItsGeneratedKey(t *testing.T) {
	w := onServer(t)
	docs := []string{deployment("web", "a"), keyHook("pre-install", "db")}
	w.helmInstall(templates(docs...), nil)
	w.restate(1, "failed")
	key := w.field("Secret/key", "data.key")
	w.deploy(w.release(docs...))
	require.Equal(w, key, w.field("Secret/key", "data.key"))
}

func TestAHookThatHelmNeverDeletesKeepsItsGeneratedKey(t *testing.T) {
	everywhere(t, func(w *world) {
		release := w.release(claim("data", "1Gi"), keyHook("pre-install", "db", deletePolicy, "hook-failed"))
		w.deploy(release)
		key := w.field("Secret/key", "data.key")
		w.uninstall(deploy.UninstallOptions{})
		w.deploy(release)
		require.Equal(w, key, w.field("Secret/key", "data.key"))
	})
}

func TestABundleThatWouldReplaceAHooksGeneratedKeyIsHeld(t *testing.T) {
	w := inMemory(t)
	w.receive(w.pack(1, w.release(deployment("web", "a"), keyHook("pre-install,pre-upgrade", "db"))), nil)
	key := w.field("Secret/key", "data.key")
	release := w.release(deployment("web", "b"), keyHook("pre-install,pre-upgrade", "db"))
	w.receive(w.pack(2, release), deploy.ErrHeld)
	release.Exclusions = []drift.Exclusion{{Paths: []string{"/data/key"}}}
	w.receive(w.pack(2, release), nil)
	require.Equal(w, key, w.field("Secret/key", "data.key"))
}

func TestAHookMayBeInTheManifestToo(t *testing.T) {
	underControllers(t, func(w *world) {
		version := func(value string) deploy.Release {
			return w.release(configMap("conf", value), hook("pre-upgrade", job("migrate", "m")),
				hook("pre-install,pre-upgrade,post-upgrade", configMap("conf", value+" early"), weight, "-1", deletePolicy, "before-hook-creation,hook-succeeded"))
		}
		w.deploy(version("old"))
		require.Equal(w, safety.PreHooks, w.reconcile(version("new")).Phase)
		require.Equal(w, "new early", w.field("ConfigMap/conf", "data.key"))
		w.deploy(version("new"))
		require.Equal(w, "new", w.field("ConfigMap/conf", "data.key"))
		require.Empty(w, w.reconcile(version("new")).Drift)
	})
}

func TestAHooksLogShowsNoSecretThatItsPodWasGiven(t *testing.T) {
	for _, spec := range []string{
		"{containers: [{name: app, image: bad, envFrom: [{secretRef: {name: db}}]}]}",
		"{containers: [{name: app, image: bad, env: [{name: P, valueFrom: {secretKeyRef: {name: db, key: password}}}]}]}",
		"{volumes: [{name: v, secret: {secretName: db}}]}",
		"{volumes: [{name: v, projected: {sources: [{secret: {name: db}}]}}]}",
	} {
		w := inMemory(t)
		w.create(secret("db", "{password: hunter2hunter2}"))
		w.setOutcomes(outcomes{"bad": failing})
		w.memory.SetLogs(w.ref("Job/migrate"), "cannot connect to postgres://app:hunter2hunter2@db\n")
		result := w.fail(by(once, w.release(hook("pre-install", with(job("migrate", "bad"), "spec: {template: {spec: "+spec+"}}")))))
		require.Contains(w, result.Message, "cannot connect")
		require.NotContains(w, result.Message, "hunter2")
	}
}

// Before Kubernetes 1.27 too, a Job selects its pods by other labels than today's.
func TestAHooksLogIsFoundByItsJobsSelector(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"bad": failing})
		w.setLog("Job/migrate", "bad", "no such table\n")
		const selecting = "spec: {manualSelector: true, selector: {matchLabels: {job: migrate}}, template: {metadata: {labels: {job: migrate}}}}"
		require.Contains(w, w.fail(by(once, w.release(hook("pre-install", with(job("migrate", "bad"), selecting))))).Message, "no such table")
	})
}

func TestAHooksJobMayCreateANamespace(t *testing.T) {
	everywhere(t, func(w *world) {
		w.setOutcomes(outcomes{"slow": pending})
		release := w.release(with(configMap("a", "1"), "metadata: {namespace: NS-made}"), hook("pre-install", job("prepare", "slow")))
		require.Contains(w, w.reconcile(release).Plan.Changes[0].Unchecked, "unless a hook creates it")
		w.create(document("v1", "Namespace", "NS-made", ""))
		w.setOutcomes(nil)
		w.deploy(release)
	})
}

func TestASecretMayMoveFromTheManifestToAHook(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(deployment("web", "a"), secret("key", "{key: precious}")))
		release := w.release(deployment("web", "a"), keyHook("pre-upgrade", "db"))
		release.Exclusions = []drift.Exclusion{{Paths: []string{"/data/key"}}}
		require.Equal(w, []string{"leave Secret/key"}, changes(w.deploy(release).Plan))
		require.Equal(w, "cHJlY2lvdXM=", w.field("Secret/key", "data.key"))
	})
}

func TestAKeptHookGetsItsNewKeysUnlessItIsImmutable(t *testing.T) {
	for immutable, keys := range map[string]int{"false": 2, "true": 1} {
		everywhere(t, func(w *world) {
			generating := func(data string) string {
				return strings.ReplaceAll(hook("pre-install", with(secret("key", data), "immutable: "+immutable)), "RANDOM", "{{ randAlpha 16 }}")
			}
			w.setOutcomes(outcomes{"bad": failing})
			w.fail(by(once, w.release(deployment("web", "bad"), generating("{old: RANDOM}"))))
			old := w.field("Secret/key", "data.old")
			require.Contains(w, w.deploy(w.release(deployment("web", "a"), generating("{old: RANDOM, new: RANDOM}"))).Plan.String(), "generated values")
			require.Equal(w, old, w.field("Secret/key", "data.old"))
			require.Len(w, w.field("Secret/key", "data"), keys)
		})
	}
}

func TestARetryTokenReplacesAHookThatHangs(t *testing.T) {
	w := inMemory(t)
	w.setOutcomes(outcomes{"stuck": pending})
	w.deploy(w.release(configMap("a", "1"), hook("pre-delete", job("drain", "stuck"))))
	for _, token := range []string{"", "", "again"} {
		_, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{RetryToken: token})
		require.NoError(w, err)
		w.sleep(6 * time.Minute)
	}
	require.Equal(w, 2, w.count(deploy.EventHookStarted, "drain"))
}
