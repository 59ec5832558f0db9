package deploy

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy/internal/state"
	"github.com/safehelm/safehelm/internal/envelope"
)

// The files have every field of their format set. They are never edited: a
// build that cannot open one whole has broken what its users have stored.
func TestEveryFieldOfVersion1IsKept(t *testing.T) {
	for name, open := range map[string]func([]byte) (any, error){
		"state.json": func(data []byte) (any, error) {
			return state.Decode(envelope.Format{Kind: "state", Version: 1}.Wrap(data))
		},
		"settings.json": func(data []byte) (o any, err error) { o = new(orders); return o, json.Unmarshal(data, o) },
		"report.json":   func(data []byte) (r any, err error) { r = new(Report); return r, json.Unmarshal(data, r) },
	} {
		t.Run(name, func(t *testing.T) {
			stored, err := os.ReadFile("testdata/v1/" + name)
			require.NoError(t, err)
			opened, err := open(stored)
			require.NoError(t, err)
			again, err := json.Marshal(opened)
			require.NoError(t, err)
			require.JSONEq(t, string(stored), string(again))
		})
	}
}

func TestANewerStateIsUnreadable(t *testing.T) {
	_, err := state.Decode(envelope.Format{Kind: "state", Version: 2}.Wrap([]byte("{}")))
	require.ErrorIs(t, err, ErrUnreadable)
	require.ErrorContains(t, err, "version")
}
