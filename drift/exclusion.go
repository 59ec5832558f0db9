package drift

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/safehelm/safehelm/internal/helmmeta"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/internal/redact"
)

// An Exclusion names fields that keep their live value. The desired value is used
// when the object is created, and never after.
//
// An entry of Sveltos's driftExclusions or of Flux's driftDetection.ignore
// unmarshals into it as it is, and it can be a field of a custom resource.
type Exclusion struct {
	// Target selects among the desired objects. The default is all of them.
	// +optional
	Target Target `json:"target,omitempty,omitzero"`
	// Paths are JSON Pointers, and the empty one is the whole object. In a
	// segment, * stands for any text; alone, it is also any list item. The
	// segment [name=web] is the list item with that field.
	// +optional
	Paths []string `json:"paths,omitempty"`
	// Managers excludes whatever these field managers own, besides Paths.
	// +optional
	Managers []string `json:"managers,omitempty"`
	// DriftOnly lets upgrades and rollbacks set the fields, as Flux does.
	// +optional
	DriftOnly bool `json:"driftOnly,omitempty"`
}

// DeepCopyInto copies e into out.
func (e *Exclusion) DeepCopyInto(out *Exclusion) {
	*out = *e
	out.Paths, out.Managers = slices.Clone(e.Paths), slices.Clone(e.Managers)
}

// DeepCopy returns a copy of e that shares nothing with it.
func (e *Exclusion) DeepCopy() *Exclusion {
	if e == nil {
		return nil
	}
	out := new(Exclusion)
	e.DeepCopyInto(out)
	return out
}

// A Matcher is the union of some exclusions. It is safe for concurrent use,
// and a nil one excludes nothing.
type Matcher struct {
	rules []rule
}

type rule struct {
	Exclusion
	selects func(*unstructured.Unstructured) bool
	paths   paths
}

// Compile checks exclusions and prepares them for use. Its error names each
// malformed one by its position, counted from 1.
func Compile(exclusions []Exclusion) (*Matcher, error) {
	var (
		m    Matcher
		errs []error
	)
	for i, e := range exclusions {
		r, err := compileRule(e)
		if err != nil {
			errs = append(errs, fmt.Errorf("exclusion %d: %w", i+1, err))
		}
		m.rules = append(m.rules, r)
	}
	if len(errs) > 0 {
		return nil, errors.Join(errs...)
	}
	return &m, nil
}

func compileRule(e Exclusion) (r rule, err error) {
	if len(e.Paths) == 0 && len(e.Managers) == 0 {
		return r, errors.New(`has no paths and no managers; the path "" excludes a whole object`)
	}
	if slices.Contains(e.Managers, "") {
		return r, errors.New("has a manager with no name")
	}
	for _, text := range e.Paths {
		p, err := parsePath(text)
		if err != nil {
			return r, fmt.Errorf("path %q: %w", printable.Clip(text, 200), err)
		}
		r.paths = append(r.paths, p)
	}
	e.DeepCopyInto(&r.Exclusion)
	r.selects, err = e.Target.Compile()
	return r, err
}

// Unmatched returns a printable line for each exclusion that selects none of
// the objects, and for each path that is in none of those it selects. Either
// is harmless, but may be a typo. Pass live objects along with the desired
// ones, or a path that only a controller fills in is reported too.
func (m *Matcher) Unmatched(objects []*unstructured.Unstructured) []string {
	if m == nil {
		return nil
	}
	var lines []string
	for i, r := range m.rules {
		selected := slices.DeleteFunc(slices.Clone(objects), func(obj *unstructured.Unstructured) bool {
			return obj == nil || !r.selects(obj)
		})
		if len(selected) == 0 {
			lines = append(lines, fmt.Sprintf("exclusion %d: its target (%s) selects no object", i+1, describe(r.Target)))
			continue
		}
		for j, p := range r.paths {
			if !slices.ContainsFunc(selected, func(obj *unstructured.Unstructured) bool {
				return paths{p}.resolve(obj.Object).reach(obj.Object) || aliased(paths{p}, obj).reach(stored(obj))
			}) {
				lines = append(lines, fmt.Sprintf("exclusion %d: path %q is in no object that it selects", i+1, r.Paths[j]))
			}
		}
	}
	return lines
}

func describe(t Target) string {
	var terms []string
	for _, f := range [][2]string{
		{"group", t.Group}, {"version", t.Version}, {"kind", t.Kind}, {"namespace", t.Namespace}, {"name", t.Name},
		{"labelSelector", t.LabelSelector}, {"annotationSelector", t.AnnotationSelector},
	} {
		if f[1] != "" {
			terms = append(terms, fmt.Sprintf("%s %q", f[0], f[1]))
		}
	}
	if len(terms) == 0 {
		return "everything"
	}
	return strings.Join(terms, ", ")
}

// Options are the options of a comparison. The zero value has no exclusions.
type Options struct {
	// Exclusions are the fields that keep their live value.
	Exclusions *Matcher
	// Manager is the field manager that applies the desired object. Without
	// it, no additions are found and no result is certain.
	Manager string
	// Autoscaled says that an autoscaler targets the object: see [Autoscales].
	Autoscaled bool
	// Upgrade says that this is an upgrade or a rollback, in which DriftOnly
	// exclusions and an object's own opt-out do not apply.
	Upgrade bool
}

// A scope holds the exclusions that apply to one object.
type scope struct {
	paths    paths
	managers []string
	upgrade  bool
}

func (o Options) scope(desired, live *unstructured.Unstructured) scope {
	s := scope{upgrade: o.Upgrade}
	if !o.Upgrade && helmmeta.DriftDisabled(desired, live) {
		s.paths = paths{{}}
	}
	if o.Exclusions == nil {
		return s
	}
	for _, r := range o.Exclusions.rules {
		if (!r.DriftOnly || !o.Upgrade) && r.selects(desired) {
			s.paths = append(s.paths, aliased(r.paths, desired).resolve(desired.Object)...)
			s.managers = append(s.managers, r.Managers...)
		}
	}
	return s
}

func (s scope) empty() bool { return len(s.paths) == 0 && len(s.managers) == 0 }

// aliased points paths under a Secret's stringData at data, where it is stored.
func aliased(ps paths, obj *unstructured.Unstructured) paths {
	if !redact.IsSecret(obj.Object) {
		return ps
	}
	ps = slices.Clone(ps)
	for i, p := range ps {
		if len(p) > 0 && slices.Equal(p[0].glob, []string{"stringData"}) {
			ps[i] = append(literal("data"), p[1:]...)
		}
	}
	return ps
}
