package drift

import (
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/safehelm/safehelm/internal/printable"
)

// A Target selects objects, as targets do in Kustomize, Flux and Sveltos.
// An object must meet every field that is set, so the zero Target selects all.
//
// Group, Version, Kind, Name and Namespace are regular expressions that must
// match the whole value.
type Target struct {
	Group     string `json:"group,omitempty"`
	Version   string `json:"version,omitempty"`
	Kind      string `json:"kind,omitempty"`
	Name      string `json:"name,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// LabelSelector is written as for kubectl: "tier=web,env in (a,b)".
	LabelSelector string `json:"labelSelector,omitempty"`
	// AnnotationSelector is a label selector that is matched against annotations.
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// Compile returns a function that reports whether t selects an object, or an
// error that names the malformed field. The function is safe for concurrent use.
func (t Target) Compile() (func(*unstructured.Unstructured) bool, error) {
	type object = *unstructured.Unstructured
	var tests []func(object) bool

	for _, f := range []struct {
		name, pattern string
		get           func(object) string
	}{
		{"kind", t.Kind, object.GetKind},
		{"name", t.Name, object.GetName},
		{"namespace", t.Namespace, object.GetNamespace},
		{"group", t.Group, func(o object) string { return o.GroupVersionKind().Group }},
		{"version", t.Version, func(o object) string { return o.GroupVersionKind().Version }},
	} {
		if f.pattern == "" {
			continue
		}
		re, err := regexp.Compile(f.pattern)
		if err != nil {
			return nil, fmt.Errorf("target %s %q: %s", f.name, f.pattern, printable.Line(err.Error()))
		}
		// Wrapping the text in anchors would let "a)|(b" escape them.
		re.Longest()
		tests = append(tests, func(o object) bool {
			value := f.get(o)
			at := re.FindStringIndex(value)
			return at != nil && at[0] == 0 && at[1] == len(value)
		})
	}

	for _, f := range []struct {
		name, selector string
		get            func(object) map[string]string
	}{
		{"labelSelector", t.LabelSelector, object.GetLabels},
		{"annotationSelector", t.AnnotationSelector, object.GetAnnotations},
	} {
		if f.selector == "" {
			continue
		}
		selector, err := labels.Parse(f.selector)
		if err != nil {
			return nil, fmt.Errorf("target %s %q: %s", f.name, f.selector, printable.Line(err.Error()))
		}
		tests = append(tests, func(o object) bool { return selector.Matches(labels.Set(f.get(o))) })
	}

	return func(o object) bool {
		for _, test := range tests {
			if !test(o) {
				return false
			}
		}
		return true
	}, nil
}
