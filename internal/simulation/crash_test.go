package simulation

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A scenario is one operation, and the past that leads up to it.
type scenario struct {
	name string
	// helm, if set, is how Helm 3 left its install of the first input.
	helm deploy.RecordStatus
	past []request
	// helmRollsBack has Helm return to revision 1 after that, over an upgrade that is pending.
	helmRollsBack bool
	do            request
	// saved has the operation planned first, and that plan applied.
	saved bool

	// The rest is the end of an undisturbed run: the records' statuses, the
	// parts that exist, and how often each hook ran.
	history, left string
	runs          map[string]int
}

var first = inputOf("a b secret web service data widget").with(hookParts...).running(slow, "migrate", "warm", "backup", "smoke")

func scenarios() []scenario {
	second := first.with("c").without("b", "data").running(slow, "web")
	second.Text, second.Password = "two", canary+"-second"
	reselected := second
	reselected.Selector = "green"

	apply := func(in input, steps safety.Steps) request {
		r := apply(in, steps)
		r.settings.Recreate, r.settings.ExcludeReplicas = []string{"Deployment"}, true
		return r
	}
	var plain safety.Steps
	atomic := safety.Steps{OnFailure: safety.FailureRollback}
	installed := []request{apply(first, plain)}
	upgraded := []request{apply(first, plain), apply(second, plain)}
	const firstParts, secondParts = "a b data secret service web widget", "a c data secret service web widget"
	once := map[string]int{"migrate": 1, "warm": 1, "verify": 1}

	all := []scenario{
		{name: "install", do: apply(first.with("gadgets", "space"), plain),
			history: "deployed", left: "a b data gadgets secret service space web widget", runs: once},
		{name: "upgrade", past: installed, do: apply(reselected, safety.Steps{MaxHistory: 1}),
			history: "deployed", left: secondParts, runs: once},
		{name: "upgrade with a retried pre hook", past: installed, do: apply(second.running(flaky, "migrate"), plain),
			history: "superseded deployed", left: secondParts, runs: map[string]int{"migrate": 2, "warm": 1, "verify": 1}},
		{name: "upgrade with a retried post hook", past: installed, do: apply(second.running(flaky, "verify"), plain),
			history: "superseded deployed", left: secondParts, runs: map[string]int{"migrate": 1, "warm": 1, "verify": 2}},
		{name: "automatic rollback", past: installed, do: apply(second.running(fails, "web"), atomic),
			history: "superseded failed deployed", left: firstParts, runs: map[string]int{"migrate": 2, "warm": 1}},
		{name: "automatic rollback after pruning", past: installed, do: apply(second.running(fails, "verify"), atomic),
			history: "superseded failed deployed", left: firstParts, runs: map[string]int{"migrate": 2, "warm": 2, "verify": 1}},
		{name: "clean-up of a first install", do: apply(first.running(fails, "web"), atomic),
			history: "failed", left: "data", runs: map[string]int{"migrate": 1}},
		{name: "adoption from Helm 3", helm: deploy.StatusDeployed, do: apply(first, plain),
			history: "deployed", left: firstParts},
		{name: "adoption of Helm's rollback", past: installed, helmRollsBack: true, do: apply(first, plain),
			history: "superseded failed deployed", left: firstParts},
		{name: "upgrade from Helm 3", helm: deploy.StatusDeployed, do: apply(second, plain),
			history: "superseded deployed", left: secondParts, runs: once},
		{name: "takeover from a killed Helm", helm: deploy.StatusPendingInstall, do: apply(second, plain),
			history: "failed deployed", left: secondParts, runs: once},
		{name: "rollback", past: upgraded, do: request{verb: rollback},
			history: "superseded superseded deployed", left: firstParts, runs: map[string]int{"migrate": 1, "warm": 1}},
		{name: "test", past: installed, do: request{verb: test},
			history: "deployed", left: firstParts, runs: map[string]int{"smoke": 1}},
		{name: "abandon", past: upgraded, do: request{verb: abandon, history: true},
			history: "superseded deployed", left: secondParts},
		{name: "abandon with its records", past: upgraded, do: request{verb: abandon},
			left: secondParts},
		{name: "uninstall", past: upgraded, do: request{verb: uninstall},
			left: "data", runs: map[string]int{"backup": 2}},
		{name: "uninstall keeping history", past: upgraded, do: request{verb: uninstall, history: true},
			history: "superseded uninstalled", left: "data", runs: map[string]int{"backup": 2}},
	}
	for _, s := range all {
		if slices.Contains([]string{"upgrade", "automatic rollback", "adoption from Helm 3", "rollback", "uninstall"}, s.name) {
			s.name, s.saved = "saved "+s.name, true
			all = append(all, s)
		}
	}
	return all
}

