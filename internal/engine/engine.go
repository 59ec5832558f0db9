// Package engine is the interface between this library and a version of Helm. It
// does not import Helm, so that a program links only the engines that it uses.
package engine

import (
	"k8s.io/client-go/dynamic"

	"github.com/safehelm/safehelm/internal/charttree"
	"github.com/safehelm/safehelm/internal/coalesce"
)

// An Engine is all that differs between versions of Helm.
type Engine interface {
	// Name is stored with releases, and never changes.
	Name() string
	// Reload changes a chart as Helm 3 loads it into what this version loads.
	// The chart is a [charttree.Chart.Skeleton].
	Reload(c *charttree.Chart) error
	// Rules say how values are merged and aliases applied.
	Rules() coalesce.Rules
	// Render runs the templates, and returns the text of each.
	Render(in Input) (map[string]string, error)
	// Split cuts a template's text into documents.
	Split(text string) []string
	// CompareKinds orders kinds for install.
	CompareKinds(a, b string) int
}

// An Input is what templates see.
type Input struct {
	// Chart has its dependencies resolved. Render does not change it.
	Chart *charttree.Chart
	// Values and Release belong to the templates, which may change them.
	Values, Release map[string]any
	Kube            KubeVersion
	APIVersions     []string
	// Recorder, if set, stands in for the list of APIs.
	Recorder Recorder
	// Clients backs lookup, which finds nothing if it is nil.
	Clients Clients
}

// A KubeVersion is a version of Kubernetes.
type KubeVersion struct {
	Version, Major, Minor string
	// Reported says that a server gave it. Helm treats one from a flag differently.
	Reported bool
}

// Clients is the ClientProvider of every version of Helm.
type Clients interface {
	GetClientFor(apiVersion, kind string) (client dynamic.NamespaceableResourceInterface, namespaced bool, err error)
}
