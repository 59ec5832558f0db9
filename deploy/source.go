package deploy

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A renderer renders a release's source for this cluster.
type renderer struct {
	id   ID
	view *view
}

// prepare reads a source's inputs, and renders nothing yet.
func (r *renderer) prepare(ctx context.Context, s *state.State, source bundle.Source) (bundle.Input, error) {
	return prepare(ctx, source, bundle.Request{Name: r.id.Name, Namespace: r.id.Namespace, KubeVersion: r.view.served.Version, Engine: s.LastEngine()})
}

func (r *renderer) environment(revision int, action safety.Action, s *state.State) bundle.Environment {
	served := r.view.served
	return bundle.Environment{
		Revision: revision, Upgrade: action == safety.Upgrade,
		APIVersions: served.APIVersions, ExpectCRDs: s.Settings.Policy.For(action).CRDs != safety.CRDsSkip,
		KubeMinor: served.Minor, ChartVersion: s.Op.ChartVersion, Lookup: r.lookup,
		Namespaced: func(kind schema.GroupKind) (namespaced, known bool) {
			info, known := served.Kinds[kind]
			return info.Namespaced, known
		},
	}
}

// environmentOf returns the environment in which a record's revision was rendered.
func (r *renderer) environmentOf(record *Record, s *state.State) bundle.Environment {
	if record.Number == 1 {
		return r.environment(1, safety.Install, s)
	}
	return r.environment(record.Number, safety.Upgrade, s)
}

// rendersRecord reports whether input renders what a record holds.
func (r *renderer) rendersRecord(ctx context.Context, input bundle.Input, record *Record, s *state.State) (bool, error) {
	env := r.environmentOf(record, s)
	same, err := r.rendersAs(ctx, input, env, record)
	if same || err != nil || env.Upgrade {
		return same, err
	}
	// An install looked up nothing of what it went on to create, such as a
	// password whose checksum it put into a pod template.
	env.Lookup = nil
	return r.rendersAs(ctx, input, env, record)
}

func (r *renderer) rendersAs(ctx context.Context, input bundle.Input, env bundle.Environment, record *Record) (bool, error) {
	content, err := render(ctx, r.id, input, env)
	if errors.Is(err, ErrInvalid) {
		return false, nil // the render of the upgrade decides
	} else if err != nil {
		return false, err
	}
	sameValues := len(content.Values)+len(record.Values) == 0 || reflect.DeepEqual(content.Values, record.Values)
	if content.Chart.Name != record.Chart.Name || content.Chart.Version != record.Chart.Version || !sameValues {
		return false, nil
	}
	return desired.Same(desired.Documents{Manifest: content.Manifest, Hooks: content.Hooks}, documentsOf(record), content.Unstable)
}

// lookup backs the template function of that name.
func (r *renderer) lookup(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) ([]*unstructured.Unstructured, error) {
	if name == "" {
		objects, err := r.view.reader.List(ctx, Query{Kind: kind, Namespace: namespace})
		if apierrors.IsNotFound(err) {
			return nil, nil
		}
		return objects, err
	}
	key := bundle.Key{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: name}
	obj, err := r.view.get(ctx, object.Ref{Key: key, Version: kind.Version})
	if obj == nil {
		return nil, err
	}
	return []*unstructured.Unstructured{obj}, nil
}

func prepare(ctx context.Context, source bundle.Source, req bundle.Request) (bundle.Input, error) {
	if source == nil {
		return bundle.Input{}, errkind.Errorf(ErrInvalid, "it has no source")
	}
	input, err := source.Prepare(ctx, req)
	if err == nil && (input.Digest == "" || input.Render == nil) {
		err = fmt.Errorf("%w: the source gave neither an input nor an error", bundle.ErrInvalid)
	}
	return input, sourceError(err)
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

func sourceError(err error) error {
	if errors.Is(err, bundle.ErrInvalid) {
		return errkind.Mark(ErrInvalid, err)
	}
	return errkind.Mark(ErrSource, err)
}

// receiptOf returns the zero receipt for input that came from no hub.
func receiptOf(input bundle.Input) state.Receipt {
	if input.Sequence == 0 {
		return state.Receipt{}
	}
	return state.Receipt{Sequence: input.Sequence, Delivered: input.Digest}
}
