package render

import (
	"context"

	"github.com/safehelm/safehelm/render/bundle"
)

// Unsealed returns what src renders, even where it is not Kubernetes objects,
// as in many of Helm's own test charts.
func Unsealed(ctx context.Context, src bundle.Source, req bundle.Request) (bundle.Content, error) {
	in, err := src.(*source).prepare(ctx, req)
	if err != nil {
		return bundle.Content{}, err
	}
	return in.content(ctx, bundle.Environment{})
}

// Manifests is what Print prints.
var Manifests = manifests
