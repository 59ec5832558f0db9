package deploy_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/safety"
)

// stallOnASecret leaves an upgrade stalled because its pods lack a Secret.
func (w *world) stallOnASecret() deploy.Release {
	w.deploy(w.release(ballast(deployment("web", "a"), configMap("old", "1"))...))
	needy := workload("Deployment", "web", "image: b, envFrom: [{secretRef: {name: late}}]")
	release := by(briefly, w.release(ballast(needy, hook("post-upgrade", configMap("after", "1")))...))
	require.Equal(w, safety.Stalled, w.fail(release).Phase)
	return release
}

func TestAReleaseThatTimedOutIsDeployedOnceItIsReady(t *testing.T) {
	underControllers(t, func(w *world) {
		release := w.stallOnASecret()
		require.Empty(w, w.writesOf(func() { w.fail(release) }))
		w.has("ConfigMap/old")

		w.create(secret("late", "{key: value}"))
		w.sleep(time.Second)
		w.story()
		w.deploy(release)
		require.Equal(w, []string{"delete old", "run after"}, w.story())
		require.Equal(w, []string{"1 superseded", "2 deployed"}, w.history())
	})
}

func TestOnlyAWholeRevisionRecovers(t *testing.T) {
	for name, stall := range map[string]func(w *world) deploy.Release{
		"a hook failed": func(w *world) deploy.Release {
			return by(once, w.release(deployment("web", "a"), hook("post-upgrade", job("check", "bad"))))
		},
		"it was cleaned up": func(w *world) deploy.Release {
			return by(safety.Steps{OnFailure: safety.FailureCleanUp}, w.release(deployment("web", "bad"), configMap("new", "1")))
		},
		"it was undone by hand": func(w *world) deploy.Release {
			release := by(once, w.release(deployment("web", "bad")))
			w.fail(release)
			w.edit("Deployment/web", "kubectl-rollout", "spec: {template: {spec: {containers: [{name: app, image: a}]}}}")
			return release
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := withControllersInMemory(t)
			w.setOutcomes(outcomes{"bad": failing})
			w.deploy(w.release(deployment("web", "a")))
			release := stall(w)
			w.fail(release)
			w.setOutcomes(nil)
			w.sleep(time.Minute)
			require.Empty(w, w.writesOf(func() { w.fail(release) }))
		})
	}
}

// migrating returns a release whose hook Job has the given name and image.
func (w *world) migrating(name, image string) deploy.Release {
	return w.release(configMap("a", name+image), hook("pre-upgrade", job(name, image)))
}

func TestNewInputWaitsForARunningMigration(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"slow": pending})
		w.deploy(w.release(configMap("a", "1")))
		w.fail(by(briefly, w.migrating("migrate", "slow")))
		running := w.uids("Job/migrate")

		next := w.migrating("migrate", "quick")
		result := w.reconcile(next)
		require.Contains(w, fmt.Sprint(result.Plan.Warnings), "migrate is still running; it is awaited, and killed if it outlasts the timeout")
		w.sleep(time.Minute)
		require.Contains(w, w.reconcile(next).Message, "of an earlier revision is still running")
		require.Equal(w, running, w.uids("Job/migrate"))

		w.setOutcomes(nil)
		require.Empty(w, w.deploy(next).Warnings)
		require.Equal(w, "quick", w.field("Job/migrate", image))
	})
}

func TestAnEarlierHookBlocksOnlyWhileItWorks(t *testing.T) {
	for name, c := range map[string]struct {
		image, next, warning string
		waits                bool
	}{
		"it hangs":             {"slow", "migrate", "killed if it outlasts the timeout", true},
		"it has another name":  {"slow", "migrate-3", "the new hooks wait for it", true},
		"its image is missing": {"typo", "migrate", "none of its containers is running", false},
	} {
		t.Run(name, func(t *testing.T) {
			w := withControllersInMemory(t)
			w.setOutcomes(outcomes{"slow": pending, "typo": imageMissing})
			w.deploy(w.release(configMap("a", "1")))
			w.reconcile(w.migrating("migrate", c.image))
			w.sleep(time.Second)
			began := w.clock.Now()
			require.Contains(w, fmt.Sprint(w.deploy(by(once, w.migrating(c.next, "quick"))).Plan.Warnings), c.warning)
			require.Equal(w, c.waits, w.clock.Now().Sub(began) >= safety.DefaultTimeout)
		})
	}
}

