package deploytest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
)

const otherUID = "00000000-0000-0000-0000-000000000000"

func testCreate(s *clusterSuite) {
	obj := s.configMap("a", "k: v")
	s.fails("reading what is absent", errorOf(s.Get(s.ctx, deploy.RefOf(obj))), "NotFound")

	created := s.must(s.Create(s.ctx, obj, asOurs))
	s.expect(created.GetUID() != "" && created.GetResourceVersion() != "", "a UID and a resourceVersion")
	s.expect(valueAt(created, "metadata.creationTimestamp") != nil, "a creationTimestamp")
	s.equal("managers", managersOf(created), []string{"ours Update"})
	s.equal("the object read back", s.get(obj), created)
	s.fails("creating it again", errorOf(s.Create(s.ctx, obj, asOurs)), "AlreadyExists")

	s.ok(s.Delete(s.ctx, deploy.RefOf(obj), deploy.DeleteOptions{}))
	s.fails("creating with a resourceVersion", errorOf(s.Create(s.ctx, created, asOurs)), untyped)
	s.expect(s.must(s.Create(s.ctx, obj, asOurs)).GetUID() != created.GetUID(), "a new UID for a new object of the same name")

	nameless := s.object("{apiVersion: v1, kind: ConfigMap, metadata: {generateName: hook-}}")
	first, second := s.must(s.Create(s.ctx, nameless, asOurs)), s.must(s.Create(s.ctx, nameless, asOurs))
	s.expect(strings.HasPrefix(first.GetName(), "hook-") && first.GetName() != second.GetName(), "distinct generated names")
	s.fails("creating with no name", errorOf(s.Create(s.ctx, s.configMap("", ""), asOurs)), "Invalid", "metadata.name")
}

func testUpdate(s *clusterSuite) {
	obj := s.configMap("a", "k: v")
	s.fails("updating what is absent", errorOf(s.Update(s.ctx, obj, asOurs)), "NotFound")
	created := s.must(s.Create(s.ctx, obj, asOurs))
	s.equal("an update that changes nothing", s.must(s.Update(s.ctx, created, asTheirs)), created)

	updated := s.must(s.Update(s.ctx, with(created, "data.k", "w"), asTheirs))
	s.equal("data", valueAt(updated, "data.k"), "w")
	s.equal("UID", updated.GetUID(), created.GetUID())
	s.expect(updated.GetResourceVersion() != created.GetResourceVersion(), "a new resourceVersion")
	s.fails("a stale resourceVersion", errorOf(s.Update(s.ctx, created, asOurs)), "Conflict")
	s.fails("another UID", errorOf(s.Update(s.ctx, with(updated, "metadata.uid", otherUID), asOurs)), "Conflict")
	s.equal("data after an unconditional update", valueAt(s.must(s.Update(s.ctx, obj, asOurs)), "data.k"), "v")
}

func testApply(s *clusterSuite) {
	obj := s.configMap("a", "kept: a, dropped: a, contested: a")
	created := s.apply(obj)
	s.equal("managers", managersOf(created), []string{"ours Apply"})
	s.equal("an apply that changes nothing", s.apply(obj), created)

	s.must(s.Apply(s.ctx, s.configMap("a", "contested: b, added: b"), asTheirs))
	applied := s.apply(s.configMap("a", "kept: a, contested: a"))
	s.equal("data", applied.Object["data"], map[string]any{"kept": "a", "contested": "a", "added": "b"})

	stale := with(obj, "metadata.resourceVersion", created.GetResourceVersion())
	s.fails("a stale resourceVersion", errorOf(s.Apply(s.ctx, stale, asOurs)), "Conflict")
	s.apply(with(obj, "metadata.resourceVersion", applied.GetResourceVersion()))
	s.fails("another UID", errorOf(s.Apply(s.ctx, with(obj, "metadata.uid", otherUID), asOurs)), "Invalid", "metadata.uid")
	s.fails("no manager", errorOf(s.Apply(s.ctx, obj, deploy.WriteOptions{})), "Invalid", "fieldManager")
	s.fails("managedFields in the object", errorOf(s.Apply(s.ctx, s.get(obj), asOurs)), "BadRequest")

	// Only a UID stops an apply from bringing back what someone has deleted.
	s.ok(s.Delete(s.ctx, deploy.RefOf(obj), deploy.DeleteOptions{}))
	s.fails("the UID of a deleted object", errorOf(s.Apply(s.ctx, with(obj, "metadata.uid", string(created.GetUID())), asOurs)), "Conflict")
	s.expect(s.apply(stale).GetUID() != created.GetUID(), "a new object, whatever the resourceVersion")
}

