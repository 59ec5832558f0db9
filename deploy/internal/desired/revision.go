// Package desired turns the documents of a revision into objects and hooks that
// are ready to send. Once [Parsed.Resolve] has returned them, nothing modifies
// them, so workers share them freely.
package desired

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/observed"
	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/kindorder"
	"github.com/safehelm/safehelm/internal/normalize"
	"github.com/safehelm/safehelm/internal/object"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/workload"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A Release names a release and the namespace of its records.
type Release struct {
	Name, Namespace, StorageNamespace string
}

// Owner is the release as annotations name it.
func (r Release) Owner() string { return r.Namespace + "/" + r.Name }

// Documents are the parts of a revision as text.
type Documents struct {
	CRDs, Manifest bundle.Manifest
	Hooks          []bundle.Hook
	// Old marks documents that were rendered earlier, perhaps for API versions that
	// are no longer served. They are then sent in a served version.
	Old bool
	// Engine decides the install order. It is empty for Helm 3.
	Engine string
}

// WithHooks returns the documents of the manifest, and then those of the hooks.
func (d Documents) WithHooks() bundle.Manifest {
	docs := slices.Clone(d.Manifest)
	for _, hook := range d.Hooks {
		docs = append(docs, hook.Document)
	}
	return docs
}

// A Revision is the desired state of one revision.
type Revision struct {
	// CRDs are the objects of the crds/ folders, which belong to no release.
	CRDs []*Object
	// Objects are the manifest's, in install order.
	Objects []*Object
	Hooks   []*Hook
	// Defined has the kinds that the revision's own CRDs serve.
	Defined Definitions
	// Old is [Documents.Old].
	Old bool

	// Problems and Warnings are about single objects.
	Problems []safety.Problem
	Warnings []string
}

// A Definition is what a CRD says of its kind.
type Definition struct {
	observed.Kind
	CRD bundle.Key
}

// Parsed is a decoded revision whose namespaces and versions are not yet resolved
// for a cluster.
type Parsed struct {
	revision Revision
	engine   string
}

// Parse decodes documents. It fails only if one is not YAML of objects.
func Parse(docs Documents) (*Parsed, error) { return ParseWith(docs, bundle.Document.Objects) }

// A Decoder does the work of [bundle.Document.Objects].
type Decoder func(bundle.Document) ([]*unstructured.Unstructured, error)

// ParseWith is [Parse] with another decoder.
func ParseWith(docs Documents, decode Decoder) (*Parsed, error) {
	crds, crdsErr := parseWith(docs.CRDs, decode)
	objects, objectsErr := parseWith(docs.Manifest, decode)
	hooks, hooksErr := parseHooks(docs.Hooks, decode)
	if err := cmp.Or(crdsErr, objectsErr, hooksErr); err != nil {
		return nil, err
	}
	return &Parsed{Revision{CRDs: crds, Objects: objects, Hooks: hooks, Old: docs.Old}, docs.Engine}, nil
}

// All returns the objects as rendered, so that the caller can discover their kinds.
func (p *Parsed) All() []*Object { return p.revision.All() }

// Resolve normalises the objects, settles their namespaces and versions, and
// marks them as the release's. For a kind that is neither served nor defined,
// clusterScoped tells whether an object is known to have no namespace.
// It can be called only once.
func (p *Parsed) Resolve(release Release, apis observed.APIs, clusterScoped func(bundle.Key) bool) *Revision {
	r := &p.revision
	all := r.All()
	r.Defined = definitions(all)
	for _, o := range all {
		kind := apis.Kind(o.GroupKind())
		if def, defined := r.Defined[o.GroupKind()]; len(kind.Versions) == 0 {
			kind.Namespaced = def.Namespaced || !defined && !clusterScoped(bundle.Key{Group: o.Group, Kind: o.Kind, Name: o.Name})
		}
		r.normalize(o, kind.Namespaced, release.Namespace)
		if r.Old {
			r.moveToServedVersion(o, apis)
		}
	}
	r.CRDs, r.Objects = r.distinct(r.CRDs), r.distinct(r.Objects)
	compare := kindorder.Compare
	if p.engine == bundle.Helm4 {
		compare = kindorder.CompareHelm4
	}
	slices.SortStableFunc(r.Objects, func(a, b *Object) int { return compare(a.Kind, b.Kind) })
	for _, o := range r.Objects {
		// Labels or annotations that are not maps are already a problem.
		_ = helmmeta.Own(o.Body, release.Name, release.Namespace)
		o.Digest = digestOf(o.Body)
	}
	// An object that is in both belongs to the release.
	owned := Keys(r.Objects)
	r.CRDs = slices.DeleteFunc(r.CRDs, func(o *Object) bool { return owned[o.Key] })
	return r
}

