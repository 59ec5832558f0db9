package deploy_test

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/safety"
)

// problems returns a plan's by the name of their object.
func problems(plan *safety.Plan) map[string]string {
	found := map[string]string{}
	for _, p := range plan.Problems {
		found[p.Object.Name] += p.Message
	}
	return found
}

// unchecked returns the names of the objects and hooks that a plan could not check.
func unchecked(plan *safety.Plan) (names []string) {
	for _, c := range plan.Changes {
		if c.Unchecked != "" {
			names = append(names, c.Object.Name)
		}
	}
	for _, h := range plan.Hooks {
		if h.Unchecked != "" {
			names = append(names, h.Object.Name)
		}
	}
	return names
}

func reselected(name string) string {
	return with(deployment(name, "a"), "spec: {selector: {matchLabels: {app: other}}, template: {metadata: {labels: {app: other}}}}")
}

func TestPreflightReportsEveryProblemAndWritesNothing(t *testing.T) {
	everywhere(t, func(w *world) {
		w.create(configMap("theirs", "1"))
		w.deploy(w.release(ballast(deployment("web", "a"))...))
		found := problems(w.refuse(w.release(append(configMaps(5, "2"),
			reselected("web"), configMap("theirs", "2"), configMap("twice", "1"), configMap("twice", "2"),
			service("invalid", "{ports: [{port: 70000}]}"), document("nowhere.example/v1", "Gadget", "unserved", ""),
			hook("post-upgrade", job("Bad_Hook", "a")),
		)...), deploy.ErrPreflight).Plan)
		require.Len(w, found, 6)
		require.Equal(w, "spec.selector cannot be changed in this way once the object exists", found["web"])
		require.Equal(w, "it exists and belongs to no release; set TakeOwnership to adopt it", found["theirs"])
		require.Contains(w, found["twice"], "also rendered, differently, by web/templates/007.yaml")
		require.Contains(w, found["invalid"], "spec.ports[0].port")
		require.Contains(w, found["unserved"], "does not serve Gadget")
		require.Contains(w, found["Bad_Hook"], "metadata.name")
	})
}

func TestBadInputIsRefusedUpFront(t *testing.T) {
	w := inMemory(t)
	for want, spoil := range map[string]func(*deploy.Release){
		"53":          func(r *deploy.Release) { r.Name = strings.Repeat("a", 54) },
		"namespace":   func(r *deploy.Release) { r.StorageNamespace = "a,b=c" },
		"exclusion 1": func(r *deploy.Release) { r.Exclusions = []drift.Exclusion{{Paths: []string{"spec"}}} },
		"not a kind":  func(r *deploy.Release) { r.Policy.Retain = []string{"secrets"} },
		"label":       func(r *deploy.Release) { r.Policy.Default.Labels = map[string]string{"a": "b,c"} },
		"generateName": func(r *deploy.Release) {
			*r = w.release(with(job("x", "a"), "metadata: {name: null, generateName: x-}"))
		},
	} {
		release := w.release(configMap("a", "1"))
		spoil(&release)
		require.Contains(w, w.refuse(release, deploy.ErrInvalid).Message, want)
	}
}

func TestIdenticalCopiesCollapse(t *testing.T) {
	everywhere(t, func(w *world) {
		result := w.deploy(w.release(configMap("a", "1"), with(configMap("a", "1"), "metadata: {namespace: NS}")))
		require.Equal(w, []string{"create ConfigMap/a"}, changes(result.Plan))
	})
}

func TestARecordThatDoesNotFitNamesItsLargestPart(t *testing.T) {
	everywhere(t, func(w *world) {
		noise := func(size int) string {
			data := make([]byte, size)
			_, _ = rand.Read(data)
			return base64.StdEncoding.EncodeToString(data)
		}
		result := w.refuse(w.release(configMap("small", noise(300_000)), configMap("large", noise(600_000))), deploy.ErrPreflight)
		require.Regexp(w, `too large.*templates/001.yaml.*templates/000.yaml`, result.Message)
	})
}

func TestRecreatingIsOptIn(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(deployment("web", "a")))
		uid := w.field("Deployment/web", "metadata.uid")
		recreate := safety.Policy{Recreate: []string{"Deployment"}}
		w.refuse(under(recreate, w.release(with(reselected("web"), "spec: {replicas: -1}"))), deploy.ErrPreflight)
		require.Equal(w, []string{"recreate Deployment/web"}, changes(w.deploy(under(recreate, w.release(reselected("web")))).Plan))
		require.NotEqual(w, uid, w.field("Deployment/web", "metadata.uid"))
	})
}

func TestAnImmutablePartOfAStatefulSetIsNamed(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(with(workload("StatefulSet", "db", "image: a"), "spec: {serviceName: a}")))
		result := w.refuse(w.release(with(workload("StatefulSet", "db", "image: b"), "spec: {serviceName: b}")), deploy.ErrPreflight)
		require.Equal(w, "spec.serviceName cannot be changed in this way once the object exists", problems(result.Plan)["db"])
	})
}