func testPatch(s *clusterSuite) {
	obj := s.configMap("a", "kept: a, dropped: a")
	patch := func(text string) (*unstructured.Unstructured, error) {
		return s.Patch(s.ctx, deploy.RefOf(obj), []byte(text), asTheirs)
	}
	s.fails("patching what is absent", errorOf(patch(`{}`)), "NotFound")
	created := s.apply(obj)
	s.equal("an empty patch", s.must(patch(`{}`)), created)

	patched := s.must(patch(`{"data": {"dropped": null, "added": "b"}}`))
	s.equal("data", patched.Object["data"], map[string]any{"kept": "a", "added": "b"})
	s.equal("managers", managersOf(patched), []string{"ours Apply", "theirs Update"})

	s.fails("a stale resourceVersion", errorOf(patch(fmt.Sprintf(`{"metadata": {"resourceVersion": %q}}`, created.GetResourceVersion()))), "Conflict")
	s.fails("another UID", errorOf(patch(`{"metadata": {"uid": "`+otherUID+`"}}`)), "Invalid", "metadata.uid")
	s.fails("another name", errorOf(patch(`{"metadata": {"name": "b"}}`)), "BadRequest")
	s.fails("a wrong type", errorOf(patch(`{"data": {"kept": 1}}`)), "Invalid")
	s.fails("a patch that is not JSON", errorOf(patch(`{`)), "BadRequest")
	s.equal("the object after the refusals", s.get(obj), patched)
}

func testDelete(s *clusterSuite) {
	stale := s.apply(s.configMap("a", "k: v"))
	live, ref := s.apply(s.configMap("a", "k: w")), deploy.RefOf(stale)
	s.fails("another UID", s.Delete(s.ctx, ref, deploy.DeleteOptions{UID: otherUID}), "Conflict")
	s.fails("a stale resourceVersion", s.Delete(s.ctx, ref, deploy.DeleteOptions{ResourceVersion: stale.GetResourceVersion()}), "Conflict")
	s.fails("an unknown propagation", s.Delete(s.ctx, ref, deploy.DeleteOptions{Propagation: "Sideways"}), "Invalid")
	s.fails("no name", s.Delete(s.ctx, Ref("v1", "ConfigMap", s.namespace, ""), deploy.DeleteOptions{}), "BadRequest")
	s.equal("the object after the refusals", s.get(live), live)

	s.ok(s.Delete(s.ctx, ref, deploy.DeleteOptions{UID: live.GetUID(), ResourceVersion: live.GetResourceVersion()}))
	s.fails("reading what was deleted", errorOf(s.Get(s.ctx, ref)), "NotFound")
	s.fails("deleting it again", s.Delete(s.ctx, ref, deploy.DeleteOptions{UID: live.GetUID()}), "NotFound")
}

func testFinalizers(s *clusterSuite) {
	obj := s.configMap("a", "k: v")
	held, ref := with(obj, "metadata.finalizers", []any{"example.com/hold"}), deploy.RefOf(obj)
	s.apply(held)
	s.ok(s.Delete(s.ctx, ref, deploy.DeleteOptions{}))
	s.ok(s.Delete(s.ctx, ref, deploy.DeleteOptions{}))
	s.expect(s.get(obj).GetDeletionTimestamp() != nil, "a deletionTimestamp")
	s.expect(s.apply(with(held, "data.k", "w")).GetDeletionTimestamp() != nil, "the deletionTimestamp to outlast an apply")
	s.fails("creating over it", errorOf(s.Create(s.ctx, obj, asOurs)), "AlreadyExists")
	more := with(obj, "metadata.finalizers", []any{"example.com/hold", "example.com/more"})
	s.fails("adding a finalizer", errorOf(s.Apply(s.ctx, more, asOurs)), "Invalid", "metadata.finalizers")

	s.ok(s.Delete(s.ctx, Ref("v1", "Namespace", "", s.namespace), deploy.DeleteOptions{}))
	s.eventually("a terminating namespace to refuse new objects", func() bool {
		err := errorOf(s.Apply(s.ctx, s.configMap("b", ""), asDryRun))
		return apierrors.IsForbidden(err) && apierrors.HasStatusCause(err, "NamespaceTerminating")
	})

	s.must(s.Patch(s.ctx, ref, []byte(`{"metadata": {"finalizers": null}}`), asOurs))
	s.fails("reading it once released", errorOf(s.Get(s.ctx, ref)), "NotFound")
}

