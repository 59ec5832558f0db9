package deploy

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/kindorder"
	"github.com/safehelm/safehelm/internal/normalize"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A target is the desired state of one revision, ready to send.
type target struct {
	// crds are the objects of the crds/ folders, which belong to no release.
	crds []*object
	// objects are the manifest's, in install order.
	objects []*object
	hooks   []*hook
	// defined has the kinds that the revision's own CRDs serve.
	defined map[schema.GroupKind]definition

	problems []safety.Problem
	warnings []string
}

// An object is one desired object.
type object struct {
	Ref
	document bundle.Document
	body     *unstructured.Unstructured
	digest   string
	// undeclared are the fields that were taken out of body because the
	// server does not know them. Only the worker that sends it touches either.
	undeclared []string
}

// A definition is what a CRD says of its kind.
type definition struct {
	KindInfo
	by bundle.Key
}

// documents are the parts of a revision as text.
type documents struct {
	crds, manifest bundle.Manifest
	hooks          []bundle.Hook
	// old marks a manifest that was rendered for the cluster as it once was.
	old bool
}

func documentsOf(record *Record) documents {
	docs := documents{manifest: bundle.ParseManifest(record.Manifest)}
	for _, hook := range record.Hooks {
		docs.hooks = append(docs.hooks, hook.Hook)
	}
	return docs
}

func (r *run) decodeRecord(ctx context.Context, record *Record) (*target, error) {
	t, err := r.decode(ctx, documentsOf(record))
	if err != nil {
		return nil, fmt.Errorf("revision %d: %w", record.Number, err)
	}
	return t, nil
}

// desired returns the target of the current operation.
func (r *run) desired(ctx context.Context) (*target, error) {
	if r.target != nil {
		return r.target, nil
	}
	op := r.state.Op
	record, err := r.record(ctx, op.Revision)
	if err != nil {
		return nil, err
	}
	docs := documentsOf(record)
	docs.crds = op.CRDs
	docs.old = op.Phase.AtRest() || op.Action != safety.Install && op.Action != safety.Upgrade
	r.target, err = r.decode(ctx, docs)
	return r.target, err
}

// decode turns documents into objects. What is wrong with one of them is a
// problem of the target, and not an error.
func (r *run) decode(ctx context.Context, docs documents) (*target, error) {
	t := &target{defined: map[schema.GroupKind]definition{}}
	var err error
	if t.crds, err = parse(docs.crds); err != nil {
		return nil, err
	}
	if t.objects, err = parse(docs.manifest); err != nil {
		return nil, err
	}
	if t.hooks, err = parseHooks(docs.hooks); err != nil {
		return nil, err
	}
	all := t.all()
	for _, o := range all {
		r.decoded = append(r.decoded, o.body)
		t.define(o)
	}
	if err := r.discoverAll(ctx, refsOf(all)); err != nil {
		return nil, err
	}
	for _, o := range all {
		r.place(t, o, docs.old)
	}
	t.crds, t.objects = t.distinct(t.crds), t.distinct(t.objects)
	slices.SortStableFunc(t.objects, func(a, b *object) int { return kindorder.Compare(a.Kind, b.Kind) })
	for _, o := range t.objects {
		// Labels or annotations that are not maps have been reported by place.
		_ = helmmeta.Own(o.body, r.id.Name, r.id.Namespace)
		o.digest = digestOf(o.body)
	}
	// An object that is in both belongs to the release.
	owned := keysOf(t.objects)
	t.crds = slices.DeleteFunc(t.crds, func(o *object) bool { return owned[o.Key] })
	return t, nil
}

func parse(docs bundle.Manifest) ([]*object, error) {
	var objects []*object
	for _, doc := range docs {
		bodies, err := doc.Objects()
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrUnreadable, err)
		}
		for _, body := range bodies {
			objects = append(objects, &object{Ref: RefOf(body), document: doc, body: body})
		}
	}
	return objects, nil
}

func (t *target) all() []*object {
	all := slices.Concat(t.crds, t.objects)
	for _, h := range t.hooks {
		all = append(all, h.object)
	}
	return all
}

