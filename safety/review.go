package safety

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

// Stakes are the facts that [Gate.Review] uses to recognise a mistake. An
// uninstall is an explicit request, so it sets only Objections.
type Stakes struct {
	// Running are the release's objects that exist now, or could not be read.
	Running []bundle.Key
	// Desired are the objects that the release would have after the plan.
	Desired []bundle.Key
	// NewUnknownKeys point to values that nothing reads and that the deployed
	// revision did not have.
	NewUnknownKeys []string
	// Regenerated are Secrets whose generated value would be replaced, because the
	// render could not look up the live Secret.
	Regenerated []bundle.Key
	// Reverts says that the plan goes back to the last revision that was
	// deployed. Like a rollback, it is not held for its risks.
	Reverts bool
	// ChartMistakes are reasons to hold the plan that lie in the chart, such as a
	// change to a different chart. A standing approval of that chart lifts them.
	ChartMistakes []string
	// Mistakes are the other reasons to hold the plan whatever its risks, such
	// as values that are still encrypted.
	Mistakes []string
	// Objections are the reasons that the caller's guards gave for holding the plan.
	Objections []string
}

// Review holds a plan that looks like a mistake, by setting its Holds and its
// Approval, unless token or a standing approval lets it pass.
//
// The token is bound to the release, the input, the exact deletions and the risks
// that are held. It is not bound to rendered output, so it stays valid when a
// chart renders random values.
func (g Gate) Review(plan *Plan, stakes Stakes, token string) {
	var dropped, deleted []bundle.Key
	for _, c := range plan.Changes {
		// An unknown object is deleted later with no further review, so the token covers it.
		if c.Op == OpDelete || c.Op == OpUnknown || c.Op == OpRecreate {
			deleted = append(deleted, c.Object)
		}
		if c.Op == OpDelete || c.Op == OpUnknown || c.Op == OpRetain {
			dropped = append(dropped, c.Object)
		}
	}
	dropped = intersect(dropped, stakes.Running)

	gone := slices.Concat(dropped, deleted)
	var holds []string
	if !g.standing(plan.ChartDigest, gone) {
		holds = slices.Concat(stakes.ChartMistakes, holdsForDropped(dropped, stakes))
	}
	holds = slices.Concat(stakes.Mistakes, holds, g.holdRisks(plan, stakes, gone))
	for _, key := range stakes.Regenerated {
		holds = append(holds, fmt.Sprintf("it would replace a generated value in %s", key))
	}
	holds = append(holds, stakes.Objections...)
	for i, reason := range holds {
		holds[i] = printable.Line(reason)
	}
	plan.Holds, plan.Approval = nil, ""
	if want := g.token(plan, deleted); len(holds) > 0 && token != want {
		plan.Holds, plan.Approval = holds, want
		return
	}
	for i := range plan.Risks {
		plan.Risks[i].Held = false
	}
}

func holdsForDropped(dropped []bundle.Key, s Stakes) []string {
	if len(dropped) == 0 {
		return nil
	}
	var holds []string
	switch {
	case len(s.Desired) == 0:
		holds = append(holds, fmt.Sprintf("it renders nothing, and would drop all %d of the release's objects", len(dropped)))
	case len(dropped) > 1 && 2*len(dropped) > len(s.Running):
		holds = append(holds, fmt.Sprintf("it would drop %d of the release's %d objects", len(dropped), len(s.Running)))
	case slices.ContainsFunc(dropped, isWorkload) && !slices.ContainsFunc(s.Desired, isWorkload):
		holds = append(holds, "it would leave the release with no workload")
	}
	if len(s.NewUnknownKeys) > 0 {
		holds = append(holds, fmt.Sprintf("the values add %s, which nothing reads, and it would drop %s",
			strings.Join(s.NewUnknownKeys, ", "), dropped[0]))
	}
	return holds
}

func isWorkload(key bundle.Key) bool {
	switch key.GroupKind().String() {
	case "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps",
		"Job.batch", "CronJob.batch", "ReplicationController", "Pod":
		return true
	}
	return false
}

// standing reports whether a single standing approval covers every key.
func (g Gate) standing(chartDigest string, keys []bundle.Key) bool {
	return slices.ContainsFunc(g.Policy.Approvals, func(a StandingApproval) bool {
		return a.ChartDigest == chartDigest && !slices.ContainsFunc(keys, func(key bundle.Key) bool {
			return !slices.ContainsFunc(a.Deletions, func(listed bundle.Key) bool { return matches(listed, key, key.Namespace) })
		})
	})
}

func (g Gate) token(plan *Plan, deleted []bundle.Key) string {
	h := sha256.New()
	fmt.Fprintf(h, "%q %q %q\n", g.Namespace, g.Name, plan.Input)
	for _, key := range slices.SortedFunc(slices.Values(deleted), bundle.Key.Compare) {
		fmt.Fprintf(h, "%q %q %q %q\n", key.Group, key.Kind, key.Namespace, key.Name)
	}
	// A plan with no action has the input of the last revision, whose token may still be in place.
	for _, c := range plan.Changes {
		if key := c.Object; plan.Action == "" && (c.Op == OpCreate || c.Op == OpUpdate) {
			fmt.Fprintf(h, "write %q %q %q %q\n", key.Group, key.Kind, key.Namespace, key.Name)
		}
	}
	var held []string
	for _, r := range plan.Risks {
		if key := r.Object; r.Held {
			held = append(held, fmt.Sprintf("%q %q %q %q %q %q\n", r.Kind, key.Group, key.Kind, key.Namespace, key.Name, r.Subject))
		}
	}
	slices.Sort(held)
	fmt.Fprint(h, strings.Join(held, ""))
	return fmt.Sprintf("%x", h.Sum(nil)[:10])
}

func intersect(keys, with []bundle.Key) []bundle.Key {
	in := make(map[bundle.Key]bool, len(with))
	for _, key := range with {
		in[key] = true
	}
	return slices.DeleteFunc(keys, func(key bundle.Key) bool { return !in[key] })
}
