package deploy

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A reporter builds a call's result and emits its events, with no secret in either.
type reporter struct {
	id      ID
	opts    *Options
	secrets *secrets
	// state is only read.
	state *state.State

	result       Result
	driftChecked bool
}

// emit reports an event, whose message is already redacted.
func (r *reporter) emit(ctx context.Context, kind EventType, object bundle.Key, message string) {
	op := &r.state.Op
	event := Event{
		Type: kind, Release: r.id, Action: op.Action, Phase: op.Phase, Revision: op.Revision,
		Object: object, Message: printable.Clip(message, maxNote),
	}
	if r.opts.Logger != nil {
		event.log(ctx, r.opts.Logger)
	}
	if r.opts.Observer != nil {
		r.opts.Observer(ctx, event)
	}
}

// progressed emits the events of a step of the state machine.
func (r *reporter) progressed(ctx context.Context, before safety.Progress) {
	op := &r.state.Op
	if op.Failures > before.Failures {
		r.emit(ctx, EventAttemptFailed, bundle.Key{}, op.Failure)
	}
	if op.Phase != before.Phase {
		r.emit(ctx, EventPhaseChanged, bundle.Key{}, "")
	}
}

func (r *reporter) warnf(format string, args ...any) {
	if text := printable.Line(r.secrets.redact(fmt.Sprintf(format, args...))); !slices.Contains(r.result.Warnings, text) {
		r.result.Warnings = append(r.result.Warnings, text)
	}
}

// warnUnlessPlanned gives a warning that the call's plan would have, unless a check was deferred.
func (r *reporter) warnUnlessPlanned(warning string) {
	if plan := r.result.Plan; plan == nil || !slices.Contains(plan.Warnings, warning) {
		r.warnf("%s", warning)
	}
}

// planned puts a plan in the result, and returns why it cannot go ahead, or nil.
func (r *reporter) planned(plan *safety.Plan) error {
	r.result.Plan = plan
	return preflight.Refusal(plan)
}

// began emits the events of a plan whose action has begun.
func (r *reporter) began(ctx context.Context, plan *safety.Plan) {
	r.emit(ctx, EventPlanned, bundle.Key{}, plan.Summary())
	for _, risk := range plan.Risks {
		r.emit(ctx, EventRisk, risk.Object, risk.String())
	}
	for _, warning := range printable.Group(plan.Warnings) {
		r.emit(ctx, EventWarning, bundle.Key{}, warning)
	}
}

// pending says what the release waits for, and when to call again.
func (r *reporter) pending(message string, now time.Time) {
	r.result.Message, r.result.RequeueAfter = r.secrets.message(message), pollAfter(r.state, now)
}

func (r *reporter) requeueByDefault(after time.Duration) {
	r.result.RequeueAfter = cmp.Or(r.result.RequeueAfter, after)
}

// finish completes the result, and turns err into an [*Error].
func (r *reporter) finish(err error) (Result, error) {
	op, result := &r.state.Op, r.result
	result.id, result.Action, result.Phase, result.Revision, result.Kinds = r.id, op.Action, op.Phase, op.Revision, r.state.Kinds()
	if r.state.Namespace != "" {
		result.timeout = cmp.Or(r.state.Steps().Timeout.Duration, safety.DefaultTimeout)
	}
	if err == nil {
		result.Conditions = result.conditions(nil, r.driftChecked)
		return result, nil
	}
	retryable := classOf(err).retryable
	if after, busy := errkind.RetryAfter(err); !retryable {
		result.RequeueAfter = 0
	} else if busy {
		result.RequeueAfter = min(max(after, pollSoonest), pollLatest)
	}
	err = r.secrets.redactError(err)
	result.Message = printable.Clip(err.Error(), maxMessage)
	result.Conditions = result.conditions(err, r.driftChecked)
	return result, &Error{Release: r.id, Retryable: retryable, Written: result.Written, Err: err}
}

// Pending work is polled after a quarter of the time that it has taken so far,
// within these bounds.
const (
	pollSoonest = 250 * time.Millisecond
	pollLatest  = 10 * time.Second
)

func pollAfter(s *state.State, now time.Time) time.Duration {
	after := min(now.Sub(s.Op.Since)/4, pollLatest)
	if timeout := s.Steps().Timeout.Duration; timeout > 0 {
		after = min(after, s.Op.Since.Add(timeout).Sub(now))
	}
	if s.Op.Phase == safety.Backoff {
		after = s.Op.RetryAt().Sub(now)
	}
	return max(after, pollSoonest)
}
