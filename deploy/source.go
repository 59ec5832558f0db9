package deploy

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// prepare reads a source's inputs for this cluster.
func (r *run) prepare(ctx context.Context, source bundle.Source) (bundle.Input, error) {
	return prepare(ctx, source, bundle.Request{Name: r.id.Name, Namespace: r.id.Namespace, KubeVersion: r.discovery.Version})
}

func prepare(ctx context.Context, source bundle.Source, req bundle.Request) (bundle.Input, error) {
	if source == nil {
		return bundle.Input{}, markf(ErrInvalid, "it has no source")
	}
	input, err := source.Prepare(ctx, req)
	if err == nil && (input.Digest == "" || input.Render == nil) {
		err = fmt.Errorf("%w: the source gave neither an input nor an error", bundle.ErrInvalid)
	}
	return input, sourceError(err)
}

func sourceError(err error) error {
	if errors.Is(err, bundle.ErrInvalid) {
		return mark(ErrInvalid, err)
	}
	return mark(ErrSource, err)
}

func (r *run) environment(revision int, action safety.Action) bundle.Environment {
	discovery := r.discovery
	return bundle.Environment{
		Revision: revision, Upgrade: action == safety.Upgrade,
		APIVersions: discovery.APIVersions, ExpectCRDs: r.policy().For(action).CRDs != safety.CRDsSkip,
		Lookup: r.lookup,
		Namespaced: func(kind schema.GroupKind) (namespaced, known bool) {
			info, known := discovery.Kinds[kind]
			return info.Namespaced, known
		},
	}
}

// render returns the content of one revision.
func (r *run) render(ctx context.Context, input bundle.Input, revision int, action safety.Action) (bundle.Content, error) {
	if err := r.refresh(ctx); err != nil {
		return bundle.Content{}, err
	}
	return render(ctx, r.id, input, r.environment(revision, action))
}

func render(ctx context.Context, id ID, input bundle.Input, env bundle.Environment) (bundle.Content, error) {
	sealed, err := input.Render(ctx, env)
	if err != nil {
		return bundle.Content{}, sourceError(err)
	}
	content, err := sealed.Content()
	if err == nil && (content.Name != id.Name || content.Namespace != id.Namespace) {
		err = fmt.Errorf("%w: it is for another release", bundle.ErrInvalid)
	}
	if err == nil && content.Delivery != nil && content.Delivery.Remove {
		err = fmt.Errorf("%w: it is a removal, not a desired state", bundle.ErrInvalid)
	}
	return content, sourceError(err)
}

// lookup backs the template function of that name.
func (r *run) lookup(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) ([]*unstructured.Unstructured, error) {
	if name == "" {
		objects, err := r.cluster.List(ctx, Query{Kind: kind, Namespace: namespace})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return objects, err
	}
	key := bundle.Key{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
	obj, err := r.cluster.Get(ctx, Ref{Key: key, Version: kind.Version})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return []*unstructured.Unstructured{obj}, nil
}