func (t *target) define(o *object) {
	if !isCRD(o.Key) {
		return
	}
	kind := schema.GroupKind{Group: text(o.body, "spec", "group"), Kind: text(o.body, "spec", "names", "kind")}
	def := definition{KindInfo: KindInfo{Namespaced: text(o.body, "spec", "scope") != "Cluster"}, by: bundle.Key{Group: o.Group, Kind: o.Kind, Name: o.Name}}
	for _, version := range items(o.body.Object, "spec", "versions") {
		if name, _ := version["name"].(string); version["served"] == true {
			def.Versions = append(def.Versions, name)
		}
	}
	t.defined[kind] = def
}

// place normalises an object, and settles its namespace and version.
func (r *run) place(t *target, o *object, old bool) {
	if err := normalize.Check(o.body); err != nil {
		t.problem(o, "%v", err)
	}
	def, defined := t.defined[o.GroupKind()]
	info, known := r.discovery.Kinds[o.GroupKind()]
	if !known {
		info.Namespaced = def.Namespaced || !defined && !r.state.holds(bundle.Key{Group: o.Group, Kind: o.Kind, Name: o.Name})
	}
	warnings := normalize.Object(o.body, info.Namespaced, r.id.Namespace)
	o.Ref = RefOf(o.body)
	if served, err := r.discovery.address(o.Ref); old && err == nil && served != o.Ref && !slices.Contains(def.Versions, o.Version) {
		warnings = append(warnings, fmt.Sprintf("version %s is no longer served, so it is sent as %s", printable.Line(o.Version), served.Version))
		o.Ref = served
		o.body.SetGroupVersionKind(served.GroupVersionKind())
	}
	for _, warning := range warnings {
		t.warnings = append(t.warnings, fmt.Sprintf("%s: %s", o.Key, warning))
	}
}

func (s *state) holds(key bundle.Key) bool {
	return slices.ContainsFunc(s.Inventory, func(e entry) bool { return e.Key == key })
}

// skipRetired leaves out of an old revision the objects whose kind has left Kubernetes.
func (t *target) skipRetired(discovery *Discovery) {
	t.objects = slices.DeleteFunc(t.objects, func(o *object) bool {
		_, err := discovery.address(o.Ref)
		if _, defined := t.defined[o.GroupKind()]; defined || !meta.IsNoMatchError(err) {
			return false
		}
		t.warnings = append(t.warnings, fmt.Sprintf("%s is left out: the cluster no longer serves its kind", o.Key))
		return true
	})
}

// distinct collapses identical copies of an object, and reports those that differ.
func (t *target) distinct(objects []*object) []*object {
	first := make(map[bundle.Key]*object, len(objects))
	return slices.DeleteFunc(objects, func(o *object) bool {
		other, repeated := first[o.Key]
		if !repeated {
			first[o.Key] = o
		} else if digestOf(other.body) != digestOf(o.body) {
			t.problem(o, "it is also rendered, differently, by %s", printable.Line(cmp.Or(other.document.Template, "another document")))
		}
		return repeated
	})
}

func (t *target) problem(o *object, format string, args ...any) {
	t.problems = append(t.problems, o.problem(fmt.Sprintf(format, args...)))
}

func (o *object) problem(message string) safety.Problem {
	return safety.Problem{Object: o.Key, Template: o.document.Template, Message: message}
}

func digestOf(obj *unstructured.Unstructured) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(obj.Object) // it was decoded from JSON
	return base64.RawURLEncoding.EncodeToString(h.Sum(nil)[:12])
}

func refsOf(objects []*object) []Ref {
	refs := make([]Ref, len(objects))
	for i, o := range objects {
		refs[i] = o.Ref
	}
	return refs
}

func keysOf(objects []*object) map[bundle.Key]bool {
	keys := make(map[bundle.Key]bool, len(objects))
	for _, o := range objects {
		keys[o.Key] = true
	}
	return keys
}

// byKind splits objects that are in install order into the batches that can be written at once.
func byKind[T any](ordered []T, kind func(T) string) [][]T {
	var batches [][]T
	for start, end := 0, 1; end <= len(ordered); end++ {
		if end == len(ordered) || kind(ordered[end]) != kind(ordered[start]) {
			batches, start = append(batches, ordered[start:end]), end
		}
	}
	return batches
}
