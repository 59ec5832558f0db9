package bundle_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/render/bundle"
)

func TestTheDigestIsThatOfTheContentAsItWasSealed(t *testing.T) {
	for name, change := range map[string]func(*bundle.Content){
		"plain":           func(*bundle.Content) {},
		"a large integer": func(c *bundle.Content) { c.Values["id"] = int64(1<<53 + 1) },
		"other types":     func(c *bundle.Content) { c.Chart.Defaults["a"] = struct{ Z, A json.Number }{"1.0", "2"} },
		"not UTF-8":       func(c *bundle.Content) { c.Notes, c.Hooks[0].Template = "\xff", "\xfe" },
		"values that look like documents": func(c *bundle.Content) {
			c.Values["manifest"], c.Delivery.Settings = []any{map[string]any{"yaml": ""}}, json.RawMessage(`{"yaml":""}`)
			c.CRDs[0].Template = `"yaml":""`
		},
		"an empty document": func(c *bundle.Content) { c.CRDs[0].YAML = "" },
		"only hooks":        func(c *bundle.Content) { c.CRDs, c.Manifest = nil, nil },
		"no documents":      func(c *bundle.Content) { c.CRDs, c.Manifest, c.Hooks = nil, nil, nil },
	} {
		c := content()
		change(&c)
		want, err := json.Marshal(c)
		require.NoError(t, err)
		b := seal(t, c)
		c.Values["later"], c.Delivery.Sequence = true, 0
		for i := range c.Hooks {
			c.Hooks[i].YAML, c.Hooks[i].Events[0] = "", bundle.Test
		}
		assert.Equal(t, envelope.Digest(want), b.Digest(), name)
	}
}
