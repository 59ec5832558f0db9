package deploy

import (
	"context"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/normalize"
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
		} else if normalize.IsTypeError(err) && r.schemaLags(s, dropped) {
			return markf(errWait, "the server has yet to take up the new schema of its CRD")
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
	if (len(r.earlierManagers(s.live)) > 0 || r.restamped(s.live) != nil) && s.live.GetAPIVersion() == obj.GetAPIVersion() {
		return r.merge(ctx, s, obj, opts)
	}
	answer, err := r.cluster.Apply(ctx, obj, opts)
	if mergeMayHelp(s, obj, err) {
		if merged, mergeErr := r.merge(ctx, s, obj, opts); mergeErr == nil || apierrors.IsConflict(mergeErr) {
			return merged, mergeErr
		}
	}
	return answer, err
}

// write applies the object.
func (r *run) write(ctx context.Context, s *shipment, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	answer, err := r.foldAndApply(ctx, s, obj)
	if !mergeMayHelp(s, obj, err) {
		return answer, err
	}
	merged, mergeErr := r.merge(ctx, s, obj, WriteOptions{Manager: r.opts.FieldManager})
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
	if err := r.fold(ctx, s); err != nil {
		return nil, err
	}
	if err := r.hold(ctx); err != nil {
		return nil, err
	}
	if obj.GetResourceVersion() != "" && s.live != nil {
		obj.SetResourceVersion(s.live.GetResourceVersion()) // only our own writes came between
	}
	return r.cluster.Apply(ctx, obj, WriteOptions{Manager: r.opts.FieldManager})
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
