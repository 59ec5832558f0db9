package stack

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/normalize"
	"github.com/safehelm/safehelm/safety"
)

// A goal is the phase that a call brings every release to.
type goal safety.Phase

const (
	deploying = goal(safety.Deployed)
	removing  = goal(safety.Uninstalled)
)

// healthPoll is when a release that is deployed, and not healthy, is looked at again.
const healthPoll = 5 * time.Second

// A member is how one release is planned and applied.
type member struct {
	plan  func(ctx context.Context, needs []deploy.ID) (deploy.Result, error)
	apply func(context.Context) (deploy.Result, error)
	// deployer has the release's own guards and readiness checks.
	deployer *deploy.Deployer
}

// A call is one method call on a stack. Its slices go by the graph's indexes.
type call struct {
	graph    graph
	goal     goal
	members  []member
	outcomes []Outcome
	// unhealthy remembers the answers of whyUnhealthy.
	unhealthy map[int]string
}

func newCall(g graph, to goal, memberAt func(int) member) *call {
	c := &call{graph: g, goal: to, outcomes: make([]Outcome, len(g.ids)), unhealthy: map[int]string{}}
	for i := range g.ids {
		c.members = append(c.members, memberAt(i))
	}
	return c
}

// plan plans every release, and writes nothing.
func (c *call) plan(ctx context.Context) (Result, error) {
	for _, i := range c.graph.order {
		result, err := c.members[i].plan(ctx, c.graph.idsOf(c.graph.needs[i]))
		c.outcomes[i] = Outcome{ID: c.graph.ids[i], State: Planned, Result: result}
		if err != nil && !c.dueToNeeds(ctx, i, err) {
			c.outcomes[i].State, c.outcomes[i].Err = Refused, err
		} else if err != nil {
			c.outcomes[i].State = Waiting
		}
	}
	return c.result()
}

// dueToNeeds reports whether a release may have failed preflight only because
// one that it needs is not working: that one's CRD or webhook may be missing.
func (c *call) dueToNeeds(ctx context.Context, i int, err error) bool {
	if c.goal != deploying || !errors.Is(err, deploy.ErrPreflight) && !deploy.Retryable(err) || errors.Is(err, deploy.ErrSource) || errors.Is(err, deploy.ErrDenied) {
		return false
	}
	if plan := c.outcomes[i].Result.Plan; plan != nil && slices.ContainsFunc(plan.Problems, isOwnFault) {
		return false
	}
	return slices.ContainsFunc(c.graph.needs[i], func(need int) bool {
		o := c.outcomes[need]
		if o.Result.Plan == nil {
			return true
		}
		// What a release is about to do, or is doing, has been taken into account.
		return !hasWork(o.Result) && o.Result.Phase.AtRest() && (o.Result.Phase != safety.Deployed || c.whyUnhealthy(ctx, need) != "")
	})
}

// isOwnFault reports whether a problem would remain if every other release were working.
func isOwnFault(p safety.Problem) bool {
	if p.Reason == safety.ProblemInvalid { // a custom kind's schema may be yet to come
		return normalize.BuiltIn(schema.GroupKind{Group: p.Object.Group, Kind: p.Object.Kind})
	}
	return p.Reason == safety.ProblemImmutable || p.Reason == safety.ProblemTooLarge || p.Reason == safety.ProblemStoredVersion
}

// run plans every release and then, if all have passed, applies those that can go.
func (c *call) run(ctx context.Context) (Result, error) {
	_, _ = c.plan(ctx) // its errors are in the outcomes
	clear(c.unhealthy)
	refused := slices.IndexFunc(c.outcomes, func(o Outcome) bool { return o.State == Refused })
	for _, i := range c.graph.order {
		switch o := &c.outcomes[i]; {
		case o.State == Refused:
		case refused >= 0:
			o.hold(Blocked, 0, "release %s cannot go ahead", c.graph.ids[refused])
		case o.State == Planned && !hasWork(o.Result), c.mayBegin(ctx, i):
			if c.apply(ctx, i); o.State == Refused {
				refused = i // for something that could not be checked ahead
			}
			continue
		}
		c.finishRollout(ctx, i)
	}
	return c.result()
}

