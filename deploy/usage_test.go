package deploy_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// reading returns a Deployment that takes its environment from a Secret.
func reading(name, secretName string) string {
	return workload("Deployment", name, "image: a, envFrom: [{secretRef: {name: "+secretName+"}}]")
}

func (w *world) retained() (names []string) {
	for _, ref := range w.status().Retained {
		names = append(names, ref.Kind+"/"+ref.Name)
	}
	return names
}

func TestAnObjectInUseIsPrunedOnceNothingUsesIt(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(append(configMaps(3, "1"), secret("auth", "{password: only-copy}"), reading("web", "auth"))...))
		plan := w.deploy(w.release(append(configMaps(3, "1"), reading("web", "auth"))...)).Plan
		require.Equal(w, []string{"retain Secret/auth"}, changes(plan))
		require.Contains(w, plan.Changes[0].Reason, "web still uses it")
		require.Equal(w, []string{"Secret/auth"}, w.retained())
		require.Empty(w, w.writesOf(func() {
			require.Empty(w, w.reconcile(w.release(append(configMaps(3, "1"), reading("web", "auth"))...)).Warnings)
		}))

		// The release's own workload lets go of it, and someone else's does not.
		w.create(reading("theirs", "auth"))
		free := w.release(append(configMaps(3, "1"), deployment("web", "a"))...)
		require.Contains(w, changes(w.deploy(free).Plan), "retain Secret/auth")
		w.has("Secret/auth")

		w.remove("Deployment/theirs")
		w.reconcile(free)
		w.lacks("Secret/auth")
		require.Empty(w, w.retained())
	})
}

func TestACertificateThatTheReleaseServesIsInUse(t *testing.T) {
	everywhere(t, func(w *world) {
		serving := func(name string) string {
			return document("networking.k8s.io/v1", "Ingress", "web", "spec: {tls: [{secretName: "+name+"}], defaultBackend: {service: {name: web, port: {number: 80}}}}")
		}
		w.deploy(w.release(ballast(serving("tls"), secret("tls", "{tls.key: only-copy}"))...))
		require.Contains(w, changes(w.deploy(w.release(ballast(serving("tls"))...)).Plan), "retain Secret/tls")
		w.reconcile(w.release(ballast(serving("tls"))...))
		w.has("Secret/tls")
		w.deploy(w.release(ballast(serving("other"), secret("other", "{tls.key: new}"))...))
		w.lacks("Secret/tls")
		w.uninstall(deploy.UninstallOptions{})
		w.lacks("Secret/other")
	})
}

func TestThePullSecretOfAnAccountIsInUseIfTheAccountIs(t *testing.T) {
	everywhere(t, func(w *world) {
		account := document("v1", "ServiceAccount", "runner", "imagePullSecrets: [{name: pull}]")
		web := with(deployment("web", "a"), "spec: {template: {spec: {serviceAccountName: runner}}}")
		w.deploy(w.release(ballast(account, web, secret("pull", "{a: b}"))...))
		require.Contains(w, changes(w.deploy(w.release(ballast(account, web)...)).Plan), "retain Secret/pull")
		w.reconcile(w.release(ballast(account, web)...))
		w.has("Secret/pull")
		w.uninstall(deploy.UninstallOptions{})
		w.lacks("Secret/pull")
	})
}

func TestAPriorityClassThatPodsNameIsInUse(t *testing.T) {
	everywhere(t, func(w *world) {
		name := w.ns
		class := document("scheduling.k8s.io/v1", "PriorityClass", name, "value: 5")
		web := with(deployment("web", "a"), "spec: {template: {spec: {priorityClassName: "+name+"}}}")
		w.deploy(w.release(ballast(class, web)...))
		require.Contains(w, changes(w.deploy(w.release(ballast(web)...)).Plan), "retain PriorityClass/"+name)
		w.reconcile(w.release(ballast(web)...))
		w.has("PriorityClass/" + name)
		w.uninstall(deploy.UninstallOptions{})
		w.lacks("PriorityClass/" + name)
	})
}