func TestARollbackCannotShrinkAClaim(t *testing.T) {
	w := onServer(t)
	w.create(document("storage.k8s.io/v1", "StorageClass", "NS", "provisioner: a.example/b, allowVolumeExpansion: true"))
	sized := func(size string) deploy.Release {
		return by(safety.Steps{NoWait: true}, w.release(configMap("size", size), with(claim("data", size), "spec: {storageClassName: NS}")))
	}
	bind := func(size string) {
		w.kubelet.setStatus("", "persistentvolumeclaims", "data", "{phase: Bound, capacity: {storage: "+size+"}}")
	}
	w.deploy(sized("1Gi"))
	bind("1Gi")
	w.deploy(sized("2Gi"))
	bind("2Gi")
	var err error
	require.Empty(w, w.writesOf(func() { _, err = w.rollback(deploy.RollbackOptions{}) }))
	require.ErrorIs(w, err, deploy.ErrPreflight)
	require.ErrorContains(w, err, "spec.resources.requests.storage")
}

func TestAMissingNamespaceIsOneProblem(t *testing.T) {
	everywhere(t, func(w *world) {
		release := w.release(configMaps(3, "1")...)
		release.Namespace += "-new"
		require.Equal(w, map[string]string{"": "namespace " + release.Namespace + " does not exist; create it, or set CreateNamespace"},
			problems(w.refuse(release, deploy.ErrPreflight).Plan))
		release.Policy.CreateNamespace = true
		require.Equal(w, []string{"c0", "c1", "c2"}, unchecked(w.deploy(release).Plan))
	})
}

func TestAnInvalidObjectIsFoundBeforeItsNamespaceIsCreated(t *testing.T) {
	everywhere(t, func(w *world) {
		release := under(safety.Policy{CreateNamespace: true}, w.release(configMap("a", "1"), service("invalid", "{ports: [{port: 70000}]}")))
		release.Namespace += "-new"
		_, err := w.Apply(w.ctx, release)
		require.ErrorIs(w, err, deploy.ErrPreflight)
		require.ErrorContains(w, err, "spec.ports[0].port")
	})
}

func TestWhatThePlanItselfProvidesIsCheckedLater(t *testing.T) {
	everywhere(t, func(w *world) {
		schema := func(fields string) string {
			return crd("NS.example", "{type: object, properties: {"+fields+"}}", "v1")
		}
		inner := with(configMap("inner", "1"), "metadata: {namespace: NS-extra}")
		first := w.deploy(w.release(widget("v1", "a", "{size: 1}"), schema("size: {type: integer}"), inner, document("v1", "Namespace", "NS-extra", "")))
		require.ElementsMatch(w, []string{"a", "inner"}, unchecked(first.Plan))

		both := schema("size: {type: integer}, colour: {type: string}")
		second := w.deploy(w.release(widget("v1", "a", "{size: 1, colour: red}"), both, inner, document("v1", "Namespace", "NS-extra", "")))
		require.Equal(w, []string{"a"}, unchecked(second.Plan))
		require.Equal(w, "red", w.field("Widget.NS.example/a", "spec.colour"))
	})
}

func TestAFaultFoundLateStopsAllElse(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(configMap("a", "1")))
		result := w.fail(by(safety.Steps{MaxAttempts: 1}, w.release(
			configMap("a", "2"), hook("pre-upgrade", job("migrate", "a")),
			crd("NS.example", "{type: object, properties: {size: {type: integer, maximum: 3}}}", "v1"), widget("v1", "big", "{size: 4}"))))
		require.Contains(w, result.Message, "spec.size")
		require.Equal(w, "1", w.field("ConfigMap/a", "data.key"))
		w.lacks("Job/migrate")
	})
}

func TestAPreUpgradeHookMayClearAnImmutableField(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(deployment("web", "a")))
		w.setOutcomes(outcomes{"deleter": pending})
		upgrade := w.release(reselected("web"), hook("pre-upgrade", job("deleter", "deleter")))
		require.Equal(w, []string{"web"}, unchecked(w.reconcile(upgrade).Plan))
		w.remove("Deployment/web")
		w.setOutcomes(nil)
		w.deploy(upgrade)
		require.Equal(w, "other", w.field("Deployment/web", "spec.selector.matchLabels.app"))
	})
}

func TestANodePortThatThePlanFrees(t *testing.T) {
	w := onServer(t)
	on := func(name, port string) string {
		return service(name, "{type: NodePort, ports: [{port: 80, nodePort: "+port+"}]}")
	}
	w.deploy(w.release(ballast(on("old", "30011"))...))
	w.deploy(w.release(ballast(on("new", "30011"))...))
	w.lacks("Service/old")
	w.deploy(w.release(ballast(on("new", "30012"), on("another", "30011"))...))
	require.EqualValues(w, 30011, w.field("Service/another", "spec.ports.0.nodePort"))
}

