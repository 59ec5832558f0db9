package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

// refuseTwice checks that the second refusal is the first, with no render.
func (w *world) refuseTwice(release deploy.Release, kind error) deploy.Result {
	w.Helper()
	renders := &countRenders{Source: release.Source}
	release.Source = renders
	first := w.refuse(release, kind)
	require.Equal(w, 1, renders.n)
	again := w.refuse(release, kind)
	require.Equal(w, 1, renders.n, "it was rendered again")
	require.Equal(w, first.Plan, again.Plan)
	require.Equal(w, first.Message, again.Message)
	require.Equal(w, first.Conditions, again.Conditions)
	return again
}

// wiping returns a release that drops four of the five objects that it has just deployed.
func (w *world) wiping() deploy.Release {
	w.deploy(w.release(configMaps(5, "1")...))
	return w.release(configMaps(1, "1")...)
}

// cures each have an input refused, remove the cause, and return the input that must then pass.
var cures = map[string]func(w *world) deploy.Release{
	"approval": func(w *world) deploy.Release {
		release := w.wiping()
		release.Approval = w.refuseTwice(release, deploy.ErrHeld).Plan.Approval
		return release
	},
	"settings changed in place": func(w *world) deploy.Release {
		release := w.wiping()
		release.Policy.Approvals = make([]safety.StandingApproval, 1)
		release.Policy.Approvals[0].ChartDigest = "sha256:other"
		plan := w.refuseTwice(release, deploy.ErrHeld).Plan
		approval := &release.Policy.Approvals[0]
		approval.ChartDigest = plan.ChartDigest
		for _, change := range plan.Changes {
			approval.Deletions = append(approval.Deletions, change.Object)
		}
		return release
	},
	"values": func(w *world) deploy.Release {
		f := templates(`{{ required "need it" .Values.name | quote | printf "# %s" }}`)
		w.refuseTwice(w.releaseWith(f, nil), deploy.ErrInvalid)
		return w.releaseWith(f, object{"name": "a"})
	},
	"options that the digest leaves out": func(w *world) deploy.Release {
		c, layer := w.chart(templates(configMap("a", "1")).and("values.yaml", "replicas: 1")), values.Set("replcas=2")
		var strict render.Options
		strict.Schema.Strict = true
		w.refuseTwice(w.releaseOf(render.SourceWith(c, strict, layer)), deploy.ErrInvalid)
		return w.releaseOf(render.Source(c, layer))
	},
	"the dropped objects go": func(w *world) deploy.Release {
		release := w.wiping()
		w.refuseTwice(release, deploy.ErrHeld)
		for _, name := range []string{"c1", "c2", "c3"} {
			w.remove("ConfigMap/" + name)
		}
		return release
	},
	"an object in the way is handed over": func(w *world) deploy.Release {
		w.create(configMap("a", "0"))
		release := w.release(configMap("a", "1"))
		w.refuseTwice(release, deploy.ErrPreflight)
		w.edit("ConfigMap/a", "kubectl", `metadata: {labels: {app.kubernetes.io/managed-by: Helm},
  annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: NS}}`)
		return release
	},
	"a CRD in the way is handed over": func(w *world) deploy.Release {
		w.create(widgets("v1"))
		release := w.release(widgets("v1"))
		w.refuseTwice(release, deploy.ErrPreflight)
		w.edit(widgetsCRD, "kubectl", `metadata: {labels: {app.kubernetes.io/managed-by: Helm},
  annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: NS}}`)
		return release
	},
	"a CRD that a lookup needs appears": func(w *world) deploy.Release {
		release := w.release(`{{ if not (lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "").items }}{{ fail "no CRD" }}{{ end }}`)
		w.refuseTwice(release, deploy.ErrInvalid)
		w.create(widgets("v1"))
		return release
	},
	"what a lookup needs appears": func(w *world) deploy.Release {
		release := w.release(`{{ if not (lookup "v1" "Secret" .Release.Namespace "key") }}{{ fail "no key" }}{{ end }}`)
		w.refuseTwice(release, deploy.ErrInvalid)
		w.create(secret("key", "{a: b}"))
		return release
	},
	"what a list needs appears": func(w *world) deploy.Release {
		release := w.release(`{{ if not (lookup "v1" "Service" .Release.Namespace "").items }}{{ fail "no service" }}{{ end }}`)
		w.refuseTwice(release, deploy.ErrInvalid)
		w.create(service("db", "{}"))
		return release
	},
	"a guard relents": func(w *world) deploy.Release {
		reason := "there is a freeze"
		w.restart(deploy.Options{Guards: []deploy.Guard{func(_ context.Context, plan *safety.Plan) (string, error) {
			require.Len(w, plan.Objects, 1)
			return reason, nil
		}}})
		release := w.release(configMap("a", "1"))
		w.refuseTwice(release, deploy.ErrHeld)
		reason = ""
		return release
	},
	"a release's guard is replaced": func(w *world) deploy.Release {
		release := w.release(configMap("a", "1"))
		release.Guards = []deploy.Guard{func(context.Context, *safety.Plan) (string, error) { return "", deploy.ErrDenied }}
		w.refuseTwice(release, deploy.ErrDenied)
		release.Guards = []deploy.Guard{func(context.Context, *safety.Plan) (string, error) { return "", nil }}
		return release
	},
	"a guard is removed": func(w *world) deploy.Release {
		release := w.release(configMap("a", "1"))
		release.Guards = []deploy.Guard{func(context.Context, *safety.Plan) (string, error) { return "no", nil }}
		w.refuseTwice(release, deploy.ErrHeld)
		release.Guards = nil
		return release
	},
	"another writer makes a revision": func(w *world) deploy.Release {
		release := w.wiping()
		w.refuseTwice(release, deploy.ErrHeld)
		ours := w.Deployer
		w.restart(deploy.Options{})
		w.deploy(w.release(configMaps(3, "1")...))
		w.deploy(w.release(configMaps(2, "1")...))
		w.Deployer = ours
		return release
	},
}