func TestAPodThatNothingReplacesKeepsItsSecret(t *testing.T) {
	underControllers(t, func(w *world) {
		release := func(name string) deploy.Release {
			set := workload("StatefulSet", "db", "image: a, envFrom: [{secretRef: {name: "+name+"}}]")
			return w.release(append(configMaps(3, "1"), secret(name, "{a: b}"), with(set, "spec: {updateStrategy: {type: OnDelete}}"))...)
		}
		w.deploy(release("old"))
		require.Contains(w, changes(w.deploy(release("new")).Plan), "retain Secret/old")
		w.has("Secret/old")

		w.remove("Pod/db-0")
		w.sleep(time.Second)
		w.reconcile(release("new"))
		w.lacks("Secret/old")
	})
}

func TestNoPathDeletesWhatAnotherWorkloadUses(t *testing.T) {
	rest := configMaps(3, "1")
	with := append([]string{secret("auth", "{password: only-copy}")}, rest...)
	for name, drop := range map[string]func(w *world){
		"rollback": func(w *world) {
			_, err := w.rollback(deploy.RollbackOptions{})
			require.NoError(w, err)
		},
		"uninstall": func(w *world) { w.uninstall(deploy.UninstallOptions{}) },
		"a use that begins after the plan": func(w *world) {
			w.remove("Pod/theirs")
			w.setOutcomes(outcomes{"slow": pending})
			release := w.release(append(rest, deployment("web", "slow"))...)
			require.Contains(w, changes(w.reconcile(release).Plan), "delete Secret/auth")
			w.create(reading("late", "auth"))
			w.setOutcomes(nil)
			w.deploy(release)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			w.setOutcomes(outcomes{"a": pending})
			w.deploy(w.release(rest...))
			w.deploy(w.release(with...))
			w.create(document("v1", "Pod", "theirs", "spec: {containers: [{name: app, image: a}], volumes: [{name: v, secret: {secretName: auth}}]}"))
			drop(w)
			w.has("Secret/auth")
			require.Equal(t, 1, w.count(deploy.EventObjectRetained, "auth"))
		})
	}
}

func TestAnUninstallDeletesWhatOnlyItsOwnWorkloadsUse(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(widgets("v1"), widget("v1", "db", "{}"), secret("auth", "{password: only-copy}"), reading("web", "auth")))
		w.create(w.ownedBy("Widget.NS.example/db", reading("operated", "auth")))
		require.Contains(w, changes(w.uninstall(deploy.UninstallOptions{}).Plan), "delete Secret/auth")
		w.lacks("Secret/auth")
	})
}

func (w *world) ownedBy(owner, doc string) string {
	o := w.object(owner)
	return with(doc, fmt.Sprintf("metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]}", o.GetAPIVersion(), o.GetKind(), o.GetName(), o.GetUID()))
}

func TestTheOwnerOfAClaimIsRetained(t *testing.T) {
	everywhere(t, func(w *world) {
		rest := append(configMaps(4, "1"), widgets("v1"))
		w.deploy(w.release(append(rest, widget("v1", "direct", "{}"), widget("v1", "indirect", "{}"), widget("v1", "empty", "{}"))...))
		w.create(w.ownedBy("Widget.NS.example/direct", claim("a", "1Gi")), w.ownedBy("Widget.NS.example/indirect", configMap("between", "1")))
		w.create(w.ownedBy("ConfigMap/between", claim("b", "1Gi")))

		release := w.release(rest...)
		require.ElementsMatch(w, []string{"retain Widget/direct", "retain Widget/indirect", "delete Widget/empty"}, changes(w.deploy(release).Plan))
		w.has("Widget.NS.example/direct", "Widget.NS.example/indirect")

		release.Policy.Delete = []bundle.Key{{Kind: "Widget", Name: "direct"}}
		w.deploy(release)
		w.lacks("Widget.NS.example/direct")
	})
}

func TestAHookInUseIsUpdatedInPlace(t *testing.T) {
	everywhere(t, func(w *world) {
		version := func(host string) deploy.Release {
			return w.release(hook("pre-install,pre-upgrade", secret("db", "{host: "+host+"}"), deletePolicy, "before-hook-creation,hook-succeeded"), reading("web", "db"))
		}
		require.Contains(w, strings.Join(w.deploy(version("a")).Warnings, "\n"), "web still uses it")
		uid := w.object("Secret/db").GetUID()
		w.deploy(version("b"))
		require.Equal(w, uid, w.object("Secret/db").GetUID())
		require.Equal(w, "Yg==", w.field("Secret/db", "data.host"))
	})
}

