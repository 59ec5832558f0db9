package deploy_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/safety"
)

// An openSource is a caller's own source, which guards nothing.
type openSource struct {
	bundle.Source
	Password string
}

func TestLoggingARecordShowsNoSecret(t *testing.T) {
	const canary = "canary-7f3a9c"
	hook := deploy.RecordHook{
		Hook:    bundle.Hook{Document: bundle.Document{Template: "job.yaml", YAML: canary}, Kind: "Job", Name: "migrate"},
		LastRun: deploy.HookRun{Phase: deploy.HookFailed},
	}
	record := &deploy.Record{
		Revision:  deploy.Revision{Location: deploy.Location{Namespace: "store", Name: "web"}, Number: 2, Status: deploy.StatusFailed},
		Namespace: "shop", Description: canary, Values: object{"password": canary}, Manifest: canary, Notes: canary,
		Chart: bundle.Chart{Name: "site", Version: "1.0.0", Defaults: object{"password": canary}}, Hooks: []deploy.RecordHook{hook},
	}
	const (
		summary = `{"name":"web","namespace":"shop","revision":2,"status":"failed","chart":"site","chartVersion":"1.0.0"}`
		asJSON  = `{"location":{"namespace":"store","name":"web"},"number":2,"status":"failed","namespace":"shop"}`
	)
	for _, c := range []struct {
		thing any
		want  string
	}{
		{record, summary},
		{*record, summary},
		{hook, `{"kind":"Job","name":"migrate","template":"job.yaml","phase":"Failed"}`},
		{&deploy.Status{Record: record, Action: safety.Upgrade, Phase: safety.Stalled, Attempt: 3}, `{"action":"Upgrade","phase":"Stalled","attempt":3,"record":` + summary + `}`},
		{deploy.Status{}, `{"action":"","phase":"","attempt":0}`},
		{deploy.Release{Name: "web", Namespace: "shop", Source: openSource{Password: canary}}, `"shop/web"`},
		// Inside a list, slog asks nothing of LogValue.
		{[]*deploy.Record{record}, `[` + asJSON + `]`},
		{record.Hooks, `[{"lastRun":{"phase":"Failed"}}]`},
	} {
		var log strings.Builder
		slog.New(slog.NewJSONHandler(&log, nil)).Info("read", "it", c.thing)
		require.Contains(t, log.String(), `"it":`+c.want+"}\n")
		slog.New(slog.NewTextHandler(&log, nil)).Info("read", "it", c.thing)
		require.NotContains(t, log.String()+fmt.Sprintf("%v %+v %#v", c.thing, c.thing, c.thing), canary)
	}
	data, err := json.Marshal(record)
	require.NoError(t, err)
	require.JSONEq(t, asJSON, string(data))
}