// A mishap befalls one write.
type mishap struct {
	name  string
	fault deploytest.Fault
	// maintain has the release finished with no chart, if its intent was stored.
	maintain bool
}

var (
	errInternal = apierrors.NewInternalError(errors.New("etcd has no leader"))
	errTimeout  = apierrors.NewTimeoutError("no answer in time", 0)
)

var (
	crashBefore = mishap{"a crash before", deploytest.Fault{Err: deploytest.ErrCrashed}, false}
	crashAfter  = mishap{"a crash after", deploytest.Fault{Err: deploytest.ErrCrashed, After: true}, false}

	otherMishaps = []mishap{
		{"an error at", deploytest.Fault{Err: errInternal}, false},
		{"a lost reply to", deploytest.Fault{Err: errTimeout, After: true}, false},
		{"Maintain, from a crash after", crashAfter.fault, true},
		{"Maintain, from a lost reply to", deploytest.Fault{Err: errTimeout, After: true}, true},
	}
)

var everyMishap = flag.Bool("every", false, "have TestCrash try every mishap at every write")

// A crashPoint is the world as a crash at one write would leave it. A crashed
// process writes nothing more, so it can be copied from an undisturbed run.
type crashPoint struct {
	// before is nil if the same call made the previous write, whose after it then equals.
	before, after *world
}

// mishaps returns those to try at the nth write: both crashes, and for speed
// only one of the others at every second write. A short test skips most writes.
func (at crashPoint) mishaps(n int) []mishap {
	mishaps := []mishap{crashAfter}
	if at.before != nil {
		mishaps = append(mishaps, crashBefore)
	}
	switch {
	case *everyMishap:
		return append(mishaps, otherMishaps...)
	case testing.Short() && n%14 != 2:
		return nil
	case n%2 == 1:
		return mishaps
	}
	return append(mishaps, otherMishaps[n/2%len(otherMishaps)])
}

// TestCrash disturbs each write of each operation, and expects the
// same end as without: the same objects, records and inventory, and as many
// runs of each hook. The promises are checked at every write meanwhile.
func TestCrash(t *testing.T) {
	for _, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			past := s.arrange(t)
			if s.saved {
				s.do.review = past.review(s.do)
				require.NotNil(t, s.do.review)
			}
			want, points := s.undisturbed(t, past.fork())
			disturbed := 0
			for i, at := range points {
				n := i + 1
				for _, m := range at.mishaps(n) {
					w, survivor := s.disturb(t, past, at, m, n)
					s.resume(w, past, survivor, m)
					require.Nil(t, w.broken, "%s write %d: %s", m.name, n, w)
					if got := w.describe(); got != want {
						assert.Fail(t, "it ends differently", "%s write %d: %s", m.name, n, w)
						require.Equal(t, strings.Split(want, "\n"), strings.Split(got, "\n"))
					}
					disturbed++
				}
			}
			t.Logf("%d writes, %d disturbed runs", len(points), disturbed)
		})
	}
}

func (s scenario) arrange(t *testing.T) *world {
	w := newWorld(t.Context())
	if s.helm != "" {
		helm{w}.installAndLeave(first, s.helm)
	}
	for _, r := range s.past {
		_, err := w.start("earlier", nil).finish(r)
		require.NoError(t, err, "%s", w)
	}
	if h := (helm{w}); s.helmRollsBack {
		_, _ = w.start("overtaken", nil).do(apply(first.running(slow, "web"), safety.Steps{NoHooks: true}))
		h.finish(h.rollback(1))
	}
	w.sleep(time.Hour)
	clear(w.runs)
	return w
}