// hasWork reports whether a release's plan would begin something. If not, its work is under way or done.
func hasWork(planned deploy.Result) bool {
	if planned.Plan.Action == safety.Uninstall {
		return planned.Revision > 0 && planned.Action != safety.Uninstall
	}
	return planned.Plan.Action != "" || len(planned.Plan.Changes) > 0
}

// mayBegin reports whether all that a release waits for are done. If not, it says why in the release's outcome.
func (c *call) mayBegin(ctx context.Context, i int) bool {
	o, needs := &c.outcomes[i], c.graph.needs[i]
	if at := slices.IndexFunc(needs, func(need int) bool { return c.outcomes[need].State.stopped() }); at >= 0 {
		o.hold(Blocked, 0, "it waits for release %s, which cannot go on", c.graph.ids[needs[at]])
		return false
	}
	for _, need := range needs {
		if c.outcomes[need].State != Done {
			o.hold(Waiting, 0, "it waits for release %s", c.graph.ids[need])
			return false
		}
		if why := c.whyUnhealthy(ctx, need); why != "" {
			o.hold(Waiting, healthPoll, "it waits for release %s to be healthy: %s", c.graph.ids[need], why)
			return false
		}
	}
	return true
}

// whyUnhealthy returns why a release is not healthy, or "" if it is. An uninstall waits for no one's health.
func (c *call) whyUnhealthy(ctx context.Context, i int) string {
	why, asked := c.unhealthy[i]
	if asked || c.goal != deploying {
		return why
	}
	result := c.outcomes[i].Result
	health, err := result.Health, error(nil)
	if health == nil {
		health, err = c.members[i].deployer.Health(ctx, c.graph.ids[i])
	}
	switch {
	case err != nil:
		why = err.Error()
	case health.Revision != result.Revision: // the answer came from a cache
		why = fmt.Sprintf("the health of revision %d is not known yet", result.Revision)
	case health.Status != deploy.Healthy:
		why = health.String()
	}
	c.unhealthy[i] = why
	return why
}

func (c *call) apply(ctx context.Context, i int) {
	o := &c.outcomes[i]
	o.Result, o.Err = c.members[i].apply(ctx)
	switch {
	case o.Err == nil && o.Result.Phase == safety.Phase(c.goal):
		o.State = Done
	case o.Err == nil, deploy.Retryable(o.Err) && o.Result.RequeueAfter > 0:
		o.State = Progressing
	case errors.Is(o.Err, deploy.ErrFailed):
		o.State = Failed
	default:
		o.State = Refused
	}
}

// finishRollout goes on with the rollout of a release whose input has to wait,
// so that it is not left half done.
func (c *call) finishRollout(ctx context.Context, i int) {
	o := &c.outcomes[i]
	before := o.Result
	if before.Phase == "" || before.Phase.AtRest() || (before.Action == safety.Uninstall) != (c.goal == removing) || errors.Is(o.Err, deploy.ErrBusy) {
		return
	}
	result, err := c.members[i].deployer.Maintain(ctx, o.ID)
	if err != nil {
		o.Result.Warnings = append(o.Result.Warnings, result.Message)
	}
	if result.Phase != "" {
		o.Result.Action, o.Result.Phase, o.Result.Revision = result.Action, result.Phase, result.Revision
	}
	if deploy.Retryable(err) {
		result.RequeueAfter = soonest(result.RequeueAfter, healthPoll)
	}
	o.Result.RequeueAfter = soonest(o.Result.RequeueAfter, result.RequeueAfter)
	o.Result.Written = result.Written
}

func (c *call) result() (Result, error) {
	outcomes := make([]Outcome, len(c.graph.order))
	for n, i := range c.graph.order {
		outcomes[n] = c.outcomes[i]
	}
	return summarize(outcomes, c.goal)
}
