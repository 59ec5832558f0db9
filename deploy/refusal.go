package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// refusalAge is how long a refusal is remembered. It bounds the delay after a fix
// that no recorded request shows, such as a change to a mutating webhook.
const refusalAge = 2 * time.Minute

// A refusal remembers why an input was held or refused, with everything that the
// answer depended on. Only refusals are remembered: a plan that goes ahead is
// always made afresh.
type refusal struct {
	err  error
	plan *safety.Plan // nil if the render failed
	at   time.Time

	// release and input summarise what the caller gave. stateVersion and revisions are
	// what the store held.
	release, input string
	stateVersion   string
	revisions      state.Revisions
	served         *Discovery
	requests       []recordedRequest
	objections     []objection
}

// A refusalKeeper avoids rendering and planning an input again while its refusal still holds.
type refusalKeeper struct {
	planner *planner
	journal *journal
	memo    *memo
	report  *reporter
}

// evaluate is [planner.evaluate], unless the last refusal still holds.
func (k *refusalKeeper) evaluate(ctx context.Context, release Release) (intent, error) {
	if last := k.memo.refusal; last != nil && k.stillHolds(ctx, last, release) {
		k.report.result.Plan = clonePlan(last.plan)
		return intent{}, last.err
	}
	k.memo.refusal = nil

	p, rec := k.planner, new(requestRecorder)
	defer rec.attach(p, k.journal)()
	release.Source = rec.source(release.Source)
	in, err := p.evaluate(ctx, k.journal.state, release)
	refused := err
	if err == nil && in.proposal != nil {
		refused = preflight.Refusal(in.plan)
	}
	lasting := errors.Is(refused, ErrInvalid) || errors.Is(refused, ErrPreflight) || errors.Is(refused, ErrHeld)
	if lasting && rec.rendered != nil && rec.rendered.Fingerprint != nil && ctx.Err() == nil {
		k.memo.refusal = &refusal{
			err: p.secrets.redactError(refused), plan: clonePlan(in.plan), at: p.now(),
			release: releaseText(release), input: inputText(ctx, *rec.rendered),
			stateVersion: k.journal.version, revisions: slices.Clone(p.history.revisions),
			served: p.view.served, requests: rec.requestsFor(in.plan, p.view), objections: rec.objections,
		}
	}
	return in, err
}

// stillHolds reports whether nothing has changed since the refusal. It returns
// false after any error, which planning then meets again and reports.
func (k *refusalKeeper) stillHolds(ctx context.Context, last *refusal, release Release) bool {
	p := k.planner
	if age := p.now().Sub(last.at); age < 0 || age >= refusalAge || last.release == "" || last.release != releaseText(release) ||
		last.stateVersion != k.journal.version || !slices.Equal(last.revisions, p.history.revisions) {
		return false
	}
	if p.view.refresh(ctx) != nil || !reflect.DeepEqual(last.served, p.view.served) {
		return false
	}
	input, err := p.renderer.prepare(ctx, k.journal.state, release.Source)
	return err == nil && input.Fingerprint != nil && last.input == inputText(ctx, input) &&
		sameResults(ctx, p.checker.workers, last.requests) && sameObjections(ctx, p.guards, last.objections)
}

// releaseText covers every field of a release that a plan reads, but its source and its guards.
// It is empty if they cannot be encoded.
func releaseText(release Release) string {
	text, _ := json.Marshal(struct {
		Release
		Source, Readiness, Guards struct{}
	}{Release: release})
	return string(text)
}

func inputText(ctx context.Context, input bundle.Input) string {
	text, _ := json.Marshal([]any{input.Digest, input.Sequence, input.Engine, input.EngineChosen, input.Fingerprint(ctx)})
	return string(text)
}

// clonePlan returns a copy whose lists may be changed.
func clonePlan(plan *safety.Plan) *safety.Plan {
	if plan == nil {
		return nil
	}
	c := *plan
	c.Risks, c.Changes, c.Hooks = slices.Clone(c.Risks), slices.Clone(c.Changes), slices.Clone(c.Hooks)
	c.Warnings, c.Problems, c.Holds = slices.Clone(c.Warnings), slices.Clone(c.Problems), slices.Clone(c.Holds)
	return &c
}
