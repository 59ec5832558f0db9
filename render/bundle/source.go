package bundle

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Source is where a release's desired state comes from.
type Source interface {
	// Prepare reads the source's inputs, once, without rendering. It runs on
	// every reconcile, so it should be cheap.
	Prepare(ctx context.Context, req Request) (Input, error)
}

// SourceFunc adapts a function to a [Source], such as one that loads its chart
// only when it is asked, so that a failure to load is reported in the release's
// result.
type SourceFunc func(ctx context.Context, req Request) (Input, error)

// Prepare implements [Source].
func (f SourceFunc) Prepare(ctx context.Context, req Request) (Input, error) { return f(ctx, req) }

// A Request names the release that a [Source] is to be prepared for.
type Request struct {
	_ [0]func() // not comparable, so that it can gain a list

	Name, Namespace string
	// KubeVersion is the cluster's version, as in "v1.34.3". Empty means the version
	// that this library's client-go was released with.
	KubeVersion string
	// Engine names the engine that last rendered the release, such as [Helm4].
	// It is empty for a new release.
	Engine string
}

// An Input is a source that has been read, and is ready to render.
type Input struct {
	// Digest identifies the inputs. The release is upgraded when it changes.
	Digest string
	// Engine and EngineChosen are as they will be in the [Content].
	Engine       string
	EngineChosen bool
	// Aliases, if not nil, returns the digests that the same inputs have on nearby
	// minor versions of Kubernetes. A release that has one of them is upgraded only
	// if it now renders differently.
	Aliases func() []string
	// Sequence is the [Delivery.Sequence] of a hub's bundle, or 0.
	Sequence int64
	// Render checks and renders the inputs that Digest covers. It returns a
	// complete bundle or an error, never both, and may be called more than once.
	Render func(ctx context.Context, env Environment) (*Bundle, error)
	// Fingerprint, if not nil, returns a text that changes whenever Render might
	// give another result for the same Digest and Environment, as under stricter
	// checks. With it, input that was held or refused need not be rendered again.
	Fingerprint func(ctx context.Context) string
	// Tracer is optional. Without one, the causes of a plan's risks are inferred
	// from the values alone.
	Tracer Tracer
}

// A Tracer lets a plan trace a risk to the values that cause it.
type Tracer interface {
	// Origin returns the file, or other layer, and the line that set the value
	// at a JSON Pointer. Either is zero if it is not known.
	Origin(pointer string) (source string, line int)
	// RenderWith returns the CRDs, manifest and hooks that the input would have
	// with other values. It does not check the values, and its result is never
	// deployed. It wraps [ErrInvalid] if the chart cannot render them.
	RenderWith(ctx context.Context, env Environment, values map[string]any) (Manifest, error)
}

// An Environment has the facts that a render can see, but that the input digest
// does not cover. The zero value is a first install with no cluster.
type Environment struct {
	// Revision is .Release.Revision. Zero means 1.
	Revision int
	Upgrade  bool
	// KubeMinor is the minor version as the server reports it, such as "34+".
	// Empty means that of [Request.KubeVersion].
	KubeMinor string
	// ChartVersion is the chart version that another tool deployed. If that is this
	// chart's version plus the digest that Flux appends, the render keeps the
	// digest.
	ChartVersion string
	// APIVersions are the served APIs, both as "apps/v1" and as
	// "apps/v1/Deployment". Nil means Helm's built-in list.
	APIVersions []string
	// Unavailable lists the API groups that did not answer. If a template asks about
	// an API of such a group and does not find it, the render fails with a retryable
	// error.
	Unavailable []string
	// ExpectCRDs adds the APIs that the chart's crds/ folders define, because
	// they will be installed first.
	ExpectCRDs bool
	// Lookup backs the template function. Nil finds nothing.
	Lookup Lookup
	// Namespaced tells post-render steps the scope of a served kind. Without
	// it they know only Kubernetes' own kinds and the chart's.
	Namespaced func(kind schema.GroupKind) (namespaced, known bool)
}

// A Lookup reads objects for templates: the named one, or all of the kind if
// name is empty. An object that does not exist is no result and no error.
type Lookup func(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) ([]*unstructured.Unstructured, error)

// Prepare makes a Bundle a [Source] for the release it was sealed for.
func (b *Bundle) Prepare(_ context.Context, req Request) (Input, error) {
	if err := b.check(); err != nil {
		return Input{}, err
	}
	h := b.header
	if h.name != req.Name || h.namespace != req.Namespace {
		return Input{}, fmt.Errorf("%w: it is for release %s/%s, not %s/%s", ErrInvalid, h.namespace, h.name, req.Namespace, req.Name)
	}
	if h.delivery != nil && h.delivery.Remove {
		return Input{}, fmt.Errorf("%w: it is a removal, not a desired state", ErrInvalid)
	}
	input := Input{
		Digest: h.input, Engine: h.engine, EngineChosen: h.engineChosen,
		Render:      func(context.Context, Environment) (*Bundle, error) { return b, nil },
		Fingerprint: func(context.Context) string { return b.digest() },
	}
	input.Aliases = func() []string {
		content, _ := b.Content() // it has been checked
		return content.Aliases
	}
	if h.delivery != nil {
		input.Sequence = h.delivery.Sequence
	}
	return input, nil
}