func TestAnotherReleasesHookIsNotReplaced(t *testing.T) {
	password := hook("pre-install", secret("db", `{password: "{{ randAlphaNum 16 }}"}`))
	for name, unmark := range map[string]string{"ours": "{}", "Helm's": "{safehelm/hook-of: null, safehelm/hook-run: null}"} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			w.deploy(w.release(password, reading("web", "db")))
			w.edit("Secret/db", "helm", "metadata: {annotations: "+unmark+"}")

			w.id.Name = "other"
			second := w.release(password, configMap("c", "1"))
			require.Contains(t, w.refuse(second, deploy.ErrPreflight).Message, "a hook of release shop/web")
			w.deploy(under(safety.Policy{TakeOwnership: true}, second))
		})
	}
}

func TestADroppedServiceAccountIsNoLongerNamed(t *testing.T) {
	everywhere(t, func(w *world) {
		const account = "spec.template.spec.serviceAccountName"
		w.deploy(w.release(append(configMaps(2, "1"), document("v1", "ServiceAccount", "runner", ""),
			with(deployment("web", "a"), "spec: {template: {spec: {serviceAccountName: runner}}}"))...))
		release := w.release(append(configMaps(2, "1"), deployment("web", "a"))...)
		require.Equal(w, []string{"update Deployment/web", "delete ServiceAccount/runner"}, changes(w.deploy(release).Plan))
		require.Nil(w, w.field("Deployment/web", account))
		w.lacks("ServiceAccount/runner")
		require.Empty(w, w.reconcile(release).Drift)
	})
}

func TestAKeyThatShipsEmptyIsItsControllers(t *testing.T) {
	everywhere(t, func(w *world) {
		version := func(v string) deploy.Release {
			return under(correcting, w.release(secret("tls", "{tls.key: '', note: '"+v+"'}"), with(configMap("c", v), "data: {ca: '', debug: ''}")))
		}
		w.deploy(version("1"))
		w.edit("Secret/tls", "cert-controller", "stringData: {tls.key: private}")
		w.edit("ConfigMap/c", "cert-controller", "data: {ca: public}")
		w.edit("ConfigMap/c", "kubectl-edit", "data: {debug: 'on'}")
		require.Equal(w, []string{"ConfigMap c: /data/debug changed by kubectl-edit (corrected)"}, w.drifted(w.reconcile(version("1"))))
		for _, v := range []string{"2", "3"} {
			w.deploy(version(v))
			require.Equal(w, "cHJpdmF0ZQ==", w.field("Secret/tls", "data").(object)["tls.key"])
			require.Equal(w, object{"key": v, "ca": "public", "debug": ""}, w.field("ConfigMap/c", "data"))
		}
	})
}

func TestAFieldIsAppliedOnceItsCRDHasIt(t *testing.T) {
	everywhere(t, func(w *world) {
		const size, tier = "size: {type: string}", "tier: {type: string}"
		w.create(crd("NS.example", "{type: object, properties: {"+size+"}}", "v1"))
		w.until(func(d *deploy.Discovery) bool {
			return slices.Contains(d.APIVersions, w.expand("NS.example/v1/Widget"))
		})
		release := under(correcting, w.release(widget("v1", "a", "{size: big, tier: gold}")))
		w.deploy(release)
		require.Empty(w, w.reconcile(release).Drift)
		require.Zero(w, w.requestsOf(func() { w.reconcile(release) }).dryRuns, "the server is not asked on every call")

		w.edit(widgetsCRD, "admin", crd("NS.example", "{type: object, properties: {"+size+", "+tier+"}}", "v1"))
		for range 50 { // the server takes a moment to load the schema
			if w.sleep(11 * time.Minute); len(w.reconcile(release).Drift) > 0 {
				break
			}
		}
		require.Equal(w, "gold", w.field("Widget.NS.example/a", "spec.tier"))
	})
}

func TestAHooksOldSecretIsRedacted(t *testing.T) {
	w := inMemory(t)
	version := func(password string) deploy.Release {
		return w.release(hook("pre-install", secret("s", "{password: "+password+"}")), workload("Deployment", "web", "image: a, env: [{name: X, value: "+password+"}]"))
	}
	w.deploy(version("Tr0ub4dor"))
	plan, err := w.Plan(w.ctx, version("second-password"))
	require.NoError(t, err)
	require.Contains(t, plan.String(), "Deployment")
	require.NotContains(t, plan.String(), "Tr0ub4dor")
}

