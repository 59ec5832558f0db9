package desired

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/apierror"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// An Object is one desired object.
type Object struct {
	object.Ref
	Document bundle.Document
	Body     *unstructured.Unstructured
	// Digest covers the body. Only the objects of the manifest have one.
	Digest string
	// RepeatedEnv are the variables that the render sets more than once, and the body once.
	RepeatedEnv []workload.EnvVar
}

// Namespace returns a namespace to be created, labelled as Helm labels it.
func Namespace(name string) *Object {
	return &Object{Ref: object.CoreRef("Namespace", "", name), Body: &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Namespace",
		"metadata": map[string]any{"name": name, "labels": map[string]any{"name": name}},
	}}}
}

// Problem returns a plan's problem with the object.
func (o *Object) Problem(reason safety.ProblemReason, message string) safety.Problem {
	return safety.Problem{Object: o.Key, Template: o.Document.Template, Reason: reason, Message: message}
}

// Explain shortens the server's error for a message that already names the object.
func (o *Object) Explain(err error) string { return apierror.Explain(o.GroupVersionKind(), err) }

// Refs returns the address of each object.
func Refs(objects []*Object) []object.Ref {
	refs := make([]object.Ref, len(objects))
	for i, o := range objects {
		refs[i] = o.Ref
	}
	return refs
}

// Keys returns the set of the objects' keys.
func Keys(objects []*Object) map[bundle.Key]bool {
	keys := make(map[bundle.Key]bool, len(objects))
	for _, o := range objects {
		keys[o.Key] = true
	}
	return keys
}

// Bodies returns the body of each object.
func Bodies(objects []*Object) []*unstructured.Unstructured {
	bodies := make([]*unstructured.Unstructured, len(objects))
	for i, o := range objects {
		bodies[i] = o.Body
	}
	return bodies
}

func parse(docs bundle.Manifest) ([]*Object, error) { return parseWith(docs, bundle.Document.Objects) }

func parseWith(docs bundle.Manifest, decode Decoder) ([]*Object, error) {
	var objects []*Object
	for _, doc := range docs {
		bodies, err := decode(doc)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errkind.ErrUnreadable, err)
		}
		for _, body := range bodies {
			objects = append(objects, &Object{Ref: object.RefOf(body), Document: doc, Body: body})
		}
	}
	return objects, nil
}

func digestOf(obj *unstructured.Unstructured) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(obj.Object) // it was decoded from JSON
	return base64.RawURLEncoding.EncodeToString(h.Sum(nil)[:12])
}