func TestQuotaIsJudgedForTheWholePlan(t *testing.T) {
	underControllers(t, func(w *world) {
		limited := func(secrets int, docs ...string) deploy.Release {
			limits := document("v1", "ResourceQuota", "small", fmt.Sprintf("spec: {hard: {secrets: %d, pods: 1}}", secrets))
			return w.release(append(docs, limits)...)
		}
		w.deploy(limited(4))
		w.sleep(time.Second)
		// The record and the state take two. Each of these fits, and so does the next record.
		two := []string{secret("a", "{key: value}"), secret("b", "{key: value}")}
		require.Contains(w, w.refuse(limited(4, two...), deploy.ErrPreflight).Message, "3 more of secrets, with 2 of 4 used")

		plan, err := w.Plan(w.ctx, limited(5, append(two, with(deployment("web", "a"), "spec: {replicas: 2}"))...))
		require.NoError(w, err, "the plan raises the quota")
		require.Contains(w, fmt.Sprint(plan.Warnings), "2 more of pods, with 0 of 1 used")
		w.deploy(limited(4, two[0]))
	})
}

func TestAReleaseRestoredIntoAnotherNamespaceIsRefusedWithTheRemedy(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(configMap("a", "1")))
	w.create(document("v1", "Namespace", "copy", ""))
	for key, obj := range w.memory.Snapshot() {
		if key.Namespace == w.ns {
			obj = obj.DeepCopy()
			obj.SetNamespace("copy")
			obj.SetUID("")
			obj.SetResourceVersion("")
			_, err := w.admin.Create(w.ctx, obj, deploy.WriteOptions{Manager: "velero"})
			require.NoError(w, err)
		}
	}
	original := w.id
	w.ns, w.id.Namespace = "copy", "copy"
	release := w.release(configMap("a", "2"))
	require.Contains(w, w.refuse(release, deploy.ErrInvalid).Message,
		"delete those in namespace copy with the labels 'name=web,"+helmstore.Selector+"', and deploy again with TakeOwnership")
	require.Empty(w, w.writesOf(func() {
		_, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{})
		require.ErrorIs(w, err, deploy.ErrInvalid, "it would delete the original")
	}))

	w.remove("Secret/sh.helm.release.v1.web.v1")
	w.remove("Secret/safehelm.state.v1.web")
	restored := w.uids("ConfigMap/a")
	w.deploy(under(safety.Policy{TakeOwnership: true}, release))
	require.Equal(w, restored, w.uids("ConfigMap/a"))
	w.ns, w.id = original.Namespace, original
	require.Equal(w, "1", w.field("ConfigMap/a", "data.key"))
}

// withLeftovers deploys a release with claims and hooks that an uninstall leaves by default.
func (w *world) withLeftovers() {
	w.deploy(w.release(statefulSet("db", "a", "spec: {replicas: 2}", claimTemplate("{}")),
		hook("pre-install", configMap("early", "1")), hook("post-delete", configMap("late", "1")),
		hook("pre-install", configMap("kept", "1"), "helm.sh/resource-policy", "keep"), hook("pre-install", claim("hooked", "1Gi"))))
}

var thoroughly = deploy.UninstallOptions{DeleteClaims: true, DeleteHooks: true}

func TestAnUninstallCanDeleteClaimsAndHooks(t *testing.T) {
	underControllers(t, func(w *world) {
		w.create(with(claim("data-db-backup", "1Gi"), "metadata: {labels: {app: db}}"))
		w.withLeftovers()
		w.edit("PersistentVolumeClaim/data-db-1", "kubectl", "metadata: {annotations: {helm.sh/resource-policy: keep}}")
		require.ElementsMatch(w, []string{
			"delete StatefulSet/db", "delete PersistentVolumeClaim/data-db-0", "retain PersistentVolumeClaim/data-db-1",
			"delete ConfigMap/early", "retain ConfigMap/kept", "retain PersistentVolumeClaim/hooked",
		}, changes(w.uninstall(thoroughly).Plan))
		w.lacks("PersistentVolumeClaim/data-db-0", "ConfigMap/early", "ConfigMap/late")
		w.has("PersistentVolumeClaim/data-db-1", "PersistentVolumeClaim/data-db-backup", "PersistentVolumeClaim/hooked", "ConfigMap/kept")
	})
}