// forbidLists takes away the right to list the kinds of some groups.
func (w *world) forbidLists(groups ...string) {
	w.memory.Inject(deploytest.Fault{
		Match: func(c deploytest.Call) bool { return c.Verb == deploytest.List && slices.Contains(groups, c.Ref.Group) },
		Err:   apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no right")),
	})
}

func TestTheReleasesOwnWorkloadsCountWithoutTheRightToList(t *testing.T) {
	for name, replicas := range map[string]string{"unchanged": "1", "changed": "2"} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			w.forbidLists("apps", "batch")
			w.deploy(w.release(append(configMaps(3, "1"), secret("auth", "{password: only-copy}"), reading("web", "auth"))...))
			plan := w.deploy(w.release(append(configMaps(3, "1"), with(reading("web", "auth"), "spec: {replicas: "+replicas+"}"))...)).Plan
			require.Contains(t, changes(plan), "retain Secret/auth")
			w.has("Secret/auth")

			require.Contains(t, changes(w.uninstall(deploy.UninstallOptions{}).Plan), "delete Secret/auth")
			w.lacks("Secret/auth")
		})
	}
}

func TestAGroupThatDoesNotAnswerMayHaveAUser(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(append(configMaps(3, "1"), secret("auth", "{password: only-copy}"))...))
	w.create(reading("theirs", "auth"))
	w.memory.SetAvailable("apps", false)
	_, err := w.Reconcile(w.ctx, w.release(configMaps(3, "1")...))
	w.has("Secret/auth")
	require.True(t, deploy.Retryable(err), "%v", err)
}

func TestARetainedKindMayLoseItsCRDDuringAnUninstall(t *testing.T) {
	w := inMemory(t)
	w.deploy(under(safety.Policy{Retain: []string{"Widget"}}, w.release(widgets("v1"), configMap("c", "1"))))
	result, err := w.Uninstall(w.ctx, w.id, deploy.UninstallOptions{Delete: []bundle.Key{w.ref(widgetsCRD).Key}})
	require.NoError(t, err)
	require.Equal(t, safety.Uninstalled, result.Phase)
}

func TestAnObjectInUseThatSomeoneDeletesIsForgotten(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(append(configMaps(3, "1"), secret("auth", "{password: only-copy}"), reading("web", "auth"))...))
	release := w.release(append(configMaps(3, "1"), reading("web", "auth"))...)
	w.deploy(release)
	w.remove("Secret/auth")
	w.reconcile(release)
	require.Empty(t, w.retained())
}

func TestAPlanWarnsOfUsersThatItMayNotList(t *testing.T) {
	w := inMemory(t)
	w.forbidLists("batch")
	w.deploy(w.release(append(configMaps(3, "1"), secret("auth", "{password: only-copy}"))...))
	require.Empty(t, w.deploy(w.release(append(configMaps(3, "2"), secret("auth", "{password: only-copy}"))...)).Plan.Warnings)
	require.Equal(t, []string{"what it deletes may be in use, since the account may not list these kinds: CronJob, Job"},
		w.deploy(w.release(configMaps(3, "2")...)).Plan.Warnings)
}

func TestARetainedKindThatCannotBeConvertedOnlyDelaysDeletions(t *testing.T) {
	w := inMemory(t)
	version := func(docs ...string) deploy.Release {
		return under(safety.Policy{Retain: []string{"Widget"}}, w.release(append(docs, widgets("v1"), deployment("web", "a"))...))
	}
	w.deploy(version(configMap("a", "1"), configMap("owner", "1"), configMap("free", "1")))
	w.create(w.ownedBy("ConfigMap/owner", widget("v1", "db", "{}")))
	repair := w.memory.Inject(deploytest.Fault{
		Match: func(c deploytest.Call) bool { return c.Verb == deploytest.List && c.Ref.Kind == "Widget" },
		Err:   apierrors.NewInternalError(errors.New(w.expand("conversion webhook for NS.example/v1, Kind=Widget failed: connection refused"))),
	})
	release := version(configMap("a", "2"))
	require.Contains(t, strings.Join(w.deploy(release).Plan.Warnings, "\n"), "nothing is deleted for as long as no Widget can be listed")
	require.Equal(t, "2", w.field("ConfigMap/a", "data.key"))
	w.has("ConfigMap/owner", "ConfigMap/free")

	repair()
	w.reconcile(release)
	w.has("ConfigMap/owner")
	w.lacks("ConfigMap/free")
}
