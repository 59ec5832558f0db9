package stack

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/safety"
)

// A Result describes a stack after a call. It is filled in even when the call
// fails, and holds no secret.
type Result struct {
	// Result sums up the stack, for [deploy.Result.SetConditions] and
	// [deploy.Deployer.Await]. It has Message, RequeueAfter, Conditions, Kinds, Written and
	// a Phase: Deployed or Uninstalled once every release is done, Waiting while
	// any can go on, and Stalled if none can. A plan has no phase.
	deploy.Result
	// Releases are in the order in which they are deployed or removed.
	Releases []Outcome `json:"releases"`
}

// An Outcome describes one release after a call.
type Outcome struct {
	ID    deploy.ID `json:"id"`
	State State     `json:"state"`
	// Result has the release's plan until the release begins.
	Result deploy.Result `json:"result"`
	// Err is this release's part of the call's error.
	Err error `json:"-"`
}

// A State is a release's progress within a call on a stack.
type State string

// The states.
const (
	Planned     State = "Planned"     // its plan has passed, in a call that only plans
	Waiting     State = "Waiting"     // it begins once other releases are done and healthy
	Progressing State = "Progressing" // it is under way
	Done        State = "Done"        // it is deployed, or uninstalled
	Refused     State = "Refused"     // its input could not be checked, did not pass, or is held
	Failed      State = "Failed"      // it has run out of attempts, or was rolled back
	Blocked     State = "Blocked"     // another release is refused, or one that it waits for has failed
)

func (s State) stopped() bool { return s == Refused || s == Failed || s == Blocked }

// hold says why a release does not begin.
func (o *Outcome) hold(state State, requeueAfter time.Duration, format string, args ...any) {
	o.State, o.Result.Message, o.Result.RequeueAfter = state, fmt.Sprintf(format, args...), requeueAfter
	o.Result.Conditions = conditions(false, state == Waiting, state == Blocked, string(state), o.Result.Message)
}

// maxMessage bounds a message, for the status that will carry it.
const maxMessage = 2048

func conditions(ready, reconciling, stalled bool, reason, message string) []metav1.Condition {
	condition := func(kind string, holds bool) metav1.Condition {
		status := metav1.ConditionFalse
		if holds {
			status = metav1.ConditionTrue
		}
		return metav1.Condition{Type: kind, Status: status, Reason: reason, Message: printable.Clip(message, maxMessage)}
	}
	return []metav1.Condition{condition(deploy.ConditionReady, ready), condition(deploy.ConditionReconciling, reconciling), condition(deploy.ConditionStalled, stalled)}
}

// summarize returns the result of a call.
func summarize(outcomes []Outcome, to goal) (Result, error) {
	if len(outcomes) == 0 {
		err := invalid(errors.New("it has no releases"))
		return Result{Result: deploy.Result{Message: err.Error(), Conditions: conditions(false, false, true, deploy.ReasonInvalidInput, err.Error())}}, err
	}
	r, failure := Result{Releases: outcomes}, new(deploy.Error)
	var errs []error
	var reason string
	var faults, waits []string
	for _, o := range outcomes {
		r.RequeueAfter, r.Kinds = soonest(r.RequeueAfter, o.Result.RequeueAfter), append(r.Kinds, o.Result.Kinds...)
		r.Written = r.Written || o.Result.Written
		if e, ok := errors.AsType[*deploy.Error](o.Err); ok {
			errs, faults = append(errs, e), append(faults, e.Error())
			failure.Retryable = failure.Retryable || e.Retryable
			reason = cmp.Or(reason, meta.FindStatusCondition(o.Result.Conditions, deploy.ConditionReady).Reason)
		} else if o.State == Waiting || o.State == Progressing {
			waits = append(waits, fmt.Sprintf("release %s: %s", o.ID, o.Result.Message))
		}
	}
	slices.SortFunc(r.Kinds, func(a, b schema.GroupVersionKind) int { return cmp.Compare(a.String(), b.String()) })
	r.Kinds, r.Message = slices.Compact(r.Kinds), printable.Clip(printable.List(append(faults, waits...)), maxMessage)

	goesOn := slices.ContainsFunc(outcomes, func(o Outcome) bool {
		return o.State != Done && (o.Result.RequeueAfter > 0 || deploy.Retryable(o.Err))
	})
	switch {
	case slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.State == Planned }):
		r.Message = cmp.Or(r.Message, "every release is planned")
	case !slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.State != Done }):
		r.Phase, r.Message = safety.Phase(to), map[goal]string{deploying: "every release is deployed", removing: "every release is uninstalled"}[to]
	case goesOn:
		r.Phase = safety.Waiting
	default:
		r.Phase = safety.Stalled
	}
	r.Conditions = conditions(r.Phase == safety.Deployed, goesOn, len(errs) > 0 && !goesOn, cmp.Or(reason, string(r.Phase), string(Planned)), r.Message)
	if failure.Written, failure.Err = r.Written, errors.Join(errs...); failure.Err == nil {
		return r, nil
	}
	return r, failure
}

// soonest takes zero for never.
func soonest(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
