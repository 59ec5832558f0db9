package deploy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/valuetree"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// refusalAge is how long a refusal is remembered. It bounds the delay after a fix
// that no recorded request shows, such as a change to a mutating webhook.
const refusalAge = 2 * time.Minute

// maxRefusalsSize bounds the memory of a Deployer's refusals.
const maxRefusalsSize = 128 << 20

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
	// served is a digest, since each call has a discovery of its own.
	served     string
	requests   []recordedRequest
	objections []objection
	// size estimates the memory that all of this takes.
	size int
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
	if lasting && rec.rendered != nil && rec.rendered.Fingerprint != nil && !rec.unrepeatable.Load() && ctx.Err() == nil {
		k.memo.refusal = &refusal{
			err: p.secrets.redactError(refused), plan: clonePlan(in.plan), at: p.now(),
			release: releaseText(release), input: inputText(ctx, *rec.rendered),
			stateVersion: k.journal.version, revisions: slices.Clone(p.history.revisions),
			served: discoveryDigest(p.view.served), requests: rec.requestsFor(in.plan, p.view), objections: rec.objections,
		}
		k.memo.refusal.size = k.memo.refusal.estimateSize()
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
	if p.view.refresh(ctx) != nil || last.served != discoveryDigest(p.view.served) {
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

func discoveryDigest(d *Discovery) string {
	kinds := make([]string, 0, len(d.Kinds))
	for kind, info := range d.Kinds {
		kinds = append(kinds, fmt.Sprint(kind, info))
	}
	slices.Sort(kinds)
	return envelope.Digest([]byte(strings.Join(slices.Concat([]string{d.Version, d.Minor}, kinds, d.APIVersions, []string{""}, d.Unavailable), "\n")))
}

// entrySize is roughly the memory of one line of a plan, or of one recorded request.
const entrySize = 512

func (r *refusal) estimateSize() int {
	size := entrySize + len(r.release) + len(r.err.Error()) + planSize(r.plan)
	for _, request := range r.requests {
		size += entrySize + request.size
	}
	for _, o := range r.objections {
		size += planSize(o.plan)
	}
	return size
}

func planSize(plan *safety.Plan) int {
	if plan == nil {
		return 0
	}
	size := entrySize * (len(plan.Risks) + len(plan.Changes) + len(plan.Hooks) + len(plan.Warnings) + len(plan.Problems))
	for _, change := range plan.Changes {
		for _, field := range slices.Concat(change.Diff, change.Suppressed) {
			size += entrySize + heapSize(field.Desired) + heapSize(field.Live)
		}
	}
	return size + objectsSize(plan.Objects...)
}

// clonePlan returns a copy that a caller may change. It shares the objects, which only guards see.
func clonePlan(plan *safety.Plan) *safety.Plan {
	if plan == nil {
		return nil
	}
	c := *plan
	c.Risks, c.Changes, c.Hooks = slices.Clone(c.Risks), slices.Clone(c.Changes), slices.Clone(c.Hooks)
	c.Warnings, c.Problems, c.Holds = slices.Clone(c.Warnings), slices.Clone(c.Problems), slices.Clone(c.Holds)
	for i := range c.Risks {
		r := &c.Risks[i]
		r.Causes, r.Signs = slices.Clone(r.Causes), slices.Clone(r.Signs)
	}
	for i := range c.Changes {
		change := &c.Changes[i]
		change.Diff, change.Suppressed = cloneDiff(change.Diff), cloneDiff(change.Suppressed)
		change.Labels, change.Unstable = maps.Clone(change.Labels), slices.Clone(change.Unstable)
	}
	return &c
}

func cloneDiff(diff drift.Diff) drift.Diff {
	diff = slices.Clone(diff)
	for i := range diff {
		both := valuetree.Copy([]any{diff[i].Desired, diff[i].Live})
		diff[i].Desired, diff[i].Live = both[0], both[1]
	}
	return diff
}
