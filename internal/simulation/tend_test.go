package simulation

import (
	"encoding/json"
	"errors"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/safety"
)

// tendLocked notes whose settings a Tend works under. Until it returns, only the
// state shows whether it has taken its input or is maintaining the release.
func (w *world) tendLocked(c *call) {
	var state struct {
		Settings struct {
			Policy     safety.Policy     `json:"policy"`
			Exclusions []drift.Exclusion `json:"exclusions"`
		} `json:"settings"`
	}
	blob := must(helmstore.New(w.cluster).State(w.ctx, location))
	check(json.Unmarshal(must(envelope.Format{Kind: "state", Version: 1}.Unwrap(blob.Data)), &state))
	stored := settings{Policy: state.Settings.Policy, ExcludeReplicas: len(state.Settings.Exclusions) > 0}
	if stored.String() == c.settings.String() {
		c.changedSettings, w.stored = w.stored.String() != stored.String(), c.settings
	}
}

// checkTend judges a Tend whose input was not taken. The model has judged its writes as any others.
func (w *world) checkTend(c *call) {
	if !c.refused() && (c.mistake() == "" || errors.Is(c.err, deploy.ErrBusy)) {
		return
	}
	switch result := c.result; {
	case c.began || c.changedSettings:
		w.fail(refusedInputIsLeft, "it stored its input, and gave %v", c.err)
	case c.overtaken:
	case w.uninstalling && c.locked:
		w.fail(uninstallIsLeft, "it sent %d writes", len(c.sent))
	case result.Phase != "" && !result.Phase.AtRest() && result.Action != safety.Uninstall && result.RequeueAfter == 0:
		w.fail(tendMaintains, "revision %d is %s, and it does not ask to be called again", result.Revision, result.Phase)
	}
}
