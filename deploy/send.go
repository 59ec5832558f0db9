package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/normalize"
	"github.com/safehelm/safehelm/render/bundle"
)

const (
	// maxConflicts bounds how often an object is read again because it keeps changing.
	maxConflicts = 5
	// editor is the field manager of the writes that are not the chart's.
	editor = "safehelm"
)

// A shipment is one object on its way to the server. Workers send shipments
// concurrently, and each changes only its own.
type shipment struct {
	*object
	opts drift.Options
	// live is the object that it was last sent over, or nil.
	live *unstructured.Unstructured
	// previous is the object as an earlier revision rendered it, or nil.
	previous *unstructured.Unstructured
	// answer is what the server made of it.
	answer *unstructured.Unstructured
}

// ship returns a shipment for an object that has been inspected.
func (r *run) ship(o *object, upgrade bool) *shipment {
	return &shipment{
		object: o, live: r.live[o.Key].object,
		opts: drift.Options{Exclusions: r.matcher, Manager: r.opts.FieldManager, Autoscaled: r.autoscaled(o.Key), Upgrade: upgrade},
	}
}

// recall gives shipments their previous renders, which a three-way patch needs.
func (r *run) recall(ctx context.Context, shipments []*shipment) error {
	if r.state.Good == 0 || !r.hasRevision(r.state.Good) ||
		!slices.ContainsFunc(shipments, func(s *shipment) bool { return len(r.earlierManagers(s.live)) > 0 }) {
		return nil
	}
	record, err := r.record(ctx, r.state.Good)
	if err != nil {
		return err
	}
	t, err := r.decodeRecord(ctx, record)
	if err != nil {
		return err
	}
	previous := make(map[bundle.Key]*object, len(t.objects))
	for _, o := range t.objects {
		previous[o.Key] = o
	}
	for _, s := range shipments {
		if o := previous[s.Key]; o != nil {
			s.previous = o.body
		}
	}
	return nil
}

// earlierManagers returns the managers whose fields have to be folded into ours.
func (r *run) earlierManagers(live *unstructured.Unstructured) []string {
	if live == nil {
		return nil
	}
	var managers []string
	for _, entry := range items(live.Object, "metadata", "managedFields") {
		manager := textIn(entry, "manager")
		switch {
		case textIn(entry, "subresource") != "":
		case manager == r.opts.FieldManager && entry["operation"] == string(metav1.ManagedFieldsOperationApply):
		case manager == r.opts.FieldManager, slices.Contains(r.opts.EarlierManagers, manager),
			field(entry, "fieldsV1", "f:metadata", "f:annotations", "f:"+helmmeta.NameAnnotation) != nil:
			managers = append(managers, manager)
		}
	}
	return managers
}

// A sender makes one try at a request, with the object as it is to be sent.
type sender func(ctx context.Context, s *shipment, obj *unstructured.Unstructured) (*unstructured.Unstructured, error)

// send ships an object with its excluded fields as they are live. It tries
// again if those change meanwhile, and without the fields that the server
// would have dropped from Helm 3's request.
func (r *run) send(ctx context.Context, s *shipment, how sender) error {
	for conflicts := 0; ; {
		preserved := drift.Preserve(s.body, s.live, s.opts)
		if preserved.Whole && s.live != nil {
			s.answer = s.live
			return nil
		}
		var err error
		if s.answer, err = how(ctx, s, preserved.Object); err == nil {
			return nil
		}
		if apierrors.IsConflict(err) && conflicts < maxConflicts {
			conflicts++
			if err = r.reread(ctx, s); err != nil {
				return err
			}
			continue
		}
		trimmed := s.body.DeepCopy()
		dropped, ok := normalize.DropUndeclared(trimmed, err)
		if !ok {
			return err
		}
		s.body, s.undeclared = trimmed, append(s.undeclared, dropped...)
	}
}

func (r *run) reread(ctx context.Context, s *shipment) error {
	live, err := r.get(ctx, s.Ref)
	if err != nil {
		return err
	}
	if live != nil && s.live != nil && helmmeta.Owner(live) != helmmeta.Owner(s.live) && helmmeta.Owner(live) != helmmeta.Owner(s.body) {
		return errors.New("it changed hands while it was being written")
	}
	s.live = live
	return nil
}

