package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// versioned is a cluster whose Kubernetes can be upgraded.
type versioned struct {
	deploy.Cluster
	minor int
}

func (v *versioned) Discover(ctx context.Context, opts deploy.DiscoverOptions) (*deploy.Discovery, error) {
	discovery, err := v.Cluster.Discover(ctx, opts)
	if err != nil {
		return nil, err
	}
	moved := *discovery
	moved.Version, moved.Minor = fmt.Sprintf("v1.%d.0", v.minor), strconv.Itoa(v.minor)
	return &moved, nil
}

// pushOrPull runs a scenario with a deploy function of each mode.
func pushOrPull(t *testing.T, scenario func(w *world, apply func(deploy.Release) (deploy.Result, error))) {
	t.Run("push", func(t *testing.T) {
		w := inMemory(t)
		scenario(w, func(release deploy.Release) (deploy.Result, error) {
			w.sleep(11 * time.Minute)
			return w.Apply(w.ctx, release)
		})
	})
	t.Run("pull", func(t *testing.T) {
		w, sequence := inMemory(t), int64(0)
		scenario(w, func(release deploy.Release) (deploy.Result, error) {
			report, err := w.Report(w.ctx, w.id, deploy.Result{})
			require.NoError(t, err)
			sequence++
			sealed, err := deploy.Pack(w.ctx, release, deploy.PackOptions{Report: &report, Sequence: sequence})
			if err != nil {
				return deploy.Result{}, err
			}
			return w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) { return w.Receive(ctx, w.id, sealed) })
		})
	})
}

func TestANewKubernetesMakesARevisionOnlyIfTheOutputDiffers(t *testing.T) {
	pushOrPull(t, func(w *world, apply func(deploy.Release) (deploy.Result, error)) {
		cluster := &versioned{w.cluster, 31}
		w.cluster = cluster
		w.restart(deploy.Options{})
		release := w.release(hook("pre-upgrade", job("migrate", "a")), secret("keys", `{password: "{{ randAlphaNum 16 }}"}`),
			`{{ if semverCompare ">=1.35" .Capabilities.KubeVersion.Version }}`+configMap("new", "1")+`{{ end }}`)
		for _, step := range []struct{ minor, revision int }{{31, 1}, {32, 1}, {34, 1}, {33, 1}, {35, 2}, {36, 2}} {
			cluster.minor = step.minor
			result, err := apply(release)
			if errors.Is(err, deploy.ErrHeld) && step.revision == 2 { // a hub cannot look up the old password
				release.Approval = result.Plan.Approval
				result, err = apply(release)
			}
			require.NoError(w, err)
			require.Equal(w, step.revision, result.Revision, "on 1.%d", step.minor)
			require.Equal(w, step.revision-1, w.count(deploy.EventHookStarted, "migrate"))
		}
		require.Zero(w, w.count(deploy.EventAdopted, ""))
	})
}

func TestANewKubernetesDoesNotRetryWhatWasRolledBack(t *testing.T) {
	w := inMemory(t)
	cluster := &versioned{w.cluster, 33}
	w.cluster = cluster
	w.restart(deploy.Options{})
	w.setOutcomes(outcomes{"bad": failing})
	w.deploy(w.release(deployment("web", "a")))
	bad := by(safety.Steps{OnFailure: safety.FailureRollback}, w.release(deployment("web", "bad")))
	w.fail(bad)
	cluster.minor++
	require.Empty(t, w.writesOf(func() { require.Equal(t, safety.RolledBack, w.fail(bad).Phase) }))
}

func TestAnAPIThatTheChartAsksAbout(t *testing.T) {
	pushOrPull(t, func(w *world, apply func(deploy.Release) (deploy.Result, error)) {
		version := func(v string) deploy.Release {
			return w.release(append(configMaps(2, v), `{{ if .Capabilities.APIVersions.Has "NS.example/v1" }}`+configMap("optional", "1")+`{{ end }}`)...)
		}
		revisionAfter := func(release deploy.Release) int {
			result, err := apply(release)
			require.NoError(w, err)
			return result.Revision
		}
		require.Equal(w, 1, revisionAfter(version("1")))
		w.create(crd("unasked.example", anySpec, "v1"))
		require.Equal(w, 1, revisionAfter(version("1")), "an API that it does not ask about")
		w.create(widgets("v1"))
		require.Equal(w, 2, revisionAfter(version("1")), "the API has come")
		w.has("ConfigMap/optional")

		w.memory.SetAvailable("shop.example", false)
		_, err := apply(version("2"))
		require.ErrorIs(w, err, deploy.ErrSource)
		require.True(w, deploy.Retryable(err))
		require.Empty(w, w.writesOf(func() { _, _ = apply(version("1")) }), "it does not answer")
		w.memory.SetAvailable("shop.example", true)

		w.remove(widgetsCRD)
		require.Equal(w, 3, revisionAfter(version("1")), "it has gone")
		w.lacks("ConfigMap/optional")
	})
}

