package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/bundle"
)

const lockTTL = time.Minute

// A world is one cluster with one release, watched by a model. Only one thing
// happens in it at a time, so with one worker a seed always gives the same history.
type world struct {
	ctx context.Context
	// cluster is for the outsiders. Each Deployer has a process of its own.
	cluster *deploytest.Cluster
	owner   metav1.OwnerReference
	sources map[string]bundle.Source
	// kubernetes is the cluster's version.
	kubernetes string
	// sabotage is zero but in TestSabotage.
	sabotage sabotage
	// scheduler, if set, lets each call run several workers.
	scheduler *scheduler
	// timePassing is set while slow workloads finish.
	timePassing bool

	model
	// active are the calls in progress: each but the last has been interrupted by the next.
	active []*call
	script []string
	// broken is the first promise that was broken.
	broken *violation
}

// A violation is a broken promise, and how it was broken.
type violation struct {
	promise promise
	detail  string
}

func (v *violation) Error() string { return string(v.promise) + ": " + v.detail }

func newWorld(ctx context.Context) *world {
	cluster := deploytest.NewCluster(deploytest.Options{Version: oldKubernetes, Namespaces: []string{namespace}, CacheDiscovery: true, MaxCalls: -1})
	check(cluster.Seed(newObject(parent)))
	w := &world{ctx: ctx, cluster: cluster, kubernetes: oldKubernetes, sources: map[string]bundle.Source{}, model: newModel(cluster.Snapshot())}
	w.owner = metav1.OwnerReference{APIVersion: "v1", Kind: parent.Kind, Name: parent.Name, UID: cluster.Object(parent).GetUID()}
	cluster.SetOutcomes(w.outcome)
	return w
}

// fork returns a world with the same past and a future of its own. The two
// share their renders, and so must stay on one goroutine.
func (w *world) fork() *world {
	f := &world{ctx: w.ctx, cluster: w.cluster.Clone(), owner: w.owner, kubernetes: w.kubernetes, sources: w.sources, model: w.clone(), script: slices.Clip(w.script)}
	f.sleep(0) // gives the cluster this world's outcomes
	return f
}

func newObject(ref deploy.Ref) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(ref.GroupVersionKind())
	obj.SetNamespace(ref.Namespace)
	obj.SetName(ref.Name)
	return obj
}

func (w *world) source(in input) bundle.Source {
	key := in.String()
	if w.sources[key] == nil {
		w.sources[key] = in.source(w.owner)
	}
	return w.sources[key]
}

func (w *world) logf(format string, args ...any) {
	if w.broken == nil {
		w.script = append(w.script, strings.Repeat("        ", len(w.active))+fmt.Sprintf(format, args...))
	}
}

func (w *world) fail(broken promise, format string, args ...any) {
	if w.broken == nil {
		v := &violation{broken, fmt.Sprintf(format, args...)}
		w.logf("BROKEN %v", v)
		w.broken = v
	}
}

// String returns the broken promise, and the script that led to it.
func (w *world) String() string { return fmt.Sprintf("%v\n%s", w.broken, strings.Join(w.script, "\n")) }

// outside makes a change that is not a Deployer's.
func (w *world) outside(change func()) {
	change()
	w.live = w.cluster.Snapshot()
	for _, c := range w.active {
		c.overtaken = true
	}
	w.noteOrphan()
}

// sleep lets time pass, in which slow workloads finish.
func (w *world) sleep(d time.Duration) {
	w.outside(func() {
		w.timePassing = true
		w.cluster.SetOutcomes(w.outcome)
		w.timePassing = false
		w.cluster.Advance(d)
	})
}

func (w *world) outcome(workload *unstructured.Unstructured) deploytest.Outcome {
	switch image := imageOf(workload); {
	case image == fails, image == flaky && w.runs[hookName(workload.GetName())] == 0:
		return deploytest.Failed
	case image == hangs, image == slow && !w.timePassing:
		return deploytest.Pending
	}
	return deploytest.Ready
}

func field(obj *unstructured.Unstructured, path ...string) any {
	if obj == nil {
		return nil
	}
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
	return value
}

func text(obj *unstructured.Unstructured, path ...string) string {
	value, _ := field(obj, path...).(string)
	return value
}

func annotation(obj *unstructured.Unstructured, key string) string {
	return text(obj, "metadata", "annotations", key)
}

// present reports whether obj exists and is not being deleted.
func present(obj *unstructured.Unstructured) bool {
	return obj != nil && field(obj, "metadata", "deletionTimestamp") == nil
}

func imageOf(workload *unstructured.Unstructured) string {
	return containerOf(workload)["image"].(string)
}

func containerOf(workload *unstructured.Unstructured) map[string]any {
	containers, ok := field(workload, "spec", "template", "spec", "containers").([]any)
	if !ok {
		containers = field(workload, "spec", "containers").([]any)
	}
	return containers[0].(map[string]any)
}

// hookName takes the generated part off a name.
func hookName(name string) string {
	name, _, _ = strings.Cut(name, "-")
	return name
}
