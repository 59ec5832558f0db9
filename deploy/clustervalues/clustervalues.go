// Package clustervalues reads a release's ConfigMaps and Secrets from a cluster.
// It is separate from package deploy so that deploy does not link Helm.
//
//	objects := clustervalues.NewReader(cluster, nil)
//	layer := values.ConfigMap(objects, "shop", "web-values", values.ObjectOptions{})
package clustervalues

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/values"
)

// NewReader returns a reader that asks cache first, unless that is nil.
//
// If the cache lacks an object, the reader asks the cluster. A cache may be
// behind, and an optional layer that was created a moment ago would be deployed as
// empty.
func NewReader(cluster, cache deploy.Reader) values.Reader {
	return values.ReaderFunc(func(ctx context.Context, ref values.Ref) (runtime.Object, error) {
		at := deploy.Ref(object.CoreRef(ref.Kind, ref.Namespace, ref.Name))
		if cache != nil {
			if obj, err := cache.Get(ctx, at); err == nil {
				return obj, nil
			}
		}
		return cluster.Get(ctx, at)
	})
}
