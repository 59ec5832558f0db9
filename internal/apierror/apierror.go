// Package apierror classifies the errors of the Kubernetes API server.
//
// The server gives several failures no reason of their own, so only their text
// identifies them. This is the only package that matches error text, and the
// scenario tests pin each text against a real server.
package apierror

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ErrRefused marks a request that this library refuses itself, as the server might have.
var ErrRefused = errors.New("refused")

// Refused reports whether a request was understood and turned down, so that
// sending it again is pointless.
func Refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) ||
		apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		IsTypeError(err) || errors.Is(err, ErrRefused) || AdmissionDenied(err)
}

// AdmissionDenied reports whether a webhook or a policy turned a request down, under whatever status.
func AdmissionDenied(err error) bool {
	return says(err, "admission webhook") && says(err, "denied the request") || says(err, "ValidatingAdmissionPolicy") && says(err, "denied request")
}

// RefusedOrUnserved is [Refused], and also true of a kind that is not served.
func RefusedOrUnserved(err error) bool { return Refused(err) || meta.IsNoMatchError(err) }

// NamespaceMissing reports whether a write failed because its namespace does not exist.
func NamespaceMissing(err error) bool {
	return apierrors.IsNotFound(err) && details(err).Kind == "namespaces"
}

// UnknownPath reports whether a 404 is about the kind, and not about the object.
func UnknownPath(err error) bool {
	return apierrors.IsNotFound(err) && strings.HasPrefix(err.Error(), "the server could not find the requested resource")
}

// OnlyAllocated reports whether a Service was refused only because its
// addresses or node ports are taken.
func OnlyAllocated(err error) bool {
	causes := details(err).Causes
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool {
		return !strings.Contains(c.Message, "already allocated")
	})
}

// QuotaExceeded reports whether a ResourceQuota refused a write.
func QuotaExceeded(err error) bool { return apierrors.IsForbidden(err) && says(err, "exceeded quota") }

// WebhookFailed reports whether the named admission webhook gave no answer.
func WebhookFailed(err error, name string) bool {
	return says(err, fmt.Sprintf("failed calling webhook %q", name))
}

// ConversionFailed reports whether the conversion webhook of a kind gave no answer.
func ConversionFailed(err error, kind schema.GroupKind) bool {
	return says(err, "conversion webhook for "+kind.Group+"/") && says(err, "Kind="+kind.Kind+" ")
}

// InvalidFields returns the fields that an Invalid error names.
func InvalidFields(err error) (fields []string) {
	if apierrors.IsInvalid(err) {
		for _, cause := range details(err).Causes {
			fields = append(fields, cause.Field)
		}
	}
	return fields
}

// Explain returns an error's message for a line that already names the object.
func Explain(kind schema.GroupVersionKind, err error) string {
	if meta.IsNoMatchError(err) {
		return fmt.Sprintf("the cluster does not serve %s in %s", kind.Kind, kind.GroupVersion())
	}
	causes := details(err).Causes
	if !apierrors.IsInvalid(err) || len(causes) == 0 {
		return err.Error()
	}
	lines := make([]string, len(causes))
	for i, cause := range causes {
		lines[i] = strings.TrimPrefix(cause.Field+": "+cause.Message, ": ")
	}
	return strings.Join(lines, "; ")
}

func details(err error) metav1.StatusDetails {
	var status apierrors.APIStatus
	if errors.As(err, &status) && status.Status().Details != nil {
		return *status.Status().Details
	}
	return metav1.StatusDetails{}
}

func says(err error, text string) bool { return err != nil && strings.Contains(err.Error(), text) }