func testDryRun(s *clusterSuite) {
	obj := s.configMap("a", "dropped: a")
	ref := deploy.RefOf(obj)
	s.equal("data of a dry create", valueAt(s.must(s.Create(s.ctx, obj, asDryRun)), "data.dropped"), "a")
	s.equal("resourceVersion of a dry apply", s.must(s.Apply(s.ctx, obj, asDryRun)).GetResourceVersion(), "")
	s.fails("reading after dry runs", errorOf(s.Get(s.ctx, ref)), "NotFound")

	s.apply(obj)
	live := s.must(s.Apply(s.ctx, s.configMap("a", "foreign: b"), asTheirs))
	result := s.must(s.Apply(s.ctx, s.configMap("a", "added: a"), asDryRun))
	s.equal("data of a dry apply", result.Object["data"], map[string]any{"added": "a", "foreign": "b"})
	s.equal("resourceVersion of a dry apply", result.GetResourceVersion(), live.GetResourceVersion())
	s.equal("data of a dry update", valueAt(s.must(s.Update(s.ctx, with(live, "data.k", "v"), asDryRun)), "data.k"), "v")
	s.equal("data of a dry patch", valueAt(s.must(s.Patch(s.ctx, ref, []byte(`{"data": {"k": "v"}}`), asDryRun)), "data.k"), "v")
	s.ok(s.Delete(s.ctx, ref, deploy.DeleteOptions{DryRun: true}))
	s.fails("a dry create of what exists", errorOf(s.Create(s.ctx, obj, asDryRun)), "AlreadyExists")
	s.fails("a dry delete with another UID", s.Delete(s.ctx, ref, deploy.DeleteOptions{DryRun: true, UID: otherUID}), "Conflict")
	s.equal("the object after dry runs", s.get(obj), live)
}

func testList(s *clusterSuite) {
	other := s.own(s.object("{apiVersion: v1, kind: Namespace, metadata: {name: %s-b}}", s.namespace)).GetName()
	labelled := func(name, tier string) *unstructured.Unstructured {
		return with(s.configMap(name, "k: v"), "metadata.labels", map[string]any{"test": s.namespace, "tier": tier})
	}
	a := s.apply(labelled("a", "web"))
	s.apply(labelled("b", ""))
	s.apply(with(s.configMap("c", ""), "metadata.labels.test", s.namespace))
	s.apply(with(labelled("d", "web"), "metadata.namespace", other))

	kind := a.GroupVersionKind()
	names := func(namespace string, labels map[string]string, metadataOnly bool) string {
		labels["test"] = s.namespace
		objects, err := s.List(s.ctx, deploy.Query{Kind: kind, Namespace: namespace, Labels: labels, MetadataOnly: metadataOnly})
		s.ok(err)
		var names []string
		for _, obj := range objects {
			names = append(names, obj.GetName())
			s.equal("the type of an item", obj.GroupVersionKind(), kind)
			s.equal("the metadata of an item", obj.Object["metadata"], s.get(obj).Object["metadata"])
			if !metadataOnly {
				s.equal("an item", obj, s.get(obj))
			}
		}
		slices.Sort(names)
		return strings.Join(names, " ")
	}
	s.equal("one namespace", names(s.namespace, map[string]string{}, false), "a b c")
	s.equal("metadata only", names(s.namespace, map[string]string{}, true), "a b c")
	s.equal("all namespaces", names("", map[string]string{"tier": "web"}, false), "a d")
	s.equal("an empty label value", names("", map[string]string{"tier": ""}, false), "b")
	s.equal("no match", names(s.namespace, map[string]string{"tier": "none"}, false), "")
	s.equal("an absent namespace", names(s.namespace+"-absent", map[string]string{}, false), "")
	for _, labels := range []map[string]string{{"tier": "web,test"}, {"tier!": "web"}, {"": "web"}} {
		s.fails(fmt.Sprint("the labels ", labels), errorOf(s.List(s.ctx, deploy.Query{Kind: kind, Labels: labels})), "BadRequest")
	}
}

