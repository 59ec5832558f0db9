package deploy_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/safehelm/safehelm/deploy"
	"github.com/safehelm/safehelm/deploy/deploytest"
	"github.com/safehelm/safehelm/drift"
	"github.com/safehelm/safehelm/internal/envelope"
	"github.com/safehelm/safehelm/render"
	"github.com/safehelm/safehelm/render/values"
	"github.com/safehelm/safehelm/safety"
)

// filed returns a plan as another process would read it.
func (w *world) filed(saved *deploy.SavedPlan, _ deploy.Result, err error) *deploy.SavedPlan {
	w.Helper()
	require.NotNil(w, saved, "%v", err)
	data, err := saved.MarshalBinary()
	require.NoError(w, err)
	saved, err = deploy.UnmarshalPlan(data)
	require.NoError(w, err)
	w.restart(deploy.Options{})
	return saved
}

func (w *world) save(release deploy.Release) (saved *deploy.SavedPlan) {
	w.Helper()
	require.Empty(w, w.writesOf(func() { saved = w.filed(w.Planner().Reconcile(w.ctx, release)) }))
	return saved
}

func (w *world) applyPlan(saved *deploy.SavedPlan, approval string, want error) deploy.Result {
	w.Helper()
	result, err := w.Await(w.ctx, func(ctx context.Context) (deploy.Result, error) {
		return w.ApplyPlan(ctx, saved, deploy.ApplyPlanOptions{Approval: approval})
	})
	require.ErrorIs(w, err, want)
	return result
}

// stale applies a plan that must be refused with no write, and with a message that names the difference.
func (w *world) stale(saved *deploy.SavedPlan, difference string) {
	w.Helper()
	require.Empty(w, w.writesOf(func() { require.Contains(w, w.applyPlan(saved, "", deploy.ErrStale).Message, w.expand(difference)) }))
}

const randomToken = `{apiVersion: v1, kind: ConfigMap, metadata: {name: random}, data: {key: x{{ randAlphaNum 16 }} }}`

func TestASavedPlanNeedsNoChartAndIsAppliedOnce(t *testing.T) {
	everywhere(t, func(w *world) {
		w.applyPlan(w.save(w.release(configMap("a", "1"), configMap("old", "1"), randomToken)), "", nil)
		next := w.release(configMap("a", "2"), deployment("web", "a"), randomToken)
		saved := w.save(next)
		shown := saved.Plan()
		require.Equal(w, []string{"update ConfigMap/a", "update ConfigMap/random", "create Deployment/web", "delete ConfigMap/old"}, changes(shown))

		require.Equal(w, 2, w.applyPlan(saved, "", nil).Revision)
		require.Equal(w, shown.Changes[1].Diff[0].Desired, w.field("ConfigMap/random", "data.key"), "it is the render that was shown")
		require.Empty(w, w.writesOf(func() { w.applyPlan(saved, "", nil); w.deploy(next); w.applyPlan(w.save(next), "", nil) }))
		require.Equal(w, []string{"1 superseded", "2 deployed"}, w.history())
	})
}

