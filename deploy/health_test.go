package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/safety"
)

func withPods(t *testing.T) *world { return inMemoryWith(t, deploytest.Options{Controllers: true}) }

func (w *world) health() *deploy.Health {
	w.Helper()
	health, err := w.Health(w.ctx, w.id)
	require.NoError(w, err)
	return health
}

func (w *world) setImage(workload, image string) {
	w.edit(workload, "kubectl-set", "spec: {template: {spec: {containers: [{name: app, image: "+image+"}]}}}")
	w.sleep(time.Second)
}

func verdicts(health *deploy.Health) (lines []string) {
	for _, o := range health.Objects {
		lines = append(lines, fmt.Sprint(o.Object.Name, " ", o.Status, " ", o.Reason))
	}
	return lines
}

func TestHealthFollowsThePodsAndReadyDoesNot(t *testing.T) {
	underControllers(t, func(w *world) {
		w.setOutcomes(outcomes{"gone": imageMissing})
		_, err := w.Health(w.ctx, w.id)
		require.ErrorIs(w, err, deploy.ErrNotFound)
		release := w.release(configMap("a", "1"), deployment("web", "a"))
		require.True(w, meta.IsStatusConditionTrue(w.deploy(release).Conditions, deploy.ConditionHealthy))
		require.Equal(w, deploy.Healthy, w.health().Status)

		w.setImage("Deployment/web", "gone")
		w.remove("ConfigMap/a")
		require.Empty(w, w.writesOf(func() {
			health := w.health()
			require.Equal(w, []string{"a Unhealthy Missing", "web Unhealthy ImagePullBackOff"}, verdicts(health))
			require.Regexp(w, `Deployment \S+/web: .*pod web-\S+: container app: ImagePullBackOff: .*"gone"`, health.String())
		}))
		conditions := w.reconcile(release).Conditions
		require.True(w, meta.IsStatusConditionTrue(conditions, deploy.ConditionReady))
		healthy := meta.FindStatusCondition(conditions, deploy.ConditionHealthy)
		require.Equal(w, []any{metav1.ConditionFalse, "Unhealthy"}, []any{healthy.Status, healthy.Reason})
		require.Contains(w, healthy.Message, "ImagePullBackOff")
	})
}

func TestHealthFromTheCacheCostsRequestsOnlyForCauses(t *testing.T) {
	w := withPods(t)
	w.restart(deploy.Options{Cache: w.memory.Cache()})
	release := w.release(mixed(20, "1")...)
	w.deploy(release)
	w.reconcile(release) // it compares the Deployments that their controller has annotated
	both := func(want deploy.HealthStatus) requests {
		return w.requestsOf(func() {
			require.Equal(w, want, w.reconcile(release).Health.Status)
			require.Equal(w, want, w.health().Status)
		})
	}
	require.Zero(w, both(deploy.Healthy))

	w.setOutcomes(outcomes{"a": pending})
	w.sleep(time.Second)
	var asked int
	for range 600 {
		n := both(deploy.Unhealthy)
		require.LessOrEqual(w, n.reads, 6*3, "the pods, ReplicaSets and events of each Deployment")
		asked += min(n.reads, 1)
		w.sleep(time.Second)
	}
	require.InDelta(w, 20, asked, 5, "ever more rarely, down to once a minute")

	w.setOutcomes(nil)
	w.sleep(time.Second)
	require.Zero(w, both(deploy.Healthy))
}

func TestHealthDoesNotTakeACachesWordForAnAbsence(t *testing.T) {
	w := inMemory(t)
	w.restart(deploy.Options{Cache: lacking{w.memory.Cache(), "Deployment"}})
	w.deploy(w.release(deployment("web", "a")))
	require.Equal(w, deploy.Healthy, w.health().Status)
}

