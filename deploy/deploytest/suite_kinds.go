package deploytest

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
)

const firstContainer = "spec.template.spec.containers.0."

func testDefaults(s *clusterSuite) {
	obj := s.deployment("", "ports: [{containerPort: 80}], resources: {limits: {cpu: 1000m}}")
	created := s.apply(with(obj, "status.replicas", int64(7)))
	s.equal("strategy", valueAt(created, "spec.strategy.rollingUpdate.maxSurge"), "25%")
	s.equal("protocol", valueAt(created, firstContainer+"ports.0.protocol"), "TCP")
	s.equal("quantity", valueAt(created, firstContainer+"resources.limits.cpu"), "1")
	s.equal("status in an apply", valueAt(created, "status.replicas"), nil)
	s.equal("first generation", created.GetGeneration(), int64(1))
	s.expect(s.apply(with(obj, "spec.paused", true)).GetGeneration() > 1, "a new generation for a new spec")

	secret := s.apply(s.object("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {k: v}}"))
	s.equal("Secret", []any{secret.Object["type"], valueAt(secret, "data.k"), secret.Object["stringData"]}, []any{"Opaque", "dg==", nil})
}

func testRefusals(s *clusterSuite) {
	secret := func(size int) *unstructured.Unstructured {
		return with(s.object("{apiVersion: v1, kind: Secret, metadata: {name: a}}"), "data.k", base64.StdEncoding.EncodeToString(make([]byte, size)))
	}
	s.must(s.Create(s.ctx, secret(1<<20), asDryRun))

	web := s.deployment("", "")
	for field, obj := range map[string]*unstructured.Unstructured{
		"data":                                   secret(1<<20 + 1),
		"data[a b]":                              s.configMap("a", "a b: c"),
		"metadata.name":                          s.configMap("Not_A_Name", ""),
		"metadata.labels":                        with(web, "metadata.labels.version", "1.0+build"),
		"spec.replicas":                          with(web, "spec.replicas", int64(-1)),
		"spec.template.metadata.labels":          with(web, "spec.template.metadata.labels.app", "other"),
		"spec.template.spec.containers[0].image": with(web, "spec.template.spec.containers", []any{map[string]any{"name": "web"}}),
	} {
		s.fails("creating with a bad "+field, errorOf(s.Create(s.ctx, obj, asOurs)), "Invalid", field)
		s.fails("applying a bad "+field, errorOf(s.Apply(s.ctx, obj, asDryRun)), "Invalid", field)
	}

	// An apply is stricter than a create, and its errors have no reason.
	undeclared, mistyped := with(web, "spec.replicaCount", int64(2)), with(web, "spec.replicas", "two")
	repeated := s.deployment("", "env: [{name: A, value: a}, {name: A, value: b}]")
	for message, obj := range map[string]*unstructured.Unstructured{
		".spec.replicaCount: field not declared in schema": undeclared, ".spec.replicas: expected numeric": mistyped, "duplicate entries for key": repeated,
	} {
		err := errorOf(s.Apply(s.ctx, obj, asDryRun))
		s.fails(message, err, untyped)
		s.expect(strings.Contains(fmt.Sprint(err), message), fmt.Sprintf("%q in the error %q", message, err))
	}
	s.equal("an undeclared field, created", valueAt(s.must(s.Create(s.ctx, undeclared, asDryRun)), "spec.replicaCount"), nil)
	s.fails("creating with a wrong type", errorOf(s.Create(s.ctx, mistyped, asOurs)), "BadRequest")
	s.must(s.Create(s.ctx, repeated, asOurs))
}

func testImmutableFields(s *clusterSuite) {
	const pod = `{metadata: {labels: {app: web, a: a, b: b}}, spec: {restartPolicy: %s, containers: [{name: web, image: "registry.example/%s"}]}}`
	service, job := fmt.Sprintf(pod, "Always", "web"), fmt.Sprintf(pod, "Never", "%s")
	for _, test := range []struct{ field, kind, body, before, after string }{
		{"spec.selector", "apps/v1, kind: Deployment", "spec: {replicas: 0, selector: {matchLabels: {%s}}, template: " + service + "}", "a: a", "b: b"},
		{"spec", "apps/v1, kind: StatefulSet", "spec: {replicas: 0, serviceName: %s, selector: {matchLabels: {a: a}}, template: " + service + "}", "a", "b"},
		{"spec.template", "batch/v1, kind: Job", "spec: {suspend: true, template: " + job + "}", "a", "b"},
		{"spec.clusterIPs[0]", "v1, kind: Service", "spec: {ports: [{port: 80}], %s}", "", "clusterIP: None"},
		{"spec.resources.requests.storage", "v1, kind: PersistentVolumeClaim", `spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: %s}}}`, "2Gi", "1Gi"},
		{"roleRef", "rbac.authorization.k8s.io/v1, kind: RoleBinding", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %s}", "a", "b"},
		{"data", "v1, kind: ConfigMap", "immutable: true, data: {k: %s}", "a", "b"},
		{"type", "v1, kind: Secret", "type: example.com/%s", "a", "b"},
	} {
		format := "{apiVersion: " + test.kind + ", metadata: {name: a}, " + test.body + "}"
		before, after := s.object(format, test.before), s.object(format, test.after)
		s.apply(before)
		s.apply(with(before, "metadata.labels.mutable", "yes"))
		err := errorOf(s.Apply(s.ctx, after, asDryRun))
		if before.GetKind() == "PersistentVolumeClaim" && slices.Contains(blamed(err), "spec") {
			test.field = "spec" // the claim is not bound
		}
		s.fails("changing the "+test.field+" of a "+before.GetKind(), err, "Invalid", test.field)
	}
}

