package values

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/safehelm/safehelm/internal/valuetree"
)

// A Ref names an object of apiVersion "v1".
type Ref struct {
	// Kind is "ConfigMap" or "Secret".
	Kind, Namespace, Name string
}

// A Reader gets ConfigMaps and Secrets, from whichever cluster holds them.
type Reader interface {
	// Get returns the object, typed or unstructured, which will not be modified.
	// Only the API server's NotFound error means that it is absent.
	Get(ctx context.Context, ref Ref) (runtime.Object, error)
}

// ReaderFunc adapts a function to [Reader].
type ReaderFunc func(ctx context.Context, ref Ref) (runtime.Object, error)

// Get calls f.
func (f ReaderFunc) Get(ctx context.Context, ref Ref) (runtime.Object, error) { return f(ctx, ref) }

// ObjectOptions say what to take from a ConfigMap or Secret. The zero value
// requires the object, and merges each of its keys as YAML, in sorted order.
type ObjectOptions struct {
	_ [0]func() // not comparable, so that it can gain a list

	// Key selects one key. It must exist if the object does, Optional or not.
	Key string
	// Optional makes an absent object an empty layer. A failure to read is
	// still an error.
	Optional bool
	// TargetPath is a JSON Pointer, such as "/auth/password", at which to place
	// the key's content as a string, byte for byte. Without Key, each key is
	// placed beneath it under its own name. It addresses maps, not lists.
	TargetPath string
	// TargetYAML parses the content first, and merges the result at TargetPath.
	TargetYAML bool
}

// ConfigMap returns a layer that reads a ConfigMap through r on every merge.
// Each key is named in messages as "ConfigMap namespace/name[key]".
func ConfigMap(r Reader, namespace, name string, opts ObjectOptions) Layer {
	return object{r, Ref{"ConfigMap", namespace, name}, opts}.layer()
}

// Secret is like [ConfigMap], for a Secret.
func Secret(r Reader, namespace, name string, opts ObjectOptions) Layer {
	return object{r, Ref{"Secret", namespace, name}, opts}.layer()
}

type object struct {
	reader Reader
	ref    Ref
	ObjectOptions
}

func (o object) layer() Layer { return Layer{name: o.name(), load: o.load} }

func (o object) name() string {
	return fmt.Sprintf("%s %s/%s", o.ref.Kind, o.ref.Namespace, o.ref.Name)
}

func (o object) load(ctx context.Context) ([]*part, error) {
	switch {
	case o.reader == nil:
		return nil, invalid(o.name(), "the layer has no Reader")
	case o.ref.Namespace == "" || o.ref.Name == "":
		return nil, invalid(o.name(), "the layer needs a namespace and a name")
	case !valuetree.Within(o.TargetPath, ""):
		return nil, invalid(o.name(), "TargetPath %q is not a JSON Pointer such as /auth/password", o.TargetPath)
	}
	data, err := o.read(ctx)
	if absent := apierrors.IsNotFound(err); absent && o.Optional {
		return nil, nil
	} else if err != nil {
		return nil, &readError{layer: o.name(), missing: absent, cause: err}
	}

	keys := slices.Sorted(maps.Keys(data))
	switch _, ok := data[o.Key]; {
	case ok:
		keys = []string{o.Key}
	case o.Key != "":
		return nil, &readError{layer: o.name(), missing: true, cause: fmt.Errorf("it has no key %q, only %q", o.Key, keys)}
	case len(keys) == 0 && !o.Optional:
		return nil, &readError{layer: o.name(), missing: true, cause: errors.New("it has no keys")}
	}
	parts, errs := make([]*part, len(keys)), make([]error, len(keys))
	for i, key := range keys {
		parts[i], errs[i] = o.part(key, data[key])
	}
	return parts, errors.Join(errs...)
}

func (o object) part(key, content string) (*part, error) {
	name, target := o.name()+"["+key+"]", o.TargetPath
	if target == "" || o.TargetYAML {
		return parseYAML(name, content, target)
	}
	if !utf8.ValidString(content) {
		return nil, invalid(name, "the content is not UTF-8 text, which is all that a release can store")
	}
	if o.Key == "" {
		target = valuetree.Child(target, key)
	}
	return &part{name: name, trees: []map[string]any{place(content, target).(map[string]any)}}, nil
}

// read returns the object's keys, decoded.
func (o object) read(ctx context.Context) (map[string]string, error) {
	obj, err := o.reader.Get(ctx, o.ref)
	if err != nil {
		return nil, err
	}
	if v := reflect.ValueOf(obj); !v.IsValid() || v.IsZero() {
		return nil, errors.New("the Reader returned neither an object nor an error")
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return nil, fmt.Errorf("the Reader returned a %T that has no JSON form", obj)
	}
	if kind, _ := fields["kind"].(string); kind != "" && kind != o.ref.Kind {
		return nil, fmt.Errorf("the Reader returned a %s", kind)
	}
	data := map[string]string{}
	for _, field := range []string{"data", "binaryData"} {
		entries, _ := fields[field].(map[string]any)
		for key, entry := range entries {
			text, ok := entry.(string)
			if ok && (field == "binaryData" || o.ref.Kind == "Secret") {
				decoded, err := base64.StdEncoding.DecodeString(text)
				text, ok = string(decoded), err == nil
			}
			if !ok && entry != nil {
				return nil, fmt.Errorf("%s[%q] is not encoded as the API server encodes it", field, key)
			}
			data[key] = text
		}
	}
	return data, nil
}
