package deploy

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/safehelm/safehelm/deploy/internal/preflight"
	"github.com/safehelm/safehelm/deploy/internal/reviewed"
	"github.com/safehelm/safehelm/internal/dsse"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/internal/errkind"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

var planFormat = envelope.Format{Kind: "plan", Version: 1}

// A SavedPlan is a plan with everything needed to apply it: the render, the
// settings, and the revision that it was made against. A [Planner] makes one, and
// [Deployer.ApplyPlan] applies it, in any process and with no chart.
//
// It is immutable and safe for concurrent use. Like a bundle it holds secrets,
// and prints without them.
type SavedPlan struct {
	// file is a function so that no reflective printer can reach the secrets in it.
	file func() *planFile
}

// A planFile is the content of a saved plan. Its JSON form is a released format.
type planFile struct {
	reviewed.Saved
	Release ID                `json:"release"`
	Options strictCallOptions `json:"settings"`
	// Sequence is the sequence of the hub's bundle, if the plan was made from one.
	Sequence int64 `json:"sequence,omitempty"`

	// Input and Content are the digest and the render of the input, if the plan
	// has any. Input that the release already has needs no render.
	Input   string          `json:"input,omitempty"`
	Content *bundle.Content `json:"content,omitempty"`
	Engine  string          `json:"engine,omitempty"`
	Aliases []string        `json:"aliases,omitempty"`

	// Target and RollbackToken are the options of a rollback.
	Target        int    `json:"target,omitempty"`
	RollbackToken string `json:"rollbackToken,omitempty"`
}

// strictCallOptions are callOptions whose decoding fails on an unknown field.
type strictCallOptions struct{ callOptions }

func (o *strictCallOptions) UnmarshalJSON(data []byte) error {
	return decodeStrictly(data, &o.callOptions)
}

func newSavedPlan(f *planFile) *SavedPlan { return &SavedPlan{func() *planFile { return f }} }

func (p *SavedPlan) open() (*planFile, error) {
	if p == nil || p.file == nil {
		return nil, errkind.Errorf(ErrInvalid, "invalid plan: it is empty")
	}
	return p.file(), nil
}

// UnmarshalPlan verifies and opens what [SavedPlan.MarshalBinary] wrote. It
// opens a signed plan too, and ignores the signature: see package signature.
func UnmarshalPlan(data []byte) (*SavedPlan, error) {
	data, err := dsse.Payload(data)
	if err == nil {
		data, err = planFormat.Unwrap(data)
	}
	f := new(planFile)
	if err == nil {
		err = f.decode(data)
	}
	if err != nil {
		return nil, errkind.Errorf(ErrInvalid, "invalid plan: %w", err)
	}
	return newSavedPlan(f), nil
}

func (f *planFile) decode(data []byte) error {
	switch err := json.Unmarshal(data, f); {
	case errors.Is(err, errUnknownSetting):
		return err
	case err != nil:
		return errors.New("its content is not a plan's JSON")
	case f.ID == "" || f.Plan == nil:
		return errors.New("it is incomplete")
	case f.Plan.Action == safety.Rollback, f.Plan.Action == safety.Uninstall:
	case f.Input == "" || f.Plan.Action != "" && f.Content == nil:
		return errors.New("it has no render")
	}
	return f.Release.validate()
}

// MarshalBinary returns the wire format: versioned, compressed, not encrypted.
// A plan that is held can be marshalled, and approved when it is applied.
func (p *SavedPlan) MarshalBinary() ([]byte, error) {
	f, err := p.open()
	if err != nil {
		return nil, err
	}
	payload, err := json.Marshal(f)
	if err != nil {
		return nil, err
	} else if len(payload) > envelope.MaxSize {
		return nil, fmt.Errorf("the plan is %w: the limit is %d MiB", ErrTooLarge, envelope.MaxSize>>20)
	}
	return planFormat.Wrap(payload), nil
}

// ID returns the release that the plan is for.
func (p *SavedPlan) ID() ID {
	f, err := p.open()
	if err != nil {
		return ID{}
	}
	return f.Release
}

// Plan returns a copy of the plan as it was made, which holds no secret. It
// returns nil for the zero SavedPlan.
func (p *SavedPlan) Plan() *safety.Plan {
	f, err := p.open()
	if err != nil {
		return nil
	}
	return preflight.Copy(f.Plan)
}

// String returns the plan's summary.
func (p *SavedPlan) String() string {
	f, err := p.open()
	if err != nil {
		return "empty saved plan"
	}
	return "saved plan: " + f.Plan.Summary()
}
