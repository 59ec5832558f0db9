// Package reviewed ensures that an approval applies only to the plan that was
// reviewed. It reduces a plan to its changes, so that a later plan can be compared
// with it, and says whether a saved plan has yet to begin, has begun or is stale.
package reviewed

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// Changes are what a plan would do. Their JSON form is part of a saved plan.
type Changes struct {
	Action safety.Action `json:"action,omitempty"`
	Input  string        `json:"input,omitempty"`
	Items  []Item        `json:"items,omitempty"`
	Risks  []Risk        `json:"risks,omitempty"`
}

// An Item is a change to one object, or one run of a hook.
type Item struct {
	Object bundle.Key       `json:"object"`
	Op     safety.Op        `json:"op,omitempty"`
	Event  bundle.HookEvent `json:"event,omitempty"`
	// Fields has a digest of each live value that the change replaces, by path.
	Fields map[string]string `json:"fields,omitempty"`
	// body is a digest of what is sent. Only a token needs it: a saved plan has the render itself.
	body string
}

// A Risk identifies a [safety.Risk].
type Risk struct {
	Kind    safety.RiskKind `json:"kind"`
	Object  bundle.Key      `json:"object"`
	Subject string          `json:"subject,omitempty"`
}

// A Render is what a plan of new input would send. It is zero for any other
// plan, whose objects are stored.
type Render struct {
	Revision *desired.Revision
	Unstable desired.Unstable
}

// ChangesOf returns what a plan would do to the live objects. It leaves out
// what may vary while the outcome stays the same: fields that the plan does not
// touch, values that the server fills in, and values that differ in every render.
func ChangesOf(plan *safety.Plan, release desired.Release, live observed.Objects, render Render) Changes {
	changes := Changes{Action: plan.Action, Input: plan.Input}
	bodies := map[bundle.Key]*desired.Object{}
	if rev := render.Revision; rev != nil {
		for _, h := range rev.Hooks {
			bodies[h.ShownKey()] = h.Object
		}
		for _, o := range slices.Concat(rev.CRDs, rev.Objects) {
			bodies[o.Key] = o
		}
	}
	add := func(item Item) {
		if o := bodies[item.Object]; o != nil && slices.Contains(render.Unstable.Of(o.Key), "") {
			item.Object.Name = "" // it has a random name
		} else if o != nil {
			item.body = render.Unstable.Digest(o)
		}
		changes.Items = append(changes.Items, item)
	}
	for _, c := range plan.Changes {
		if matters(c, release) {
			add(Item{Object: c.Object, Op: c.Op, Fields: replaced(c.Diff, live[c.Object].Object)})
		}
	}
	for _, h := range plan.Hooks {
		add(Item{Object: h.Object, Event: h.Event})
	}
	for _, r := range plan.Risks {
		changes.Risks = append(changes.Risks, Risk{r.Kind, r.Object, r.Subject})
	}
	return changes
}

func matters(c safety.Change, release desired.Release) bool {
	switch c.Op {
	case safety.OpNone, safety.OpLeave:
		return false
	case safety.OpUpdate:
		return len(c.Diff) > 0
	case safety.OpCreate:
		// These are created before anything is stored, so a plan that was interrupted may find them.
		return !object.IsCore(c.Object, "Namespace") || c.Object.Name != release.Namespace && c.Object.Name != release.StorageNamespace
	default:
		return true
	}
}

func replaced(diff drift.Diff, live *unstructured.Unstructured) map[string]string {
	if len(diff) == 0 {
		return nil
	}
	fields := make(map[string]string, len(diff))
	for _, c := range diff {
		facts := []any{c.Type, c.Live}
		if c.Redacted && live != nil {
			// The UID salts the digest, so that someone who has only the token cannot guess the value.
			if hidden, ok := valuetree.Lookup(live.Object, c.Path); ok {
				facts = append(facts, hidden, live.GetUID())
			}
		}
		fields[c.Path] = digest(facts)
	}
	return fields
}

func digest(data any) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(data) // it is all JSON data
	return fmt.Sprintf("%x", h.Sum(nil)[:16])
}

const tokenPrefix = "review-"

func (c Changes) token(plan *safety.Plan, record types.UID) string {
	bodies := make([]string, len(c.Items))
	for i, item := range c.Items {
		bodies[i] = item.body
	}
	return fmt.Sprintf("%s%d-%s", tokenPrefix, plan.Revision, digest([]any{plan.Namespace, plan.Name, record, c, bodies}))
}

// checkToken returns a problem if approval is a review token, and not the plan's.
func checkToken(plan *safety.Plan, approval string) []safety.Problem {
	rest, isToken := strings.CutPrefix(approval, tokenPrefix)
	switch revision, _, _ := strings.Cut(rest, "-"); {
	case !isToken, approval == plan.ReviewToken:
		return nil
	case revision != fmt.Sprint(plan.Revision):
		return []safety.Problem{stale(bundle.Key{}, "the release has moved on: the token is for revision %.10s, and this plan for revision %d", revision, plan.Revision)}
	}
	return []safety.Problem{stale(bundle.Key{}, "the token is for other changes: the input, the settings or the live objects are not those that were reviewed")}
}

// differences returns a problem for each thing that a plan would now do otherwise.
func (c Changes) differences(now Changes) (problems []safety.Problem) {
	if c.Action != now.Action || c.Input != now.Input {
		return []safety.Problem{stale(bundle.Key{}, "the release now needs another action than the one that was planned")}
	}
	type identity struct {
		bundle.Key
		bundle.HookEvent
	}
	before, current := map[identity]Item{}, map[identity]bool{}
	for _, item := range c.Items {
		before[identity{item.Object, item.Event}] = item
	}
	for _, item := range now.Items {
		id := identity{item.Object, item.Event}
		current[id] = true
		if was := before[id]; was.verb() != item.verb() {
			problems = append(problems, stale(item.Object, "the plan was to %s, and would now %s", was.verb(), item.verb()))
		} else if paths := differing(was.Fields, item.Fields); len(paths) > 0 {
			problems = append(problems, stale(item.Object, "it has changed since the plan was made, at %s", printable.List(paths)))
		}
	}
	for _, was := range c.Items {
		if !current[identity{was.Object, was.Event}] {
			problems = append(problems, stale(was.Object, "the plan was to %s, and would now %s", was.verb(), Item{}.verb()))
		}
	}
	for _, r := range now.Risks {
		// Without the chart, these risks may be found where the saved plan had ruled them
		// out. They depend only on values that have been compared above.
		mayBeRoutine := r.Kind == safety.RiskCredential || r.Kind == safety.RiskStorage && r.Object.Kind == "CronJob"
		if !mayBeRoutine && !slices.Contains(c.Risks, r) {
			problems = append(problems, stale(r.Object, "there is now a risk to its %s, which the plan did not show", r.Kind))
		}
	}
	return problems
}

func (i Item) verb() string {
	switch {
	case i.Event != "":
		return "run it at " + string(i.Event)
	case i.Op == "":
		return "leave it as it is"
	case i.Op == safety.OpUnknown:
		return "remove it once it can be read"
	}
	return string(i.Op) + " it"
}

func differing(a, b map[string]string) []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return a[path] == b[path] })
}

func stale(key bundle.Key, format string, args ...any) safety.Problem {
	return safety.Problem{Object: key, Reason: safety.ProblemStale, Message: printable.Line(fmt.Sprintf(format, args...))}
}
