package state

import (
	"cmp"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// Rendered is what the next render keeps of a revision's.
type Rendered struct {
	// Engine is empty for Helm 3.
	Engine       string `json:"engine,omitempty"`
	ChartVersion string `json:"chartVersion,omitempty"`
}

// LastEngine returns the engine that last rendered the release, or "" for a new one.
func (s *State) LastEngine() string {
	if !s.Exists() || s.Op.Action == safety.Uninstall {
		return ""
	}
	return cmp.Or(s.Op.Engine, bundle.Helm3)
}
