package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A renderer renders a release's source for this cluster.
type renderer struct {
	id   ID
	view *view
	// exclusions are those of the release, and may be nil.
	exclusions *drift.Matcher
}

// prepare reads a source's inputs, and renders nothing yet.
func (r *renderer) prepare(ctx context.Context, s *state.State, source bundle.Source) (bundle.Input, error) {
	return prepare(ctx, source, bundle.Request{Name: r.id.Name, Namespace: r.id.Namespace, KubeVersion: r.view.served.Version, Engine: s.LastEngine()})
}

func (r *renderer) environment(revision int, action safety.Action, s *state.State) bundle.Environment {
	served := r.view.served
	return bundle.Environment{
		Revision: revision, Upgrade: action == safety.Upgrade,
		APIVersions: served.APIVersions, Unavailable: served.Unavailable, ExpectCRDs: s.Settings.Policy.For(action).CRDs != safety.CRDsSkip,
		KubeMinor: served.Minor, ChartVersion: s.Op.ChartVersion, Lookup: r.lookup,
		Namespaced: func(kind schema.GroupKind) (namespaced, known bool) {
			info, known := served.Kinds[kind]
			return info.Namespaced, known
		},
	}
}

// environmentOf returns the environment in which a record's revision was rendered.
func (r *renderer) environmentOf(record *Record, s *state.State) bundle.Environment {
	if record.Number == 1 || record.Number == s.Op.Revision && s.Op.Action == safety.Install {
		return r.environment(record.Number, safety.Install, s)
	}
	return r.environment(record.Number, safety.Upgrade, s)
}

// renderAsRecorded renders input in the environment of a record's revision. It
// returns the render if it needs no upgrade, and otherwise nil. sameInput says
// that the record is known to come from this input, so only the cluster can have
// changed.
func (r *renderer) renderAsRecorded(ctx context.Context, input bundle.Input, record *Record, s *state.State, sameInput bool) (*bundle.Content, error) {
	env := r.environmentOf(record, s)
	content, err := render(ctx, r.id, input, env)
	same := false
	if err == nil {
		content.APIs = watchedAPIs(input, content)
		// With the same input and the same APIs, a difference could only come from the
		// revision's number or a lookup, and neither is a reason to upgrade.
		if same = input.Digest == s.Op.Input && maps.Equal(content.APIs, s.Op.APIs); !same {
			same, err = r.isRecorded(ctx, record, content)
		}
	}
	// A chart may supply an API only where it is missing. Upgrading would delete the
	// API, and the next render would add it again, for ever.
	if err == nil && !same && sameInput {
		same, err = desired.DropsOwnAPI(desired.Documents{Manifest: content.Manifest, Hooks: content.Hooks}, documentsOf(record), content.APIs)
	}
	// During the install, lookup found none of the release's own objects, such as a
	// password whose checksum is in a pod template. Try a render without lookup too.
	if env.Lookup = nil; !same && !env.Upgrade && (err == nil || errors.Is(err, ErrInvalid)) {
		if content, err = render(ctx, r.id, input, env); err == nil {
			same, err = r.isRecorded(ctx, record, content)
		}
	}
	if same {
		return &content, nil
	} else if errors.Is(err, ErrInvalid) {
		return nil, nil // planning the upgrade reports the error, if it recurs
	}
	return nil, err
}

// watchedAPIs returns the APIs whose appearance or removal is a reason to render
// again. A bundle that no hub sent cannot be rendered again, and so has none.
func watchedAPIs(input bundle.Input, content bundle.Content) map[string]bool {
	if content.Offline && input.Sequence == 0 {
		return nil
	}
	return content.APIs
}

func (r *renderer) isRecorded(ctx context.Context, record *Record, content bundle.Content) (bool, error) {
	sameValues := len(content.Values)+len(record.Values) == 0 || reflect.DeepEqual(content.Values, record.Values)
	if content.Chart.Name != record.Chart.Name || content.Chart.Version != record.Chart.Version || !sameValues {
		return false, nil
	}
	return r.sameObjects(ctx, desired.Documents{Manifest: content.Manifest, Hooks: content.Hooks}, record, content.Unstable)
}

// sameObjects reports whether rendered documents have the objects and hooks of a record's revision.
func (r *renderer) sameObjects(ctx context.Context, docs desired.Documents, record *Record, unstable []bundle.Fields) (bool, error) {
	differences, err := desired.Differences(docs, documentsOf(record), unstable)
	if err != nil {
		return false, err
	}
	return desired.OnlyUnrecorded(differences, r.exclusions, func(ref object.Ref) (*unstructured.Unstructured, error) {
		if ref.Namespace = cmp.Or(ref.Namespace, r.id.Namespace); !r.view.apis().Kind(ref.GroupKind()).Namespaced {
			ref.Namespace = ""
		}
		return r.view.readOne(ctx, ref)
	})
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
