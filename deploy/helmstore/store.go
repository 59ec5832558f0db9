package helmstore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
)

// Selector is the label selector that matches every object of a [Store]. A
// cache that the store reads through must hold at least these.
const Selector = "owner in (" + recordOwner + "," + stateOwner + ")"

const (
	// maxSize is the API server's limit on the data of a Secret or a ConfigMap.
	maxSize      = 1 << 20
	fieldManager = "safehelm"
)

// A Cluster is the part of a [deploy.Cluster] that a [Store] needs.
type Cluster interface {
	deploy.Reader
	deploy.Writer
}

// A Store is a [deploy.Store] in a cluster's Secrets or ConfigMaps. It is
// safe for concurrent use.
type Store struct {
	cluster Cluster
	reader  deploy.Reader
	driver  driver
}

var (
	_ deploy.Store        = (*Store)(nil)
	_ deploy.CachingStore = (*Store)(nil)
	_ deploy.ObjectStore  = (*Store)(nil)
)

// New returns a store in the Secrets of cluster.
func New(cluster Cluster) *Store {
	return &Store{cluster: cluster, reader: cluster, driver: secrets}
}

// NewConfigMaps returns a store in the ConfigMaps of cluster, like Helm's
// configmap driver. Whoever may read those can read the releases' secrets.
func NewConfigMaps(cluster Cluster) *Store {
	return &Store{cluster: cluster, reader: cluster, driver: configMaps}
}

// WithReader implements [deploy.CachingStore]. Writes still read from the cluster,
// not through the cache.
func (s *Store) WithReader(r deploy.Reader) deploy.Store {
	return &Store{cluster: s.cluster, reader: r, driver: s.driver}
}

// Kind implements [deploy.ObjectStore].
func (s *Store) Kind() schema.GroupKind { return schema.GroupKind{Kind: string(s.driver)} }

// put creates an object that has no resourceVersion, and updates one that has.
func (s *Store) put(ctx context.Context, obj *unstructured.Unstructured, opts deploy.PutOptions) (*unstructured.Unstructured, error) {
	write := deploy.WriteOptions{Manager: fieldManager, DryRun: opts.DryRun}
	if obj.GetResourceVersion() == "" {
		return s.cluster.Create(ctx, obj, write)
	}
	return s.cluster.Update(ctx, obj, write)
}

// delete is never unconditional: a caller with no precondition has not seen
// the object, so one that exists is a conflict.
func (s *Store) delete(ctx context.Context, ref deploy.Ref, opts deploy.DeleteOptions) error {
	if opts.UID != "" || opts.ResourceVersion != "" {
		return s.cluster.Delete(ctx, ref, opts)
	}
	if _, err := s.cluster.Get(ctx, ref); err != nil {
		return err
	}
	return conflict(ref)
}

func conflict(ref deploy.Ref) error {
	return apierrors.NewConflict(schema.GroupResource{Resource: strings.ToLower(ref.Kind) + "s"}, ref.Name, errors.New("it has changed since it was read"))
}

func unreadable(ref deploy.Ref, cause error) error {
	return fmt.Errorf("%s: %w: %w", ref.Key, deploy.ErrUnreadable, cause)
}