func (s scenario) undisturbed(t *testing.T, w *world) (end string, points []crashPoint) {
	p := w.start("first", nil)
	p.cluster.Inject(deploytest.Fault{Match: deploytest.Call.IsWrite, Do: func(deploytest.Call) {
		if points = append(points, crashPoint{}); len(p.call.sent) == 0 {
			points[len(points)-1].before = w.fork()
		}
	}})
	p.cluster.Inject(deploytest.Fault{Match: deploytest.Call.IsWrite, After: true, Do: func(deploytest.Call) {
		points[len(points)-1].after = w.fork()
	}})
	if _, err := p.finish(s.do); !errors.Is(err, deploy.ErrFailed) {
		require.NoError(t, err, "%s", w)
	}
	require.Nil(t, w.broken, "%s", w)
	var history []string
	for _, r := range w.revisions {
		if slices.ContainsFunc(slices.Collect(maps.Keys(w.live)), func(key bundle.Key) bool { return recordNumber(key) == r.number }) {
			history = append(history, string(r.status))
		}
	}
	left := slices.DeleteFunc(slices.Clone(objectParts), func(part string) bool { return w.live[objects[part].Key] == nil })
	require.Equal(t, s.history, strings.Join(history, " "), "%s", w)
	require.Equal(t, s.left, strings.Join(left, " "), "%s", w)
	require.Equal(t, fmt.Sprint(s.runs), fmt.Sprint(w.runs), "%s", w)
	return w.describe(), points
}

// disturb returns the world just after a mishap at the nth write, and the process if it has survived.
func (s scenario) disturb(t *testing.T, past *world, at crashPoint, m mishap, n int) (*world, *process) {
	if crash := errors.Is(m.fault.Err, deploytest.ErrCrashed); crash && m.fault.After {
		return at.after.fork(), nil
	} else if crash {
		return at.before.fork(), nil
	}
	w, struck := past.fork(), false
	p, fault := w.start("first", nil), m.fault
	fault.Match, fault.Nth, fault.Do = deploytest.Call.IsWrite, n, func(deploytest.Call) { struck = true }
	p.cluster.Inject(fault)
	for i := 0; !struck && i < 50; i++ {
		result, _ := p.do(s.do)
		w.sleep(result.RequeueAfter)
	}
	require.True(t, struck, "write %d was never made", n)
	return w, p
}

// resume finishes the scenario after a mishap.
func (s scenario) resume(w, past *world, p *process, m mishap) {
	if p == nil || m.maintain {
		w.sleep(lockTTL)
		p = w.start("second", nil)
	}
	// A revision's intent is its record. That of a test or an uninstall is in the state.
	stored := w.latest().number != past.latest().number || (s.do.verb == test || s.do.verb == uninstall) && w.writer != past.writer
	if m.maintain && stored && s.do.verb != abandon {
		_, _ = p.finish(request{verb: maintain})
	} else {
		_, _ = p.finish(s.do)
	}
}

// incidental matches what differs between equal runs: UIDs, times, and generated names.
var incidental = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\dT[\d:]+Z|warm-[\w-]+`)

// describe returns all that matters of how a run has ended, once Jobs have had time to expire.
func (w *world) describe() string {
	w.sleep(time.Hour)
	docs := []string{fmt.Sprintln("hook runs:", w.runs)}
	for key, obj := range w.live {
		if key == stateKey || recordNumber(key) > 0 || key.Kind == "Pod" && annotation(obj, "helm.sh/hook") == "" {
			docs = append(docs, fmt.Sprintln(key.Kind, hookName(key.Name)))
			continue
		}
		obj = obj.DeepCopy()
		for _, path := range [][]string{{"metadata", "resourceVersion"}, {"metadata", "annotations", "safehelm/hook-run"}, {"metadata", "managedFields"}} {
			unstructured.RemoveNestedField(obj.Object, path...)
		}
		for _, entry := range w.live[key].GetManagedFields() {
			docs = append(docs, fmt.Sprintln(key, "is managed by", entry.Manager, entry.Operation))
		}
		docs = append(docs, indented(obj.Object))
	}
	reader := w.start("reader", nil).deployer
	if status, err := reader.Get(w.ctx, id); !errors.Is(err, deploy.ErrNotFound) {
		docs = append(docs, indented(must(status, err)))
		for _, record := range must(reader.History(w.ctx, id, deploy.HistoryOptions{})) {
			doc := fmt.Sprintln(record, record.Description)
			for _, hook := range record.Hooks {
				doc += fmt.Sprintln("  hook", hook.Name, hook.LastRun.Phase)
			}
			docs = append(docs, doc)
		}
	}
	for i, doc := range docs {
		docs[i] = incidental.ReplaceAllString(doc, "*")
	}
	slices.Sort(docs)
	return strings.Join(docs, "")
}

func indented(value any) string { return string(must(json.MarshalIndent(value, "", " "))) + "\n" }
