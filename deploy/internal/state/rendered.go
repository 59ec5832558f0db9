package state

import (
	"cmp"

	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// Rendered has the facts about a revision's render that the next render needs.
type Rendered struct {
	// Engine is empty for Helm 3.
	Engine string `json:"engine,omitempty"`
	// ChartVersion is set only if another tool deployed this version, and so may have
	// added a suffix to it.
	ChartVersion string `json:"chartVersion,omitempty"`
	// APIs are those that the chart asked about, each with whether it was served.
	APIs map[string]bool `json:"apis,omitempty"`
	// ChartInfo saves reading the record. It is zero in a state that an earlier build wrote.
	ChartInfo ChartInfo `json:"chartInfo,omitzero"`
}

// A ChartInfo names a chart. It converts to deploy.ChartInfo.
type ChartInfo struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion,omitempty"`
}

// InfoOf returns the names of a chart.
func InfoOf(chart bundle.Chart) ChartInfo {
	return ChartInfo{chart.Name, chart.Version, chart.AppVersion}
}

// NextRendered returns the Rendered of a new revision.
func (s *State) NextRendered(action safety.Action, content bundle.Content) Rendered {
	next := Rendered{Engine: content.Engine, APIs: content.APIs, ChartInfo: InfoOf(content.Chart)}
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