func TestWhatMakesASavedPlanStale(t *testing.T) {
	version := func(w *world, v string, more ...string) deploy.Release {
		release := w.release(append(more, configMap("a", v), configMap("same", "1"), secret("keys", "{note: text-"+v+"}"), deployment("web", v))...)
		release.Exclusions, release.Policy.HoldRisks = []drift.Exclusion{{Paths: []string{"/spec/replicas"}}}, safety.HoldNone
		return release
	}
	first := func(w *world) deploy.Release { return version(w, "one", configMap("old", "1")) }
	for name, c := range map[string]struct {
		happens    func(w *world)
		difference string
	}{
		"noise": {func(w *world) {
			for _, name := range []string{"ConfigMap/a", "ConfigMap/same", "ConfigMap/old", "Secret/keys", "Deployment/web"} {
				w.edit(name, "someone", "metadata: {labels: {seen: 'yes'}, annotations: {note: hello}}")
			}
			w.edit("Deployment/web", "autoscaler", "spec: {replicas: 9}")
			w.deploy(first(w))
		}, ""},
		"a hotfix":            {func(w *world) { w.deploy(version(w, "hotfix")) }, "against revision 1, and there is now revision 2"},
		"an uninstall":        {func(w *world) { w.uninstall(deploy.UninstallOptions{KeepHistory: true}) }, "an uninstall of revision 1"},
		"a reinstall":         {func(w *world) { w.uninstall(deploy.UninstallOptions{}); w.deploy(first(w)) }, "another release of this name"},
		"other settings":      {func(w *world) { w.deploy(under(correcting, first(w))) }, "exclusions or policy have changed"},
		"an edit in its diff": {func(w *world) { w.edit("ConfigMap/a", "someone", "data: {key: by-hand}") }, "ConfigMap NS/a: it has changed since the plan was made, at /data/key"},
		"an edit elsewhere":   {func(w *world) { w.edit("ConfigMap/same", "someone", "data: {key: by-hand}") }, "to leave it as it is, and would now update it"},
		"a hidden edit":       {func(w *world) { w.edit("Secret/keys", "someone", "data: {note: YnktaGFuZA==}") }, "Secret NS/keys: it has changed"},
		"a deletion":          {func(w *world) { w.remove("ConfigMap/a") }, "to update it, and would now create it"},
		"a protection": {func(w *world) {
			w.edit("ConfigMap/old", "someone", "metadata: {annotations: {helm.sh/resource-policy: keep}}")
		}, "to delete it, and would now retain it"},
	} {
		scenario := func(w *world) {
			w.deploy(first(w))
			next := version(w, "two")
			saved := w.save(next)
			c.happens(w)
			next.Approval = saved.Plan().ReviewToken
			if c.difference == "" {
				require.Equal(w, next.Approval, w.save(next).Plan().ReviewToken)
				require.Equal(w, 2, w.applyPlan(saved, "", nil).Revision)
				return
			}
			if w.stale(saved, c.difference); name != "other settings" { // a token's caller brings its own
				w.refuse(next, deploy.ErrStale)
			}
		}
		t.Run(name, func(t *testing.T) {
			if name == "noise" || name == "a hidden edit" {
				everywhere(t, scenario)
			} else {
				scenario(inMemory(t))
			}
		})
	}
}

func TestAReviewTokenIsBoundToTheChanges(t *testing.T) {
	w := inMemory(t)
	operator := func(image string) deploy.Release {
		release := w.release(deployment("web", image), randomToken,
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: x{{ randAlpha 8 | lower }}, annotations: {helm.sh/hook: pre-upgrade} }}`)
		release.Exclusions = []drift.Exclusion{{Paths: []string{"/spec/replicas"}}}
		return release
	}
	w.deploy(operator("op1"))
	w.edit("Deployment/web", "autoscaler", "spec: {replicas: 9}")
	w.restart(deploy.Options{Guards: []deploy.Guard{func(context.Context, *safety.Plan) (string, error) { return "all plans are reviewed", nil }}})
	next := operator("op2")
	reviewed := w.refuse(next, deploy.ErrHeld).Plan

	unexcluded := next
	unexcluded.Exclusions, unexcluded.Approval = nil, reviewed.ReviewToken
	require.Contains(w, w.refuse(unexcluded, deploy.ErrStale).Message, "other changes")
	unexcluded.Approval = reviewed.Approval
	_, err := w.Plan(w.ctx, unexcluded)
	require.NoError(w, err, "the approval token keeps its meaning")

	next.Approval = reviewed.ReviewToken
	w.deploy(next)
	w.deploy(next)
	require.EqualValues(w, 9, w.field("Deployment/web", "spec.replicas"))
	w.restart(deploy.Options{})
	w.deploy(operator("hotfix"))
	require.Contains(w, w.refuse(next, deploy.ErrStale).Message, "the token is for revision 2, and this plan for revision 4")
}

func TestAHeldPlanIsSavedAndStaysHeld(t *testing.T) {
	for _, token := range []func(*safety.Plan) string{func(p *safety.Plan) string { return p.Approval }, func(p *safety.Plan) string { return p.ReviewToken }} {
		w := inMemory(t)
		w.deploy(w.release(configMaps(9, "1")...))
		saved := w.save(w.release(configMaps(2, "1")...))
		require.Empty(w, w.writesOf(func() { require.Equal(w, saved.Plan().Holds, w.applyPlan(saved, "", deploy.ErrHeld).Plan.Holds) }))
		w.applyPlan(saved, token(saved.Plan()), nil)
		w.lacks("ConfigMap/c8")
	}
}

func TestASavedPlanKeepsTheCausesThatNeededTheChart(t *testing.T) {
	w := inMemory(t)
	c := w.chart(templates(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: {{ .Values.type }}, ports: [{port: 80}]}}`))
	w.deploy(w.releaseOf(render.Source(c, values.Set("type=LoadBalancer"))))
	saved := w.save(w.releaseOf(render.Source(c, values.YAML("prod.yaml", []byte("type: ClusterIP")))))
	risks := w.applyPlan(saved, "", nil).Plan.Risks
	require.Equal(w, saved.Plan().Risks, risks)
	require.Equal(w, "prod.yaml", risks[0].Causes[0].Source)
}