func TestADroppedExclusionIsPlannedAndGuarded(t *testing.T) {
	everywhere(t, func(w *world) {
		release := under(correcting, w.release(deployment("web", "a"), configMap("c", "1")))
		excluding := release
		excluding.Exclusions = []drift.Exclusion{{Paths: []string{"/spec/replicas"}}}
		w.deploy(excluding)
		w.edit("Deployment/web", "scaler", "spec: {replicas: 9}")
		w.edit("ConfigMap/c", "kubectl-edit", "data: {key: '2'}") // the old settings correct this too

		plan, err := w.Plan(w.ctx, release)
		require.NoError(w, err)
		require.Equal(w, []string{"update Deployment/web"}, changes(plan))
		require.Contains(w, plan.String(), "/spec/replicas")

		w.restart(deploy.Options{Guards: []deploy.Guard{func(context.Context, *safety.Plan) (string, error) { return "frozen", nil }}})
		release.Approval = w.refuse(release, deploy.ErrHeld).Plan.Approval
		_, err = w.Maintain(w.ctx, w.id)
		require.NoError(w, err)
		require.EqualValues(w, 9, w.field("Deployment/web", "spec.replicas"))
		w.deploy(release)
		require.EqualValues(w, 1, w.field("Deployment/web", "spec.replicas"))
		require.Len(w, w.history(), 1)
	})
}

func TestADroppedExclusionThatReplacesAPasswordIsHeld(t *testing.T) {
	w := inMemory(t)
	release := under(correcting, w.release(secret("auth", "{password: initial}"), reading("web", "auth")))
	excluding := release
	excluding.Exclusions = []drift.Exclusion{{Paths: []string{"/data/password"}}}
	w.deploy(excluding)
	w.edit("Secret/auth", "rotator", "stringData: {password: rotated-since}")
	plan := w.refuse(release, deploy.ErrHeld).Plan
	require.Equal(t, safety.RiskCredential, plan.Risks[0].Kind)
	require.NotContains(t, plan.String(), "rotated-since")
}

func TestAChartThatSuppliesAMissingAPIKeepsIt(t *testing.T) {
	pushOrPull(t, func(w *world, apply func(deploy.Release) (deploy.Result, error)) {
		// With its CRD named for deletion, each revision would call for the next.
		release := under(safety.Policy{Delete: []bundle.Key{w.ref(widgetsCRD).Key}},
			w.release(append(configMaps(2, "1"), `{{ if not (.Capabilities.APIVersions.Has "NS.example/v1") }}`+widgets("v1")+`{{ end }}`)...))
		for range 4 {
			_, err := apply(release)
			require.NoError(w, err)
		}
		require.Equal(w, []string{"1 deployed"}, w.history())
		w.has(widgetsCRD)
	})
}

func excludingPaths(release deploy.Release, paths ...string) deploy.Release {
	release.Exclusions = []drift.Exclusion{{Paths: paths}}
	return release
}

func TestAnExclusionThatReplacesAnotherIsPlanned(t *testing.T) {
	w := inMemory(t)
	release := under(correcting, w.release(with(deployment("web", "a"), "spec: {minReadySeconds: 1}")))
	w.deploy(excludingPaths(release, "/spec/replicas"))
	w.edit("Deployment/web", "tuner", "spec: {replicas: 9, minReadySeconds: 2}")
	plan, err := w.Plan(w.ctx, excludingPaths(release, "/spec/minReadySeconds"))
	require.NoError(t, err)
	require.Equal(t, []string{"update Deployment/web"}, changes(plan))
}

func TestAGuardJudgesNewSettingsAfresh(t *testing.T) {
	w := inMemory(t)
	var seen []*unstructured.Unstructured
	w.restart(deploy.Options{Guards: []deploy.Guard{func(_ context.Context, plan *safety.Plan) (string, error) {
		seen = plan.Objects
		return "frozen", nil
	}}})
	release := under(correcting, w.release(deployment("web", "a")))
	release.Approval = w.refuse(release, deploy.ErrHeld).Plan.Approval
	w.deploy(excludingPaths(release, "/spec/replicas"))
	w.edit("Deployment/web", "scaler", "spec: {replicas: 9}")

	w.refuse(release, deploy.ErrHeld) // the approval of the install is still in place
	require.Len(t, seen, 1)
	require.EqualValues(t, 1, dig(seen[0].Object, "spec.replicas"))
}

func TestAPlanOfNewSettingsShowsWhatTheyDo(t *testing.T) {
	w := inMemory(t)
	release := w.release(configMap("edited", "1"), configMap("unreadable", "1"))
	w.deploy(release)
	w.edit("ConfigMap/edited", "kubectl-edit", "data: {added: by-hand}")
	w.memory.Inject(deploytest.Fault{
		Match: func(c deploytest.Call) bool { return c.Ref.Name == "unreadable" },
		Err:   apierrors.NewForbidden(schema.GroupResource{}, "unreadable", errors.New("no right")),
	})
	plan, err := w.Plan(w.ctx, under(safety.Policy{Drift: safety.DriftCorrect, RemoveAdditions: true}, release))
	require.NoError(t, err)
	assert.Equal(t, []string{"update ConfigMap/edited"}, changes(plan))
	assert.Contains(t, plan.String(), "/data/added")
	assert.Equal(t, "shop/web already has this input at revision 1, with 1 to update", plan.Summary())
}
