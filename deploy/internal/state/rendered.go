package state

import (
	"cmp"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// Rendered is what the next render keeps of a revision's.
type Rendered struct {
	// Engine is empty for Helm 3.
	Engine string `json:"engine,omitempty"`
	// ChartVersion is set while it is one that another tool deployed, and may have changed.
	ChartVersion string `json:"chartVersion,omitempty"`
	// APIs are those that the chart asked about, each with whether it was served.
	APIs map[string]bool `json:"apis,omitempty"`
}

// NextRendered returns what is kept of a new revision's content.
func (s *State) NextRendered(action safety.Action, content bundle.Content) Rendered {
	next := Rendered{Engine: content.Engine, APIs: content.APIs}
	if action == safety.Rollback || content.Chart.Version == s.Op.ChartVersion {
		next.ChartVersion = content.Chart.Version
	}
	return next
}

// LastEngine returns the engine that last rendered the release, or "" for a new one.
func (s *State) LastEngine() string {
	if !s.Exists() || s.Op.Action == safety.Uninstall {
		return ""
	}
	return cmp.Or(s.Op.Engine, bundle.Helm3)
}