func testAddressing(s *clusterSuite) {
	namespace := s.must(s.Get(s.ctx, Ref("v1", "Namespace", "ignored", s.namespace)))
	s.equal("the namespace of a cluster-scoped object", namespace.GetNamespace(), "")
	listed, err := s.List(s.ctx, deploy.Query{
		Kind: namespace.GroupVersionKind(), Namespace: "ignored", Labels: map[string]string{"kubernetes.io/metadata.name": s.namespace},
	})
	s.ok(err)
	s.equal("cluster-scoped objects listed in a namespace", len(listed), 1)

	homeless := with(s.configMap("a", ""), "metadata.namespace", s.namespace+"-absent")
	s.fails("creating in an absent namespace", errorOf(s.Create(s.ctx, homeless, asOurs)), "NotFound")
	err = errorOf(s.Apply(s.ctx, homeless, asDryRun))
	s.fails("applying in an absent namespace", err, "NotFound")
	var status apierrors.APIStatus
	s.expect(errors.As(err, &status) && status.Status().Details != nil && status.Status().Details.Kind == "namespaces", "the namespace to be blamed")
	s.fails("no namespace", errorOf(s.Apply(s.ctx, with(homeless, "metadata.namespace", ""), asOurs)), "BadRequest")
	s.fails("a name that is a path", errorOf(s.Get(s.ctx, Ref("v1", "ConfigMap", s.namespace, "../a"))), "BadRequest")

	for _, unserved := range []string{"absent.example/v1, kind: Widget", "apps/v1, kind: Widget", "apps/v9, kind: Deployment"} {
		obj := s.object("{apiVersion: %s, metadata: {name: a}}", unserved)
		for verb, err := range s.everyCall(s.ctx, obj) {
			s.fails(fmt.Sprint(verb, " ", unserved), err, noKindMatch)
		}
	}
}

func (s *clusterSuite) everyCall(ctx context.Context, obj *unstructured.Unstructured) map[Verb]error {
	ref := deploy.RefOf(obj)
	return map[Verb]error{
		Create: errorOf(s.Create(ctx, obj, asOurs)),
		Get:    errorOf(s.Get(ctx, ref)),
		List:   errorOf(s.List(ctx, deploy.Query{Kind: obj.GroupVersionKind()})),
		Update: errorOf(s.Update(ctx, obj, asOurs)),
		Apply:  errorOf(s.Apply(ctx, obj, asOurs)),
		Patch:  errorOf(s.Patch(ctx, ref, []byte(`{}`), asOurs)),
		Delete: s.Delete(ctx, ref, deploy.DeleteOptions{}),
	}
}

func testArguments(s *clusterSuite) {
	obj := s.deployment("", "")
	obj.SetName("a")
	before := obj.DeepCopy()
	for verb, err := range s.everyCall(s.ctx, obj) {
		s.fails(string(verb), err, "no error")
	}
	s.equal("the argument after every call", obj, before)

	obj = s.configMap("a", "k: v")
	s.apply(obj)
	obj.Object["data"].(map[string]any)["k"] = "w"
	s.equal("the object after its argument was changed", valueAt(s.get(obj), "data.k"), "v")

	cancelled, cancel := context.WithCancel(s.ctx)
	cancel()
	for verb, err := range s.everyCall(cancelled, obj) {
		s.expect(errors.Is(err, context.Canceled), fmt.Sprintf("%s to fail with the context's error, not %v", verb, err))
	}
	s.equal("the object after cancelled calls", valueAt(s.get(obj), "data.k"), "v")
}

func testConcurrency(s *clusterSuite) {
	live := s.apply(s.configMap("lock", "holder: nobody"))
	classes := make([]string, 8)
	var rivals sync.WaitGroup
	for i := range classes {
		rivals.Go(func() {
			classes[i] = classOf(errorOf(s.Update(s.ctx, with(live, "data.holder", fmt.Sprint(i)), asOurs)))
		})
	}
	rivals.Wait()
	s.equal("the holder", valueAt(s.get(live), "data.holder"), fmt.Sprint(slices.Index(classes, "no error")))
	slices.Sort(classes)
	s.equal("outcomes", classes, append(slices.Repeat([]string{"Conflict"}, len(classes)-1), "no error"))
}