func TestAQuotaThatThePlanRaises(t *testing.T) {
	quota := func(limit string) string {
		return document("v1", "ResourceQuota", "quota", "spec: {hard: {services: '"+limit+"'}}")
	}
	underControllers(t, func(w *world) {
		w.deploy(w.release(quota("0")))
		w.sleep(time.Second)
		require.Eventually(w, func() bool { // admission reads quotas from a cache
			_, err := w.Plan(w.ctx, w.release(quota("0"), service("web", "{}")))
			return errors.Is(err, deploy.ErrPreflight) && strings.Contains(err.Error(), "exceeded quota")
		}, time.Minute, 10*time.Millisecond)

		require.Equal(w, []string{"web"}, unchecked(w.deploy(w.release(quota("1"), service("web", "{}"))).Plan))
		w.has("Service/web")
	})
}

func TestAPodMayNeedWhatThePlanCreates(t *testing.T) {
	w := onServer(t)
	urgent := with(pod("probe", "a"), "spec: {priorityClassName: NS-urgent}")
	require.Contains(w, w.refuse(w.release(urgent), deploy.ErrPreflight).Message, "no PriorityClass")
	class := document("scheduling.k8s.io/v1", "PriorityClass", "NS-urgent", "value: 10")
	require.Equal(w, []string{"probe"}, unchecked(w.deploy(w.release(urgent, class)).Plan))
	w.has("Pod/probe")
}

func TestCRDsFollowTheirPolicy(t *testing.T) {
	everywhere(t, func(w *world) {
		shipping := func(mode safety.CRDMode, value string, versions ...string) deploy.Release {
			c := w.chart(templates(configMap("a", value), widget(versions[0], "a", "{}")).and("crds/widgets.yaml", widgets(versions...)))
			return by(safety.Steps{CRDs: mode}, w.releaseOf(render.Source(c)))
		}
		_, err := w.Plan(w.ctx, shipping(safety.CRDsSkip, "1", "v1"))
		require.ErrorIs(w, err, deploy.ErrKindNotServed)
		w.deploy(shipping("", "1", "v1"))
		w.deploy(shipping("", "2", "v1", "v2"))
		require.Len(w, w.field(widgetsCRD, "spec.versions"), 1)
		w.deploy(shipping(safety.CRDsUpgrade, "3", "v2", "v1"))
		require.Len(w, w.field(widgetsCRD, "spec.versions"), 2)
		require.Contains(w, w.refuse(shipping(safety.CRDsUpgrade, "4", "v2"), deploy.ErrPreflight).Message, "it would drop version v1")
		w.uninstall(deploy.UninstallOptions{})
		w.has(widgetsCRD)
	})
}

func TestPlanWritesNothingAndApplyDoesWhatItSaid(t *testing.T) {
	everywhere(t, func(w *world) {
		w.deploy(w.release(ballast(deployment("web", "a"), secret("keys", "{user: alice, password: hunter2}"), service("old", "{}"), claim("data", "1Gi"))...))
		upgrade := w.release(ballast(deployment("web", "b"), secret("keys", "{user: alice, password: hunter3}"), service("new", "{}"), hook("post-upgrade", job("notify", "a")))...)
		upgrade.Policy.HoldRisks = safety.HoldNone
		var plan *safety.Plan
		var err error
		require.Empty(w, w.writesOf(func() { plan, err = w.Plan(w.ctx, upgrade) }))
		require.NoError(w, err)
		require.Equal(w, w.expand(`Upgrade NS/web (web-1.0.0, revision 2): 1 to create, 2 to update, 1 to delete, 1 to retain, 5 unchanged
risk (credential): Secret NS/keys has its password replaced
  because chart web-1.0.0 renders it differently than in revision 1
  ~ update Secret NS/keys
      ~ /data/password: (redacted) -> (redacted)
  + create Service NS/new
  ~ update Deployment NS/web
      ~ /spec/template/spec/containers/[name=app]/image: "a" -> "b"
  = retain PersistentVolumeClaim NS/data: it holds data
  - delete Service NS/old
  > hook Job NS/notify (post-upgrade)
`), plan.String())
		require.Equal(w, plan, w.deploy(upgrade).Plan)

		plan, err = w.Plan(w.ctx, upgrade)
		require.NoError(w, err)
		require.Equal(w, w.ns+"/web already has this input at revision 2\n", plan.String())
	})
}

// lagging answers the next applies of a Widget as a server does that has not yet taken up a new schema.
type lagging struct {
	deploy.Cluster
	answers int
}

func (c *lagging) Apply(ctx context.Context, obj *unstructured.Unstructured, opts deploy.WriteOptions) (*unstructured.Unstructured, error) {
	if c.answers > 0 && dig(obj.Object, "spec.colour") != nil {
		c.answers--
		return nil, errors.New("failed to create typed patch object (a; Kind=Widget): .spec.colour: field not declared in schema")
	}
	return c.Cluster.Apply(ctx, obj, opts)
}

func TestANewFieldWaitsForTheServerToLearnOfIt(t *testing.T) {
	w := inMemory(t)
	w.cluster = &lagging{w.cluster, 4}
	w.restart(deploy.Options{})
	w.deploy(w.release(widget("v1", "a", "{colour: red}"), crd("NS.example", "{type: object, properties: {colour: {type: string}}}", "v1")))
	require.Equal(w, "red", w.field("Widget.NS.example/a", "spec.colour"))
}
