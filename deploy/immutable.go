package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/safehelm/safehelm/drift"
)

// immutable returns the fields that cannot change, if they are why an update
// was refused. The server has no code for that, so the test is whether it
// would accept the same object as a new one.
func (r *run) immutable(ctx context.Context, s *shipment, err error) ([]string, error) {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if s.live == nil || !ok || !apierrors.IsInvalid(err) {
		return nil, nil
	}
	_, err = r.cluster.Create(ctx, s.body, WriteOptions{Manager: r.opts.FieldManager, DryRun: true})
	switch {
	case refused(err) && !onlyTaken(err) && !apierrors.IsForbidden(err):
		return nil, nil
	case err != nil && !refused(err) && !apierrors.IsAlreadyExists(err):
		return nil, err
	case apierrors.IsForbidden(err) && !strings.Contains(err.Error(), "exceeded quota"):
		return nil, nil
	}
	var fields []string
	if details := status.Status().Details; details != nil {
		for _, cause := range details.Causes {
			fields = append(fields, s.narrow(cause.Field)...)
		}
	}
	if len(fields) == 0 {
		return nil, nil
	}
	slices.Sort(fields)
	return slices.Compact(fields), nil
}

// onlyTaken reports whether a Service was refused for the addresses that its live self holds.
func onlyTaken(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.Status().Details == nil {
		return false
	}
	causes := status.Status().Details.Causes
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool {
		return !strings.Contains(c.Message, "already allocated")
	})
}

// narrow names the changed fields of a spec that the server refuses as a whole.
func (s *shipment) narrow(refused string) []string {
	if refused != "spec" {
		return []string{refused}
	}
	mutable := []string{"replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit", "persistentVolumeClaimRetentionPolicy", "minReadySeconds"}
	var fields []string
	for _, change := range drift.Compare(s.body, s.live, s.opts).Diff {
		if rest, ok := strings.CutPrefix(change.Path, "/spec/"); ok {
			if name, _, _ := strings.Cut(rest, "/"); s.Kind != "StatefulSet" || !slices.Contains(mutable, name) {
				fields = append(fields, "spec."+name)
			}
		}
	}
	if len(fields) == 0 {
		return []string{refused}
	}
	return fields
}

func immutableMessage(fields []string) string {
	return fmt.Sprintf("%s cannot be changed in this way once the object exists", strings.Join(fields, ", "))
}
