package deploy_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/testenv"
	"github.com/safehelm/safehelm/safety"
)

var failFast = safety.Steps{MaxAttempts: 1, FailFast: true}

func needing(secret, kind, name, image string) string {
	return workload(kind, name, "image: "+image+", envFrom: [{secretRef: {name: "+secret+"}}]")
}

// timeOut lets the first attempt at a release time out, and returns why.
func (w *world) timeOut(release deploy.Release) string {
	w.Helper()
	release.Policy = safety.Policy{Default: once, HoldRisks: safety.HoldNone}
	w.reconcile(release)
	w.sleep(6 * time.Minute)
	result, err := w.Reconcile(w.ctx, release)
	require.ErrorIs(w, err, deploy.ErrFailed)
	return result.Message
}

func TestATimeoutNamesEachPodsFault(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"gone": imageMissing})
		w.create(with(claim("data", "1Gi"), "spec: {storageClassName: absent}"))
		if w.memory != nil {
			w.memory.SetOutcome(w.ref("PersistentVolumeClaim/data"), pending)
		}
		mounting := func(name, volume string) string {
			return with(deployment(name, "a"), "spec: {template: {spec: {volumes: [{name: v, "+volume+"}]}}}")
		}
		message := w.timeOut(w.release(
			deployment("pull", "gone"), needing("absent", "StatefulSet", "env", "a"),
			mounting("mount", "configMap: {name: absent}"), mounting("store", "persistentVolumeClaim: {claimName: data}"),
		))
		for _, want := range []string{
			`pod pull-\S+: container app: ImagePullBackOff: Back-off pulling image "gone": Failed to pull image "gone": not found`,
			`pod env-0: container app: CreateContainerConfigError: secret "absent" not found`,
			`pod mount-\S+: it has not started: FailedMount: .*configmap "absent" not found`,
			`pod store-\S+: Unschedulable: .*; claim data is not bound`,
		} {
			require.Regexp(w, want, message)
		}
	})
}

func TestATimeoutNamesTheQuotaThatStopsPods(t *testing.T) {
	underControllers(t, func(w *world) {
		w.deploy(w.release(deployment("web", "a"), workload("StatefulSet", "db", "image: a")))
		// It comes after the plan, which could otherwise have seen it.
		w.create(document("v1", "ResourceQuota", "small", "spec: {hard: {pods: '2'}}"))
		w.sleep(time.Second)
		for _, name := range []string{"Deployment/web", "StatefulSet/db"} {
			w.edit(name, "kubectl-scale", "spec: {replicas: 2}")
		}
		require.Eventually(w, func() bool { // events come a moment after the status
			w.sleep(time.Second)
			got := verdicts(w.health())
			return got[0] == "web Unhealthy FailedCreate" && got[1] == "db Unhealthy FailedCreate"
		}, time.Minute, 50*time.Millisecond)

		release := w.release(with(deployment("web", "a"), "spec: {replicas: 2}"), with(workload("StatefulSet", "db", "image: a"), "spec: {replicas: 2}"))
		require.Regexp(w, `/web: .*FailedCreate: .*exceeded quota: small.*/db: .*FailedCreate: .*exceeded quota: small`, w.timeOut(release))
	})
}

func TestACrashLoopQuotesItsLogWithoutSecrets(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"bad": failing})
		w.create(secret("theirs", "{token: not-of-the-release}"))
		w.deploy(w.release(secret("ours", "{password: the-first-password}"), needing("theirs", "StatefulSet", "db", "a")))
		w.setLog("StatefulSet/db", "bad", "tried the-first-password, the-second-password and not-of-the-release\n\x1b[31mfatal\n")
		message := w.timeOut(w.release(secret("ours", "{password: the-second-password}"), needing("theirs", "StatefulSet", "db", "bad")))
		const log = "tried (redacted), (redacted) and (redacted)\n\\x1b[31mfatal"
		require.Contains(w, message, "pod db-0: container app: CrashLoopBackOff: it exited with status 1 (Error); the log of StatefulSet "+w.ns+"/db ends:\n"+log)

		w.restart(deploy.Options{})
		health := w.health()
		require.Equal(w, log, health.Objects[1].Log)
		shown, err := json.Marshal([]any{health, w.events, w.status()})
		require.NoError(w, err)
		require.NotRegexp(w, "-password|not-of-the", string(shown))
	})
}

// secretive is a cluster on which one Secret cannot be read.
type secretive struct {
	deploy.Cluster
	deploy.LogReader
	name string
}

func (c secretive) Get(ctx context.Context, ref deploy.Ref) (*unstructured.Unstructured, error) {
	if ref.Name == c.name {
		return nil, context.DeadlineExceeded
	}
	return c.Cluster.Get(ctx, ref)
}

