package apply

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/safehelm/safehelm/internal/apierror"
)

// MayBeImmutable reports whether an error may mean that a field cannot change.
func (r *Request) MayBeImmutable(err error) bool { return r.Live != nil && apierrors.IsInvalid(err) }

// ImmutableFields returns the immutable fields that made an update fail, if any.
// The server has no error code for that. So the test is whether it would accept
// the same object as a new one, and createErr is the result of that dry run. An
// error means that the dry run was inconclusive.
func (r *Request) ImmutableFields(updateErr, createErr error) ([]string, error) {
	switch {
	case createErr == nil, apierrors.IsAlreadyExists(createErr):
	case apierror.OnlyAllocated(createErr), apierror.QuotaExceeded(createErr): // only the live object itself blocks the create
	case apierror.Refused(createErr):
		return nil, nil
	default:
		return nil, createErr
	}
	var fields []string
	for _, field := range apierror.InvalidFields(updateErr) {
		fields = append(fields, r.narrow(field)...)
	}
	slices.Sort(fields)
	return slices.Compact(fields), nil
}

// narrow names the changed fields of a spec that the server refuses as a whole.
func (r *Request) narrow(refused string) []string {
	if refused != "spec" {
		return []string{refused}
	}
	mutable := []string{"replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit", "persistentVolumeClaimRetentionPolicy", "minReadySeconds"}
	var fields []string
	for _, change := range r.Compare().Diff {
		if rest, ok := strings.CutPrefix(change.Path, "/spec/"); ok {
			if name, _, _ := strings.Cut(rest, "/"); r.Kind != "StatefulSet" || !slices.Contains(mutable, name) {
				fields = append(fields, "spec."+name)
			}
		}
	}
	if len(fields) == 0 {
		return []string{refused}
	}
	return fields
}

// ImmutableMessage says that fields cannot be changed.
func ImmutableMessage(fields []string) string {
	return fmt.Sprintf("%s cannot be changed in this way once the object exists", strings.Join(fields, ", "))
}
