package desired

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/render/bundle"
)

// Definitions are the kinds that some CRDs serve.
type Definitions map[schema.GroupKind]Definition

// DefinedBy returns the kinds that the CRDs among some documents serve.
func DefinedBy(docs bundle.Manifest) (Definitions, error) {
	objects, err := parse(docs)
	return definitions(objects), err
}

// Installed returns the environment that a render will have once the CRDs are
// installed. Helm's built-in list of APIs cannot be added to, and stays as it is.
func (d Definitions) Installed(env bundle.Environment) bundle.Environment {
	if len(d) == 0 {
		return env
	}
	if env.APIVersions != nil {
		apis := slices.Clone(env.APIVersions)
		for kind, def := range d {
			for _, version := range def.Versions {
				apis = append(apis, kind.Group+"/"+version, kind.Group+"/"+version+"/"+kind.Kind)
			}
		}
		slices.Sort(apis)
		env.APIVersions = slices.Compact(apis)
	}
	defined, served := maps.Clone(d), env.Namespaced
	env.Namespaced = func(kind schema.GroupKind) (namespaced, known bool) {
		if def, ok := defined[kind]; ok || served == nil {
			return def.Namespaced, ok
		}
		return served(kind)
	}
	return env
}
