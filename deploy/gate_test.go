package deploy_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

// ballast keeps an upgrade that drops a few objects from being held.
func ballast(docs ...string) []string { return slices.Concat(configMaps(5, "1"), docs) }

func TestAMassDeletionWaitsForItsToken(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(configMaps(50, "1")...))
		random := configMap("random", "{{ randAlpha 8 }}")
		smaller := w.release(append(configMaps(10, "1"), random)...)
		held := w.refuse(smaller, deploy.ErrHeld)
		require.Equal(w, []string{"it would drop 40 of the release's 50 objects"}, held.Plan.Holds)

		other := w.release(append(configMaps(9, "1"), random)...)
		other.Approval = held.Plan.Approval
		w.refuse(other, deploy.ErrHeld)

		smaller.Approval = held.Plan.Approval
		w.deploy(smaller)
		w.has("ConfigMap/c9")
		w.lacks("ConfigMap/c10", "ConfigMap/c49")
	})
}

func TestAStandingApprovalServesAFleet(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(configMaps(3, "1")...))
	smaller := w.release(configMaps(1, "1")...)
	approval := safety.StandingApproval{ChartDigest: w.refuse(smaller, deploy.ErrHeld).Plan.ChartDigest, Deletions: []bundle.Key{{Kind: "ConfigMap", Name: "c1"}}}
	w.refuse(under(safety.Policy{Approvals: []safety.StandingApproval{approval}}, smaller), deploy.ErrHeld)
	approval.Deletions = append(approval.Deletions, bundle.Key{Kind: "ConfigMap", Name: "c2"})
	w.deploy(under(safety.Policy{Approvals: []safety.StandingApproval{approval}}, smaller))
	w.lacks("ConfigMap/c2")
}

func TestAnUnknownKeyThatDropsAnObjectIsHeld(t *testing.T) {
	everywhere(t, func(w *world) {
		c := w.chart(templates(ballast("{{ if .Values.cache.enabled }}\n"+service("cache", "{}")+"{{ end }}")...).and("values.yaml", "cache: {enabled: false}"))
		given := func(text string) deploy.Release {
			return w.releaseOf(render.Source(c, values.YAML("prod.yaml", []byte(text))))
		}
		w.deploy(given("old: 1\ncache:\n  enabled: true\n"))
		require.Contains(w, w.refuse(given("old: 1\ncache: {}\nenabled: true\n"), deploy.ErrHeld).Message, "the values add /enabled, which nothing reads")
		w.deploy(given("old: 1\ncache:\n  enabled: false\n"))
		w.lacks("Service/cache")
	})
}

func TestAGuardHoldsEveryAction(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(ballast(with(configMap("vital", "1"), "metadata: {labels: {vital: 'yes'}}"))...))
	w.restart(deploy.Options{Guards: []deploy.Guard{func(_ context.Context, plan *safety.Plan) (string, error) {
		for _, c := range plan.Changes {
			if c.Op == safety.OpDelete && c.Labels["vital"] == "yes" {
				return c.Object.Name + " is vital", nil
			}
		}
		return "", nil
	}}})
	require.Equal(w, []string{"vital is vital"}, w.refuse(w.release(ballast()...), deploy.ErrHeld).Plan.Holds)
	result, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{})
	require.ErrorIs(w, err, deploy.ErrHeld)
	w.has("ConfigMap/vital")
	w.uninstall(deploy.UninstallOptions{Approval: result.Plan.Approval})
	w.lacks("ConfigMap/vital")
}

