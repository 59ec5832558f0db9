package render

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/invalid"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

// A Step changes the rendered objects before they are sealed. It sees the
// manifest and the hooks, but not the files of crds/.
type Step interface {
	// Key identifies the step and its configuration in the input digest: a
	// release is upgraded when it changes, and only then is the step run again.
	// It must not be empty.
	Key() string
	// Run returns the objects to deploy. It may change, drop and add objects;
	// Helm's install order is restored afterwards. It may be called twice for
	// one render, and concurrently for different ones.
	//
	// An error that wraps [bundle.ErrInvalid] is not worth retrying.
	Run(ctx context.Context, release Release, objects []Object) ([]Object, error)
}

// An Object is a rendered object. Packages fmt and slog print only its identity.
type Object struct {
	*unstructured.Unstructured
	// Template is the file that rendered it: "web/templates/service.yaml".
	// It may be left empty on an object that a step adds.
	Template string

	origin *document
}

// Format implements [fmt.Formatter].
func (o Object) Format(f fmt.State, _ rune) {
	switch {
	case o.Unstructured == nil:
		_, _ = fmt.Fprint(f, "no object")
	case o.Template == "":
		_, _ = fmt.Fprint(f, bundle.KeyOf(o.Unstructured))
	default:
		_, _ = fmt.Fprintf(f, "%s (%s)", bundle.KeyOf(o.Unstructured), printable.Line(o.Template))
	}
}

// LogValue implements [slog.LogValuer].
func (o Object) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(o)) }

// Release is the release that a [Step] is run for.
type Release struct {
	Name, Namespace string

	scopes   scopes
	warnings *warnings
}

// NamespaceOf returns the namespace that obj will live in: its own, else the
// release's, and none if its kind is cluster-scoped. The result known is false for
// a kind that neither Kubernetes, the chart nor the cluster defines. Such a kind
// is assumed to be namespaced.
func (r Release) NamespaceOf(obj Object) (namespace string, known bool) {
	namespaced, known := r.scopes.of(obj.GroupVersionKind().GroupKind())
	switch {
	case known && !namespaced:
		return "", true
	case obj.GetNamespace() != "":
		return obj.GetNamespace(), known
	}
	return r.Namespace, known
}

// Warnf adds a warning to the bundle. It will be shown, so it must hold no secret.
func (r Release) Warnf(format string, args ...any) {
	if r.warnings != nil {
		r.warnings.addf(format, args...)
	}
}

// StepFunc returns a [Step] with the given key that calls run.
func StepFunc(key string, run func(ctx context.Context, release Release, objects []Object) ([]Object, error)) Step {
	return stepFunc{key: key, run: run}
}

type stepFunc struct {
	key string
	run func(context.Context, Release, []Object) ([]Object, error)
}

func (s stepFunc) Key() string { return s.key }

func (s stepFunc) Run(ctx context.Context, release Release, objects []Object) ([]Object, error) {
	return s.run(ctx, release, objects)
}

// builtin returns one of this package's steps, whose every failure is a fault
// of the input. Its key hashes config, which may hold secrets, and which is
// frozen with the input digest: strings in lists and maps, never a struct.
func builtin(name string, config any, run func(Release, []Object) ([]Object, error)) Step {
	data, _ := json.Marshal(config) // strings always encode
	key := fmt.Sprintf("%s:%x", name, sha256.Sum256(data))
	return StepFunc(key, func(_ context.Context, release Release, objects []Object) ([]Object, error) {
		objects, err := run(release, objects)
		if err != nil {
			return nil, invalid.Errorf("%s: %w", name, err)
		}
		return objects, nil
	})
}