func TestClaimsAndHooksStayUnlessAskedFor(t *testing.T) {
	for _, opts := range []deploy.UninstallOptions{{}, {DeleteClaims: true}, {DeleteHooks: true}} {
		w := withControllersInMemory(t)
		w.withLeftovers()
		w.uninstall(opts)
		require.Equal(w, opts.DeleteClaims, w.object("PersistentVolumeClaim/data-db-0") == nil)
		require.Equal(w, opts.DeleteHooks, w.object("ConfigMap/early") == nil)
	}
}

func TestClaimsShareTheFateOfTheirStatefulSet(t *testing.T) {
	for patch, goes := range map[string]bool{
		"metadata: {annotations: {helm.sh/resource-policy: keep}}":            false,
		"spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}": true,
	} {
		w := withControllersInMemory(t)
		w.deploy(w.release(statefulSet("db", "a", claimTemplate("{}"), patch)))
		w.uninstall(thoroughly)
		require.Equal(w, goes, w.object("StatefulSet/db") == nil, patch)
		require.Equal(w, goes, w.object("PersistentVolumeClaim/data-db-0") == nil, patch)
	}
}

func TestAKeptClaimKeepsTheStatefulSetThatWouldDeleteIt(t *testing.T) {
	w := withControllersInMemory(t)
	w.deploy(w.release(statefulSet("db", "a", claimTemplate("{}"), "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}")))
	w.edit("PersistentVolumeClaim/data-db-0", "kubectl", "metadata: {annotations: {helm.sh/resource-policy: keep}}")
	require.Equal(t, []string{"retain StatefulSet/db"}, changes(w.uninstall(thoroughly).Plan))
	w.has("StatefulSet/db", "PersistentVolumeClaim/data-db-0")
}

func TestAnUninstallLeavesAnotherReleasesHook(t *testing.T) {
	w := inMemory(t)
	first, shared := w.id, hook("pre-install", secret("db", "{password: only-copy}"))
	w.deploy(w.release(shared, configMap("a", "1")))
	w.id.Name = "other"
	w.deploy(under(safety.Policy{TakeOwnership: true}, w.release(shared, configMap("b", "1"))))

	second := w.id
	w.id = first
	require.Equal(t, []string{"delete ConfigMap/a"}, changes(w.uninstall(thoroughly).Plan))
	w.has("Secret/db")
	w.id = second
	w.uninstall(thoroughly)
	w.lacks("Secret/db")
}

func TestCrashesDuringRecovery(t *testing.T) {
	t.Run("from a timeout", func(t *testing.T) {
		crashAtEveryWrite(t, func(w *world) (func() error, func()) {
			release := w.stallOnASecret()
			w.create(secret("late", "{key: value}"))
			w.sleep(time.Second)
			release.Policy = safety.Policy{} // the crashed writer's lock outlasts the brief timeout
			return w.applying(release), func() {
				w.lacks("ConfigMap/old")
				require.Equal(w, []string{"1 superseded", "2 deployed"}, w.history())
			}
		})
	})
	t.Run("from a hook that hangs", func(t *testing.T) {
		crashAtEveryWrite(t, func(w *world) (func() error, func()) {
			w.setOutcomes(outcomes{"slow": pending})
			w.deploy(w.release(configMap("a", "1")))
			w.fail(by(briefly, w.migrating("migrate", "slow")))
			return w.applying(w.migrating("migrate", "quick")), func() { require.Equal(w, "quick", w.field("Job/migrate", image)) }
		})
	})
	t.Run("a thorough uninstall", func(t *testing.T) {
		crashAtEveryWrite(t, func(w *world) (func() error, func()) {
			w.withLeftovers()
			uninstall := func() error {
				_, err := w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) { return w.Uninstall(ctx, w.id, thoroughly) })
				return err
			}
			return uninstall, func() {
				w.lacks("PersistentVolumeClaim/data-db-0", "PersistentVolumeClaim/data-db-1", "ConfigMap/early", "ConfigMap/late")
				require.Empty(w, w.history())
			}
		})
	})
}
