package deploy_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/bundle"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
	"github.com/safehelm/safehelm/schema"
)

// These are the three failures that the library exists to end.

func TestTheWipe(t *testing.T) {
	everywhere(t, func(w *world) {
		c := w.chart(files{
			"values.yaml": "{replicaCount: 1, enabled: true, broken: false, crds: {enabled: false}}",
			"values.schema.json": `{"additionalProperties": false, "properties": {
				"replicaCount": {"type": "integer"}, "enabled": {}, "broken": {},
				"crds": {"additionalProperties": false, "properties": {"enabled": {"type": "boolean"}}}}}`,
			"templates/all.yaml": `{{ if .Values.broken }}{{ fail "no such mode" }}{{ end }}{{ if .Values.enabled }}` + "\n" +
				with(deployment("web", "a"), "spec: {replicas: null}") + "  replicas: {{ .Values.replicaCount }}\n---\n" +
				configMap("settings", "{{ .Values.crds.enabled }}") + "{{ end }}",
		})
		given := func(text string) deploy.Release {
			return w.releaseOf(render.Source(c, values.YAML("prod.yaml", []byte(text))))
		}
		good := given("crds:\n  enabled: true\nreplicaCount: 2\n")
		w.deploy(good)

		misplaced := given("crds:\n  enabled: true\n  replicaCount: 2\n")
		result := w.refuse(misplaced, deploy.ErrInvalid)
		require.Contains(w, result.Message, "prod.yaml:3")
		require.Contains(w, result.Message, "did you mean /replicaCount")
		_, err := w.Reconcile(w.ctx, misplaced)
		require.Equal(w, "/crds/replicaCount", schema.FindingsOf(err)[0].Path)

		require.Contains(w, w.refuse(given("enabled: false"), deploy.ErrHeld).Message, "renders nothing")
		require.Contains(w, w.refuse(given("broken: true"), deploy.ErrInvalid).Message, "no such mode")
		nothing := render.StepFunc("nothing", func(context.Context, render.Release, []render.Object) ([]render.Object, error) { return nil, nil })
		w.refuse(w.releaseOf(render.SourceWith(c, render.Options{Steps: []render.Step{nothing}})), deploy.ErrHeld)

		sealed, err := deploy.Pack(w.ctx, misplaced, deploy.PackOptions{Sequence: 1})
		require.ErrorIs(w, err, deploy.ErrInvalid)
		require.Nil(w, sealed)
		sealed, err = deploy.Pack(w.ctx, given("replicaCount: 3"), deploy.PackOptions{Sequence: 1})
		require.NoError(w, err)
		file, err := sealed.MarshalBinary()
		require.NoError(w, err)
		for _, size := range []int{0, 1, len(file) / 2, len(file) - 1} {
			cut, err := bundle.Unmarshal(file[:size])
			require.ErrorIs(w, err, bundle.ErrInvalid)
			w.refuse(w.releaseOf(cut), deploy.ErrInvalid) // even if the caller ignores that error
			require.Empty(w, w.writesOf(func() { _, err = w.Receive(w.ctx, w.id, cut) }))
			require.ErrorIs(w, err, deploy.ErrInvalid)
		}
		w.refuse(w.releaseOf(&bundle.Bundle{}), deploy.ErrInvalid)
		w.refuse(w.releaseOf(nil), deploy.ErrInvalid)

		require.Empty(w, w.writesOf(func() { w.reconcile(good) }))
		require.EqualValues(w, 2, w.field("Deployment/web", "spec.replicas"))
		require.Equal(w, []string{"1 deployed"}, w.history())
	})
}

func TestTheExclusion(t *testing.T) {
	everywhere(t, func(w *world) {
		running := func(image string) deploy.Release {
			c := w.chart(templates(deployment("web", image), with(deployment("bare", image), "spec: {replicas: null}"), service("web", "{}")))
			release := w.releaseOf(render.SourceWith(c, render.Options{Steps: []render.Step{render.Labels(map[string]string{"team": "shop"})}}))
			release.Exclusions = []drift.Exclusion{{Target: drift.Target{Kind: "Deployment"}, Paths: []string{"/spec/replicas"}}}
			release.Policy.Drift = safety.DriftCorrect
			return release
		}
		stillScaled := func() {
			for _, name := range []string{"Deployment/web", "Deployment/bare"} {
				require.EqualValues(w, 5, w.field(name, "spec.replicas"), name)
				require.Equal(w, "shop", w.field(name, "metadata.labels.team"))
			}
		}
		w.deploy(running("a"))
		w.edit("Deployment/web", "autoscaler", "spec: {replicas: 5}")
		w.edit("Deployment/bare", "autoscaler", "spec: {replicas: 5}")
		require.Empty(w, w.objectWritesOf(func() {
			for range 10 {
				require.Empty(w, w.reconcile(running("a")).Drift)
			}
		}))
		stillScaled()

		w.deploy(running("b"))
		require.Equal(w, "b", w.field("Deployment/web", image))
		require.Empty(w, w.reconcile(running("b")).Drift)
		stillScaled()
		require.Contains(w, w.status().Record.Manifest, "replicas: 1", "an exclusion never edits the manifest")

		_, err := w.rollback(deploy.RollbackOptions{})
		require.NoError(w, err)
		require.Equal(w, "a", w.field("Deployment/web", image))
		require.Empty(w, w.reconcile(running("a")).Drift)
		stillScaled()

		w.edit("Deployment/web", "kubectl-edit", "spec: {template: {spec: {containers: [{name: app, image: rogue}]}}}")
		found := w.reconcile(running("a")).Drift
		require.Len(w, found, 1)
		require.Equal(w, "Deployment "+w.ns+"/web: /spec/template/spec/containers/[name=app]/image changed by kubectl-edit (corrected)", found[0].String())
		require.Equal(w, "a", w.field("Deployment/web", image))
		stillScaled()
		require.Len(w, w.history(), 3)
	})
}

func TestTheGlobal(t *testing.T) {
	strict := files{
		"values.yaml":        "size: small",
		"values.schema.json": `{"additionalProperties": false, "properties": {"size": {"type": "string"}}}`,
		"templates/cm.yaml":  configMap("strict", "{{ .Values.size }} on {{ (.Values.global).cluster }}"),
	}
	umbrella := func(child string) files {
		f := files{
			"Chart.yaml":                      "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: " + child + ", version: 1.0.0}]}",
			"charts/" + child + "/Chart.yaml": "{apiVersion: v2, name: " + child + ", version: 1.0.0}",
		}
		for name, text := range strict {
			f["charts/"+child+"/"+name] = text
		}
		return f
	}
	for name, tc := range map[string]struct {
		chart  files
		prefix string
	}{
		"alone":          {strict, ""},
		"a dependency":   {umbrella("crds"), "crds."},
		"sharing a name": {umbrella("web"), "web."},
	} {
		t.Run(name, func(t *testing.T) {
			everywhere(t, func(w *world) {
				set := func(expr string) deploy.Release {
					return w.releaseOf(render.Source(w.chart(tc.chart), values.Set(expr)))
				}
				w.deploy(set(tc.prefix + "size=large"))
				w.deploy(set("global.cluster=x"))
				require.Equal(w, "small on x", w.field("ConfigMap/strict", "data.key"))
				require.Regexp(w, `did you mean \S*/size`, w.refuse(set("global.cluster=x,"+tc.prefix+"sise=large"), deploy.ErrInvalid).Message)
			})
		})
	}
}