func TestWhatHoldsDataIsRetained(t *testing.T) {
	protected := []string{"Namespace/NS-extra", "PersistentVolumeClaim/data", widgetsCRD, "StatefulSet/db", "Secret/keys"}
	underControllers(t, func(w *world) {
		policy := safety.Policy{Retain: []string{"Secret"}}
		rest := append(configMaps(6, "1"), deployment("web", "a"))
		w.deploy(under(policy, w.release(slices.Concat(rest, []string{
			document("v1", "Namespace", "NS-extra", ""), claim("data", "1Gi"), widgets("v1"), secret("keys", "{a: b}"),
			with(workload("StatefulSet", "db", "image: a"), "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}"),
		})...)))
		w.create(widget("v1", "users", "{}"))

		result := w.deploy(under(policy, w.release(rest...)))
		require.Len(w, result.Warnings, len(protected))
		require.Len(w, w.status().Retained, len(protected))
		w.has(protected...)

		policy.Delete = []bundle.Key{{Kind: "Secret", Namespace: "elsewhere", Name: "keys"}}
		w.reconcile(under(policy, w.release(rest...)))
		w.has("Secret/keys")
		policy.Delete = []bundle.Key{{Kind: "Secret", Name: "keys"}}
		w.reconcile(under(policy, w.release(rest...)))
		w.lacks("Secret/keys")

		w.uninstall(deploy.UninstallOptions{Delete: []bundle.Key{{Kind: "PersistentVolumeClaim", Name: "data"}}})
		w.lacks("PersistentVolumeClaim/data", "Deployment/web")
		w.has("Namespace/NS-extra", widgetsCRD, "StatefulSet/db", "Widget.NS.example/users")
	})
}

func TestKeepOnTheLiveObjectHoldsOnEveryPath(t *testing.T) {
	const keep = "metadata: {annotations: {helm.sh/resource-policy: keep}}"
	immutable := func(value string) string { return with(configMap("kept", value), "immutable: true") }
	for name, path := range map[string]func(w *world){
		"prune":     func(w *world) { w.deploy(w.release(ballast()...)) },
		"uninstall": func(w *world) { w.uninstall(deploy.UninstallOptions{}) },
		"rollback": func(w *world) {
			_, err := w.rollback(deploy.RollbackOptions{})
			require.NoError(w, err)
		},
		"recreate": func(w *world) {
			result := w.refuse(under(safety.Policy{Recreate: []string{"ConfigMap"}}, w.release(ballast(immutable("2"))...)), deploy.ErrPreflight)
			require.Contains(w, result.Message, "it is not recreated because it has helm.sh/resource-policy: keep")
		},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(w *world) {
				w.deploy(w.release(ballast()...))
				w.deploy(w.release(ballast(immutable("1"))...))
				w.edit("ConfigMap/kept", "kubectl-annotate", keep)
				path(w)
				require.Equal(w, "1", w.field("ConfigMap/kept", "data.key"))
			})
		})
	}
}

func TestKeepAddedAfterThePlanHolds(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(ballast(configMap("kept", "1"))...))
	w.memory.Inject(deploytest.Fault{
		Match: func(c deploytest.Call) bool { return c.Verb == deploytest.Delete }, Nth: 1,
		Do: func(deploytest.Call) {
			w.edit("ConfigMap/kept", "kubectl-annotate", "metadata: {annotations: {helm.sh/resource-policy: keep}}")
		},
	})
	require.Contains(w, changes(w.deploy(w.release(ballast()...)).Plan), "delete ConfigMap/kept")
	w.has("ConfigMap/kept")
}

func TestAnObjectThatMovedToAnotherReleaseIsLeft(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(ballast(configMap("moved", "1"))...))
		other := w.release(configMap("moved", "2"))
		other.Name = "other"
		require.Contains(w, w.refuse(other, deploy.ErrPreflight).Message, "belongs to release "+w.ns+"/web")
		require.Equal(w, []string{"adopt ConfigMap/moved"}, changes(w.deploy(under(safety.Policy{TakeOwnership: true}, other)).Plan))

		require.Equal(w, []string{"leave ConfigMap/moved"}, changes(w.deploy(w.release(ballast()...)).Plan))
		require.Equal(w, "2", w.field("ConfigMap/moved", "data.key"))
	})
}

func TestIdentityIgnoresTheVersionAndHeedsTheGroup(t *testing.T) {
	everywhere(t, func(w *world) {
		crds := ballast(widgets("v1", "v2"), crd("NS.other.example", anySpec, "v1"))
		w.deploy(w.release(append(crds, widget("v1", "a", "{n: 1}"))...))
		uid := w.field("Widget.NS.example/a", "metadata.uid")
		w.deploy(w.release(append(crds, widget("v2", "a", "{size: 2}"))...))
		require.Equal(w, uid, w.field("Widget.NS.example/a", "metadata.uid"))
		require.Equal(w, object{"size": int64(2)}, w.field("Widget.NS.example/a", "spec"))

		w.deploy(w.release(append(crds, document("NS.other.example/v1", "Widget", "a", "spec: {}"))...))
		w.lacks("Widget.NS.example/a")
		w.has("Widget.NS.other.example/a")
	})
}

