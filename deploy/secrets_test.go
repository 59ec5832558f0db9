package deploy_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/safety"
)

func TestACanaryShowsNowhere(t *testing.T) {
	const canary, edited, number = "canary-7f3a9c", "canary-edited", "73519046"
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	everywhere(t, func(w *world) {
		var shown bytes.Buffer
		w.restart(deploy.Options{Logger: slog.New(slog.NewJSONHandler(&shown, &slog.HandlerOptions{Level: slog.LevelDebug}))})
		show := func(things ...any) {
			for _, thing := range things {
				fmt.Fprintf(&shown, "%v %+v %#v\n", thing, thing, thing)
				_ = json.NewEncoder(&shown).Encode(thing) // not everything has a JSON form
			}
		}
		try := func(want error, docs ...string) {
			w.Helper()
			release := under(correcting, w.releaseWith(templates(ballast(docs...)...), object{"password": canary}))
			result, err := w.Apply(w.ctx, release)
			if errors.Is(err, deploy.ErrHeld) { // the chart itself replaces the password
				show(result, result.Plan, err)
				release.Approval = result.Plan.Approval
				result, err = w.Apply(w.ctx, release)
			}
			require.ErrorIs(w, err, want)
			report, reportErr := w.Report(w.ctx, w.id, result)
			require.NoError(w, reportErr)
			show(release, release.Source, result, result.Plan, err, report, w.status())
		}
		good := secret("keys", `{password: "{{ .Values.password }}"}`)
		try(nil, good)
		w.edit("Secret/keys", "kubectl-edit", "{stringData: {password: "+edited+", extra: "+edited+"}, metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '"+edited+"'}}}")
		try(nil, good)
		require.Equal(w, encode(canary), w.field("Secret/keys", "data.password"))
		try(nil, secret("keys", "{password: "+canary+"-2}"), workload("Deployment", "web", "image: a, env: [{name: P, value: "+canary+"-2}]"))

		for _, malformed := range []string{
			secret("keys", "{password: "+number+"}"),
			secret("keys", "{password: {nested: "+canary+"}}"),
			secret("keys", "["+canary+"]"),
			document("v1", "Secret", "keys", "data: {password: "+canary+"}"),
			document("v1", "Secret", "keys", "data: "+canary),
			with(secret("keys", "{password: "+canary+"}"), "type: example.com/other"),
			with(secret("keys", "{password: "+canary+"}"), "immutable: maybe"),
		} {
			try(deploy.ErrPreflight, malformed, deployment("web", "a"))
		}
		if w.memory == nil { // only the real server looks inside
			try(deploy.ErrPreflight, document("v1", "Secret", "docker", "type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: "+canary+"}"))
		}
		try(deploy.ErrInvalid, "apiVersion: v1\nkind: Secret\nmetadata: {name: keys}\nstringData:\n  password: {{ .Values.password }}: x\n")

		history, err := w.History(w.ctx, w.id, deploy.HistoryOptions{})
		require.NoError(w, err)
		fmt.Fprintf(&shown, "%+v", history)
		show(w.events, w.uninstall(deploy.UninstallOptions{Steps: &safety.Steps{}}))
		require.Contains(w, shown.String(), "/data/password")
		for _, secret := range []string{canary, edited, number} {
			require.NotContains(w, shown.String(), secret)
			require.NotContains(w, shown.String(), encode(secret)[:8])
		}
	})
}