func TestTendHasHealthInEveryPhase(t *testing.T) {
	w := withPods(t)
	w.setOutcomes(outcomes{"gone": imageMissing})
	var conditions []metav1.Condition
	tend := func(release deploy.Release) string {
		result, _ := w.Tend(w.ctx, release)
		result.SetConditions(&conditions, 1)
		if c := meta.FindStatusCondition(conditions, deploy.ConditionHealthy); c != nil {
			return fmt.Sprint(result.Phase, " ", c.Reason)
		}
		return string(result.Phase)
	}
	typo, good := w.release("{{ fail `typo` }}"), under(correcting, w.release(configMap("a", "1"), deployment("web", "a")))
	require.Empty(w, tend(typo))
	require.Equal(w, "Waiting Progressing", tend(good))
	w.sleep(time.Second)
	require.Equal(w, "Deployed Healthy", tend(good))
	require.Equal(w, "Deployed Healthy", tend(typo))
	w.remove("ConfigMap/a")
	require.Equal(w, "Deployed Healthy", tend(good), "it has just been corrected")
	require.Equal(w, "Deployed", tend(under(safety.Policy{Drift: safety.DriftOff}, good)))

	bad := by(once, w.release(configMap("a", "1"), deployment("web", "gone")))
	w.fail(bad)
	require.Equal(w, "Stalled Unhealthy", tend(bad))
}

func TestAnObjectThatCannotBeReadIsUnknown(t *testing.T) {
	w := restricted(t)
	w.Deployer = deploy.New(w.admin, helmstore.New(w.admin), deploy.Options{Clock: w.clock})
	w.deploy(w.release(configMap("a", "1"), secret("s", "{k: v}")))
	w.restart(deploy.Options{})
	health := w.health()
	require.Equal(w, []string{"s Healthy ", "a Unknown "}, verdicts(health))
	require.Equal(w, metav1.ConditionUnknown, health.Condition().Status)
	require.Contains(w, health.String(), `cannot get resource "configmaps"`)
}

func TestHealthIsJudgedAgainWhenAnObjectChanges(t *testing.T) {
	w := inMemory(t)
	w.restart(deploy.Options{Cache: w.memory.Cache()})
	w.deploy(w.release(configMap("a", "1"), deployment("web", "a")))
	for _, step := range []struct {
		outcome deploytest.Outcome
		want    deploy.HealthStatus
	}{{deploytest.Ready, deploy.Healthy}, {deploytest.Failed, deploy.Unhealthy}, {deploytest.Ready, deploy.Healthy}} {
		w.memory.SetOutcome(w.ref("Deployment/web"), step.outcome)
		first := w.health()
		require.Equal(w, step.want, first.Status)
		require.Equal(w, first, w.health())
	}
}

func TestChecksOfOneRelease(t *testing.T) {
	w := inMemory(t)
	says := func(waiting string) deploy.ReadyCheck {
		return func(context.Context, *unstructured.Unstructured) (string, error) { return waiting, nil }
	}
	configMaps, deployments := schema.GroupKind{Kind: "ConfigMap"}, schema.GroupKind{Group: "apps", Kind: "Deployment"}
	w.restart(deploy.Options{Cache: w.memory.Cache(), Readiness: map[schema.GroupKind]deploy.ReadyCheck{deployments: says("the deployer's")}})

	var verdict error
	release := by(once, w.release(configMap("a", "1"), deployment("web", "a")))
	release.Readiness = map[schema.GroupKind]deploy.ReadyCheck{
		{Group: "apps"}: deploy.CheckReady,
		configMaps:      func(context.Context, *unstructured.Unstructured) (string, error) { return "the release's", verdict },
	}
	message := w.fail(release).Message
	require.Contains(w, message, "timed out after 5m0s: ConfigMap shop/a: the release's", "Apply keeps to the checks while it waits")
	require.NotContains(w, message, "the deployer's")

	require.Equal(w, []string{"a Healthy ", "web Progressing "}, verdicts(w.health()))
	verdict = errors.New("broken")
	result, _ := w.Tend(w.ctx, release)
	require.Equal(w, []string{"a Unhealthy Failed", "web Healthy "}, verdicts(result.Health))

	health, err := w.WithReadiness(map[schema.GroupKind]deploy.ReadyCheck{
		configMaps: func(context.Context, *unstructured.Unstructured) (string, error) { panic("oops") },
	}).Health(w.ctx, w.id)
	require.NoError(w, err)
	require.Equal(w, "ConfigMap shop/a: panic: oops; Deployment shop/web: the deployer's", health.String())

	_, err = deploy.Pack(w.ctx, release, deploy.PackOptions{Sequence: 1})
	require.ErrorContains(w, err, "cannot hold readiness checks")
}
