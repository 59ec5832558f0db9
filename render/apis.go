package render

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/safehelm/safehelm/internal/apilist"
	"github.com/safehelm/safehelm/internal/engine/helm3"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

// apis are the APIs that one render can see, and those that it asked about.
type apis struct {
	// listed are the cluster's, and visible adds those that crds/ will define.
	listed, visible []string
	unavailable     []string
	asked           map[string]bool
}

func newAPIs(env bundle.Environment, expected []definition) *apis {
	a := &apis{listed: env.APIVersions, unavailable: env.Unavailable, asked: map[string]bool{}}
	if a.listed == nil {
		a.listed = helm3.BuiltinAPIs()
	}
	a.visible = slices.Clone(a.listed)
	for _, d := range expected {
		for _, version := range d.versions {
			for _, api := range []string{path.Join(d.kind.Group, version), path.Join(d.kind.Group, version, d.kind.Kind)} {
				if !slices.Contains(a.visible, api) {
					a.visible = append(a.visible, api)
				}
			}
		}
	}
	return a
}

// ask records a question and answers it.
func (a *apis) ask(api string) bool {
	a.asked[api] = slices.Contains(a.listed, api)
	return slices.Contains(a.visible, api)
}

func (a *apis) readWhole() bool {
	_, whole := a.asked[apilist.Whole]
	return whole
}

// answers returns the value of [bundle.Content.APIs].
func (a *apis) answers() map[string]bool {
	if len(a.asked) == 0 {
		return nil
	}
	answers := maps.Clone(a.asked)
	if a.readWhole() {
		for _, api := range a.listed {
			answers[api] = true
		}
	}
	return answers
}

// checkAnswered fails if the render took an API for absent that may only have
// failed to answer. That is no fault of the input.
func (a *apis) checkAnswered() error {
	seen := maps.Clone(a.asked)
	for api := range seen {
		seen[api] = slices.Contains(a.visible, api)
	}
	switch api, group, found := apilist.Unanswered(seen, a.unavailable); {
	case !found:
		return nil
	case api == apilist.Whole:
		return fmt.Errorf("the chart reads the whole list of APIs, which is incomplete: the API group %q did not answer", group)
	default:
		return fmt.Errorf("the chart asks whether %s is served, which is unknown: the API group %q did not answer", printable.Line(api), group)
	}
}
