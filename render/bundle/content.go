package bundle

import (
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/safehelm/safehelm/internal/printable"
)

// Content is what a [Bundle] seals. It holds secrets, and packages fmt and
// slog print only a summary of it.
type Content struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Input is the digest of all that went into the render. A release is
	// upgraded when it changes, and not when the output does.
	Input string `json:"input"`
	// Aliases are the digests from [Input.Aliases]. Only a hub's bundle has them.
	Aliases []string `json:"aliases,omitempty"`
	Chart   Chart    `json:"chart"`
	// Values are the user's values, merged, without the chart's defaults.
	Values map[string]any `json:"values,omitempty"`

	// CRDs are the documents of the crds/ folders.
	CRDs     Manifest `json:"crds,omitempty"`
	Manifest Manifest `json:"manifest,omitempty"`
	Hooks    []Hook   `json:"hooks,omitempty"`
	Notes    string   `json:"notes,omitempty"`

	// Warnings are printable findings about the values and the output.
	Warnings []string `json:"warnings,omitempty"`
	// UnknownKeys are JSON Pointers to the keys in Values that nothing reads.
	UnknownKeys []string `json:"unknownKeys,omitempty"`
	// Unstable lists the fields that differ from one render to the next.
	Unstable []Fields `json:"unstable,omitempty"`
	// Offline is set when there was no cluster for lookup to read.
	Offline bool `json:"offline,omitempty"`
	// Engine names the engine that rendered it, and is empty for [Helm3].
	Engine string `json:"engine,omitempty"`
	// EngineChosen says that the caller asked for this engine, even if another
	// rendered the release before.
	EngineChosen bool `json:"engineChosen,omitempty"`
	// KubeVersion is the version of Kubernetes that it was rendered for.
	KubeVersion string `json:"kubeVersion,omitempty"`
	// APIs has each API that the chart asks about, and whether
	// [Environment.APIVersions] listed it. If the chart reads the whole list, it has
	// the key "*" and every listed API.
	APIs map[string]bool `json:"apis,omitempty"`
	// Overwritten are the objects that a template printed and the output lacks,
	// because no "---" separates them from the next object. Namespaces are as
	// rendered.
	Overwritten []Key `json:"overwritten,omitempty"`

	// Delivery is set on a bundle that a hub has made for an agent.
	Delivery *Delivery `json:"delivery,omitempty"`
}

// Format implements [fmt.Formatter].
func (c Content) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "bundle for %s (%d documents, %d hooks)",
		printable.Line(c.Namespace+"/"+c.Name), len(c.CRDs)+len(c.Manifest), len(c.Hooks))
}

// LogValue implements [slog.LogValuer].
func (c Content) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }

// Chart is what a release record keeps of a chart.
type Chart struct {
	Name       string `json:"name"`
	Version    string `json:"version"`
	AppVersion string `json:"appVersion,omitempty"`
	// Digest covers every file of the chart and its subcharts.
	Digest string `json:"digest,omitempty"`
	// Metadata is Chart.yaml, as JSON.
	Metadata json.RawMessage `json:"metadata,omitempty"`
	// Defaults are the chart's default values.
	Defaults map[string]any `json:"defaults,omitempty"`
}

// Fields names fields of one object.
type Fields struct {
	// Key is the object as rendered, so its namespace may be empty.
	Key Key `json:"key"`
	// Paths are JSON Pointers. The empty one is the whole object.
	Paths []string `json:"paths"`
}

// Delivery is a hub's instruction to an agent. Package deploy writes and reads it.
type Delivery struct {
	// Sequence orders the bundles of one release, so that an agent can refuse
	// one that is older than what it has applied.
	Sequence int64 `json:"sequence"`
	// Remove asks for the release to be uninstalled. Such a bundle holds no
	// documents and is not a [Source].
	Remove bool `json:"remove,omitempty"`
	// NoReport says that the hub had no report of the release, and so rendered a first install.
	NoReport bool `json:"noReport,omitempty"`
	// Settings are the release's exclusions, policy and approval.
	Settings json.RawMessage `json:"settings,omitempty"`
}