func TestNoLogIsQuotedUnlessThePodsSecretsAreKnown(t *testing.T) {
	w := withPods(t)
	w.setOutcomes(outcomes{"bad": failing})
	w.create(secret("theirs", "{token: not-of-the-release}"))
	w.cluster = secretive{w.memory, w.memory, "theirs"}
	w.restart(deploy.Options{})
	w.setLog("StatefulSet/db", "bad", "tried not-of-the-release")
	message := w.timeOut(w.release(needing("theirs", "StatefulSet", "db", "bad")))
	require.Contains(w, message, "CrashLoopBackOff")
	require.NotContains(w, message, "tried")
}

func TestWithoutRightsToPodsAWaitSaysLess(t *testing.T) {
	skipIfShort(t)
	parallel(t)
	env := testenv.WithControllers(t)
	w := on(t, env)
	grant := func(group, resource string, verbs ...string) {
		env.Grant(t, w.ns, w.ns, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs})
	}
	grant("", "secrets", "get", "list", "create", "update", "delete")
	grant("apps", "deployments", "get", "create", "patch")
	w.connectAs(env.ConfigFor(t, w.ns))
	w.setOutcomes(outcomes{"gone": imageMissing})
	require.Regexp(w, `timed out after 5m0s: Deployment \S+/web: Available: 0/1$`, w.timeOut(w.release(deployment("web", "gone"))))
	require.Equal(w, []string{"web Unhealthy Unavailable"}, verdicts(w.health()))

	grant("", "pods", "list")
	require.Regexp(w, `ImagePullBackOff: Back-off pulling image "gone"$`, w.health().String())
}

func TestFailFast(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"gone": imageMissing})
		w.deploy(by(failFast, w.release(deployment("web", "a"))))
		start := w.clock.Now()
		message := w.fail(by(failFast, w.release(deployment("web", "gone")))).Message
		require.Contains(w, message, "ImagePullBackOff")
		require.NotContains(w, message, "timed out")
		require.Less(w, w.clock.Now().Sub(start), 4*time.Minute)
	})
}

func TestFailFastWaitsWhileThereIsHope(t *testing.T) {
	broken, slow := needing("absent", "Deployment", "web", "a"), deployment("other", "slow")
	for name, c := range map[string]struct {
		docs []string
		fast bool
	}{
		"a missing Secret":                   {[]string{broken}, true},
		"a missing Secret that a Job makes":  {[]string{broken, job("make", "slow")}, false},
		"a missing image beside a slow pod":  {[]string{deployment("web", "gone"), slow}, true},
		"a crash loop":                       {[]string{workload("StatefulSet", "db", "image: bad")}, true},
		"a crash loop beside a slow pod":     {[]string{workload("StatefulSet", "db", "image: bad"), slow}, false},
		"a slow pod":                         {[]string{slow}, false},
		"a hook whose image does not exist":  {[]string{hook("pre-install", job("migrate", "gone")), slow}, true},
		"a hook that takes longer than that": {[]string{hook("pre-install", job("migrate", "slow")), slow}, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := withPods(t)
			w.setOutcomes(outcomes{"gone": imageMissing, "slow": pending, "bad": failing})
			start := w.clock.Now()
			message := w.fail(by(failFast, w.release(c.docs...))).Message
			require.Equal(w, c.fast, w.clock.Now().Sub(start) < 10*time.Second, message)
		})
	}
}

// The kubelet backs off, so a pod goes on showing a fault that the fix has cured.
func TestFailFastSparesAFix(t *testing.T) {
	w := withPods(t)
	w.setOutcomes(outcomes{"bad": failing})
	db := workload("StatefulSet", "db", "image: bad")
	w.fail(by(failFast, w.release(configMap("a", "wrong"), db)))
	w.sleep(time.Minute)
	fix := by(failFast, w.release(configMap("a", "right"), db))
	for range 3 {
		require.Equal(w, safety.Waiting, w.reconcile(fix).Phase)
		w.sleep(time.Minute)
	}
	w.setOutcomes(nil)
	require.Equal(w, 2, w.deploy(fix).Revision)
}

func TestAHookThatCannotStartSaysWhy(t *testing.T) {
	w := withPods(t)
	w.setOutcomes(outcomes{"gone": imageMissing})
	release := w.release(hook("pre-install", job("migrate", "gone")), configMap("a", "1"))
	w.reconcile(release)
	w.sleep(5 * time.Second)
	require.Regexp(w, `^hook Job shop/migrate: it has not finished: pod migrate-\S+: container app: ImagePullBackOff`, w.reconcile(release).Message)
}