func testNodePorts(s *clusterSuite) {
	service := func(name, port string) *unstructured.Unstructured {
		return s.object("{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: NodePort, ports: [{port: 80, %s}]}}", name, port)
	}
	first := s.apply(service("a", ""))
	port, _ := valueAt(first, "spec.ports.0.nodePort").(int64)
	s.expect(port != 0 && valueAt(first, "spec.clusterIP") != nil, "a node port and a cluster IP")
	s.equal("the spec after another apply", s.apply(service("a", "")).Object["spec"], first.Object["spec"])

	second := service("b", fmt.Sprint("nodePort: ", port))
	s.fails("a port that is taken", errorOf(s.Apply(s.ctx, second, asOurs)), "Invalid", "spec.ports[0].nodePort")
	s.fails("a port that is taken, in a dry run", errorOf(s.Apply(s.ctx, second, asDryRun)), "Invalid", "spec.ports[0].nodePort")
	s.equal("the port of a ClusterIP Service", valueAt(s.apply(with(service("a", ""), "spec.type", "ClusterIP")), "spec.ports.0.nodePort"), nil)
	s.equal("a port that was freed", valueAt(s.apply(second), "spec.ports.0.nodePort"), port)
	s.ok(s.Delete(s.ctx, deploy.RefOf(second), deploy.DeleteOptions{}))
}

func testMerge(s *clusterSuite) {
	previous := s.deployment("minReadySeconds: 5", "livenessProbe: {httpGet: {port: 80}}")
	desired := s.deployment("strategy: {type: Recreate}", "livenessProbe: {tcpSocket: {port: 80}}")
	stale := s.must(s.Create(s.ctx, previous, asTheirs))
	s.must(s.Patch(s.ctx, deploy.RefOf(stale), []byte(`{"metadata": {"labels": {"by": "hand"}}}`), asTheirs))
	s.fails("applying over another manager's fields", errorOf(s.Apply(s.ctx, desired, asDryRun)), "Invalid",
		"spec.strategy.rollingUpdate", "spec.template.spec.containers[0].livenessProbe.tcpSocket")
	s.fails("merging into a stale object", errorOf(s.Merge(s.ctx, previous, desired, stale, asOurs)), "Conflict")

	for _, opts := range []deploy.WriteOptions{asDryRun, asOurs} {
		s.equal("the strategy before the merge", valueAt(s.get(stale), "spec.strategy.type"), "RollingUpdate")
		merged := s.settled(func() (*unstructured.Unstructured, error) {
			return s.Merge(s.ctx, previous, desired, s.get(stale), opts)
		})
		s.equal("strategy", valueAt(merged, "spec.strategy"), map[string]any{"type": "Recreate"})
		s.equal("a dropped field", valueAt(merged, "spec.minReadySeconds"), nil)
		s.equal("a dropped handler", valueAt(merged, firstContainer+"livenessProbe.httpGet"), nil)
		s.equal("someone else's label", valueAt(merged, "metadata.labels.by"), "hand")
	}

	live := s.apply(s.configMap("a", "unknown: a"))
	merged := s.must(s.Merge(s.ctx, nil, s.configMap("a", "added: a"), live, asOurs))
	s.equal("data merged with no previous", merged.Object["data"], map[string]any{"unknown": "a", "added": "a"})
}

func testFold(s *clusterSuite) {
	stale := s.must(s.Create(s.ctx, s.configMap("a", "kept: a, updated: a"), deploy.WriteOptions{Manager: "updater"}))
	s.must(s.Apply(s.ctx, s.configMap("a", "applied: a"), deploy.WriteOptions{Manager: "applier"}))
	live := s.must(s.Apply(s.ctx, s.configMap("a", "foreign: a"), asTheirs))
	earlier := []string{"updater", "applier"}
	s.fails("folding a stale object", errorOf(s.Fold(s.ctx, stale, earlier, asOurs)), "Conflict")
	s.equal("a fold with nothing to move", s.must(s.Fold(s.ctx, stale, []string{"nobody"}, asOurs)), stale)
	s.must(s.Fold(s.ctx, live, earlier, asDryRun))
	s.equal("the object after a dry run", s.get(live), live)

	folded := s.must(s.Fold(s.ctx, live, earlier, asOurs))
	s.equal("managers", managersOf(folded), []string{"ours Apply", "theirs Apply"})
	s.equal("data", folded.Object["data"], live.Object["data"])
	s.equal("data after an apply", s.apply(s.configMap("a", "kept: a")).Object["data"], map[string]any{"kept": "a", "foreign": "a"})
}

