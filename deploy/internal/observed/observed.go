// Package observed holds what one call has read of a cluster, as plain data for
// the packages that decide.
package observed

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// A ReadResult is the result of reading one object. Both fields are nil if the
// object does not exist.
type ReadResult struct {
	Object *unstructured.Unstructured
	Err    error
}

// Absent reports whether the object is known not to exist.
func (r ReadResult) Absent() bool { return r.Object == nil && r.Err == nil }

// Objects has the objects that have been read. An object that has not been read
// appears absent.
type Objects map[bundle.Key]ReadResult

// UIDs returns the UIDs of the objects in keys that exist.
func (o Objects) UIDs(keys map[bundle.Key]bool) map[types.UID]bool {
	uids := make(map[types.UID]bool, len(keys))
	for key := range keys {
		if live := o[key].Object; live != nil {
			uids[live.GetUID()] = true
		}
	}
	return uids
}

// Existing returns the objects that exist, in no order.
func (o Objects) Existing() []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, 0, len(o))
	for _, read := range o {
		if read.Object != nil {
			objects = append(objects, read.Object)
		}
	}
	return objects
}

// A Kind describes a served kind. It converts from deploy.KindInfo.
type Kind struct {
	// Versions are the served versions, the preferred one first.
	Versions   []string
	Namespaced bool
}

// APIs are what a cluster serves.
type APIs struct {
	// Kind returns the zero Kind for one that is not served.
	Kind func(schema.GroupKind) Kind
	// Unavailable lists the groups that did not answer.
	Unavailable []string
}

// Serves reports whether ref's kind is served in its version.
func (a APIs) Serves(ref object.Ref) bool {
	return slices.Contains(a.Kind(ref.GroupKind()).Versions, ref.Version)
}

// Address returns ref in a version that is served. The error is a
// NoKindMatchError if there is none, and another if that cannot be known.
func (a APIs) Address(ref object.Ref) (object.Ref, error) {
	switch versions := a.Kind(ref.GroupKind()).Versions; {
	case slices.Contains(versions, ref.Version):
	case len(versions) > 0:
		ref.Version = versions[0]
	case slices.Contains(a.Unavailable, ref.Group):
		return ref, apierrors.NewServiceUnavailable(fmt.Sprintf("the API group %q does not answer", ref.Group))
	default:
		return ref, &meta.NoKindMatchError{GroupKind: ref.GroupKind(), SearchedVersions: []string{ref.Version}}
	}
	return ref, nil
}
