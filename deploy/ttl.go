package deploy

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/render/bundle"
)

const ttlField = "ttlSecondsAfterFinished"

// withheld is an awaited Job that is created without its time to live, or it
// could vanish before its outcome is stored.
type withheld struct {
	Ref
	UID types.UID `json:"uid"`
	TTL int64     `json:"ttl"`
}

func withholdTTL(obj *unstructured.Unstructured) {
	if isJob(bundle.KeyOf(obj)) {
		unstructured.RemoveNestedField(obj.Object, "spec", ttlField)
	}
}

// noteWithheld remembers the time to live that a live Job lacks.
func (r *run) noteWithheld(desired, live *unstructured.Unstructured) {
	if ttl, ok := field(desired.Object, "spec", ttlField).(int64); ok && isJob(bundle.KeyOf(live)) && field(live.Object, "spec", ttlField) == nil {
		if w := (withheld{RefOf(live), live.GetUID(), ttl}); !slices.Contains(r.state.Withheld, w) {
			r.state.Withheld, r.dirty = append(r.state.Withheld, w), true
		}
	}
}

func (r *run) withholds(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(r.state.Withheld, func(w withheld) bool { return w.UID == live.GetUID() })
}

func everyJob(bundle.Key) bool { return true }

// restoreTTLs gives the Jobs that are due their time to live, once what is known of them is stored.
func (r *run) restoreTTLs(ctx context.Context, due func(bundle.Key) bool) error {
	for _, w := range slices.Clone(r.state.Withheld) {
		if !due(w.Key) {
			continue
		}
		store := r.hold
		if r.dirty {
			store = r.save
		}
		if err := store(ctx); err != nil {
			return err
		}
		// The UID keeps the patch from a later Job of the same name.
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{%q:%d}}`, w.UID, ttlField, w.TTL)
		_, err := r.cluster.Patch(ctx, w.Ref, patch, WriteOptions{Manager: r.opts.FieldManager})
		if err != nil && !refused(err) && !apierrors.IsConflict(err) {
			return fmt.Errorf("setting the time to live of %s: %w", w.Key, err)
		}
		r.state.Withheld, r.dirty = slices.DeleteFunc(r.state.Withheld, func(other withheld) bool { return other == w }), true
	}
	return nil
}
