package engine

import (
	"errors"

	"github.com/safehelm/safehelm/internal/apilist"
)

// A Recorder stands in for .Capabilities.APIVersions, to record which APIs a
// template asks about. It is a function because deepCopy keeps a function as it
// is. Using it as a list or as text fails or is recorded, and either way counts as
// reading the whole list.
type Recorder func(api string) bool

// Has is the method of Helm's list.
func (ask Recorder) Has(api string) bool { return ask(api) }

func (ask Recorder) String() string {
	ask(apilist.Whole)
	return ""
}

// MarshalText is called by toYaml, toJson and toToml.
func (ask Recorder) MarshalText() ([]byte, error) {
	ask(apilist.Whole)
	return nil, errors.ErrUnsupported
}

// Capabilities has the fields of Helm's Capabilities, with a [Recorder] for the list.
type Capabilities[K, H any] struct {
	KubeVersion K
	APIVersions Recorder
	HelmVersion H
}

// Recording returns what templates see as .Capabilities while ask records.
func Recording[K, H any](kube K, ask Recorder, helm H) *Capabilities[K, H] {
	return &Capabilities[K, H]{kube, ask, helm}
}
