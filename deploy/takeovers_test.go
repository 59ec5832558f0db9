package deploy_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/helmstore"
	"github.com/safehelm/safehelm/safety"
)

func TestARepeatedEnvEntryOfHelm3GoesWithTheChart(t *testing.T) {
	const (
		one, two, three = ", {name: A, value: '1'}", ", {name: A, value: '2'}", ", {name: A, value: '3'}"
		computed        = ", {name: A, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}"
	)
	chart := func(entries, other string) files {
		return templates(workload("Deployment", "web", "image: a, env: [{name: KEPT, value: k}"+entries+"]"), configMap("other", other))
	}
	for name, tc := range map[string]struct{ helms, ours, want string }{
		"both go":            {one + two, "", ""},
		"the last goes":      {one + two, one, one},
		"the first goes":     {one + two, two, two},
		"they change places": {one + two, two + one, one},
		"both are replaced":  {computed + two, three, three},
		"both stay":          {one + two, one + two, one + two},
	} {
		t.Run(name, func(t *testing.T) {
			w := onServer(t)
			w.helmInstall(chart(tc.helms, "1"), nil)
			require.Empty(w, w.objectWritesOf(func() {
				w.deploy(w.releaseWith(chart(tc.helms, "1"), nil))
				require.Empty(w, w.reconcile(w.releaseWith(chart(tc.helms, "1"), nil)).Drift)
			}))

			plan := w.deploy(w.releaseWith(chart(tc.ours, "2"), nil)).Plan
			require.Equal(w, tc.want != tc.helms, len(plan.Changes) == 2, "the plan shows it: %v", plan)
			env, err := json.Marshal(w.field("Deployment/web", "spec.template.spec.containers.0.env"))
			require.NoError(w, err)
			require.JSONEq(w, string(toJSON(w, "[{name: KEPT, value: k}"+tc.want+"]")), string(env))
		})
	}
}

func TestAReleaseInConfigMapsPassesBackAndForthWithHelm(t *testing.T) {
	w := onServer(t)
	w.useHelm(3)
	w.helmCLI.Setenv("HELM_DRIVER", "configmap")
	w.helmInstall(app("a"), nil)
	w.refuse(w.releaseWith(app("a"), nil), deploy.ErrInvalid)

	w.Deployer = deploy.New(w.cluster, helmstore.NewConfigMaps(w.cluster), deploy.Options{Clock: w.clock})
	require.Equal(w, 1, w.deploy(w.releaseWith(app("a"), nil)).Revision)
	w.deploy(w.releaseWith(app("b"), nil))
	w.helmUpgrade(app("c"), nil)
	w.helm("rollback", w.id.Name) // to our revision
	w.runs("b")
	w.uninstall(deploy.UninstallOptions{})
	require.Empty(w, w.helmJSON("list", "--all"))
}

func TestAnObjectThatOptsOutOfDriftIsSetOnlyByUpgrades(t *testing.T) {
	everywhere(t, func(w *world) {
		release := func(other string) deploy.Release {
			return under(correcting, w.release(configMap("other", other),
				with(configMap("flux", "1"), "metadata: {annotations: {helm.toolkit.fluxcd.io/driftDetection: disabled}}"),
				with(configMap("sveltos", "1"), "metadata: {annotations: {projectsveltos.io/driftDetectionIgnore: ok}}")))
		}
		w.deploy(release("1"))
		w.edit("ConfigMap/flux", "kubectl-edit", "data: {key: edited}")
		w.remove("ConfigMap/sveltos")
		require.Empty(w, w.objectWritesOf(func() { require.Empty(w, w.reconcile(release("1")).Drift) }))

		w.deploy(release("2"))
		require.Equal(w, "1", w.field("ConfigMap/flux", "data.key"))
		w.has("ConfigMap/sveltos")
	})
}

func TestFiltersChooseTheTests(t *testing.T) {
	w := inMemory(t)
	steps := safety.Steps{Tests: safety.TestsRequire, TestFilters: []safety.TestFilter{{Name: "slow", Exclude: true}}}
	w.deploy(by(steps, w.release(configMap("a", "1"), hook("test", pod("quick", "a")), hook("test", pod("slow", "a")))))
	require.Equal(w, []string{"apply a", "run quick"}, w.story())

	for token, filters := range map[string][]safety.TestFilter{"quick": nil, "slow": {{Name: "slow"}}} {
		_, err := w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) {
			return w.Test(ctx, w.id, deploy.TestOptions{Token: token, Filters: filters})
		})
		require.NoError(w, err)
		require.Equal(w, []string{"run " + token}, w.story())
	}
}

func TestUnknownFieldsCanBeRefused(t *testing.T) {
	w, strict := onServer(t), safety.Policy{RefuseUnknownFields: true}
	misspelt := with(deployment("web", "a"), "spec: {replica: 2}")
	plan := w.refuse(under(strict, w.release(misspelt, hook("pre-install", job("first", "a")))), deploy.ErrPreflight).Plan
	require.Contains(w, plan.String(), "the API has no field")
	require.Contains(w, plan.String(), "replica")

	w.deploy(w.release(misspelt))
	w.deploy(under(strict, w.release(deployment("web", "b"))))
	_, err := w.rollback(deploy.RollbackOptions{})
	require.NoError(w, err, "the way back stays open")

	withFields := func(properties, spec string) deploy.Release {
		definition := crd("NS.example", "{type: object, properties: {"+properties+"}}", "v1")
		return under(strict, w.release(deployment("web", "b"), definition, widget("v1", "w", spec)))
	}
	w.deploy(withFields("a: {type: string}", "{a: x}"))
	w.refuse(withFields("a: {type: string}", "{a: x, b: x}"), deploy.ErrPreflight)
	w.deploy(withFields("a: {type: string}, b: {type: string}", "{a: x, b: x}"))
	require.Equal(w, "x", w.field("Widget.NS.example/w", "spec.b"), "a field that the same plan adds is known")
}

func TestUnknownFieldsOfHooksCanBeRefused(t *testing.T) {
	w, strict := onServer(t), safety.Policy{RefuseUnknownFields: true}
	const misspelt = "spec: {backofLimit: 1}"
	release := func(hooked string) deploy.Release {
		return under(strict, w.release(configMap("a", "1"), hook("pre-install,post-upgrade", hooked)))
	}
	refused := func(hooked string) {
		require.Regexp(w, "the API has no field .*backofLimit", w.refuse(release(hooked), deploy.ErrPreflight).Plan.String())
	}
	refused(with(job("migrate", "a"), misspelt))
	refused(with(job("migrate", "a"), misspelt, "metadata: {name: null, generateName: migrate-}"))

	w.deploy(release(job("migrate", "a")))
	refused(with(job("migrate", "b"), misspelt))
	w.deploy(release(job("migrate", "b"))) // the leftover cannot be updated, and is replaced
}
