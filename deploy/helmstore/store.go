package helmstore

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
)

// Selector is the label selector that matches every Secret of a [Store]. A
// cache that the store reads through must hold at least these.
const Selector = "owner in (" + recordOwner + "," + stateOwner + ")"

const (
	// maxSize is the API server's limit on the data of a Secret.
	maxSize      = 1 << 20
	fieldManager = "safehelm"
)

// A Cluster is the part of a [deploy.Cluster] that a [Store] needs.
type Cluster interface {
	deploy.Reader
	deploy.Writer
}

// A Store is a [deploy.Store] in a cluster's Secrets. It is safe for
// concurrent use.
type Store struct {
	cluster Cluster
	reader  deploy.Reader
}

var (
	_ deploy.Store        = (*Store)(nil)
	_ deploy.CachingStore = (*Store)(nil)
)

// New returns a store in the Secrets of cluster.
func New(cluster Cluster) *Store {
	return &Store{cluster: cluster, reader: cluster}
}

// WithReader implements [deploy.CachingStore]. What a write has to read, it
// still reads from the cluster.
func (s *Store) WithReader(r deploy.Reader) deploy.Store {
	return &Store{cluster: s.cluster, reader: r}
}

// put creates a Secret that has no resourceVersion, and updates one that has.
func (s *Store) put(ctx context.Context, secret *unstructured.Unstructured, opts deploy.PutOptions) (*unstructured.Unstructured, error) {
	write := deploy.WriteOptions{Manager: fieldManager, DryRun: opts.DryRun}
	if secret.GetResourceVersion() == "" {
		return s.cluster.Create(ctx, secret, write)
	}
	return s.cluster.Update(ctx, secret, write)
}

// delete is never unconditional: a caller with no precondition has not seen
// the Secret, so one that exists is a conflict.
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
	return apierrors.NewConflict(schema.GroupResource{Resource: "secrets"}, ref.Name, errors.New("it has changed since it was read"))
}

func unreadable(ref deploy.Ref, cause error) error {
	return fmt.Errorf("%s: %w: %w", ref.Key, deploy.ErrUnreadable, cause)
}

// secretRef addresses one of the Secrets of the release at a location.
func secretRef(at deploy.Location, name string) (deploy.Ref, error) {
	key := bundle.Key{Kind: "Secret", Namespace: at.Namespace, Name: name}
	return deploy.Ref{Key: key, Version: "v1"}, bundle.ValidateName(at.Name, at.Namespace)
}

func newSecret(ref deploy.Ref, secretType string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1",
		"kind":       "Secret",
		"metadata":   map[string]any{"namespace": ref.Namespace, "name": ref.Name},
		"type":       secretType,
	}}
}

func setData(secret *unstructured.Unstructured, key string, value []byte) {
	data, ok := secret.Object["data"].(map[string]any)
	if !ok {
		data = map[string]any{}
		secret.Object["data"] = data
	}
	data[key] = base64.StdEncoding.EncodeToString(value)
}

func dataOf(secret *unstructured.Unstructured, key string) ([]byte, error) {
	data, _ := secret.Object["data"].(map[string]any)
	value, ok := data[key]
	if !ok {
		return nil, fmt.Errorf("it has no key %q", key)
	}
	text, _ := value.(string) // an empty value may arrive as null
	return base64.StdEncoding.DecodeString(text)
}
