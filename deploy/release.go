package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	apiequality "k8s.io/apimachinery/pkg/api/equality"

	"github.com/safehelm/safehelm/drift"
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

func (id ID) validate() error {
	err := bundle.ValidateName(id.Name, id.Namespace)
	if err == nil && id.StorageNamespace != "" {
		err = bundle.ValidateName(id.Name, id.StorageNamespace)
	}
	return mark(ErrInvalid, err)
}

// A Release is what a caller wants deployed.
type Release struct {
	Name, Namespace string
	// StorageNamespace holds the release's records. It defaults to Namespace.
	StorageNamespace string

	// Source is the desired state: a chart and values from package render, or
	// a [bundle.Bundle]. The release is upgraded when its input digest changes.
	Source bundle.Source
	// Exclusions name the fields whose live value stands. They are stored with
	// the release, as is the Policy, for the calls that take only an [ID].
	Exclusions []drift.Exclusion
	Policy     safety.Policy

	// Approval is the token of a held plan, and lets that plan through.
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

// Format implements [fmt.Formatter]. It leaves out the source, which may hold secrets.
func (r Release) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "release %s", r.ID()) }

// LogValue implements [slog.LogValuer], with only the release's [ID].
func (r Release) LogValue() slog.Value { return slog.StringValue(r.ID().String()) }

// settings are the caller's choices that outlast a call.
type settings struct {
	Exclusions []drift.Exclusion `json:"exclusions,omitempty"`
	Policy     safety.Policy     `json:"policy,omitzero"`
}

func (s settings) compile() (*drift.Matcher, error) {
	matcher, err := drift.Compile(s.Exclusions)
	return matcher, mark(ErrInvalid, errors.Join(err, s.Policy.Validate()))
}

// with returns the settings with more exclusions.
func (s settings) with(more []drift.Exclusion) settings {
	for _, exclusion := range more {
		same := func(e drift.Exclusion) bool { return apiequality.Semantic.DeepEqual(e, exclusion) }
		if !slices.ContainsFunc(s.Exclusions, same) {
			s.Exclusions = append(slices.Clip(s.Exclusions), exclusion)
		}
	}
	return s
}

// fresh reports whether a token asks for something that has not yet been done.
func fresh(token, used string) bool { return token != "" && token != used }