// All returns the CRDs, the objects and the hooks.
func (r *Revision) All() []*Object {
	all := slices.Concat(r.CRDs, r.Objects)
	for _, h := range r.Hooks {
		all = append(all, h.Object)
	}
	return all
}

// WithoutObjects returns a copy that lacks some objects of the manifest.
func (r Revision) WithoutObjects(drop func(*Object) bool) *Revision {
	r.Objects = slices.DeleteFunc(slices.Clone(r.Objects), drop)
	return &r
}

// WithoutCRDs returns a copy that lacks some objects of the crds/ folders.
func (r Revision) WithoutCRDs(drop func(*Object) bool) *Revision {
	r.CRDs = slices.DeleteFunc(slices.Clone(r.CRDs), drop)
	return &r
}

// WithoutRetired returns a copy that lacks the objects whose kind has left
// Kubernetes, with a warning for each. It is for restoring an old revision.
func (r *Revision) WithoutRetired(apis observed.APIs) *Revision {
	var warnings []string
	kept := r.WithoutObjects(func(o *Object) bool {
		_, err := apis.Address(o.Ref)
		if _, defined := r.Defined[o.GroupKind()]; defined || !meta.IsNoMatchError(err) {
			return false
		}
		warnings = append(warnings, fmt.Sprintf("%s is left out: the cluster no longer serves its kind", o.Key))
		return true
	})
	kept.Warnings = slices.Concat(r.Warnings, warnings)
	return kept
}

func definitions(objects []*Object) Definitions {
	defined := Definitions{}
	for _, o := range objects {
		if !object.IsCRD(o.Key) {
			continue
		}
		spec, _ := o.Body.Object["spec"].(map[string]any)
		def := Definition{CRD: bundle.Key{Group: o.Group, Kind: o.Kind, Name: o.Name}}
		def.Namespaced = object.Text(spec, "scope") != "Cluster"
		for _, version := range object.Items(spec, "versions") {
			if version["served"] == true {
				def.Versions = append(def.Versions, object.Text(version, "name"))
			}
		}
		defined[schema.GroupKind{Group: object.Text(spec, "group"), Kind: object.Text(spec, "names", "kind")}] = def
	}
	return defined
}

func (r *Revision) normalize(o *Object, namespaced bool, namespace string) {
	if err := normalize.Check(o.Body); err != nil {
		r.Problems = append(r.Problems, o.Problem(safety.ProblemInvalid, err.Error()))
	}
	o.RepeatedEnv = workload.RepeatedEnv(o.Body)
	warnings := normalize.Object(o.Body, namespaced, namespace)
	o.Ref = object.RefOf(o.Body)
	for _, warning := range warnings {
		r.Warnings = append(r.Warnings, fmt.Sprintf("%s: %s", o.Key, warning))
	}
}

func (r *Revision) moveToServedVersion(o *Object, apis observed.APIs) {
	served, err := apis.Address(o.Ref)
	if err != nil || served == o.Ref || slices.Contains(r.Defined[o.GroupKind()].Versions, o.Version) {
		return
	}
	r.Warnings = append(r.Warnings, fmt.Sprintf("%s: version %s is no longer served, so it is sent as %s", o.Key, printable.Line(o.Version), served.Version))
	o.Ref = served
	o.Body.SetGroupVersionKind(served.GroupVersionKind())
}

// distinct collapses identical copies of an object, and reports those that differ.
func (r *Revision) distinct(objects []*Object) []*Object {
	first := make(map[bundle.Key]*Object, len(objects))
	return slices.DeleteFunc(objects, func(o *Object) bool {
		other, repeated := first[o.Key]
		if !repeated {
			first[o.Key] = o
		} else if digestOf(other.Body) != digestOf(o.Body) {
			by := printable.Line(cmp.Or(other.Document.Template, "another document"))
			r.Problems = append(r.Problems, o.Problem(safety.ProblemInvalid, "it is also rendered, differently, by "+by))
		}
		return repeated
	})
}