// Events are the one stored object that two groups still serve.
func TestTheObjectJustAppliedUnderAnotherGroupIsNotPruned(t *testing.T) {
	w := onServer(t)
	common := "eventTime: '2025-01-01T00:00:00.000000Z', reportingInstance: a, action: Act, reason: Why, type: Normal, "
	w.deploy(w.release(ballast(document("v1", "Event", "e", common+"reportingComponent: a.example/b, involvedObject: {namespace: NS}"))...))
	uid := w.field("Event/e", "metadata.uid")
	result := w.deploy(w.release(ballast(document("events.k8s.io/v1", "Event", "e", common+"reportingController: a.example/b, regarding: {namespace: NS}"))...))
	require.Contains(w, changes(result.Plan), "leave Event/e")
	require.Equal(w, uid, w.field("Event/e", "metadata.uid"))
}

func TestARollbackRetainsTheCRDThatUsersHaveFilled(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(ballast()...))
		w.deploy(w.release(ballast(widgets("v1"))...))
		w.create(widget("v1", "users", "{}"))
		_, err := w.rollback(deploy.RollbackOptions{})
		require.NoError(w, err)
		w.has(widgetsCRD, "Widget.NS.example/users")
	})
}

func TestAnObjectWhoseGroupIsDownIsPrunedLater(t *testing.T) {
	w := inMemory(t)
	w.create(widgets("v1"))
	w.deploy(w.release(ballast(widget("v1", "a", "{}"))...))
	w.memory.SetAvailable("shop.example", false)
	require.Equal(w, []string{"unknown Widget/a"}, changes(w.deploy(w.release(ballast()...)).Plan))
	require.Len(w, w.status().Leaving, 1)

	w.memory.SetAvailable("shop.example", true)
	w.reconcile(w.release(ballast()...))
	w.lacks("Widget.NS.example/a")
	require.Empty(w, w.status().Leaving)
}

func TestWhatIsKeptLosesItsOwnerReference(t *testing.T) {
	for name, letGo := range map[string]func(w *world){
		"uninstall": func(w *world) { w.uninstall(deploy.UninstallOptions{}) },
		"abandon": func(w *world) {
			require.NoError(w, w.Abandon(w.ctx, w.id, deploy.AbandonOptions{DeleteRecords: true}))
			require.Nil(w, w.field("ConfigMap/settings", "metadata.ownerReferences"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			underControllers(t, func(w *world) {
				w.create(configMap("owner", ""))
				owner := render.Owner(ownerOf(w.object("ConfigMap/owner")), w.ns)
				w.deploy(w.releaseOf(render.SourceWith(w.chart(templates(claim("data", "1Gi"), configMap("settings", "1"))), render.Options{Steps: []render.Step{owner}})))
				require.Equal(w, "owner", w.field("PersistentVolumeClaim/data", "metadata.ownerReferences.0.name"))
				letGo(w)
				w.remove("ConfigMap/owner")
				w.sleep(time.Second)
				require.Nil(w, w.field("PersistentVolumeClaim/data", "metadata.ownerReferences"))
				require.Empty(w, w.history())
			})
		})
	}
}

func ownerOf(obj *unstructured.Unstructured) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Name: obj.GetName(), UID: obj.GetUID()}
}

func TestDeletingWhatWasRetainedIsPlannedAndGuarded(t *testing.T) {
	for name, next := range map[string]string{"same input": "a", "new input": "b"} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			w.deploy(w.release(deployment("web", "a"), claim("data", "1Gi")))
			w.deploy(w.release(deployment("web", "a")))
			w.restart(deploy.Options{Cache: w.memory.Cache(), Guards: []deploy.Guard{func(context.Context, *safety.Plan) (string, error) { return "frozen", nil }}})
			release := under(safety.Policy{Delete: []bundle.Key{w.ref("PersistentVolumeClaim/data").Key}}, w.release(deployment("web", next)))
			plan := w.refuse(release, deploy.ErrHeld).Plan
			require.Contains(w, changes(plan), "delete PersistentVolumeClaim/data")

			release.Approval = plan.Approval
			w.deploy(release)
			w.lacks("PersistentVolumeClaim/data")
			require.Empty(w, w.writesOf(func() { w.reconcile(release) }))
		})
	}
}