func TestARefusalIsRememberedUntilItIsCured(t *testing.T) {
	for name, cure := range cures {
		t.Run(name, func(t *testing.T) { w := inMemory(t); w.deploy(cure(w)) })
	}
}

func TestARefusalEndsWhenAStatusThatItLookedUpChanges(t *testing.T) {
	w := inMemory(t)
	w.create(document("autoscaling/v2", "HorizontalPodAutoscaler", "a", "spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}"))
	cluster := &rewriteReads{Cluster: w.cluster, rewrite: func(obj *unstructured.Unstructured) { delete(obj.Object, "status") }}
	w.cluster = cluster
	w.restart(deploy.Options{})
	release := w.release(`{{ $found := lookup "autoscaling/v2" "HorizontalPodAutoscaler" .Release.Namespace "a" }}
# {{ dig "status" "desiredReplicas" "" $found | required "not scaled yet" }}`)
	w.refuse(release, deploy.ErrInvalid)
	cluster.rewrite = func(obj *unstructured.Unstructured) {
		if obj.GetKind() == "HorizontalPodAutoscaler" {
			obj.Object["status"] = object{"desiredReplicas": int64(2)}
			obj.SetResourceVersion("1000")
		}
	}
	w.deploy(release)
}

func TestARefusalEndsWhenAQuotaIsRaised(t *testing.T) {
	w := inMemory(t)
	w.create(document("v1", "ResourceQuota", "q", "spec: {hard: {configmaps: '1'}}"))
	cluster := &rewriteReads{Cluster: w.cluster, rewrite: func(obj *unstructured.Unstructured) {
		if obj.GetKind() == "ResourceQuota" { // as its controller would
			obj.Object["status"] = object{"hard": dig(obj.Object, "spec.hard"), "used": object{"configmaps": "0"}}
		}
	}}
	w.cluster = cluster
	w.restart(deploy.Options{})
	release := w.release(configMaps(2, "1")...)
	w.refuseTwice(release, deploy.ErrPreflight)
	w.edit("ResourceQuota/q", "kubectl", "spec: {hard: {configmaps: '2'}}")
	w.deploy(release)
}

func TestRefusalsTakeBoundedMemory(t *testing.T) {
	const releases = 12
	w := inMemory(t)
	large := strings.Repeat("x", 12<<20)
	w.restart(deploy.Options{Guards: []deploy.Guard{func(_ context.Context, plan *safety.Plan) (string, error) {
		plan.Objects[0].Object["data"] = large // as decoded CRDs are, which would take seconds to plan
		return "there is a freeze", nil
	}}})
	release := w.release(configMap("a", "1"))
	renders := &countRenders{Source: release.Source}
	release.Source = renders
	rendersOf := func(i int) int {
		release.Name, renders.n = fmt.Sprint("web", i), 0
		_, err := w.Reconcile(w.ctx, release)
		require.ErrorIs(t, err, deploy.ErrHeld)
		return renders.n
	}
	for i := range releases {
		rendersOf(i)
	}
	require.Equal(t, 0, rendersOf(releases-1))
	require.Equal(t, 1, rendersOf(0), "the oldest is forgotten")
}

