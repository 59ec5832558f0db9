package state

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

const ttlField = "ttlSecondsAfterFinished"

// A WithheldTTL is the time to live of an awaited Job. The Job is created
// without it, or it could vanish before its outcome is stored.
type WithheldTTL struct {
	object.Ref
	UID types.UID `json:"uid"`
	TTL int64     `json:"ttl"`
}

// Patch returns the merge patch that sets the time to live. The UID keeps it
// from a later Job of the same name.
func (w WithheldTTL) Patch() []byte {
	return fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{%q:%d}}`, w.UID, ttlField, w.TTL)
}

// WithheldTTLs are those that are yet to be set.
type WithheldTTLs []WithheldTTL

// Has reports whether a live Job is among them.
func (ws WithheldTTLs) Has(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(ws, func(w WithheldTTL) bool { return w.UID == live.GetUID() })
}

// Unlisted returns the TTL that a live Job lacks, unless it is already listed.
func (ws WithheldTTLs) Unlisted(desired, live *unstructured.Unstructured) (_ WithheldTTL, ok bool) {
	ttl, wanted := ttlOf(desired)
	if !wanted {
		return WithheldTTL{}, false
	}
	w := WithheldTTL{object.RefOf(live), live.GetUID(), ttl}
	_, set := ttlOf(live)
	return w, !set && !slices.Contains(ws, w)
}

// WithoutTTL returns obj, or a copy of it if it is a Job that has a time to live.
func WithoutTTL(obj *unstructured.Unstructured) *unstructured.Unstructured {
	if _, ok := ttlOf(obj); ok {
		obj = obj.DeepCopy()
		unstructured.RemoveNestedField(obj.Object, "spec", ttlField)
	}
	return obj
}

func ttlOf(obj *unstructured.Unstructured) (seconds int64, ok bool) {
	seconds, ok = object.Field(obj.Object, "spec", ttlField).(int64)
	return seconds, ok && object.IsJob(bundle.KeyOf(obj))
}
