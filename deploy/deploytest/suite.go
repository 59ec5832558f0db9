package deploytest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// TestCluster checks that cluster meets the contract of [deploy.Cluster], down to
// the class of each error. It needs the right to create namespaces and CRDs,
// deletes those that it creates, and needs no controller, node or image.
func TestCluster(t *testing.T, cluster deploy.Cluster) {
	for _, test := range []struct {
		name string
		run  func(*clusterSuite)
	}{
		{"Create", testCreate},
		{"Update", testUpdate},
		{"Apply", testApply},
		{"Patch", testPatch},
		{"Delete", testDelete},
		{"Finalizers", testFinalizers},
		{"DryRun", testDryRun},
		{"List", testList},
		{"Addressing", testAddressing},
		{"Arguments", testArguments},
		{"Concurrency", testConcurrency},
		{"Defaults", testDefaults},
		{"Refusals", testRefusals},
		{"ImmutableFields", testImmutableFields},
		{"NodePorts", testNodePorts},
		{"Merge", testMerge},
		{"Fold", testFold},
		{"Discover", testDiscover},
		{"CustomResources", testCustomResources},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := &clusterSuite{checker: checker{t}, Cluster: cluster, ctx: t.Context(), namespace: "deploytest-" + strings.ToLower(rand.Text()[:10])}
			s.own(s.object("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", s.namespace))
			test.run(s)
		})
	}
}

// A checker is the few assertions that the suites need, so that importing this
// package brings no assertion library.
type checker struct{ t *testing.T }

func (c checker) ok(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("unexpected error: %v", err)
	}
}

func (c checker) equal(what string, got, want any) {
	c.t.Helper()
	if !reflect.DeepEqual(got, want) {
		c.t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func (c checker) expect(holds bool, what string) {
	c.t.Helper()
	if !holds {
		c.t.Errorf("want %s", what)
	}
}

// fails checks the class of an error, and that it blames the given fields.
func (c checker) fails(what string, err error, class string, fields ...string) {
	c.t.Helper()
	if got := classOf(err); got != class {
		c.t.Errorf("%s: got %s (%v), want %s", what, got, err, class)
		return
	}
	for _, name := range fields {
		if !slices.Contains(blamed(err), name) {
			c.t.Errorf("%s: the error blames %q, want %q among them: %v", what, blamed(err), name, err)
		}
	}
}

// The classes of error that are not a status's reason.
const (
	noKindMatch = "NoKindMatch"
	untyped     = "status 500 with no reason"
)

func classOf(err error) string {
	var status apierrors.APIStatus
	switch {
	case err == nil:
		return "no error"
	case meta.IsNoMatchError(err) && !apierrors.IsNotFound(err):
		return noKindMatch
	case !errors.As(err, &status):
		return "an error with no status"
	case status.Status().Reason == "" && status.Status().Code == http.StatusInternalServerError:
		return untyped
	}
	return string(status.Status().Reason)
}

func blamed(err error) (fields []string) {
	if status := apierrors.APIStatus(nil); errors.As(err, &status) && status.Status().Details != nil {
		for _, cause := range status.Status().Details.Causes {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

func errorOf[T any](_ T, err error) error { return err }

type clusterSuite struct {
	checker
	deploy.Cluster
	ctx       context.Context
	namespace string
}

var (
	asOurs   = deploy.WriteOptions{Manager: "ours"}
	asTheirs = deploy.WriteOptions{Manager: "theirs"}
	asDryRun = deploy.WriteOptions{Manager: "ours", DryRun: true}
)

// object parses YAML, and puts it in the test's namespace.
func (s *clusterSuite) object(format string, args ...any) *unstructured.Unstructured {
	s.t.Helper()
	objects, err := bundle.Document{YAML: fmt.Sprintf(format, args...)}.Objects()
	s.ok(err)
	objects[0].SetNamespace(s.namespace)
	return objects[0]
}

func (s *clusterSuite) configMap(name, data string) *unstructured.Unstructured {
	s.t.Helper()
	return s.object("{apiVersion: v1, kind: ConfigMap, metadata: {name: %q}, data: {%s}}", name, data)
}

// deployment has no replicas, so that a real cluster runs nothing for it.
func (s *clusterSuite) deployment(spec, container string) *unstructured.Unstructured {
	s.t.Helper()
	return s.object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "registry.example/web:1", %s}]}}, %s}}`, container, spec)
}

func (s *clusterSuite) must(obj *unstructured.Unstructured, err error) *unstructured.Unstructured {
	s.t.Helper()
	s.ok(err)
	return obj
}

func (s *clusterSuite) apply(obj *unstructured.Unstructured) *unstructured.Unstructured {
	s.t.Helper()
	return s.must(s.Apply(s.ctx, obj, asOurs))
}

func (s *clusterSuite) get(obj *unstructured.Unstructured) *unstructured.Unstructured {
	s.t.Helper()
	return s.must(s.Get(s.ctx, deploy.RefOf(obj)))
}

// own applies a cluster-scoped object, and deletes it when the test ends.
func (s *clusterSuite) own(obj *unstructured.Unstructured) *unstructured.Unstructured {
	s.t.Helper()
	applied := s.apply(obj)
	s.t.Cleanup(func() {
		if err := s.Delete(context.WithoutCancel(s.ctx), deploy.RefOf(obj), deploy.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			s.t.Errorf("cleaning up: %v", err)
		}
	})
	return applied
}

// eventually waits for what a real server does in the background.
func (s *clusterSuite) eventually(what string, holds func() bool) {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("still waiting, after a minute, for %s", what)
		}
	}
}

// settled repeats a write that lost to a controller's update of the status.
func (s *clusterSuite) settled(write func() (*unstructured.Unstructured, error)) (obj *unstructured.Unstructured) {
	s.t.Helper()
	var err error
	s.eventually("a write without a conflict", func() bool {
		obj, err = write()
		return !apierrors.IsConflict(err)
	})
	return s.must(obj, err)
}

// with returns a copy of obj that has a value at a dotted path.
func with(obj *unstructured.Unstructured, path string, value any) *unstructured.Unstructured {
	obj = obj.DeepCopy()
	if err := unstructured.SetNestedField(obj.Object, value, strings.Split(path, ".")...); err != nil {
		panic(err)
	}
	return obj
}

// valueAt follows a dotted path, in which 0 is the first item of a list.
func valueAt(obj *unstructured.Unstructured, path string) any {
	var value any = obj.Object
	for key := range strings.SplitSeq(path, ".") {
		if items, _ := value.([]any); key == "0" && len(items) > 0 {
			value = items[0]
		} else {
			value = at(value, key)
		}
	}
	return value
}

func managersOf(obj *unstructured.Unstructured) (names []string) {
	for _, entry := range obj.GetManagedFields() {
		names = append(names, entry.Manager+" "+string(entry.Operation))
	}
	slices.Sort(names)
	return names
}
