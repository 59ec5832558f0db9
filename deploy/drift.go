package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// A Drift is one object that is not as its release has it. It holds no secret.
type Drift struct {
	Object bundle.Key `json:"object"`
	// Diff has the desired fields that are changed or gone. An object that is
	// gone is one change with the empty path.
	Diff drift.Diff `json:"diff,omitempty"`
	// Additions are what others have added by hand.
	Additions drift.Diff `json:"additions,omitempty"`
	// Corrected says that this call undid the Diff, and AdditionsRemoved the Additions.
	Corrected        bool `json:"corrected,omitempty"`
	AdditionsRemoved bool `json:"additionsRemoved,omitempty"`
	// Unknown says that the object could not be compared.
	Unknown bool `json:"unknown,omitempty"`
	// Reason says why the object is unknown, or why it was not corrected.
	Reason string `json:"reason,omitempty"`
}

// Remains reports whether the object is known to differ still.
func (d Drift) Remains() bool {
	return len(d.Diff) > 0 && !d.Corrected || len(d.Additions) > 0 && !d.AdditionsRemoved
}

// String returns one line: the object, its changed fields, and who changed them.
func (d Drift) String() string {
	var parts []string
	for _, change := range slices.Concat(d.Diff, d.Additions) {
		part := printable.Line(change.Path) + " " + string(change.Type)
		if change.Path == "" {
			part = "deleted"
		} else if change.Manager != "" {
			part += " by " + printable.Line(change.Manager)
		}
		parts = append(parts, part)
	}
	if len(parts) > 3 {
		parts = append(parts[:3], fmt.Sprintf("%d more", len(parts)-3))
	}
	line := d.Object.String() + ": " + strings.Join(parts, ", ")
	switch {
	case d.Unknown:
		return line + "unknown: " + d.Reason
	case d.Corrected && d.Remains():
		return line + " (corrected, but for the additions)"
	case d.Corrected:
		return line + " (corrected)"
	case d.Reason != "":
		return line + " (" + d.Reason + ")"
	}
	return line
}

// DriftOptions qualify [Deployer.Drift].
type DriftOptions struct {
	// Exclusions hold for this call, besides the release's own.
	Exclusions []drift.Exclusion
	// Correct undoes the drift, even of an object that is being fought over.
	Correct bool
	// RemoveAdditions has correction also remove what was added by hand.
	RemoveAdditions bool
}

// Drift compares a release with its latest revision, whatever its policy says
// of drift. Unless it is asked to correct, it writes nothing and needs no lock.
// Only a release that is deployed can be corrected.
func (d *Deployer) Drift(ctx context.Context, id ID, opts DriftOptions) (Result, error) {
	return d.do(ctx, id, func(r *run) error {
		open := r.load
		if opts.Correct {
			open = r.open
		}
		if err := open(ctx); err != nil {
			return err
		}
		switch op := r.state.Op; {
		case !r.exists():
			return ErrNotFound
		case opts.Correct && !op.deployed() && op.Phase.AtRest():
			return markf(ErrFailed, "%s; it has to be deployed before it can be corrected", op.summary())
		case opts.Correct && !op.deployed():
			return r.busy(0, "%s of revision %d is under way", op.verb(), op.Revision)
		}
		s := r.state.Settings.with(opts.Exclusions)
		var err error
		if r.matcher, err = s.compile(); err != nil {
			return err
		}
		r.result.Message = fmt.Sprintf("revision %d was compared", r.state.Op.Revision)
		return r.checkDrift(ctx, driftCheck{
			exclusions: s.Exclusions, correct: opts.Correct, insist: true,
			removeAdditions: opts.RemoveAdditions || s.Policy.RemoveAdditions,
		})
	})
}

// upkeep looks after a deployed release.
func (r *run) upkeep(ctx context.Context) error {
	policy := r.policy()
	if err := r.pruneEntries(ctx, r.state.entries(overdue)); err != nil {
		return err
	}
	if policy.Drift == safety.DriftOff {
		return nil
	}
	return r.checkDrift(ctx, driftCheck{
		exclusions: r.state.Settings.Exclusions, keepVerdicts: true,
		correct: policy.Drift == safety.DriftCorrect, removeAdditions: policy.RemoveAdditions,
	})
}