func TestConcurrentCallsShareARefusal(t *testing.T) {
	w := inMemory(t)
	w.memory.Inject(deploytest.Fault{
		Match: func(call deploytest.Call) bool { return call.DryRun },
		Err:   apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("not yet")),
	})
	release := w.release(configMaps(5, "1")...)
	w.refuse(release, deploy.ErrPreflight)
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			result, err := w.Reconcile(w.ctx, release)
			assert.ErrorIs(t, err, deploy.ErrPreflight)
			clear(result.Plan.Problems)
		})
	}
	callers.Wait()
}

func TestARefusalEndsWhenItsKindIsServed(t *testing.T) {
	w := inMemory(t)
	release := w.release(widget("v1", "a", "{}"))
	renders := &countRenders{Source: release.Source}
	release.Source = renders
	for range 2 {
		_, err := w.Reconcile(w.ctx, release)
		require.ErrorIs(t, err, deploy.ErrPreflight)
		require.True(t, deploy.Retryable(err))
	}
	require.Equal(t, 1, renders.n)
	w.create(widgets("v1"))
	w.sleep(time.Second)
	w.reconcile(release)
}

func TestARefusalEndsWhenTheServerRelents(t *testing.T) {
	for _, kind := range []string{"ConfigMap", "Secret"} { // the object, and the store
		w := inMemory(t)
		relent := w.memory.Inject(deploytest.Fault{
			Match: func(call deploytest.Call) bool { return call.DryRun && call.Ref.Kind == kind },
			Err:   apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("not yet")),
		})
		release := w.release(configMap("a", "1"))
		w.refuseTwice(release, deploy.ErrPreflight)
		relent()
		w.deploy(release)
	}
}

func TestARefusalIsMadeAfreshInTimeAndAfterAPlan(t *testing.T) {
	w := inMemory(t)
	release := w.wiping()
	renders := &countRenders{Source: release.Source}
	release.Source = renders
	w.refuse(release, deploy.ErrHeld)
	w.sleep(2*time.Minute - time.Second)
	w.refuse(release, deploy.ErrHeld)
	require.Equal(t, 1, renders.n)
	w.sleep(time.Second)
	w.refuse(release, deploy.ErrHeld)
	require.Equal(t, 2, renders.n)

	_, err := w.Plan(w.ctx, release)
	require.ErrorIs(t, err, deploy.ErrHeld)
	w.refuse(release, deploy.ErrHeld)
	require.Equal(t, 4, renders.n)
}

func TestNoChangeToARememberedPlanLetsItThrough(t *testing.T) {
	w := inMemory(t)
	release := w.wiping()
	for range 3 {
		plan := w.refuse(release, deploy.ErrHeld).Plan
		require.NotEmpty(t, plan.Holds[0])
		plan.Holds[0] = ""
		plan.Holds = nil
	}
}

func TestACallerMayChangeTheDiffOfARememberedPlan(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(configMaps(5, "1")...))
	release := w.release(configMaps(1, "2")...)
	for range 3 {
		diff := w.refuse(release, deploy.ErrHeld).Plan.Changes[0].Diff
		require.Equal(t, "/data/key", diff[0].Path)
		clear(diff)
	}
}

func TestARefusalCalledAgainReadsNoCRDThatItLeavesAlone(t *testing.T) {
	again := func(crds ...string) requests {
		w := onServer(t)
		role := document("rbac.authorization.k8s.io/v1", "ClusterRole", "NS", "") // it could own a CRD
		w.deploy(w.release(slices.Concat(crds, configMaps(9, "1"), []string{role})...))
		release := w.release(slices.Concat(crds, configMaps(1, "1"))...)
		w.refuseTwice(release, deploy.ErrHeld)
		return w.requestsOf(func() { w.refuse(release, deploy.ErrHeld) })
	}
	require.Equal(t, requests{reads: 18}, again())
	require.Equal(t, requests{reads: 18}, again(widgets("v1")))
}

func TestARefusalCalledAgainMakesFewRequests(t *testing.T) {
	w := onServer(t)
	unhurried := safety.Steps{NoWait: true}
	w.deploy(by(unhurried, w.release(mixed(20, "1")...)))
	again := func(release deploy.Release, kind error) requests {
		w.refuseTwice(release, kind)
		return w.requestsOf(func() { w.refuse(release, kind) })
	}
	// The state, the revisions, four of discovery, three kinds and the autoscalers.
	invalid := append(mixed(20, "2"), service("bad", "{type: Other}"))
	require.Equal(t, requests{reads: 11, dryRuns: 1}, again(by(unhurried, w.release(invalid...)), deploy.ErrPreflight), "and the refused object")
	require.Equal(t, requests{reads: 16}, again(by(unhurried, w.release(mixed(1, "1")...)), deploy.ErrHeld), "and the kinds that could use what is dropped")
}
