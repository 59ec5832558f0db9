package deploy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// callOptions are the settings and options that a bundle or a saved plan carries
// besides the objects. Their JSON form is a released format.
type callOptions struct {
	state.Settings
	Approval    string `json:"approval,omitempty"`
	RenderToken string `json:"renderToken,omitempty"`
	RetryToken  string `json:"retryToken,omitempty"`

	// The rest are for a removal, and Steps for a rollback too.
	Steps        *safety.Steps `json:"steps,omitempty"`
	Delete       []bundle.Key  `json:"delete,omitempty"`
	DeleteClaims bool          `json:"deleteClaims,omitempty"`
	DeleteHooks  bool          `json:"deleteHooks,omitempty"`
	KeepHistory  bool          `json:"keepHistory,omitempty"`
}

func (r Release) callOptions() callOptions {
	return callOptions{Settings: r.settings(), Approval: r.Approval, RenderToken: r.RenderToken, RetryToken: r.RetryToken}
}

func (o callOptions) release(id ID, source bundle.Source) Release {
	return Release{
		Name: id.Name, Namespace: id.Namespace, StorageNamespace: id.StorageNamespace, Source: source,
		Exclusions: o.Exclusions, Policy: o.Policy, Approval: o.Approval, RenderToken: o.RenderToken, RetryToken: o.RetryToken,
	}
}

func (opts UninstallOptions) callOptions() callOptions {
	return callOptions{
		Approval: opts.Approval, RetryToken: opts.RetryToken, Steps: opts.Steps,
		Delete: opts.Delete, DeleteClaims: opts.DeleteClaims, DeleteHooks: opts.DeleteHooks, KeepHistory: opts.KeepHistory,
	}
}

func (o callOptions) uninstallOptions() UninstallOptions {
	return UninstallOptions{
		Approval: o.Approval, RetryToken: o.RetryToken, Steps: o.Steps,
		Delete: o.Delete, DeleteClaims: o.DeleteClaims, DeleteHooks: o.DeleteHooks, KeepHistory: o.KeepHistory,
	}
}

// clone returns a deep copy.
func (o callOptions) clone() callOptions {
	var s state.State
	s.Configure(o.Settings)
	o.Settings, o.Steps, o.Delete = s.Settings, o.Steps.DeepCopy(), slices.Clone(o.Delete)
	return o
}

var errUnknownSetting = errors.New("this build cannot follow its settings")

// decodeStrictly fails on an unknown setting, since that may be one that protects something.
func decodeStrictly(data []byte, o *callOptions) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(o); err != nil {
		return fmt.Errorf("%w: %w", errUnknownSetting, err)
	}
	return nil
}
