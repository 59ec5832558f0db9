package deploy

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/safehelm/safehelm/deploy/internal/decide"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/printable"
	"github.com/safehelm/safehelm/render/bundle"
)

// A Drift is one live object that differs from the release's manifest. It holds no
// secret.
type Drift struct {
	Object bundle.Key `json:"object"`
	// Diff has the desired fields that are changed or gone. An object that is
	// gone is one change with the empty path.
	Diff drift.Diff `json:"diff,omitempty"`
	// Additions are what others have added by hand.
	Additions drift.Diff `json:"additions,omitempty"`
	// Corrected says that this call undid the Diff. AdditionsRemoved says that it
	// removed the Additions.
	Corrected        bool `json:"corrected,omitempty"`
	AdditionsRemoved bool `json:"additionsRemoved,omitempty"`
	// Unknown says that the object could not be compared.
	Unknown bool `json:"unknown,omitempty"`
	// Reason says why the object is unknown, or why it was not corrected.
	Reason string `json:"reason,omitempty"`
}

// Remains reports whether the object is known to still differ.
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

// DriftOptions are the options of [Deployer.Drift].
type DriftOptions struct {
	// Exclusions apply to this call, in addition to the release's own.
	Exclusions []drift.Exclusion
	// Correct undoes the drift at once, even if another writer keeps changing the
	// object and correction has backed off.
	Correct bool
	// RemoveAdditions makes Correct also remove fields that were added by hand.
	RemoveAdditions bool
}

// Drift compares a release with its latest revision, even if its policy turns
// drift checks off. Unless it is asked to correct, it writes nothing and needs no
// lock. Only a release that is deployed can be corrected.
func (d *Deployer) Drift(ctx context.Context, id ID, opts DriftOptions) (Result, error) {
	return d.do(ctx, id, func(c *call) error {
		err := c.load(ctx)
		if err == nil && opts.Correct {
			err = c.admit(withoutInput)
		}
		s := c.journal.state
		switch {
		case err != nil:
			return err
		case !s.Exists():
			return ErrNotFound
		case opts.Correct:
			if err := decide.Correctable(s); err != nil {
				return err
			}
		}
		settings := s.Settings.With(opts.Exclusions)
		matcher, err := settings.Compile()
		if err != nil {
			return err
		}
		c.report.result.Message = fmt.Sprintf("revision %d was compared", s.Op.Revision)
		return c.driftChecker(matcher).check(ctx, driftCheck{
			exclusions: settings.Exclusions, correct: opts.Correct, ignoreBackoff: true,
			removeAdditions: opts.RemoveAdditions || settings.Policy.RemoveAdditions,
		})
	})
}
