package simulation

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/deploy/stack"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// stackNeeds has all that each release needs, directly or not. Each has a
// Deployment of its name. Release kinds also has a CRD, and app a resource of it.
var stackNeeds = map[string][]string{"kinds": nil, "db": {"kinds"}, "app": {"kinds", "db"}, "lone": nil}

var stackNames = slices.Sorted(maps.Keys(stackNeeds))

// A stackWish is what a user asks of the stack.
type stackWish struct {
	version int
	remove  bool
	// Each of these names a release, or none. Nothing needs the absent one.
	failing, invalid, absent string
}

func (wish stackWish) image(name string) string {
	if name == wish.failing {
		return fmt.Sprint(fails, wish.version)
	}
	return fmt.Sprint(slow, wish.version)
}

func (wish stackWish) release(name string) stack.Release {
	replicas := 1
	if name == wish.invalid {
		replicas = -1
	}
	docs := []string{fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s}, spec: {replicas: %d, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: app, image: %[3]s}]}}}}`, name, replicas, wish.image(name))}
	switch name {
	case "kinds":
		docs = append(docs, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.shop.example}, spec: {group: shop.example,
  scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
	case "app":
		docs = append(docs, `{apiVersion: shop.example/v1, kind: Widget, metadata: {name: widget}}`)
	}
	var objects []*unstructured.Unstructured
	for _, doc := range docs {
		obj := new(unstructured.Unstructured)
		check(yaml.Unmarshal([]byte(doc), obj))
		objects = append(objects, obj)
	}
	return stack.Release{Needs: stackNeeds[name], Release: deploy.Release{
		Name: name, Namespace: namespace, Source: must(bundle.FromObjects(name, namespace, objects...)),
		Policy: safety.Policy{CreateNamespace: true, Default: safety.Steps{MaxAttempts: 1}},
	}}
}

// A stackWorld is one cluster with a stack, whose order is checked at every write.
type stackWorld struct {
	*testing.T
	cluster *deploytest.Cluster
	wish    stackWish
	stack   *stack.Stack
	script  []string
}

func newStackWorld(t *testing.T) *stackWorld {
	w := &stackWorld{T: t, cluster: deploytest.NewCluster(deploytest.Options{CacheDiscovery: true, MaxCalls: -1})}
	w.sleep(0)
	return w
}

func (w *stackWorld) fork() *stackWorld {
	f := &stackWorld{w.T, w.cluster.Clone(), w.wish, w.stack, slices.Clip(w.script)}
	f.sleep(0)
	return f
}

func (w *stackWorld) String() string { return strings.Join(w.script, "\n") }

func (w *stackWorld) ask(wish stackWish) {
	if w.cluster.Object(deploytest.Ref("v1", "Namespace", "", namespace)) == nil {
		wish.invalid = "" // no dry run can find it yet
	}
	var releases []stack.Release
	for _, name := range stackNames {
		if name != wish.absent {
			releases = append(releases, wish.release(name))
		}
	}
	w.wish, w.stack, w.script = wish, must(stack.New(releases...)), append(w.script, fmt.Sprintf("%+v", wish))
}

// sleep ends the rollouts that have begun. Later ones are pending until the next sleep.
func (w *stackWorld) sleep(d time.Duration) {
	begun := map[string]string{}
	for _, name := range stackNames {
		if live := w.workload(name); live != nil {
			begun[name] = imageOf(live)
		}
	}
	w.cluster.SetOutcomes(func(workload *unstructured.Unstructured) deploytest.Outcome {
		switch image := imageOf(workload); {
		case begun[workload.GetName()] != image:
			return deploytest.Pending
		case strings.HasPrefix(image, fails):
			return deploytest.Failed
		}
		return deploytest.Ready
	})
	w.cluster.Advance(d)
}

func (w *stackWorld) workload(name string) *unstructured.Unstructured {
	return w.cluster.Object(deploytest.Ref("apps/v1", "Deployment", namespace, name))
}

// history returns the status of each of a release's revisions.
func (w *stackWorld) history(name string) (statuses []deploy.RecordStatus) {
	for _, r := range must(helmstore.New(w.cluster).Revisions(w.Context(), deploy.Location{Namespace: namespace, Name: name})) {
		statuses = append(statuses, r.Status)
	}
	return statuses
}

func (w *stackWorld) observe(made deploytest.Call) {
	w.script = append(w.script, "  "+made.String())
	name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(made.Ref.Name, "sh.helm.release.v1."), "safehelm.state.v1."), ".")
	require.NotEqual(w, w.wish.absent, name, "an absent release was written\n%s", w)
	switch {
	case made.Verb == deploytest.Delete && made.Ref.Kind == "Deployment":
		require.True(w, w.wish.remove, "%s", w)
		for _, other := range stackNames {
			if slices.Contains(stackNeeds[other], name) && other != w.wish.absent {
				require.Empty(w, w.history(other), "%s went before %s\n%s", name, other, w)
			}
		}
	case made.Verb == deploytest.Create && strings.HasPrefix(made.Ref.Name, "sh.helm."):
		require.Empty(w, w.wish.invalid, "a revision began in a stack with an invalid release\n%s", w)
		for _, need := range stackNeeds[name] {
			history, live := w.history(need), w.workload(need)
			ready := live != nil && imageOf(live) == w.wish.image(need) && field(live, "status", "availableReplicas") == int64(1)
			require.True(w, ready && history[len(history)-1] == deploy.StatusDeployed, "%s began before %s was ready\n%s", name, need, w)
		}
	}
}

// start returns a new process, and its call.
func (w *stackWorld) start() (*deploytest.Cluster, func(context.Context) (stack.Result, error)) {
	process := w.cluster.Process()
	process.Inject(deploytest.Fault{Match: deploytest.Call.IsWrite, After: true, Do: w.observe})
	d := deploy.New(process, helmstore.New(process), deploy.Options{Clock: process, LockTTL: lockTTL, Concurrency: 1})
	return process, func(ctx context.Context) (result stack.Result, err error) {
		if w.wish.remove {
			result, err = w.stack.Uninstall(ctx, d)
		} else {
			result, err = w.stack.Reconcile(ctx, d)
		}
		w.script = append(w.script, fmt.Sprintf("= %s: %s", result.Phase, result.Message))
		return result, err
	}
}

// finish calls the stack as a controller would, until it is at rest. The first process has the faults.
func (w *stackWorld) finish(faults ...deploytest.Fault) stack.Result {
	process, call := w.start()
	for _, fault := range faults {
		process.Inject(fault)
	}
	for range maxCalls {
		result, err := call(w.Context())
		if process.Crashed() {
			result.RequeueAfter = lockTTL
			process, call = w.start()
		} else if result.RequeueAfter == 0 && !deploy.Retryable(err) {
			return result
		}
		w.sleep(result.RequeueAfter)
	}
	require.FailNow(w, "it still asks to be called again", "%s", w)
	return stack.Result{}
}

func (w *stackWorld) describe() (lines []string) {
	for _, name := range stackNames {
		line := fmt.Sprint(name, " ", w.history(name))
		if live := w.workload(name); live != nil {
			line += " " + imageOf(live)
		}
		lines = append(lines, line)
	}
	return lines
}

// TestCrashOfAStack crashes at each write, and expects the same end as without.
func TestCrashOfAStack(t *testing.T) {
	t.Parallel()
	past := newStackWorld(t)
	for _, c := range []struct {
		wish stackWish
		end  string
	}{
		{stackWish{version: 1}, "app [deployed] slow1, db [deployed] slow1, kinds [deployed] slow1, lone [deployed] slow1"},
		{stackWish{version: 2, failing: "db"}, "app [deployed] slow1, db [deployed failed] fails2, kinds [superseded deployed] slow2, lone [superseded deployed] slow2"},
		{stackWish{remove: true}, "app [], db [], kinds [], lone []"},
	} {
		past.ask(c.wish)
		undisturbed, writes := past.fork(), 0
		undisturbed.finish(deploytest.Fault{Match: deploytest.Call.IsWrite, Do: func(deploytest.Call) { writes++ }})
		require.Equal(t, c.end, strings.Join(undisturbed.describe(), ", "), "%s", undisturbed)
		for n := 1; n <= writes; n += int(byLength(9, 1)) {
			faults := []deploytest.Fault{crashAfter.fault}
			if *everyMishap {
				faults = append(faults, crashBefore.fault, otherMishaps[0].fault, otherMishaps[1].fault)
			}
			for _, fault := range faults {
				w := past.fork()
				fault.Match, fault.Nth = deploytest.Call.IsWrite, n
				w.finish(fault)
				require.Equal(t, c.end, strings.Join(w.describe(), ", "), "write %d\n%s", n, w)
			}
		}
		past = undisturbed
	}
}

// TestSimulationOfAStack changes the wish at any moment, and fails any request.
func TestSimulationOfAStack(t *testing.T) {
	t.Parallel()
	for seed := range max(*runs, byLength(3, 20)) {
		w, d := newStackWorld(t), dice{rand.New(rand.NewPCG(*firstSeed+seed, 0))}
		w.script = []string{fmt.Sprint("with -first ", *firstSeed+seed)}
		for step := range steps {
			if step == 0 || d.oneIn(4) {
				wish := pick(d, stackWish{}, stackWish{}, stackWish{remove: true}, stackWish{absent: pick(d, "app", "lone")},
					stackWish{failing: pick(d, stackNames...)}, stackWish{invalid: pick(d, stackNames...)})
				wish.version = step
				w.ask(wish)
			}
			process, call := w.start()
			if fault := pick(d, crashBefore, crashAfter, otherMishaps[0], otherMishaps[1]).fault; d.oneIn(2) {
				fault.Nth = 1 + d.IntN(80)
				process.Inject(fault)
			}
			result, _ := call(t.Context())
			w.sleep(pick(d, result.RequeueAfter, lockTTL))
		}
		w.ask(stackWish{version: steps})
		require.Equal(t, safety.Deployed, w.finish().Phase, "%s", w)
		w.ask(stackWish{remove: true})
		require.Equal(t, safety.Uninstalled, w.finish().Phase, "%s", w)
		require.Equal(t, []string{"app []", "db []", "kinds []", "lone []"}, w.describe(), "%s", w)
	}
}
