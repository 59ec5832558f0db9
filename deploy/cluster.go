package deploy

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
)

// A Cluster is a Kubernetes API server. Package kube has the real one, and
// package deploytest has one in memory and the suite that both must pass.
//
// Errors are the server's own, for package k8s.io/apimachinery/pkg/api/errors
// to classify. A kind or version that is not served is a NoKindMatchError of
// package k8s.io/apimachinery/pkg/api/meta, never NotFound. Implementations are
// safe for concurrent use, and modify no argument.
type Cluster interface {
	Reader
	Writer
	Migrator
	Discoverer
}

// A Reader reads objects. Callers do not modify what it returns, so a cache
// need not copy. The namespace of a cluster-scoped kind is ignored.
type Reader interface {
	Get(ctx context.Context, ref Ref) (*unstructured.Unstructured, error)
	// List returns every match, each with its apiVersion and kind.
	List(ctx context.Context, query Query) ([]*unstructured.Unstructured, error)
}

// A Writer changes objects, and returns them as the server now has them.
// A resourceVersion in the object is a precondition.
type Writer interface {
	Create(ctx context.Context, obj *unstructured.Unstructured, opts WriteOptions) (*unstructured.Unstructured, error)
	Update(ctx context.Context, obj *unstructured.Unstructured, opts WriteOptions) (*unstructured.Unstructured, error)
	// Apply is a forced server-side apply.
	Apply(ctx context.Context, obj *unstructured.Unstructured, opts WriteOptions) (*unstructured.Unstructured, error)
	// Patch applies an RFC 7386 merge patch.
	Patch(ctx context.Context, ref Ref, patch []byte, opts WriteOptions) (*unstructured.Unstructured, error)
	Delete(ctx context.Context, ref Ref, opts DeleteOptions) error
}

// A Migrator moves objects from client-side patches, which Helm 3 uses, to
// server-side apply. Both methods fail with a conflict if the object has changed
// since live was read.
type Migrator interface {
	// Merge sends Helm 3's three-way patch: strategic for built-in kinds and
	// a merge patch for the rest. Previous is the object as last rendered,
	// or nil if that is unknown.
	Merge(ctx context.Context, previous, desired, live *unstructured.Unstructured, opts WriteOptions) (*unstructured.Unstructured, error)
	// Fold moves the fields that the named managers own, by update or by apply, into
	// the apply entry of opts.Manager. It reads the managed fields from live, from
	// which the caller may have removed some. Subresource entries stay. With nothing
	// to move, it returns live and makes no request.
	Fold(ctx context.Context, live *unstructured.Unstructured, managers []string, opts WriteOptions) (*unstructured.Unstructured, error)
}

// A Discoverer reports which APIs a cluster serves.
type Discoverer interface {
	// Discover may answer from a cache unless opts.Fresh is set. A group that does not
	// answer is not an error: it is listed in the result. Callers do not modify the
	// result.
	Discover(ctx context.Context, opts DiscoverOptions) (*Discovery, error)
}

// A LogReader is a [Cluster] that can also read logs, for the report of a
// failed hook or a container that crashes.
type LogReader interface {
	// Logs returns what a container wrote.
	Logs(ctx context.Context, query LogQuery) (string, error)
}

// A LogQuery selects the log of one container.
type LogQuery struct {
	Namespace, Pod string
	// Container may be empty if the pod has only one.
	Container string
	// Lines, if positive, is how many of the last lines are wanted. Otherwise all are.
	Lines int
	// Previous selects the run before the container's last restart.
	Previous bool
}

// A Ref is an object's key and the API version in which to request it.
type Ref struct {
	bundle.Key
	Version string `json:"version"`
}

// RefOf returns the Ref of obj.
func RefOf(obj *unstructured.Unstructured) Ref { return Ref(object.RefOf(obj)) }

// GroupVersionKind returns the object's group, version and kind.
func (r Ref) GroupVersionKind() schema.GroupVersionKind { return object.Ref(r).GroupVersionKind() }

// A Query selects objects of one kind.
type Query struct {
	Kind schema.GroupVersionKind
	// Namespace is empty for all namespaces.
	Namespace string
	// Labels must all be present with these values. An invalid label is an
	// error: it never becomes selector syntax.
	Labels map[string]string
	// Fields is a field selector, whose terms must all hold. It only saves work,
	// so a Reader may ignore it, and callers check what they get.
	Fields map[string]string
	// MetadataOnly says that the caller will read nothing but metadata.
	MetadataOnly bool
}

// WriteOptions are the options of a write.
type WriteOptions struct {
	// Manager is the field manager.
	Manager string
	// DryRun has the server compute the result and store nothing.
	DryRun bool
}

// DeleteOptions are the options of a deletion.
type DeleteOptions struct {
	// UID and ResourceVersion, where set, are preconditions.
	UID             types.UID
	ResourceVersion string
	// Propagation defaults to background.
	Propagation metav1.DeletionPropagation
	DryRun      bool
}

// DiscoverOptions are the options of [Discoverer.Discover].
type DiscoverOptions struct {
	Fresh bool
}

// Discovery is what a cluster serves.
type Discovery struct {
	// Version is the server's version, such as "v1.34.3".
	Version string
	// Minor is the server's own spelling, such as "34+". It may be empty.
	Minor string
	// Kinds has the kinds of top-level resources.
	Kinds map[schema.GroupKind]KindInfo
	// APIVersions is the list that Helm gives templates, sorted: each
	// "group/version" and "group/version/Kind".
	APIVersions []string
	// Unavailable lists the groups that did not answer. A kind of such a group may
	// exist even though Kinds lacks it.
	Unavailable []string
}

// KindInfo describes a served kind.
type KindInfo struct {
	// Versions are the served versions, the preferred one first.
	Versions   []string
	Namespaced bool
}