func TestASavedPlanIsNotMadeAgainAfterItsRollback(t *testing.T) {
	w := inMemory(t)
	w.setOutcomes(outcomes{"bad": failing})
	w.deploy(w.release(deployment("web", "good")))
	saved := w.save(by(safety.Steps{OnFailure: safety.FailureRollback}, w.release(deployment("web", "bad"))))
	for range 2 {
		require.Equal(w, safety.RolledBack, w.applyPlan(saved, "", deploy.ErrFailed).Phase)
	}
	require.Len(w, w.history(), 3)
}

func TestRollbacksAndRemovalsCanBeSaved(t *testing.T) {
	w := inMemory(t)
	w.deploy(w.release(configMap("a", "1")))
	w.deploy(w.release(configMap("a", "2")))
	rollback := w.filed(w.Planner().Rollback(w.ctx, w.id, deploy.RollbackOptions{}))
	uninstall := w.filed(w.Planner().Uninstall(w.ctx, w.id, deploy.UninstallOptions{}))
	require.Equal(w, []string{"delete ConfigMap/a"}, changes(uninstall.Plan()))
	for range 2 {
		require.Equal(w, 3, w.applyPlan(rollback, "", nil).Revision)
	}
	require.Equal(w, "1", w.field("ConfigMap/a", "data.key"))
	w.stale(uninstall, "there is now revision 3")

	old := w.pack(1, w.release(configMap("a", "4")))
	removal := w.filed(w.Planner().Receive(w.ctx, w.id, w.packRemoval(deploy.RemovalOptions{Sequence: 2})))
	w.has("ConfigMap/a")
	for range 2 {
		require.Equal(w, safety.Uninstalled, w.applyPlan(removal, "", nil).Phase)
	}
	w.lacks("ConfigMap/a")
	w.receive(old, deploy.ErrStale)
	w.applyPlan(w.filed(w.Planner().Receive(w.ctx, w.id, w.pack(3, w.release(configMap("a", "5"))))), "", nil)
	require.EqualValues(w, 3, w.report(deploy.Result{}).Sequence)
	w.stale(removal, "the plan is stale")
}

func TestAPlanWithProblemsIsNotSaved(t *testing.T) {
	w := inMemory(t)
	saved, result, err := w.Planner().Reconcile(w.ctx, w.release(service("web", "{ports: [{port: 70000}]}")))
	require.ErrorIs(w, err, deploy.ErrPreflight)
	require.Len(w, result.Plan.Problems, 1)
	_, err = saved.MarshalBinary()
	require.ErrorIs(w, err, deploy.ErrInvalid)
	w.applyPlan(saved, "", deploy.ErrInvalid)
}