func (s *clusterSuite) discover() *deploy.Discovery {
	s.t.Helper()
	d, err := s.Discover(s.ctx, deploy.DiscoverOptions{Fresh: true})
	s.ok(err)
	return d
}

func testDiscover(s *clusterSuite) {
	d := s.discover()
	s.expect(strings.HasPrefix(d.Version, "v1."), "a version like v1.34.3, not "+d.Version)
	s.equal("Namespace", d.Kinds[namespaceKind], deploy.KindInfo{Versions: []string{"v1"}})
	s.equal("HorizontalPodAutoscaler", d.Kinds[schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}],
		deploy.KindInfo{Versions: []string{"v2", "v1"}, Namespaced: true})
	s.equal("a subresource's kind", d.Kinds[schema.GroupKind{Group: "autoscaling", Kind: "Scale"}], deploy.KindInfo{})
	s.expect(slices.IsSorted(d.APIVersions), "sorted APIVersions")
	for _, api := range []string{"v1", "v1/Secret", "apps/v1", "apps/v1/Deployment"} {
		s.expect(slices.Contains(d.APIVersions, api), api+" among the APIVersions")
	}
}

func (s *clusterSuite) widgetCRD(versions ...string) *unstructured.Unstructured {
	for i, name := range versions {
		versions[i] = fmt.Sprintf(`{name: %s, served: true, storage: %t, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, properties: {
  status: {type: object, x-kubernetes-preserve-unknown-fields: true},
  spec: {type: object, properties: {size: {type: integer, minimum: 1}, mode: {type: string, default: fast}, note: {type: string},
    parts: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [name],
      items: {type: object, required: [name], properties: {name: {type: string}}}}}}}}}}`, name, i == 0)
	}
	return s.object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%s.example},
  spec: {group: %[1]s.example, scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [%s]}}`, s.namespace, strings.Join(versions, ", "))
}

func testCustomResources(s *clusterSuite) {
	widget := func(version, spec string) *unstructured.Unstructured {
		return s.object("{apiVersion: %s.example/%s, kind: Widget, metadata: {name: a}, spec: {%s}}", s.namespace, version, spec)
	}
	obj := widget("v1", "size: 1, parts: [{name: a}]")
	s.fails("applying before the CRD", errorOf(s.Apply(s.ctx, obj, asOurs)), noKindMatch)
	crd := s.own(s.widgetCRD("v1beta1", "v1"))
	s.eventually("the CRD to be served", func() bool {
		return hasCondition(&stored{Unstructured: s.get(crd)}, "Established") &&
			slices.Equal(s.discover().Kinds[obj.GroupVersionKind().GroupKind()].Versions, []string{"v1", "v1beta1"})
	})

	created := s.apply(with(obj, "status.ready", true))
	s.equal("default, status and generation", []any{valueAt(created, "spec.mode"), created.Object["status"], created.GetGeneration()}, []any{"fast", nil, int64(1)})
	s.equal("the generation after a new label", s.apply(with(obj, "metadata.labels.a", "b")).GetGeneration(), int64(1))
	shared := s.must(s.Apply(s.ctx, widget("v1beta1", "parts: [{name: b}]"), asTheirs))
	s.equal("type, UID and generation in another version", []any{shared.GroupVersionKind().Version, shared.GetUID(), shared.GetGeneration()},
		[]any{"v1beta1", created.GetUID(), int64(2)})
	s.equal("the spec after fields are dropped", s.apply(widget("v1", "size: 2")).Object["spec"], widget("v1", "size: 2, mode: fast, parts: [{name: b}]").Object["spec"])

	s.fails("a value out of range", errorOf(s.Apply(s.ctx, widget("v1", "size: 0"), asDryRun)), "Invalid", "spec.size")
	s.fails("a null", errorOf(s.Apply(s.ctx, widget("v1", "note: null"), asDryRun)), "Invalid", "spec.note")
	s.fails("an undeclared field", errorOf(s.Apply(s.ctx, widget("v1", "colour: red"), asDryRun)), untyped)
	s.fails("an unconditional update", errorOf(s.Update(s.ctx, obj, asOurs)), "Invalid", "metadata.resourceVersion")
	merged := s.must(s.Merge(s.ctx, widget("v1", "size: 2"), widget("v1", "colour: red, parts: [{name: c}]"), s.get(obj), asOurs))
	s.equal("the spec after a merge patch", merged.Object["spec"], widget("v1", "mode: fast, parts: [{name: c}]").Object["spec"])
	s.fails("dropping a stored version", errorOf(s.Apply(s.ctx, s.widgetCRD("v1"), asDryRun)), "Invalid", "status.storedVersions[0]")

	s.ok(s.Delete(s.ctx, deploy.RefOf(crd), deploy.DeleteOptions{}))
	s.eventually("the kind to go with its CRD", func() bool { return classOf(errorOf(s.Get(s.ctx, deploy.RefOf(obj)))) == noKindMatch })
}
