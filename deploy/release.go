package deploy

import (
	"cmp"
	"fmt"
	"log/slog"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/deploy/internal/desired"
	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// An ID names a release.
type ID struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// StorageNamespace holds the release's records. It defaults to Namespace.
	StorageNamespace string `json:"storageNamespace,omitempty"`
}

// String returns "namespace/name".
func (id ID) String() string { return printable.Line(id.Namespace + "/" + id.Name) }

func (id ID) location() Location {
	return Location{Namespace: cmp.Or(id.StorageNamespace, id.Namespace), Name: id.Name}
}

func (id ID) release() desired.Release {
	return desired.Release{Name: id.Name, Namespace: id.Namespace, StorageNamespace: id.location().Namespace}
}

func (id ID) validate() error {
	err := bundle.ValidateName(id.Name, id.Namespace)
	if err == nil && id.StorageNamespace != "" {
		err = bundle.ValidateName(id.Name, id.StorageNamespace)
	}
	return errkind.Mark(ErrInvalid, err)
}

// A Release is what a caller wants deployed.
type Release struct {
	Name, Namespace string
	// StorageNamespace holds the release's records. It defaults to Namespace.
	StorageNamespace string

	// Source is the desired state: a chart and values from package render, or
	// a [bundle.Bundle]. The release is upgraded when its input digest changes.
	Source bundle.Source
	// Exclusions name the fields that keep their live value. Exclusions and Policy
	// are stored with the release, for the methods that take only an [ID].
	Exclusions []drift.Exclusion
	Policy     safety.Policy
	// Readiness has checks that override [Options.Readiness] for this release. They
	// cannot be stored, so a call that takes only an [ID] needs
	// [Deployer.WithReadiness].
	Readiness map[schema.GroupKind]ReadyCheck
	// Guards run after those of [Options.Guards]. They cannot be stored either:
	// see [Deployer.WithGuards].
	Guards []Guard

	// Approval is the Approval or ReviewToken of a held plan, and lets that plan
	// through. While it is a review token, every other plan is refused.
	Approval string
	// RenderToken makes a new revision from the same input, whenever it is
	// neither empty nor the last one used.
	RenderToken string
	// RetryToken gives a release that is not deployed a fresh set of attempts
	// and a fresh timeout, whenever it is neither empty nor the last one used.
	RetryToken string
}

// ID returns the release's name and namespaces.
func (r Release) ID() ID {
	return ID{Name: r.Name, Namespace: r.Namespace, StorageNamespace: r.StorageNamespace}
}

func (r Release) settings() state.Settings {
	return state.Settings{Exclusions: r.Exclusions, Policy: r.Policy}
}

func (r Release) request(input bundle.Input, served *Discovery) decide.Request {
	return decide.Request{
		Input: input.Digest, Aliases: input.Aliases, Sequence: input.Sequence, Engine: input.Engine, EngineChosen: input.EngineChosen,
		RenderToken: r.RenderToken, RetryToken: r.RetryToken, Served: served.APIVersions, Unavailable: served.Unavailable,
	}
}

// Format implements [fmt.Formatter]. It leaves out the source, which may hold secrets.
func (r Release) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "release %s", r.ID()) }

// LogValue implements [slog.LogValuer], with only the release's [ID].
func (r Release) LogValue() slog.Value { return slog.StringValue(r.ID().String()) }
