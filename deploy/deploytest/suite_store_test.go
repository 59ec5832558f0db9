package deploytest

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
)

func TestTheSuiteComparesWhatARecordsJSONLeavesOut(t *testing.T) {
	whole, err := json.Marshal(wholeRecord(newRecord(deploy.Location{}, 1)))
	require.NoError(t, err)
	for name, lose := range map[string]func(*deploy.Record){
		"description": func(r *deploy.Record) { r.Description = "" },
		"defaults":    func(r *deploy.Record) { r.Chart.Defaults = nil },
		"values":      func(r *deploy.Record) { r.Values = nil },
		"manifest":    func(r *deploy.Record) { r.Manifest = "" },
		"notes":       func(r *deploy.Record) { r.Notes = "" },
		"hook's text": func(r *deploy.Record) { r.Hooks[0].YAML = "" },
		"hook's run":  func(r *deploy.Record) { r.Hooks[0].LastRun = deploy.HookRun{} },
	} {
		record := newRecord(deploy.Location{}, 1)
		lose(record)
		less, err := json.Marshal(wholeRecord(record))
		require.NoError(t, err)
		require.NotEqual(t, string(whole), string(less), "a store could lose the %s", name)
	}
}