func TestASavedPlanPrintsNoSecret(t *testing.T) {
	w := inMemory(t)
	saved := w.save(w.release(secret("keys", "{password: Tr0ub4dor}")))
	require.NotRegexp(w, "Tr0ub4dor|VHIwdWI0ZG9y", fmt.Sprintf("%v %+v %#v %s", saved, *saved, *saved, saved.Plan().Markdown()))
}

func TestABadPlanFileIsRefused(t *testing.T) {
	good, err := os.ReadFile("testdata/v1/upgrade.plan")
	require.NoError(t, err)
	wrap := envelope.Format{Kind: "plan", Version: 1}.Wrap
	for want, data := range map[string][]byte{
		"it is empty":             nil,
		"cut short":               good[:len(good)/2],
		"not a safehelm plan":     envelope.Format{Kind: "bundle", Version: 1}.Wrap([]byte("{}")),
		"this build reads":        envelope.Format{Kind: "plan", Version: 2}.Wrap([]byte("{}")),
		"incomplete":              wrap([]byte("{}")),
		"no render":               wrap([]byte(`{"id": "a", "plan": {"action": "Install"}, "input": "a"}`)),
		`unknown field "protect"`: wrap([]byte(`{"settings": {"protect": true}}`)),
	} {
		_, err := deploy.UnmarshalPlan(data)
		require.ErrorIs(t, err, deploy.ErrInvalid)
		require.ErrorContains(t, err, want)
	}
}

// The plans were made against the cluster in planned.yaml. The files are never edited.
func TestPlansOfVersion1AreApplied(t *testing.T) {
	for file, want := range map[string]any{"upgrade.plan": "3", "rollback.plan": "1", "removal.plan": nil} {
		w, _, err := resume(t, "planned.yaml")
		require.NoError(w, err)
		data, err := os.ReadFile("testdata/v1/" + file)
		require.NoError(w, err)
		saved, err := deploy.UnmarshalPlan(data)
		require.NoError(w, err)
		if w.applyPlan(saved, "", nil); want == nil {
			w.lacks("ConfigMap/a")
		} else {
			require.Equal(w, want, w.field("ConfigMap/a", "data.key"))
		}
	}
}

func TestAnObjectThatCannotBeReadMakesNoPlanStale(t *testing.T) {
	parallel(t)
	for name, next := range map[string]string{"its CRD stays": widgets("v1"), "its CRD changes too": widgets("v1", "v2")} {
		t.Run(name, func(t *testing.T) {
			w := inMemory(t)
			w.deploy(w.release(widgets("v1"), widget("v1", "a", "{size: 1}")))
			release := w.release(next, widget("v1", "a", "{size: 2}"))
			saved := w.save(release)

			down := errors.New("etcd has no leader")
			cure := w.memory.Inject(deploytest.Fault{Err: down, Match: func(c deploytest.Call) bool { return c.Ref.Kind == "Widget" }})
			_, err := w.Plan(w.ctx, release)
			require.ErrorIs(w, err, down, "it must not be planned as a new object")
			_, err = w.ApplyPlan(w.ctx, saved, deploy.ApplyPlanOptions{})
			require.ErrorIs(w, err, down)
			require.NotErrorIs(w, err, deploy.ErrStale)

			cure()
			w.memory.SetAvailable(w.expand("NS.example"), false)
			_, err = w.ApplyPlan(w.ctx, saved, deploy.ApplyPlanOptions{})
			require.ErrorContains(w, err, "does not answer")
			require.NotErrorIs(w, err, deploy.ErrStale)

			w.memory.SetAvailable(w.expand("NS.example"), true)
			w.applyPlan(saved, "", nil)
			require.EqualValues(w, 2, w.field("Widget/a", "spec.size"))
		})
	}
}
