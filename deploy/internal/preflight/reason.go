package preflight

import (
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/safety"
)

// ReasonFor returns the reason code of a refused request.
func ReasonFor(err error) safety.ProblemReason {
	switch {
	case meta.IsNoMatchError(err), apierror.UnknownPath(err):
		return safety.ProblemKindNotServed
	case apierror.NamespaceMissing(err):
		return safety.ProblemNamespaceMissing
	case apierror.QuotaExceeded(err):
		return safety.ProblemQuota
	case apierrors.IsRequestEntityTooLargeError(err), errors.Is(err, errkind.ErrTooLarge):
		return safety.ProblemTooLarge
	case apierrors.IsForbidden(err), apierror.AdmissionDenied(err):
		return safety.ProblemForbidden
	}
	return safety.ProblemInvalid
}

// Refuse notes why an object cannot be written.
func (r *Result) Refuse(reason safety.ProblemReason, why string) {
	r.RefusalReason, r.Refusal = reason, why
}

// problemsError returns the error of a plan that has problems.
func problemsError(problems []safety.Problem) error {
	count := func(reason safety.ProblemReason) int {
		return len(slices.DeleteFunc(slices.Clone(problems), func(p safety.Problem) bool { return p.Reason != reason }))
	}
	err := fmt.Errorf("%w: %s", errkind.ErrPreflight, ProblemsText(problems))
	switch {
	case count(safety.ProblemDenied) > 0:
		return errkind.Mark(errkind.ErrDenied, err)
	case count(safety.ProblemStale) > 0:
		return errkind.Errorf(errkind.ErrStale, "the plan is stale: %s", ProblemsText(problems))
	case count(safety.ProblemKindNotServed) == len(problems):
		return errkind.Mark(errkind.ErrKindNotServed, err)
	}
	return err
}
