package deploy

import (
	"context"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/redact"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A Guard is a caller's own rule. It returns why a plan must wait for approval,
// or "" to let it pass, and does not modify the plan. An error means that it
// could not tell: nothing is written, and no token helps.
type Guard func(ctx context.Context, plan *safety.Plan) (reason string, err error)

// protection is the part of a policy that decides what is retained. An action
// keeps the one that its plan was reviewed under, or a change of policy could
// turn a retention into a deletion that no hold or guard has seen.
type protection struct {
	Retain []string     `json:"retain,omitempty"`
	Delete []bundle.Key `json:"delete,omitempty"`
}

// underNewPolicy has the gate go by the policy as it now is, and more keys, until
// the returned function is called. That is for planning only.
func (r *run) underNewPolicy(more ...bundle.Key) (done func()) {
	r.proposed = &protection{Retain: r.policy().Retain, Delete: slices.Concat(r.policy().Delete, more)}
	return func() { r.proposed = nil }
}

// gate protects all that the policy does, and all that the action's plan did.
func (r *run) gate() safety.Gate {
	policy, op := r.policy(), &r.state.Op
	switch {
	case r.proposed != nil:
		policy.Delete = r.proposed.Delete
	case op.Action == safety.Uninstall: // its keys may have come with the call
		policy.Retain, policy.Delete = slices.Concat(policy.Retain, op.Retain), op.Delete
	default:
		policy.Retain = slices.Concat(policy.Retain, op.Retain)
		policy.Delete = slices.DeleteFunc(slices.Clone(policy.Delete), func(key bundle.Key) bool { return !slices.Contains(op.Delete, key) })
	}
	return safety.Gate{Name: r.id.Name, Namespace: r.id.Namespace, StorageNamespace: r.id.location().Namespace, Policy: policy}
}

// review takes the secrets out of a plan, passes it through the guards and the
// gate, and makes it the result's.
func (r *run) review(ctx context.Context, plan *safety.Plan, stakes safety.Stakes, approval string) error {
	secrets := r.secrets()
	diff, values := drift.Redactor(secrets...), redact.Collect(secrets...)
	line := func(text *string) { *text = printable.Clip(printable.Line(values.Replace(*text)), maxMessage) }
	for i := range plan.Changes {
		c := &plan.Changes[i]
		c.Diff, c.Suppressed = diff(c.Diff), diff(c.Suppressed)
		line(&c.Reason)
		line(&c.Unchecked)
	}
	for i := range plan.Hooks {
		line(&plan.Hooks[i].Unchecked)
	}
	for i := range plan.Warnings {
		line(&plan.Warnings[i])
	}
	for i := range plan.Problems {
		line(&plan.Problems[i].Message)
	}
	for _, guard := range r.opts.Guards {
		if reason, err := guard(ctx, plan); err != nil {
			return fmt.Errorf("a guard could not judge its plan: %w", err)
		} else if reason != "" {
			stakes.Objections = append(stakes.Objections, reason)
		}
	}
	r.gate().Review(plan, stakes, approval)
	r.result.Plan = plan
	return nil
}

// reviewDeletions fails unless a plan that does no more than delete entries may go ahead.
func (r *run) reviewDeletions(ctx context.Context, plan *safety.Plan, entries []*entry, approval string) error {
	if err := r.read(ctx, refsIn(entries)); err != nil {
		return err
	}
	r.planDeletions(ctx, plan, entries, nil)
	if err := r.review(ctx, plan, safety.Stakes{}, approval); err != nil {
		return err
	}
	return refusal(plan)
}

// refusal returns why a plan cannot go ahead, or nil.
func refusal(plan *safety.Plan) error {
	switch {
	case len(plan.Problems) > 0:
		return fmt.Errorf("%w: %s", ErrPreflight, problemsText(plan.Problems))
	case len(plan.Holds) > 0:
		return fmt.Errorf("%w: %s; the approval token is %s", ErrHeld, some(plan.Holds), plan.Approval)
	}
	return nil
}