// probe asks what an apply would do, and nothing else.
func (r *run) probe(ctx context.Context, _ *shipment, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return r.cluster.Apply(ctx, obj, WriteOptions{Manager: r.opts.FieldManager, DryRun: true})
}

// rehearse asks what [run.write] would do. Until an earlier tool's fields are
// folded, which is a write, an apply would keep them all, so Helm 3's patch
// stands in for it.
func (r *run) rehearse(ctx context.Context, s *shipment, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	opts := WriteOptions{Manager: r.opts.FieldManager, DryRun: true}
	if len(r.earlierManagers(s.live)) > 0 && s.live.GetAPIVersion() == obj.GetAPIVersion() {
		return r.cluster.Merge(ctx, s.previous, obj, s.live, opts)
	}
	answer, err := r.cluster.Apply(ctx, obj, opts)
	if mergeMayHelp(s, obj, err) {
		if merged, mergeErr := r.cluster.Merge(ctx, s.previous, obj, s.live, opts); mergeErr == nil || apierrors.IsConflict(mergeErr) {
			return merged, mergeErr
		}
	}
	return answer, err
}

// write applies the object.
func (r *run) write(ctx context.Context, s *shipment, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if err := r.hold(ctx); err != nil {
		return nil, err
	}
	answer, err := r.foldAndApply(ctx, s, obj)
	if !mergeMayHelp(s, obj, err) {
		return answer, err
	}
	merged, mergeErr := r.cluster.Merge(ctx, s.previous, obj, s.live, WriteOptions{Manager: r.opts.FieldManager})
	switch {
	case mergeErr == nil:
		s.live = merged
		return r.foldAndApply(ctx, s, obj)
	case refused(mergeErr):
		return nil, err
	}
	return nil, mergeErr
}

// mergeMayHelp reports whether an apply may have failed on a default that no
// manager owns, such as the rollingUpdate of a strategy that is now Recreate.
// Only a strategic merge patch can clear it.
func mergeMayHelp(s *shipment, obj *unstructured.Unstructured, err error) bool {
	return s.live != nil && s.live.GetAPIVersion() == obj.GetAPIVersion() && apierrors.IsInvalid(err)
}

func (r *run) foldAndApply(ctx context.Context, s *shipment, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	opts := WriteOptions{Manager: r.opts.FieldManager}
	if managers := r.earlierManagers(s.live); len(managers) > 0 {
		folded, err := r.cluster.Fold(ctx, s.live, managers, opts)
		if err != nil {
			return nil, err
		}
		s.live = folded
	}
	if obj.GetResourceVersion() != "" && s.live != nil {
		obj.SetResourceVersion(s.live.GetResourceVersion()) // only our own writes came between
	}
	return r.cluster.Apply(ctx, obj, opts)
}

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

// settled reports whether the stored verdict shows that there is nothing to send.
func (r *run) settled(s *shipment, e *entry) bool {
	return e != nil && s.live != nil && e.Verdict.Desired == s.digest && e.Verdict.Live == drift.Fingerprint(s.live) &&
		(s.opts.Autoscaled || !e.Verdict.Autoscaled) &&
		!slices.ContainsFunc(r.state.Settings.Exclusions, func(x drift.Exclusion) bool { return x.DriftOnly })
}

// inSync reports whether it is plain, without asking, that a write would change nothing.
func (s *shipment) inSync() bool {
	if s.live == nil {
		return false
	}
	result := drift.Compare(s.body, s.live, s.opts)
	return result.Certain && len(result.Diff) == 0
}

// verdict is that on an object that is as desired, but for what others have added.
func (s *shipment) verdict(live *unstructured.Unstructured) verdict {
	v := verdict{Desired: s.digest, Autoscaled: s.opts.Autoscaled}
	if s.live == nil || drift.WithoutAdditions(s.body, live, s.opts) == nil {
		v.Live = drift.Fingerprint(live)
	}
	return v
}
